"""Folders that hold a mask for each frame of a video."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from dynaeval.benchmarks.common.fields import missing_folder
from dynaeval.errors import UserError
from dynaeval.media.masks import write_mask
from dynaeval.records import Mask, MaskFile, Video
from dynaeval.storage.files import is_litter

MASK_NAME = re.compile(
    r"(?P<prefix>.*?)(?P<number>\d+)(?:_obj(?P<object>\w+))?\.(?:png|jpe?g)", re.IGNORECASE
)
PLAIN_PREFIXES = ("", "frame_")


def object_key(name: str) -> str:
    key = name.rsplit("_", 1)[-1]
    return str(int(key)) if key.isdecimal() else key


def _mask_names(folder: Path) -> list[re.Match[str]]:
    """Beside plain names, those with a prefix are taken for other pictures, such as overlays."""
    if not folder.is_dir():
        raise missing_folder(folder, "masks")
    names = sorted(name for name in os.listdir(folder) if not is_litter(name))  # noqa: PTH208
    found = list(filter(None, map(MASK_NAME.fullmatch, names)))
    found = [match for match in found if match["prefix"].lower() in PLAIN_PREFIXES] or found
    prefixes = sorted({match["prefix"] for match in found} - {*PLAIN_PREFIXES})
    if len(prefixes) > 1:
        raise UserError(
            f"{folder}: names begin both {prefixes[0]!r} and {prefixes[1]!r}; keep only the masks"
        )
    return found


def masks_by_object(folder: Path, video: Video) -> dict[str, dict[int, Mask]]:
    """A folder's masks by object ("" where the name has none), then by position in the video."""
    masks: dict[str, dict[int, Mask]] = defaultdict(dict)
    position_of: dict[int, int] = {}
    for match in _mask_names(folder):
        position = number = int(match["number"])
        # `frame_<n>` gives a position, and any other name the frame file's own number.
        if not match["prefix"].lower().removesuffix("_").endswith("frame"):
            numbered = (re.findall(r"\d+", name) for name in video.names)
            position_of = position_of or {
                int(found[-1]): index for index, found in enumerate(numbered) if found
            }
            if number not in position_of:
                raise UserError(f"{folder}: there is a mask for frame {number}, but no such frame")
            position = position_of[number]
        # Sorted names put .png after .jpg, so the lossless copy wins.
        masks[object_key(match["object"] or "")][position] = MaskFile(f"{folder}/{match[0]}")
    return {key: dict(sorted(frames.items())) for key, frames in masks.items()}


def write_frames(folder: Path, masks: Mapping[int, Mask], ending: str = "") -> None:
    for position, mask in masks.items():
        write_mask(folder / f"frame_{position:04}{ending}.png", mask)
