"""Breaks the order of time. The pictures move; their times and dates stay where they were."""

import random
from collections.abc import Sequence

from msgspec.structs import replace

from dynaeval.records import Item, Picture, Video


def is_series(pictures: Sequence[Picture]) -> bool:
    return all(picture.date for picture in pictures)


def has_order(item: Item) -> bool:
    media = item.media
    return media.count > 1 if isinstance(media, Video) else len(media) > 1 and is_series(media)


def shuffled(pictures: Sequence[Picture], seed: str) -> tuple[Picture, ...]:
    """Never in the given order, unless there is just one."""
    rng, order = random.Random(seed), list(range(len(pictures)))
    while len(order) > 1 and order == sorted(order):
        rng.shuffle(order)
    return tuple(
        replace(pictures[index], date=slot.date) for index, slot in zip(order, pictures, strict=True)
    )
