"""A reply that 0.1.0 cached is found if, and only if, the model would be shown the same again."""

import hashlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from media.scenes import copied, ground, samples_of, save, save_video
from PIL import Image

from dynaeval.media.content import content_of
from dynaeval.models.chat import stills_only
from dynaeval.storage.files import digest


def saved_by_pillow(name, values):
    Image.fromarray(values).save(name)
    return name


def holed(value, dtype):
    bands = ground(dtype=dtype)
    bands[:, :20] = value
    return bands


def folder_of(*frames):
    return [save(f"frames/{at}.tif", frame) for at, frame in enumerate(frames)] and ["frames"]


BYTES = ground(0, 255, (4, 40, 50), np.uint8)
SAME = {
    "8-bit png": lambda: [saved_by_pillow("a.png", BYTES[:3].transpose(1, 2, 0))],
    "8-bit pair with infrared": lambda: [save("a.tif", BYTES), save("b.tif", BYTES // 2)],
    "8-bit frames": lambda: folder_of(BYTES, BYTES // 2),
    "deep": lambda: copied("clean.tif"),
    "deep with cloud": lambda: copied("cloud.tif"),
    "deep of 4 bands": lambda: [save("a.tif", ground(0, 3000, (4, 50, 70)))],
    "deep and tagged": lambda: [save("a.tif", ground(), ["red", "green", "blue"])],
    "deep and grey": lambda: [save("a.tif", ground(0, 60_000, (1, 21, 33)))],
    "deep grey png": lambda: [saved_by_pillow("a.png", ground(0, 60_000, (21, 33)))],
    "deep in many strips": lambda: [save("a.tif", ground(0, 60_000, (3, 1500, 1100)), tiled=True)],
    "floats in many strips": lambda: [save("a.tif", ground(-25, 3, (1, 1500, 1100), np.float32))],
    "nodata": lambda: [save("a.tif", holed(0, np.uint16), nodata=0)],
    "nan": lambda: [save("a.tif", holed(np.nan, np.float32))],
    "deep beside 8-bit": lambda: [*copied("clean.tif"), save("b.tif", BYTES)],
    "constant mp4": lambda: [save_video("a.mp4", range(50), rate=Fraction(30_000, 1001))],
    "constant mkv": lambda: [save_video("a.mkv", range(50), rate=30)],
    "constant avi": lambda: [save_video("a.avi", range(50), rate=25)],
}
CHANGED = {
    "blue first": lambda: copied("bgrn.tif"),
    "8-bit, blue first": lambda: [save("a.tif", BYTES, names=["blue", "green", "red", "nir"])],
    "deep png": lambda: copied("deep.png"),
    "series": lambda: copied("clean.tif", "cloud.tif"),
    "deep frames": lambda: folder_of(ground(), ground() + 500),
    "border": lambda: copied("untagged.tif"),
    "mask band": lambda: copied("masked.tif"),
    "variable rate": lambda: copied("vfr.mp4"),
}
# From release 0.1.0: the media's part of the key, and what was shown.
RECORDED = {
    "8-bit png": ("222df5b77c0e", "3ce5e495d6c1"),
    "8-bit pair with infrared": ("7abc2baf1131", "f6f26ff7ebd6"),
    "8-bit frames": ("edeec297dad5", "811bada165ab"),
    "deep": ("acfbdd191943", "90cd146250c6"),
    "deep with cloud": ("32e215073441", "c792abad7750"),
    "deep of 4 bands": ("a07874f35f28", "1da86e144722"),
    "deep and tagged": ("a07874f35f28", "96d3a1718d77"),
    "deep and grey": ("a07874f35f28", "fee43b4dbc9f"),
    "deep grey png": ("222df5b77c0e", "9b3744003113"),
    "deep in many strips": ("a07874f35f28", "3c559b683efa"),
    "floats in many strips": ("a07874f35f28", "4a1a2174a980"),
    "nodata": ("a07874f35f28", "801450f037bf"),
    "nan": ("a07874f35f28", "71c5cdea8c37"),
    "deep beside 8-bit": ("0525ae56ea1c", "a752f7d557b0"),
    "constant mp4": ("5fca0087920c", "a13566440a47"),
    "constant mkv": ("806f58bd7a68", "a13566440a47"),
    "constant avi": ("769fb470a7c1", "95bd1f21bd43"),
    "blue first": ("899770f9c4a9", "955c02f1507c"),
    "8-bit, blue first": ("a07874f35f28", "3ce5e495d6c1"),
    "deep png": ("67aa12b98e43", "36fb521ab3a7"),
    "series": ("2382d64e0d37", "a3c7e24d9ff0"),
    "deep frames": ("edeec297dad5", "a734acf6d049"),
    "border": ("10a54c027e9e", "194846b80177"),
    "mask band": ("8720c899706d", "194846b80177"),
    "variable rate": ("2d8be94ce0fc", "ed5b8cfaacee"),
}


def key_and_view(media, **settings):
    """Names stand for the files' bytes, and a video's pixels are left out: both vary with the encoder."""
    samples = samples_of(*media, **settings)
    context = samples.builder.request(samples.items[0]).context
    key = digest([content_of(part, lambda path: Path(path).name) for part in context])
    view = [part if isinstance(part, str) else part.index for part in stills_only(context)]
    if not media[0].endswith((".mp4", ".mkv", ".avi")):
        for sample in (samples[0], samples_of(*media, max_pixels=900, **settings)[0]):
            view += [hashlib.sha256(image.tobytes()).hexdigest() for image in sample["images"]]
    return key[:12], digest(view)[:12]


@pytest.mark.parametrize("case", SAME)
def test_what_is_shown_as_before_keeps_its_key(case):
    assert key_and_view(SAME[case]()) == RECORDED[case]


@pytest.mark.parametrize("case", CHANGED)
def test_what_is_shown_otherwise_gets_another_key(case):
    (key, view), (old_key, old_view) = key_and_view(CHANGED[case]()), RECORDED[case]
    assert view != old_view
    assert key != old_key


def test_bands_are_in_the_key_unless_they_are_the_first_three():
    media = SAME["deep of 4 bands"]()
    assert key_and_view(media, bands=[1, 2, 3]) == RECORDED["deep of 4 bands"]
    assert len({key_and_view(media, bands=bands)[0] for bands in ([1, 2, 3], [3, 2, 1], [4, 3, 2])}) == 3
