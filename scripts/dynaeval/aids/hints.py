"""What is worked out once for a clip or an image, and how it is put before the model."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle, groupby

from msgspec.structs import replace

from dynaeval.files import digest, read_records
from dynaeval.layout import shard_file
from dynaeval.models.base import Model
from dynaeval.prompts.templates import fill
from dynaeval.records import Box, Clip, Item, Part, Record, Rle, Video


class Located(Record, frozen=True):
    """An object that the model marked with a box."""

    name: str
    position: int
    box: Box


class Hint(Record, frozen=True):
    key: str
    caption: str = ""
    located: tuple[Located, ...] = ()
    objects: tuple[str, ...] = ()  # what the prompt calls them, in the order of their masks
    tinted: dict[int, tuple[Rle, ...]] = {}  # by position in the video
    map: str = ""


def hint_key(model: Model, item: Item) -> str:
    """With the settings, so that `dynaeval check` does not count on hints that were made under others."""
    return digest([model.reply_settings(), item.group, item.media])


def takes_hint(model: Model, item: Item) -> bool:
    """Hints go with questions. Masks and the map need a video."""
    fits = "caption" in model.aids or (model.uses_masks and isinstance(item.media, Video))
    return fits and item.kind in ("choice", "text")


def subjects(model: Model, items: Iterable[Item]) -> Iterator[Item]:
    """One item for each clip, series or image that needs a hint."""
    for _, group in groupby(items, lambda item: item.group):
        yield from {item.media: item for item in group if takes_hint(model, item)}.values()


def read_hints(stage: str, model: Model, dataset: str, shard: int) -> dict[str, Hint]:
    return {hint.key: hint for hint in read_records(shard_file(stage, model.name, dataset, shard), Hint)}


def hints_so_far(model: Model, dataset: str) -> dict[str, Hint]:
    shards = range(1, model.shards + 1)
    made = [
        shard
        for shard in shards
        if model.needs_hints and shard_file("hints", model.name, dataset, shard).exists()
    ]
    return {key: hint for shard in made for key, hint in read_hints("hints", model, dataset, shard).items()}


def with_masks(clip: Clip, video: Video, hint: Hint, keep_plain: bool) -> Clip:
    """One clip, so that a model takes it as video just as it does without the aid."""
    frames = list(zip(clip.positions, clip.frames, strict=True)) if keep_plain else []
    frames += [(at, replace(video.frame(at), overlay=masks)) for at, masks in hint.tinted.items()]
    positions, pictures = zip(*sorted(frames, key=lambda frame: frame[0]), strict=True)
    return replace(clip, frames=pictures, positions=positions)


def with_hint(
    context: tuple[Part, ...], item: Item, hint: Hint, model: Model, templates: Mapping[str, str]
) -> tuple[Part, ...]:
    """All of it goes in the context, which a clip's questions share."""
    texts = []
    if hint.tinted:
        from dynaeval.media.images import OVERLAY_COLOURS

        (clip,), aid = context, "masks" if "masks" in model.aids else "masks_only"
        assert isinstance(clip, Clip) and isinstance(item.media, Video)
        context = (with_masks(clip, item.media, hint, keep_plain=aid == "masks"),)
        colours = zip(hint.objects, cycle(OVERLAY_COLOURS))
        legend = ", ".join(fill(templates["legend"], object=one, colour=colour) for one, colour in colours)
        texts.append(fill(templates[aid], legend=legend))
    texts += [hint.caption and fill(templates["caption"], caption=hint.caption), hint.map]
    # Chat templates join parts with nothing between them.
    return (*context, *(f"{text}\n" for text in texts if text))
