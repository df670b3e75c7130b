"""Pictures for the figures and the page. Saved replies can be scored where the images are absent."""

from collections.abc import Sequence

from PIL import Image

from dynaeval.errors import UserError
from dynaeval.media.images import load_pictures
from dynaeval.records import Picture


def pictures_or_blanks(pictures: Sequence[Picture], max_pixels: int) -> list[Image.Image]:
    try:
        return load_pictures(pictures, max_pixels)
    except UserError:
        return [Image.new("RGB", (200, 200), "grey") for _ in pictures]
