"""Images and videos for the tests, and what a model is shown of them."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import rasterio
from rasterio.enums import ColorInterp

import dynaeval

FILES = Path(__file__).parent / "files"


def copied(*names):
    return [Path(shutil.copy(FILES / name, name)).name for name in names]


def ground(low=7500, high=9500, shape=(3, 64, 64), dtype=np.uint16, seed=0):
    # RandomState's stream is frozen, and some tests compare with recorded pixels.
    return np.random.RandomState(seed).uniform(low, high, shape).astype(dtype)


def save(name, bands, tags=(), names=(), mask=None, **options):
    count, height, width = bands.shape
    driver = "PNG" if name.endswith(".png") else "GTiff"
    Path(name).parent.mkdir(exist_ok=True)
    with rasterio.open(name, "w", driver, width, height, count, dtype=bands.dtype, **options) as file:
        if tags:
            file.colorinterp = [ColorInterp[tag] for tag in tags]
        if names:
            file.descriptions = names
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return name


def save_video(name, milliseconds, codec="mpeg4", rate=None):
    """Frames at these times, or as many at a constant `rate`."""
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, rate=rate or 1000, width=32, height=32)
        stream.codec_context.max_b_frames = 2
        for at, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), at * 3 % 256, np.uint8))
            frame.pts, frame.time_base = (at, 1 / Fraction(rate)) if rate else (time, Fraction(1, 1000))
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return name


def table_of(*media):
    Path("questions.csv").write_text(
        f"id,media,question,A,B,answer\n1,{';'.join(media)},Which?,this,that,A\n"
    )
    return "questions.csv"


def samples_of(*media, **settings):
    return dynaeval.load("custom", table_of(*media), **settings)


def shown(*media, **settings):
    return [np.asarray(image) for image in samples_of(*media, **settings)[0]["images"]]
