"""Where each object is in each frame: in the image, and in 3D where depth and poses are known."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dynaeval.aids.geometry import Geometry
from dynaeval.aids.objects import Thing
from dynaeval.media.masks import read_mask

Points = dict[int, np.ndarray]  # by position in the video
LEAST_SIZE, LEAST_SIZE_AT_EDGE = 0.5, 0.9  # of the largest that it was seen


@dataclass
class Track:
    looked: list[int] = field(default_factory=list)  # the frames that have a mask, if only an empty one
    in_frame: Points = field(default_factory=dict)  # from the top left, both in frame widths
    areas: dict[int, int] = field(default_factory=dict)
    cut: set[int] = field(default_factory=set)  # where the frame's edge hides a part of it
    in_world: Points = field(default_factory=dict)  # metres, from the first frame's camera
    sizes: dict[int, float] = field(default_factory=dict)  # metres: the root of its visible area

    @property
    def size(self) -> float:
        return max(self.sizes.values(), default=0.0)

    def path(self) -> Points:
        """In the world, without the frames that show only a part of it: a part has another middle."""
        return {
            at: point
            for at, point in self.in_world.items()
            if self.sizes[at] >= self.size * (LEAST_SIZE_AT_EDGE if at in self.cut else LEAST_SIZE)
        }


def tracks_of(
    things: Sequence[Thing], positions: Sequence[int], shape: tuple[int, int], geometry: Geometry | None
) -> list[Track]:
    tracks = [Track() for _ in things]
    for at in positions:
        depth = geometry.depth(at, shape) if geometry else np.empty(0)
        for thing, track in zip(things, tracks, strict=True):
            if at not in thing.masks:
                continue
            track.looked.append(at)
            rows, columns = np.nonzero(on := read_mask(thing.masks[at], shape))
            if not len(rows):
                continue
            track.in_frame[at] = (np.array([columns.mean(), rows.mean()]) + 0.5) / shape[1]
            track.areas[at] = len(rows)
            if on[[0, -1]].any() or on[:, [0, -1]].any():
                track.cut.add(at)
            if geometry and (found := geometry.locate(at, on, depth)):
                track.in_world[at], track.sizes[at] = found
    return tracks


def legs_of(points: Points, tolerance: float) -> list[tuple[np.ndarray, int]]:
    """A path as straight legs, each a step and its length in frames. A step within `tolerance` is none."""
    positions, path = list(points), np.array(list(points.values()))
    step = path[-1] - path[0]
    along = ((path - path[0]) @ step / (step @ step or 1)).clip(0, 1)
    astray = np.linalg.norm(path - path[0] - np.outer(along, step), axis=1)
    if astray.max() <= tolerance:
        return [(step, positions[-1] - positions[0])] if np.linalg.norm(step) > tolerance else []
    corner = int(astray.argmax())
    halves = (positions[: corner + 1], positions[corner:])
    return [leg for half in halves for leg in legs_of({at: points[at] for at in half}, tolerance)]


def distances(one: Points, other: Points) -> list[float]:
    """In the frames that have both."""
    return [float(np.linalg.norm(point - other[at])) for at, point in one.items() if at in other]
