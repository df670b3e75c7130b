"""The item browser's data. A page opened from a disk may not fetch files, but it may load scripts."""

from pathlib import Path

import msgspec

from dynaeval.records import ChangeMap, Item, Mask, MaskItem, Rle, RleMap, Video
from dynaeval.storage.files import write_atomically

CHUNK = 400  # items in a file
FRAMES, MOST_STILLS = 4, 12
Layer = tuple[int, int, Mask]  # the picture that it lies on; a class of a change map, or 0; the mask


def write_chunk(folder: Path, number: int, content: object) -> None:
    """As a string for JSON.parse, which is quicker than a literal and gives no key a meaning."""
    quoted = msgspec.json.encode(msgspec.json.encode(content).decode())
    write_atomically(folder / f"{number}.js", [b"loaded(", quoted, b");\n"])


def positions_shown(item: Item) -> list[int]:
    """Which frames or stills get a thumbnail: for a mask in a video, some of those with truth."""
    if not isinstance(item.media, Video):
        return list(range(min(len(item.media), MOST_STILLS)))
    known = list(item.masks) if isinstance(item, MaskItem) else range(item.media.count)
    return sorted({known[step * (len(known) - 1) // (FRAMES - 1)] for step in range(FRAMES) if known})


def mask_places(item: Item) -> dict[int, int]:
    """For each key of its masks that is shown, the thumbnail that it lies on."""
    if not isinstance(item, MaskItem):
        return {}
    if isinstance(item.media, Video):
        return {position: index for index, position in enumerate(positions_shown(item))}
    return {0: min(item.focus, MOST_STILLS - 1)}


def layers_of(places: dict[int, int], masks: dict[int, Mask] | None, change: ChangeMap | None) -> list[Layer]:
    """A change map shows the class before on the first picture, and the class after on the second."""
    codes: dict[int, Rle] = change.codes if isinstance(change, RleMap) else {}
    layers: list[Layer] = [(index, 0, masks[key]) for key, index in places.items() if masks and key in masks]
    for code, mask in codes.items():
        layers += [(index, number, mask) for index, number in enumerate(divmod(code, 10)) if number]
    return layers
