"""An image as the bytes that an API is sent."""

import io
import zlib
from pathlib import Path
from typing import Any

from PIL import Image

from dynaeval.media.opening import opened
from dynaeval.media.rasters import raster_driver
from dynaeval.records import Picture

SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    # On photographs, as small as the default and several times faster.
    "png": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "jpeg": {"quality": 95, "subsampling": 0},
}
# Anything else in a header, such as a rotation or a colour profile, could change what a server decodes.
HARMLESS_HEADERS = {"dpi", "jfif", "jfif_version", "jfif_unit", "jfif_density", "progressive", "progression"}


def encoded(
    picture: Picture, image: Image.Image, image_format: str, jpeg_quality: int | None = None
) -> tuple[str, bytes]:
    """The format and bytes to send: the file's own, if it holds just these pixels and no quality is set."""
    buffer = io.BytesIO()
    if jpeg_quality:
        image.save(buffer, "jpeg", quality=jpeg_quality)
        return "jpeg", buffer.getvalue()
    if picture.index is None and not picture.overlay and not raster_driver(picture.path):
        with opened(picture.path) as file:
            kind = str(file.format).lower()
            is_plain = file.mode == "RGB" and file.size == image.size and file.info.keys() <= HARMLESS_HEADERS
        if is_plain and kind in ("jpeg", image_format):
            return kind, Path(picture.path).read_bytes()
    image.save(buffer, image_format, **SAVE_OPTIONS[image_format])
    return image_format, buffer.getvalue()
