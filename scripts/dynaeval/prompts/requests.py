"""What a model is shown and asked for an item."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from dynaeval.errors import UserError
from dynaeval.media.video import clip_of, sample_positions
from dynaeval.prompts.shuffling import is_series, shuffled
from dynaeval.prompts.templates import SCALE_WORDS, TEMPLATES, fill
from dynaeval.records import BoxScale, ChoiceItem, Item, Kind, MaskItem, Part, Picture, Request, Video

MAX_NEW_TOKENS: dict[Kind, int] = {"choice": 128, "box": 128, "mask": 256, "text": 512, "change": 0}


@dataclass(frozen=True)
class Prompter:
    templates: Mapping[str, str] = field(default_factory=lambda: TEMPLATES)
    frames: int | Literal["all"] | None = None
    max_pixels: int | None = None
    max_new_tokens: Mapping[Kind, int] = field(default_factory=lambda: MAX_NEW_TOKENS)
    soft_limits: Collection[Kind] = ()  # the kinds whose limit the user has not set
    most_dates: int | None = None
    system: str = ""
    box_scale: BoxScale = "thousandths"
    makes_masks: bool = True  # else a mask is asked for as boxes, which a segmenter then fills
    blind: bool = False
    shuffle_frames: bool = False

    def stills(self, pictures: tuple[Picture, ...]) -> tuple[Part, ...]:
        if not is_series(pictures):
            return pictures
        dated = [part for one in pictures for part in (fill(self.templates["date"], date=one.date), one)]
        return tuple(filter(None, [self.templates["series"], *dated]))

    def shown(self, item: Item) -> tuple[Part, ...]:
        if self.blind:
            return ()
        if isinstance(item.media, Video):
            clip = clip_of(item.media, sample_positions(item.media, self.frames))
            return (replace(clip, frames=shuffled(clip.frames, item.group)) if self.shuffle_frames else clip,)
        pictures = item.media
        # A box, a mask or a change map is about particular dates, so it keeps them all.
        if self.most_dates and item.kind in ("choice", "text") and pictures and is_series(pictures):
            pictures = tuple(
                pictures[at] for at in sample_positions(Video("", len(pictures)), self.most_dates)
            )
        reorder = self.shuffle_frames and is_series(pictures)
        return self.stills(shuffled(pictures, item.group) if reorder else pictures)

    def context(self, item: Item) -> tuple[Part, ...]:
        """The media come first, so that all their questions share one prefill."""
        if item.kind != "mask" or not isinstance(item.media, Video):
            return self.shown(item)
        clip = clip_of(item.media, sample_positions(item.media, "all" if self.makes_masks else self.frames))
        if self.makes_masks:
            return (clip,)
        # Stills, because a box needs a frame that the model can name.
        labels = [fill(self.templates["frame"], number=at + 1) for at in range(len(clip.frames))]
        return tuple(part for pair in zip(labels, clip.frames, strict=True) for part in pair)

    def text(self, item: Item) -> str:
        if item.kind == "change":  # only a change detector is asked, and it takes no prompt
            return ""
        name, values = item.template or item.kind, {"scale": SCALE_WORDS[self.box_scale], "where": ""}
        if isinstance(item, ChoiceItem):
            name = item.template or ("several" if item.several else "choice")
            values["options"] = "\n".join(map("{}. {}".format, item.letters, item.options))
        elif isinstance(item, MaskItem) and not self.makes_masks:
            name = "track_box" if isinstance(item.media, Video) else "mask_boxes"
            if not isinstance(item.media, Video) and len(item.media) > 1:
                values["where"] = f" in image {item.focus + 1} of {len(item.media)}"
        if name not in self.templates:
            raise UserError(f"{item.subset}, item {item.id}: there is no prompt template `{name}`")
        return fill(self.templates[name], question=item.question, **values)

    def request(self, item: Item) -> Request:
        wants_masks = isinstance(item, MaskItem) and self.makes_masks
        return Request(
            id=item.id,
            kind=item.kind,
            context=self.context(item),
            text=self.text(item),
            system=self.system,
            max_new_tokens=self.max_new_tokens[item.kind],
            soft_limit=item.kind in self.soft_limits,
            max_pixels=self.max_pixels,
            question=item.question,
            options=item.options if isinstance(item, ChoiceItem) else (),
            transition=item.transition if isinstance(item, MaskItem) else None,
            mask_positions=tuple(item.masks) if isinstance(item, MaskItem) and wants_masks else (),
        )
