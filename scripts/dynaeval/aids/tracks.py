"""Where each object is in each frame: in the image, and in 3D where depth and poses are known."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dynaeval.aids.geometry import Geometry
from dynaeval.aids.objects import Thing
from dynaeval.media.masks import read_mask

Points = dict[int, np.ndarray]  # by position in the video


@dataclass
class Track:
    looked: list[int] = field(default_factory=list)  # the frames that have a mask, if only an empty one
    in_frame: Points = field(default_factory=dict)  # from the top left, both in frame widths
    areas: dict[int, int] = field(default_factory=dict)
    cut: set[int] = field(default_factory=set)  # where the frame's edge hides a part of it
    in_world: Points = field(default_factory=dict)  # metres, from the first frame's camera
    size: float = 0.0  # in metres: the side of a square as large as the most that was seen of it

    def clear(self, points: Points) -> Points:
        """Without the frames that cut it off, if that leaves most of them: a part has another middle."""
        whole = {at: point for at, point in points.items() if at not in self.cut}
        return whole if len(whole) >= max(2, len(points) / 2) else points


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
                track.in_world[at], track.size = found[0], max(track.size, found[1])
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
