"""The one way from a file to the upright 8-bit RGB pixels that every back end is given."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dynaeval.errors import UserError
from dynaeval.media.masks import read_mask
from dynaeval.media.opening import opened, refuse_huge
from dynaeval.media.video import decode_frames
from dynaeval.records import Clip, Part, Picture

# In every cache key: raise it when the same file would give other pixels.
PREPROCESSING_VERSION = 1
STRETCH_PERCENTILES = (2, 98)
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

warnings.filterwarnings("ignore", "Dataset has no geotransform")


def is_tiff(path: str) -> bool:
    return path.lower().endswith((".tif", ".tiff"))


def stretch(bands: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Deep values to 8 bits. One range serves all bands, which keeps the colours."""
    valid = valid & np.isfinite(bands)
    if not valid.any():
        return np.zeros(bands.shape, np.uint8)
    low, high = np.percentile(bands[valid], STRETCH_PERCENTILES)
    if low == high:
        low, high = bands[valid].min(), bands[valid].max()
    scaled = (np.where(valid, bands, low).astype(np.float32) - low) * (255 / (float(high - low) or 1))
    return scaled.clip(0, 255).round().astype(np.uint8)


def read_tiff(path: str) -> Image.Image:
    """Pillow misreads deep TIFFs of several bands, and takes near infrared for alpha."""
    import rasterio

    try:
        with rasterio.open(Path(path).absolute(), driver="GTiff") as source:
            refuse_huge(path, source.width, source.height)
            if source.colorinterp[0].name == "palette":
                with opened(path) as image:
                    return image.convert("RGB")
            bands, nodata = source.read([1, 2, 3] if source.count >= 3 else [1, 1, 1]), source.nodata
    except rasterio.errors.RasterioError as error:
        raise UserError(f"{path}: not a readable TIFF ({error.__cause__ or error})") from None
    if bands.dtype != np.uint8:
        bands = stretch(bands, np.full(bands.shape, True) if nodata is None else bands != nodata)
    rgb = Image.merge("RGB", [Image.fromarray(band) for band in bands])
    # GDAL ignores the orientation tag. Cameras set it, and Pillow can open what cameras write.
    with suppress(UserError), opened(path) as image:
        rgb.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(rgb, in_place=True)
    return rgb


def read_image(path: str) -> Image.Image:
    if is_tiff(path):
        return read_tiff(path)
    with opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):
            values = np.asarray(upright)
            upright = Image.fromarray(stretch(values, np.full(values.shape, True)))
        # convert() drops alpha without blending.
        rgb = upright if upright.mode == "RGB" else upright.convert("RGB")
        rgb.info.clear()
        return rgb


def picture_size(picture: Picture) -> tuple[int, int]:
    """Width and height as shown, from the header where that is enough."""
    if picture.index is not None or is_tiff(picture.path):
        return load_pictures([picture])[0].size
    with opened(picture.path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if turned else image.size


def fitted_size(size: tuple[int, int], max_pixels: int | None) -> tuple[int, int]:
    width, height = size
    if not max_pixels or width * height <= max_pixels:
        return size
    scale = math.sqrt(max_pixels / (width * height))
    return max(1, int(width * scale)), max(1, int(height * scale))


def tint(image: Image.Image, picture: Picture) -> Image.Image:
    pixels, colours = np.array(image), list(OVERLAY_COLOURS.values())
    for number, mask in enumerate(picture.overlay):
        on = read_mask(mask, pixels.shape[:2])
        pixels[on] = (pixels[on] + np.array(colours[number % len(colours)])) // 2
    return Image.fromarray(pixels)


def load_pictures(pictures: Sequence[Picture], max_pixels: int | None = None) -> list[Image.Image]:
    """Decode pictures, each video file in one pass, and shrink those above `max_pixels`."""
    wanted: dict[str, set[int]] = defaultdict(set)
    for picture in pictures:
        if picture.index is not None:
            wanted[picture.path].add(picture.index)

    def fit(image: Image.Image) -> Image.Image:
        size = fitted_size(image.size, max_pixels)
        return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)

    frames = {(path, at): fit(frame) for path in wanted for at, frame in decode_frames(path, wanted[path])}
    images = [fit(read_image(p.path)) if p.index is None else frames[p.path, p.index] for p in pictures]
    return [tint(image, p) if p.overlay else image for image, p in zip(images, pictures, strict=True)]


def pictures_in(parts: Sequence[Part]) -> list[Picture]:
    """Every still and frame of a request's context, in order."""
    media = [part for part in parts if not isinstance(part, str)]
    return [picture for part in media for picture in (part.frames if isinstance(part, Clip) else [part])]
