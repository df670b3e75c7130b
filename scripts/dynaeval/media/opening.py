"""Opens an image or a mask within the limits, with errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from dynaeval.errors import UserError
from dynaeval.media.limits import MAX_IMAGE_PIXELS

# Not all that Pillow knows: EPS would run Ghostscript.
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")

# Our own limit takes the place of Pillow's, and is checked before any pixel is decoded.
Image.MAX_IMAGE_PIXELS = None


def refuse_huge(path: str, width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise UserError(f"{path}: {width} x {height} is over the limit of {MAX_IMAGE_PIXELS:,} pixels")


@contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            refuse_huge(path, *image.size)
            yield image
    except FileNotFoundError:
        raise UserError(f"{path}: no such file") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path}: not a readable image ({error})") from None
