"""A clip's objects with their masks: from the truth, or from the model's boxes through its segmenter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools import mask as coco

from dynaeval.aids.hints import Located
from dynaeval.cache import ReplyCache
from dynaeval.dataset import Dataset
from dynaeval.errors import Problems
from dynaeval.media.masks import as_coco, encode, packed
from dynaeval.media.video import clip_of, sample_positions
from dynaeval.models.base import Model
from dynaeval.records import Mask, MaskItem, Request, Rle, Video

NOTHING = encode(np.zeros((1, 1), bool))
SAME_OBJECT_IOU = 0.8


@dataclass(frozen=True)
class Thing:
    name: str
    masks: Mapping[int, Mask]  # by position in the video; nothing is known of the other frames

    def mask_at(self, position: int) -> Rle:
        return packed(self.masks.get(position, NOTHING))


def true_things(dataset: Dataset) -> dict[str, list[Thing]]:
    """By video. They are read from all the data, since `limit` and `subsets` drop mask tasks."""
    problems = Problems()
    items = dataset.reader.items(dataset.root, dataset.split, (), problems)
    problems.raise_any()
    things: dict[str, list[Thing]] = defaultdict(list)
    for item in items:
        if isinstance(item, MaskItem) and isinstance(item.media, Video):
            known = things[item.media.path]
            if all(item.masks != thing.masks for thing in known):
                # The category alone: a task's own words tell what the object does, which questions ask.
                known.append(Thing(str(item.metadata.get("crop_category") or ""), item.masks))
    return things


def nearest_with_masks(positions: Iterable[int], things: Sequence[Thing]) -> list[int]:
    """Where the truth skips frames, the nearest that it has stand in: a mask fits no other frame."""
    known = sorted({position for thing in things for position in thing.masks})
    return sorted({min(known, key=lambda one: abs(one - position)) for position in positions})


def tracked_positions(video: Video, model: Model) -> tuple[int, ...]:
    """The frames that the model sees, and the map's. Rows with other aids then share the segmenter's work."""
    return tuple(sorted({*sample_positions(video, model.frames), *sample_positions(video, None)}))


def track_requests(video: Video, located: Sequence[Located], model: Model) -> list[Request]:
    positions = tracked_positions(video, model)
    return [
        Request(
            id=video.path,
            kind="mask",
            context=(clip_of(video, positions),),
            text="",
            boxes=((positions.index(one.position), one.box),),
            mask_positions=tuple(range(len(positions))),
        )
        for one in located
    ]


def _overlap(one: Thing, other: Thing) -> float:
    pairs = [[as_coco(one.mask_at(at)), as_coco(other.mask_at(at))] for at in one.masks]
    both, either = (sum(int(coco.area(coco.merge(pair, meet))) for pair in pairs) for meet in (True, False))
    return both / max(either, 1)


def tracked_things(video: Video, located: Sequence[Located], model: Model, cache: ReplyCache) -> list[Thing]:
    """Models mark one object in several frames; its tracks are then alike, and the first is kept."""
    positions, things = tracked_positions(video, model), list[Thing]()
    for one, request in zip(located, track_requests(video, located, model), strict=True):
        thing = Thing(one.name, {positions[at]: mask for at, mask in (cache[request].masks or {}).items()})
        is_seen = any(coco.area(as_coco(thing.mask_at(at))) for at in positions)
        if is_seen and all(_overlap(thing, other) < SAME_OBJECT_IOU for other in things):
            things.append(thing)
    return things
