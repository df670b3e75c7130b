"""Gives a reply what is needed to read its boxes later, without the model's settings."""

import math

from msgspec.structs import replace

from dynaeval.media.images import fitted_size, picture_size
from dynaeval.records import BoxScale, Item, MaskItem, Reply, Video

# Qwen2.5-VL's processor as shipped.
PATCH, FEWEST_PIXELS, MOST_PIXELS = 28, 4 * 28 * 28, 16384 * 28 * 28


def patch_grid_size(size: tuple[int, int]) -> tuple[int, int]:
    """What that processor makes of an image, for a server or a saved file that does not say."""
    width, height = (max(PATCH, round(side / PATCH) * PATCH) for side in size)
    if not FEWEST_PIXELS <= width * height <= MOST_PIXELS:
        area, whole = (
            (MOST_PIXELS, math.floor) if width * height > MOST_PIXELS else (FEWEST_PIXELS, math.ceil)
        )
        scale = math.sqrt(area / math.prod(size))
        width, height = (max(PATCH, whole(side * scale / PATCH) * PATCH) for side in size)
    return width, height


def with_box_scale(reply: Reply, item: Item, scale: BoxScale | None, max_pixels: int | None = None) -> Reply:
    if item.kind not in ("box", "mask") or reply.masks or scale is None:
        return reply
    size = reply.seen_size
    if scale == "pixels" or (scale == "resized_pixels" and not size):
        media = item.media
        shown = (
            media.frame(0)
            if isinstance(media, Video)
            else media[item.focus if isinstance(item, MaskItem) else 0]
        )
        size = fitted_size(picture_size(shown), max_pixels)
        size = size if scale == "pixels" else patch_grid_size(size)
    return replace(reply, box_scale=scale, seen_size=size)
