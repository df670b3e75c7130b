"""Folders that hold a mask for each frame of a video."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from dynaeval.errors import UserError
from dynaeval.media.masks import write_mask
from dynaeval.records import Mask, MaskFile, Video

MASK_NAME = re.compile(r"(frame_)?(\d+)(?:_obj(\w+))?\.(?:png|jpe?g)", re.IGNORECASE)


def object_key(name: str) -> str:
    key = name.rsplit("_", 1)[-1]
    return str(int(key)) if key.isdecimal() else key


def masks_by_object(folder: Path, video: Video) -> dict[str, dict[int, Mask]]:
    """A folder's masks by object ("" where the name has none), then by position in the video."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder of masks")
    found = list(filter(None, map(MASK_NAME.fullmatch, sorted(os.listdir(folder)))))  # noqa: PTH208
    # `<n>_obj<k>` gives the frame file's own number, where `frame_<n>` gives a position.
    numbers = {int(match[2]) for match in found if not match[1]}
    position_of = {
        int(n[-1]): index
        for index, name in enumerate(video.names)
        if numbers and (n := re.findall(r"\d+", name))
    }
    if not numbers <= position_of.keys():
        raise UserError(
            f"{folder}: there is a mask for frame {min(numbers - position_of.keys())}, but no such frame"
        )
    masks: dict[str, dict[int, Mask]] = defaultdict(dict)
    for match in found:
        position = int(match[2]) if match[1] else position_of[int(match[2])]
        # Sorted names put .png after .jpg, so the lossless copy wins.
        masks[object_key(match[3] or "")][position] = MaskFile(f"{folder}/{match[0]}")
    return {key: dict(sorted(frames.items())) for key, frames in masks.items()}


def write_frames(folder: Path, masks: Mapping[int, Mask], ending: str = "") -> None:
    for position, mask in masks.items():
        write_mask(folder / f"frame_{position:04}{ending}.png", mask)
