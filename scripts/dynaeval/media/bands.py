"""Which of a file's bands are red, green and blue."""

import re
from collections.abc import Sequence

from dynaeval.errors import UserError

Bands = tuple[int, ...]  # counted from 1: red, green and blue, or one grey band
COLOURS = ("red", "green", "blue")
MOST_UNTAGGED_BANDS = 4  # red, green, blue, and near infrared or alpha


def first_bands(count: int) -> Bands:
    return (1, 2, 3) if count >= 3 else (1,)


def _colour_in(name: str) -> str:
    """Of a name such as `R`, `Red` or `B4 (red)`. Red edge and infrared are not red."""
    words = re.findall("[a-z]+", name)
    if {"edge", "infra", "near", "coastal", "deep"} & {*words}:
        return ""
    return next((colour for colour in COLOURS if colour in words or name == colour[0]), "")


def _find(wanted: Sequence[str], labels: Sequence[str]) -> Bands:
    return tuple(labels.index(label) + 1 for label in wanted) if {*wanted} <= {*labels} else ()


def _by_name(descriptions: Sequence[str | None]) -> Bands:
    names = [(description or "").strip().lower() for description in descriptions]
    numbers = [re.sub(r"^(?:sr_)?b0?(?=\d)", "b", name) for name in names]
    # Sentinel-2 and Landsat 8 number the colours 4, 3, 2. With a B1 and no B8A, it could be another sensor.
    is_known_sensor = "b8a" in numbers or "b1" not in numbers
    by_number = _find(("b4", "b3", "b2"), numbers) if is_known_sensor else ()
    return _find(COLOURS, [*map(_colour_in, names)]) or by_number


def choose_bands(path: str, tags: Sequence[str], descriptions: Sequence[str | None], setting: Bands) -> Bands:
    """By the dataset's setting, else by name, else by colour tag: writers tag 8-bit files as RGB unasked."""
    count, labelled = len(tags), _by_name(descriptions) or _find(COLOURS, tags)
    if setting and count >= 3:
        if max(setting) <= count:
            return setting
        if count > 3 or not labelled:  # an ordinary colour image may lie among the multispectral ones
            raise UserError(f"{path}: has {count} bands, but `bands` asks for band {max(setting)}")
    if not labelled and count > MOST_UNTAGGED_BANDS:
        raise UserError(
            f"{path}: has {count} bands, and no tags or names that say which are red, green and blue; "
            "give their numbers, counted from 1, as the dataset's `bands`, such as `bands: [4, 3, 2]`"
        )
    return labelled or first_bands(count)
