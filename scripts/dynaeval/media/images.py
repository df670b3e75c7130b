"""The one way from a file to the upright 8-bit RGB pixels that every back end is given."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dynaeval.media.masks import read_mask
from dynaeval.media.opening import opened
from dynaeval.media.rasters import opened_raster, raster_driver
from dynaeval.media.video import decode_frames
from dynaeval.records import Clip, Display, Grid, Part, Picture

# In every cache key: raise it when the same file and display would give other pixels.
PREPROCESSING_VERSION = 1
OVERLAY_COLOURS = {
    "red": (230, 25, 25),
    "blue": (0, 90, 255),
    "yellow": (255, 225, 25),
    "magenta": (240, 50, 230),
    "cyan": (70, 240, 240),
    "orange": (245, 130, 48),
    "green": (40, 200, 60),
    "purple": (145, 30, 180),
}


def grid_size(size: tuple[int, int], grid: Grid) -> tuple[int, int]:
    """Rounded as by the Qwen-VL processors, which keep the shape as nearly as the grid allows."""
    step, area = grid.step, math.prod(size)
    cells = [max(1, round(side / step)) for side in size]
    if math.prod(cells) * step**2 > grid.max_pixels:
        cells = [math.floor(side / math.sqrt(area / grid.max_pixels) / step) for side in size]
    elif math.prod(cells) * step**2 < grid.min_pixels:
        cells = [math.ceil(side * math.sqrt(grid.min_pixels / area) / step) for side in size]
    width, height = (step * max(1, min(count, int(grid.max_pixels) // step**2)) for count in cells)
    return width, height


def fitted_size(size: tuple[int, int], max_pixels: int | None, grids: Sequence[Grid] = ()) -> tuple[int, int]:
    width, height = size = reduce(grid_size, grids, size)
    if not max_pixels or width * height <= max_pixels:
        return size
    scale = math.sqrt(max_pixels / (width * height))
    return max(1, int(width * scale)), max(1, int(height * scale))


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)


def _fitted(image: Image.Image, max_pixels: int | None, grids: Sequence[Grid]) -> Image.Image:
    return _resized(image, fitted_size(image.size, max_pixels, grids))


def read_image(
    path: str, display: Display | None = None, max_pixels: int | None = None, grids: Sequence[Grid] = ()
) -> Image.Image:
    if raster_driver(path):
        with opened_raster(path) as raster:
            size = fitted_size(raster.size(), max_pixels, grids)
            return _resized(raster.image(display, size[0]), size)
    with opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        # convert() drops alpha without blending.
        rgb = upright if upright.mode == "RGB" else upright.convert("RGB")
        rgb.info.clear()
    return _fitted(rgb, max_pixels, grids)


def picture_size(picture: Picture) -> tuple[int, int]:
    """Width and height as shown, from the header where that is enough."""
    if picture.index is not None:
        return load_pictures([picture])[0].size
    if raster_driver(picture.path):
        with opened_raster(picture.path) as raster:
            return raster.size()
    with opened(picture.path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if turned else image.size


def tint(image: Image.Image, picture: Picture) -> Image.Image:
    pixels, colours = np.array(image), list(OVERLAY_COLOURS.values())
    for number, mask in enumerate(picture.overlay):
        on = read_mask(mask, pixels.shape[:2])
        pixels[on] = (pixels[on] + np.array(colours[number % len(colours)])) // 2
    return Image.fromarray(pixels)


def load_pictures(pictures: Sequence[Picture], max_pixels: int | None = None) -> list[Image.Image]:
    """Decode pictures, each video file in one pass, and shrink those above `max_pixels`."""
    wanted: dict[str, dict[int, tuple[Grid, ...]]] = defaultdict(dict)
    for picture in pictures:
        if picture.index is not None:
            wanted[picture.path][picture.index] = picture.grids

    frames = {
        (path, position): _fitted(frame, max_pixels, wanted[path][position])
        for path in wanted
        for position, frame in decode_frames(path, wanted[path])
    }
    images = [
        read_image(p.path, p.display, max_pixels, p.grids) if p.index is None else frames[p.path, p.index]
        for p in pictures
    ]
    return [tint(image, p) if p.overlay else image for image, p in zip(images, pictures, strict=True)]


def pictures_in(parts: Sequence[Part]) -> list[Picture]:
    """Every still and frame of a request's context, in order."""
    media = [part for part in parts if not isinstance(part, str)]
    return [picture for part in media for picture in (part.frames if isinstance(part, Clip) else [part])]


def labelled(labels: Iterable[str], pictures: Iterable[Picture]) -> tuple[str | Picture, ...]:
    """Each picture after its label."""
    return tuple(part for pair in zip(labels, pictures, strict=False) for part in pair)
