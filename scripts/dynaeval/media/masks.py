"""Masks and change maps: from images, and to and from COCO's run-length encoding."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from PIL import Image
from pycocotools import mask as coco

from dynaeval.errors import UserError
from dynaeval.media.opening import opened
from dynaeval.media.png import values_of
from dynaeval.records import ChangeItem, ChangeMap, Mask, MaskFile, MaskItem, Rle, RleMap

Shape = tuple[int, ...]  # height, width
MOST_CLASSES = 9  # in a change map, whose codes have a digit for each date
JPEG_NOISE = 16
IGNORE_LABEL = 255
MOST_LABELS = 31  # a value between this and 255 is the shade of a soft edge, not a label

# pycocotools predates NumPy 2's `copy` keyword, and NumPy says so at every decode.
warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning)

# Freeing one large block makes glibc reuse memory for smaller ones, where it would map and fault in
# fresh pages for every mask. Without it, scoring saved masks takes 1.7 times as long.
np.empty(30 * 2**20, np.uint8)


def change_codes(classes: int, first: int = 1) -> list[int]:
    """0 for no change, then every transition among that many classes. Class 0 is unlabelled ground."""
    numbers = range(first, classes + 1)
    return sorted({0, *(10 * before + after for before in numbers for after in numbers)})


def as_coco(mask: Rle) -> Any:
    return {"size": mask.size, "counts": mask.counts}


def encode(mask: np.ndarray) -> Rle:
    """A two-dimensional array, on where it is not 0."""
    columns_first = np.asfortranarray(mask.astype(bool, copy=False).view(np.uint8))
    counts: Any = coco.encode(columns_first)["counts"]
    return Rle((mask.shape[0], mask.shape[1]), counts.decode())


def encode_map(codes: np.ndarray) -> RleMap:
    present = np.flatnonzero(np.bincount(codes.ravel()))
    size = (codes.shape[0], codes.shape[1])
    return RleMap(size, {int(code): encode(codes == code) for code in present if code})


def _resized(values: np.ndarray, shape: Shape | None) -> np.ndarray:
    if shape is None or values.shape == tuple(shape):
        return values
    image = Image.fromarray(values.view(np.uint8)).resize((shape[1], shape[0]), Image.Resampling.NEAREST)
    return np.asarray(image).view(values.dtype)


def _has_ignore_label(values: np.ndarray) -> bool:
    """Whether 255 lies beside small labels and nothing else, as in Pascal VOC and DAVIS."""
    if values.dtype != np.uint8:
        return values.max() == IGNORE_LABEL and _has_ignore_label(values.astype(np.uint8))
    signed = values.view(np.int8)  # 255 is -1 here, so one quick pass rules out a mask of 0 and 255
    return 0 < signed.max() <= MOST_LABELS and signed.min() == -1


def _read_binary(path: str) -> tuple[np.ndarray, np.ndarray | None]:
    with opened(path) as image:
        values, lossy, bands = values_of(image, path), image.format == "JPEG", image.getbands()
    if "A" in bands:
        colour, alpha = values[..., :-1].max(axis=2), values[..., -1]
        # Painted on a clear ground, the alpha band is the mask; on an opaque one, the colour is.
        painted = alpha.min() != alpha.max() and not colour[alpha > 0].any()
        values = alpha if painted else colour * (alpha > 0)
    elif values.ndim == 3:
        values = np.maximum.reduce([values[..., band] for band in range(values.shape[2])])
    if lossy:
        return values > max(values.max() // 2, JPEG_NOISE), None
    if _has_ignore_label(values):
        ignored = values == IGNORE_LABEL
        return (values > 0) & ~ignored, ignored
    return values > 0, None


def _decode(mask: Rle) -> np.ndarray:
    return coco.decode(as_coco(mask)).view(bool)


def read_truth(mask: Mask) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels that are on, and those to ignore, if any. A palette image is read by its indices."""
    if isinstance(mask, MaskFile):
        return _read_binary(mask.path)
    return _decode(mask), _decode(Rle(mask.size, mask.ignored)) if mask.ignored else None


def read_mask(mask: Mask, shape: Shape | None = None) -> np.ndarray:
    """Booleans, resized to `shape` by nearest pixel. Ignored pixels are off."""
    return _resized(read_truth(mask)[0], shape)


def read_values(path: str) -> np.ndarray:
    """The numbers in a map of classes or of change codes."""
    with opened(path) as image:
        values = values_of(image, path)
    if values.ndim == 2:
        return values
    colour = values[..., : 3 if values.shape[2] > 2 else 1]
    if (colour != colour[..., :1]).any():
        raise UserError(f"{path}: a change map must hold codes, not colours")
    return colour[..., 0]


def _read_codes(path: str, classes: int) -> np.ndarray:
    values = read_values(path)
    if not (known := np.isin(values, change_codes(classes, first=0))).all():
        raise UserError(
            f"{path}: {values[~known][0]} is no change code (10 * before + after, each 0 to {classes})"
        )
    return values.astype(np.uint8)


def read_map(change: ChangeMap, shape: Shape | None = None, classes: Sequence[str] = ()) -> np.ndarray:
    """A change map's codes, resized to `shape` by nearest pixel."""
    if isinstance(change, MaskFile):
        return _resized(_read_codes(change.path, len(classes) or MOST_CLASSES), shape)
    codes = np.zeros(change.size, np.uint8, order="F")
    for code, mask in change.codes.items():
        codes[read_mask(mask)] = code
    return _resized(codes, shape)


def packed(mask: Mask) -> Rle:
    if isinstance(mask, Rle):
        return mask
    on, ignored = read_truth(mask)
    return encode(on) if ignored is None else replace(encode(on), ignored=encode(ignored).counts)


def packed_map(change: ChangeMap, classes: Sequence[str] = ()) -> RleMap:
    return change if isinstance(change, RleMap) else encode_map(read_map(change, classes=classes))


def _write_png(path: Path, values: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(values)).save(path)


def write_mask(path: Path, mask: Mask) -> None:
    _write_png(path, read_mask(mask) * np.uint8(255))


def write_map(path: Path, change: ChangeMap) -> None:
    _write_png(path, read_map(change))


def is_blank(item: MaskItem | ChangeItem) -> bool:
    """Whether its truth marks no pixel."""
    if isinstance(item, MaskItem):
        return not any(coco.area(as_coco(packed(mask))) for mask in item.masks.values())
    return not packed_map(item.change).codes
