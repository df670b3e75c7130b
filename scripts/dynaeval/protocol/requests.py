"""Requests in each release's wording and order, with its frames and token limits.

A model's own `frames`, `max_new_tokens`, `system` and `aids` still hold, and reproduction.csv says so.
"""

import re
from collections.abc import Callable
from itertools import takewhile

from msgspec.structs import replace

from dynaeval.errors import UserError
from dynaeval.media.video import clip_of
from dynaeval.models.base import Model
from dynaeval.models.families import Family
from dynaeval.prompts.shuffling import shuffled
from dynaeval.protocol.sources import CHOICE, DYNAMICVL, DYNAMICVL_JUDGE, DYNBENCH
from dynaeval.protocol.strings import strings_of
from dynaeval.records import ChoiceItem, Clip, Item, Part, Picture, Request, TextItem, Video

IMAGE = "<image>"
CHOICE_TOKENS = 128
CHOICE_THREE_OPTIONS = ("attribute_comparison", "object_presence")
DYNAMICVL_TOKENS, DYNAMICVL_API_TOKENS, JUDGE_TOKENS = 8192, 4096, 4096
DYNAMICVL_PROMPTS = {
    "EA": "eco_assessment",
    "BCA-Report": "basic_change_report_qa",
    "CSE-Report": "change_speed_report_qa",
    "DTC": "dense_temporal_caption",
    "RCC": "regional_caption",
}


def _filled(template: str, **values: object) -> str:
    try:
        return template.format(**values)
    except (LookupError, AttributeError, ValueError) as error:
        raise UserError(f"A release's prompt has an unexpected placeholder: {error}") from None


def _options(item: ChoiceItem, released: object, separator: str = ". ") -> str:
    """As the data lays them out, unless `circular` has moved them."""
    lettered = list(zip(item.letters, item.options, strict=True))
    if isinstance(released, str) and all(
        re.search(rf"\b{letter}\W+{re.escape(option)}(?!\w)", released) for letter, option in lettered
    ):
        return released
    return "\n".join(f"{letter}{separator}{option}" for letter, option in lettered)


def _choice(item: Item, model: Model, family: Family, ours: Request) -> Request:
    if item.kind == "mask":
        return ours
    text = item.question
    if isinstance(item, ChoiceItem):
        name = "SYSTEM_PROMPT_3" if item.subset in CHOICE_THREE_OPTIONS else "SYSTEM_PROMPT_4"
        released = item.metadata["question"].partition(item.question)[2].removeprefix("\n")
        text = f"{strings_of(CHOICE.local).variable(name)}{text}\n{_options(item, released, '.')}"
    # None of the paper's models thinks first, and none that does could answer within its limit.
    return replace(ours, text=text, max_new_tokens=CHOICE_TOKENS + family.thinking_tokens)


def _referring(item: Item, pictures: list[Picture], ours: Request) -> Request:
    strings = strings_of(DYNAMICVL.local)
    *labels, last = strings.variable("prompt_template").split(IMAGE)
    text = _filled(last, prompt=item.question).removesuffix(".") + "." + strings.variable("ref_text +=")
    pairs = zip(labels, pictures, strict=False)  # a blind model has no pictures
    return replace(ours, context=tuple(part for pair in pairs for part in pair), text=text)


def _series(pictures: list[Picture], family: Family) -> list[Part]:
    strings = strings_of(DYNAMICVL.local)
    if family.series_side and pictures:
        years = strings.variable("video_prefix", ", ".join(picture.date for picture in pictures))
        return [years, Clip(tuple(pictures), tuple(range(len(pictures))), len(pictures))]
    return [part for picture in pictures for part in (strings.showing("image_year", picture.date), picture)]


def _dynamicvl(item: Item, model: Model, family: Family, ours: Request) -> Request:
    pictures = [part for part in ours.context if isinstance(part, Picture)]
    if item.kind == "mask" and model.makes_masks:
        return _referring(item, pictures, ours)
    values = {}
    if isinstance(item, ChoiceItem):
        name = DYNAMICVL_PROMPTS.get(item.subset, "multi_choice" if item.several else "single_choice")
        values = {"prompt": item.question, "options_str": _options(item, item.metadata.get("options_str"))}
    elif isinstance(item, TextItem):
        name = DYNAMICVL_PROMPTS[item.subset]
    else:
        return ours
    # Split before filling, so that a question that spells the mark stays text.
    before, is_series, after = strings_of(DYNAMICVL.local).entry("prompt_libs", name).rpartition(IMAGE)
    if is_series:
        side = family.series_side
        hints = list(takewhile(lambda part: isinstance(part, str), reversed(ours.context)))[::-1]
        context = (_filled(before, **values), *_series(pictures, family), *hints)
        ours = replace(ours, context=context, max_pixels=ours.max_pixels or (side and side**2))
    limit = DYNAMICVL_API_TOKENS if model.backend in ("openai", "azure") else DYNAMICVL_TOKENS
    return replace(ours, text=_filled(after, **values), max_new_tokens=limit)


def sends_every_frame(model: Model) -> bool:
    """Dyn-Bench's release does, so its protocol does unless `frames` is set or an aid has drawn on them."""
    if {"masks", "masks_only"} & {*model.aids}:
        return model.frames == "all"
    return model.frames in ("all", type(model).model_fields["frames"].default)


def _frames(item: Item, clip: Clip, model: Model, family: Family) -> list[Part]:
    assert isinstance(item.media, Video)
    if sends_every_frame(model) and len(clip.frames) < item.media.count:
        clip = clip_of(item.media, tuple(range(item.media.count)))
        if model.shuffle_frames:
            clip = replace(clip, frames=shuffled(clip.frames, item.group))
    if not family.numbered_frames:
        return [clip]
    strings = strings_of(DYNBENCH.local)
    labels = (strings.showing("i", number).partition(IMAGE)[0] for number in range(1, len(clip.frames) + 1))
    return [part for pair in zip(labels, clip.frames, strict=True) for part in pair]


def _dynbench(item: Item, model: Model, family: Family, ours: Request) -> Request:
    if not isinstance(item, ChoiceItem):
        return replace(ours, max_new_tokens=family.video_tokens) if model.makes_masks else ours
    strings = strings_of(DYNBENCH.local)
    text = strings.variable(
        "base_question", item.question, _options(item, "\n".join(item.metadata["options"]))
    )
    context: list[Part] = []
    for part in ours.context:
        context += _frames(item, part, model, family) if isinstance(part, Clip) else [part]
    return replace(
        ours,
        context=tuple(context),
        text=text + (family.prompt_suffix and strings.variable(family.prompt_suffix)),
        system=ours.system or (family.system_prompt and strings.variable(family.system_prompt)),
        # The release's limit has room for thoughts only where it expects them.
        max_new_tokens=family.video_tokens + (0 if family.unwrap else family.thinking_tokens),
    )


PROTOCOLS: dict[str, Callable[[Item, Model, Family, Request], Request]] = {
    "choice": _choice,
    "dynamicvl": _dynamicvl,
    "dynbench": _dynbench,
}


def sets_own_limit(model: Model, kind: str) -> bool:
    limits = model.max_new_tokens
    return kind in limits if isinstance(limits, dict) else limits is not None


def published_request(benchmark: str, item: Item, model: Model, ours: Request) -> Request:
    """`ours` as the release would put it; unchanged where the release has no such request."""
    if benchmark not in PROTOCOLS:
        return ours
    theirs = PROTOCOLS[benchmark](item, model, model.family, ours)
    if item.kind == "choice" and "cot" in model.aids:  # the releases' wording forbids it
        return replace(theirs, text=ours.text, max_new_tokens=ours.max_new_tokens)
    if theirs is ours:
        return ours
    limit = (ours if sets_own_limit(model, item.kind) else theirs).max_new_tokens
    return replace(theirs, max_new_tokens=limit, soft_limit=False)


def published_judge_prompt(item: TextItem, reply_text: str) -> str:
    """DynamicVL's. It asks for each grade as `<tag>4</tag>`, within `JUDGE_TOKENS`."""
    template = strings_of(DYNAMICVL_JUDGE.local).entry("prompt_template", item.subset)
    return _filled(template, predicted_result=reply_text, ground_truth_result=item.reference)
