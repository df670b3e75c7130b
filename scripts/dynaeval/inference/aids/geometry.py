"""The depth maps and camera poses that lie beside a video. Lengths are metres; the axes are OpenCV's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import Struct

from dynaeval.errors import UserError
from dynaeval.records import Video
from dynaeval.storage.files import read_json

Triple = tuple[float, float, float]
Quadruple = tuple[float, float, float, float]


class Cameras(Struct):
    intrinsics: tuple[Triple, Triple, Triple]
    camera_to_world: list[tuple[Quadruple, Quadruple, Quadruple, Quadruple]]


@dataclass(frozen=True)
class Geometry:
    folder: Path
    intrinsics: np.ndarray  # in the frames' pixels
    poses: np.ndarray  # from each frame's camera to the first frame's: x right, y down, z ahead

    def depth(self, position: int, shape: tuple[int, int]) -> np.ndarray:
        """Resized to the frame by nearest pixel."""
        file = self.folder / f"depth_{position:04}.npy"
        try:
            depth = np.load(file)
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"{file}: not a readable depth map ({error})") from None
        if depth.ndim != 2 or depth.dtype.kind != "f":
            raise UserError(f"{file}: a depth map must be rows by columns of floats, in metres")
        picks = [
            (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(depth.shape, shape, strict=True)
        ]
        return depth[np.ix_(*picks)]

    def locate(self, position: int, on: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, float] | None:
        """The centroid of a mask's visible surface, and its size. None if it has no valid depth."""
        rows, columns = np.nonzero(on & np.isfinite(depth) & (depth > 0))
        if not len(rows):
            return None
        # The median, because a mask's edge strays onto the background.
        ahead = float(np.median(depth[rows, columns]))
        ray = np.linalg.solve(self.intrinsics, [columns.mean(), rows.mean(), 1])
        size = ahead * np.sqrt(on.sum() / (self.intrinsics[0, 0] * self.intrinsics[1, 1]))
        return (self.poses[position] @ [*ray * ahead, 1])[:3], float(size)


def geometry_of(video: Video) -> Geometry | None:
    if not video.geometry:
        return None
    file = Path(video.geometry, "cameras.json")
    cameras = read_json(file, Cameras)
    intrinsics, poses = np.array(cameras.intrinsics), np.array(cameras.camera_to_world)
    if len(poses) != video.count:
        raise UserError(f"{file}: has {len(poses)} poses for the {video.count} frames of {video.path}")
    if np.linalg.det(intrinsics) <= 0 or not np.allclose(np.linalg.det(poses), 1, atol=0.01):
        raise UserError(f"{file}: needs positive focal lengths, and poses that only turn and shift")
    return Geometry(file.parent, intrinsics, np.linalg.inv(poses[0]) @ poses)
