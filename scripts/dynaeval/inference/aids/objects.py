"""A clip's objects with their masks: from the truth, or from the model's boxes through its segmenter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools import mask as coco

from dynaeval.config.dataset import Dataset
from dynaeval.errors import Problems
from dynaeval.inference.aids.hints import Located
from dynaeval.inference.cache import ReplyCache
from dynaeval.media.checks import fault_of
from dynaeval.media.masks import as_coco, encode, packed
from dynaeval.media.video import clip_of, sample_positions
from dynaeval.models.base import Model
from dynaeval.records import Mask, MaskItem, Request, Rle, Video

NOTHING = encode(np.zeros((1, 1), bool))
SAME_OBJECT_IOU = 0.8


@dataclass(frozen=True)
class Instance:
    name: str
    masks: Mapping[int, Mask]  # by position in the video; nothing is known of the other frames

    def mask_at(self, position: int) -> Rle:
        return packed(self.masks.get(position, NOTHING))


def true_instances(dataset: Dataset) -> dict[str, list[Instance]]:
    """By video. They are read from all the data, since `limit` and `subsets` drop mask tasks."""
    problems = Problems()
    items = dataset.with_masks.read_all(problems)
    if not dataset.skip_broken:
        problems.raise_any()
    instances: dict[str, list[Instance]] = defaultdict(list)
    for item in items:
        if isinstance(item, MaskItem) and isinstance(item.media, Video) and not fault_of(item, problems):
            known = instances[item.media.path]
            if all(item.masks != instance.masks for instance in known):
                known.append(Instance(dataset.reader.object_name(item), item.masks))
    return instances


def nearest_with_masks(positions: Iterable[int], instances: Sequence[Instance]) -> list[int]:
    """Where the truth skips frames, the nearest that it has stand in: a mask fits no other frame."""
    known = sorted({position for instance in instances for position in instance.masks})
    return sorted({min(known, key=lambda annotated: abs(annotated - position)) for position in positions})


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
            boxes=((positions.index(found.position), found.box),),
            mask_positions=tuple(range(len(positions))),
        )
        for found in located
    ]


def _overlap(instance: Instance, other: Instance) -> float:
    pairs = [
        [as_coco(instance.mask_at(position)), as_coco(other.mask_at(position))] for position in instance.masks
    ]
    both, either = (sum(int(coco.area(coco.merge(pair, meet))) for pair in pairs) for meet in (True, False))
    return both / max(either, 1)


def tracked_instances(
    video: Video, located: Sequence[Located], model: Model, cache: ReplyCache
) -> list[Instance]:
    """Models mark one object in several frames; its tracks are then alike, and the first is kept."""
    positions, instances = tracked_positions(video, model), list[Instance]()
    for found, request in zip(located, track_requests(video, located, model), strict=True):
        instance = Instance(
            found.name, {positions[index]: mask for index, mask in (cache[request].masks or {}).items()}
        )
        is_seen = any(coco.area(as_coco(instance.mask_at(position))) for position in positions)
        if is_seen and all(_overlap(instance, other) < SAME_OBJECT_IOU for other in instances):
            instances.append(instance)
    return instances
