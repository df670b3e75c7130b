"""How CHOICE's release asks and reads replies."""

import math
import re
from collections.abc import Collection
from pathlib import Path

from dynaeval.benchmarks.choice.tasks import DIMENSIONS, TASKS
from dynaeval.benchmarks.common.release import (
    ModelTraits,
    Prompt,
    PublishedScore,
    Release,
    options_as_released,
)
from dynaeval.benchmarks.common.source_files import SourceFile
from dynaeval.records import BoxItem, ChoiceItem, Clip, Item, Kind, Picture
from dynaeval.scoring.polygons import polygon_iou

SOURCE = SourceFile(
    "ShawnAn-WHU/CHOICE", "eb6c4304305ae697235a41c7f57ff0c85b92fad7", "ms-swift/infer_vlm/infer_choice.py"
)
TOKENS = 128
BOX_IOU_THRESHOLD = 0.5
TASKS_WITH_THREE_OPTIONS = ("attribute_comparison", "object_presence")
CLIP_MODELS = ("RemoteCLIP", "GeoRSCLIP")  # the paper gives their SII without VG
OPTION_LETTERS = ("A", "B", "C", "D")
CUE = re.compile("[Aa]nswer|[cw]ould be|Correct option")
# Not part of a word or a fraction, and not a length in meters. Only a decimal keeps its sign.
NUMBER = re.compile(r"(?<![A-Za-z/])(?:[+-]?\d*\.\d+|\d+)(?![A-Za-z/\d]|\s?meter)")


def option_is_right(item: ChoiceItem, text: str) -> bool:
    for start in (text.strip(), text.partition(" ")[0], text.partition(".")[0]):
        if start in OPTION_LETTERS:
            return start == item.answer
    if cue := CUE.search(text):
        return next((letter for letter in text[cue.end() :] if letter in OPTION_LETTERS), "") == item.answer
    # This looks at the key: an empty reply is right, and so is one with the right option's first word.
    key = item.options[item.letters.index(item.answer)].partition(".")[0].replace("_", " ").lower()
    return text.lower() in key or key.partition(" ")[0] in text.lower()


def box_is_right(item: BoxItem, text: str) -> bool:
    """The first four numbers, divided by 10 until all fit, whatever scale the model meant."""
    numbers = [float(number) for number in NUMBER.findall(text)[:4]]
    if len(numbers) < 4 or not all(map(math.isfinite, numbers)):
        return False
    while max(numbers) > 1:
        numbers = [number / 10 for number in numbers]
    corners = tuple((x, y) for x in numbers[0::2] for y in numbers[1::2])
    return polygon_iou(corners, item.corners) > BOX_IOU_THRESHOLD


class ChoiceRelease(Release):
    files = (SOURCE,)
    paper = "arXiv 2411.18145"
    published_file = Path(__file__).with_name("published.csv")
    columns = {
        **{dimension: (dimension, "accuracy") for dimension in DIMENSIONS},
        **{task.code: (task.name, "accuracy") for task in TASKS.values()},
    }

    def prompt(self, item: Item, media: tuple[Picture | Clip, ...], model: ModelTraits) -> Prompt | None:
        if item.kind == "mask":
            return None
        text = item.question
        if isinstance(item, ChoiceItem):
            name = "SYSTEM_PROMPT_3" if item.subset in TASKS_WITH_THREE_OPTIONS else "SYSTEM_PROMPT_4"
            released = item.metadata["question"].partition(item.question)[2].removeprefix("\n")
            text = f"{SOURCE.strings.variable(name)}{text}\n{options_as_released(item, released, '.')}"
        # None of the paper's models thinks first, and one that does could not answer within its limit.
        return Prompt(media, text, TOKENS + model.thinking_tokens)

    def is_right(self, item: Item, text: str, family: str) -> bool | None:
        if isinstance(item, BoxItem):
            return box_is_right(item, text)
        return option_is_right(item, text) if isinstance(item, ChoiceItem) else None

    def differences(self, kinds: Collection[Kind], model: ModelTraits) -> list[str]:
        if model.is_chat is False:
            return ["our statements, since the release has no code for CLIP models"]
        # The config's matcher cannot stand in: that model sees the key, and decides on every reply.
        matching = (
            "the release's fixed rule, where its default asks a language model if a reply matches the key"
        )
        return [matching] if "choice" in kinds else []

    def published_scores(self, name: str) -> list[PublishedScore]:
        return [
            score._replace(key=("SII", "accuracy_without_vg"))
            if score.key[0] == "SII" and score.model in CLIP_MODELS
            else score
            for score in super().published_scores(name)
        ]
