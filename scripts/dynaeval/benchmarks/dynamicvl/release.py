"""How DynamicVL's release asks, judges and reads replies."""

from collections.abc import Collection
from pathlib import Path
from string import ascii_lowercase

from dynaeval.benchmarks.common.release import ModelTraits, Prompt, Release, Values, options_as_released
from dynaeval.benchmarks.common.source_files import SourceFile
from dynaeval.benchmarks.dynamicvl.reader import FILE_STEMS
from dynaeval.benchmarks.dynamicvl.tables import FIVE_ACCURACIES
from dynaeval.errors import UserError
from dynaeval.media.images import labelled, pictures_in
from dynaeval.records import ChoiceItem, Clip, Item, Kind, Part, Picture, Reply, Score, TextItem

REPOSITORY = "weihao1115/dynamicvl", "d8c6773bbf9e39614b3c18f3e5a91b185df0c762"
PROMPT_SOURCE = SourceFile(*REPOSITORY, "src/dvl/vqa/dataset.py")
JUDGE_SOURCE = SourceFile(*REPOSITORY, "src/dvl/vqa/pretty_print/gpt_eval.py")
IMAGE = "<image>"
TOKENS, API_TOKENS = 8192, 4096
API_JPEG_QUALITY = 75
VIDEO_SIDES = {"LLaVA-OneVision": 448}  # families that get a series as one video, this many pixels a side


def formatted(template: str, **values: object) -> str:
    try:
        return template.format(**values)
    except (LookupError, AttributeError, ValueError) as error:
        raise UserError(f"A release's prompt has an unexpected placeholder: {error}") from None


def referring_prompt(item: Item, pictures: list[Picture]) -> Prompt:
    *labels, last = PROMPT_SOURCE.strings.variable("prompt_template").split(IMAGE)
    question = formatted(last, prompt=item.question).removesuffix(".")
    return Prompt(labelled(labels, pictures), f"{question}.{PROMPT_SOURCE.strings.variable('ref_text +=')}")


def series_parts(pictures: list[Picture], as_video: bool) -> list[Part]:
    strings = PROMPT_SOURCE.strings
    if as_video and pictures:
        years = strings.variable("video_prefix", ", ".join(picture.date for picture in pictures))
        return [years, Clip(tuple(pictures), tuple(range(len(pictures))), len(pictures))]
    return [*labelled((strings.showing("image_year", picture.date) for picture in pictures), pictures)]


class DynamicVLRelease(Release):
    files = (PROMPT_SOURCE, JUDGE_SOURCE)
    judge, judge_tokens = "gpt-4.1-mini", 4096
    paper = "arXiv 2505.21076, second-hand"
    published_file = Path(__file__).with_name("published.csv")
    columns = {
        "AVG": ("Overall", "accuracy"),
        **{
            " ".join([key[0], *key[1].split("_")[1:]]): key for key in FIVE_ACCURACIES
        },  # as in `BCA-QA multi`
        "RCC": ("RCC", "mean"),
        "DTC": ("DTC", "mean"),
        "Referring IoU": ("Referring", "giou"),
    }

    def prompt(self, item: Item, media: tuple[Picture | Clip, ...], model: ModelTraits) -> Prompt | None:
        pictures, values, name = pictures_in(media), {}, FILE_STEMS[item.subset]
        if item.kind not in ("choice", "text"):
            return referring_prompt(item, pictures) if item.kind == "mask" and model.makes_masks else None
        if isinstance(item, ChoiceItem):
            options = options_as_released(item, item.metadata.get("options_str"))
            values = {"prompt": item.question, "options_str": options}
            name = name if item.subset == "EA" else "multi_choice" if item.several else "single_choice"
        # Split before filling in, so that a question that spells the image mark stays text.
        before, is_series, after = PROMPT_SOURCE.strings.entry("prompt_libs", name).rpartition(IMAGE)
        limit, quality = (API_TOKENS, API_JPEG_QUALITY) if model.is_api else (TOKENS, None)
        prompt = Prompt(media, formatted(after, **values), limit, jpeg_quality=quality if pictures else None)
        if not is_series:
            return prompt
        side = VIDEO_SIDES.get(model.family)
        context = (formatted(before, **values), *series_parts(pictures, as_video=bool(side)))
        return prompt._replace(context=context, max_pixels=side and side**2)

    def judge_prompt(self, item: TextItem, answer: str) -> str:
        template = JUDGE_SOURCE.strings.entry("prompt_template", item.subset)
        return formatted(template, predicted_result=answer, ground_truth_result=item.reference)

    def is_right(self, item: Item, text: str, family: str) -> bool | None:
        """The whole reply must be the letters. Full stops are stripped before spaces, so "B.\\n" is wrong."""
        if not isinstance(item, ChoiceItem):
            return None
        said = text.strip(".").strip().lower()
        if not item.several:
            return said == item.answer.lower()
        pieces = (piece.strip().strip(".") for piece in said.split(","))
        # Any run of the alphabet counts as a choice, and so does the empty piece after a last comma.
        return sorted(piece for piece in pieces if piece in ascii_lowercase) == list(item.answer.lower())

    def rescore(self, item: Item, reply: Reply, ours: Score, model: ModelTraits) -> Values | None:
        """A missing reply or mask leaves the count, as does an API's empty reply."""
        if item.kind == "mask":
            return ours.values if reply.masks else None
        if reply.status in ("failed", "refused") or (model.is_api and not reply.text):
            return None
        return super().rescore(item, reply, ours, model)

    def differences(self, kinds: Collection[Kind], model: ModelTraits) -> list[str]:
        facts = {
            "the release samples its replies at random": model.is_chat is not None,
            "the published score does not say whether it is gIoU or cIoU": "mask" in kinds,
        }
        return [fact for fact, holds in facts.items() if holds]
