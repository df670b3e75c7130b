"""Small tools for drawing."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

COLOURS = {
    "red": (215, 40, 35),
    "yellow": (240, 205, 40),
    "green": (45, 175, 70),
    "white": (240, 240, 240),
    "purple": (145, 60, 185),
    "orange": (245, 130, 30),
}
# The cells of a 3 x 3 grid, row by row.
PLACES = ("top left", "top", "top right", "left", "centre", "right", "bottom left", "bottom", "bottom right")
SAVE_OPTIONS: dict[str, dict[str, Any]] = {".jpg": {"quality": 92}, ".png": {"compress_level": 1}}


def blotches(rng: Generator, pixels: int, grain: float) -> np.ndarray:
    """Smooth noise of about unit spread, with features `grain` pixels wide."""
    cells = max(2, round(pixels / grain))
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((pixels, pixels), Image.Resampling.BICUBIC))


def as_bytes(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).astype(np.uint8)


def save(path: Path, pixels: np.ndarray) -> None:
    """Booleans become a mask of 0 and 255."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels)
    image.save(path, **SAVE_OPTIONS.get(path.suffix, {}))
