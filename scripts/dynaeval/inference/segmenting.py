"""Turns the boxes in a chat model's replies into masks, through its segmenter."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from dynaeval.inference.cache import ReplyCache
from dynaeval.media.masks import encode
from dynaeval.media.video import clip_of, sample_positions
from dynaeval.models.base import Model
from dynaeval.records import Box, Item, MaskItem, Reply, Request, Video
from dynaeval.scoring.reading.boxes import Found, read_boxes

Pairs = Callable[[], Iterable[tuple[Item, Reply]]]


def prompts_of(item: MaskItem, found: list[Found], model: Model) -> tuple[tuple[int, Box], ...]:
    """The boxes that lie in the image. In a video, those of the earliest frame that the reply names."""
    shown = sample_positions(item.media, model.frames) if isinstance(item.media, Video) else (0,)
    prompts = []
    for box in found:
        left, top, right, bottom = (min(max(value, 0.0), 1.0) for value in box.bounds)
        if left < right and top < bottom:
            prompts.append((shown[min(max(box.frame or 1, 1), len(shown)) - 1], (left, top, right, bottom)))
    first = min((position for position, _ in prompts), default=0)
    return tuple(dict.fromkeys(prompt for prompt in prompts if prompt[0] == first))


def segment_request(item: Item, reply: Reply, model: Model) -> Request | None:
    if not isinstance(item, MaskItem) or not (boxes := prompts_of(item, read_boxes(reply) or [], model)):
        return None
    media = item.media
    shown = clip_of(media, sample_positions(media, "all")) if isinstance(media, Video) else media[item.focus]
    return Request(
        id=item.id, kind="mask", context=(shown,), text="", boxes=boxes, mask_positions=(*item.masks,)
    )


def segmented(model: Model, segmenter: Model, pairs: Pairs) -> Iterator[tuple[Item, Reply]]:
    cache = ReplyCache(segmenter)
    cache.fill(
        lambda: filter(None, (segment_request(*pair, model) for pair in pairs())), f"masks of {model.name}"
    )
    for item, reply in pairs():
        if request := segment_request(item, reply, model):
            yield item, replace(reply, masks=cache[request].masks)
        elif isinstance(item, MaskItem) and read_boxes(reply) == []:
            # "None" is an answer: the empty mask, which scoring resizes.
            yield item, replace(reply, masks=dict.fromkeys(item.masks, encode(np.zeros((1, 1), bool))))
        else:
            yield item, reply
