"""Tracks as text: the Spatio-Temporal Textual Cognitive Map (ST-TCM). It says only what was measured."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, groupby

import numpy as np

from dynaeval.inference.aids.geometry import Geometry
from dynaeval.inference.aids.tracks import Points, Track, distances, legs_of
from dynaeval.media.video import timeline_of
from dynaeval.models.depth import Estimate
from dynaeval.records import Video
from dynaeval.settings import fill

DIRECTIONS = (("left", "right"), ("up", "down"), ("near", "far"))  # along x, y and z
# Smaller changes are noise: an object's centroid shifts with the viewpoint and with occlusion.
LEAST_MOVE_IN_SIZES = 0.5
LEAST_CAMERA_METRES = 0.1
LEAST_DEGREES = 5
LEAST_SHIFT = 0.04  # of the frame's width
LEAST_GROWTH = 1.15


def metres(value: float) -> str:
    return f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def percent(share: float) -> int:
    return round(100 * share)


@dataclass(frozen=True)
class CognitiveMap:
    video: Video
    shape: tuple[int, int]  # a frame's height and width
    tracks: Mapping[str, Track]  # by what the prompt calls the object
    geometry: Geometry | None
    estimates: Mapping[str, list[Estimate]]  # in the order of time; empty without a depth model
    templates: Mapping[str, str]

    def say(self, name: str, **values: object) -> str:
        return fill(self.templates[f"map_{name}"], **values)

    def joined(self, name: str, phrases: Iterable[str]) -> str:
        return reduce(lambda earlier, later: self.say(name, earlier=earlier, later=later), phrases)

    def place(self, name: str, label: str, point: np.ndarray) -> str:
        height, width = self.shape
        return self.say(name, object=label, x=percent(point[0]), y=percent(point[1] * width / height))

    def moment(self, position: int) -> str:
        if self.video.fps:
            return self.say("second", seconds=f"{timeline_of(self.video).seconds(position):.2f}")
        return self.say("frame", number=position + 1, count=self.video.count)

    def direction(self, step: np.ndarray) -> str:
        main = [axis for axis in np.argsort(-abs(step)) if abs(step[axis]) >= np.linalg.norm(step) / 2]
        return self.joined("and", (self.say(DIRECTIONS[axis][int(step[axis] > 0)]) for axis in main))

    @property
    def positions(self) -> list[int]:
        return sorted({position for track in self.tracks.values() for position in track.looked})

    def camera_path(self, geometry: Geometry) -> Points:
        return {position: geometry.poses[position, :3, 3] for position in self.positions}

    def time(self) -> Iterator[str]:
        for label, track in self.tracks.items():
            runs = [list(run) for seen, run in groupby(track.looked, track.in_frame.__contains__) if seen]
            spans = [
                self.say("span" if run[1:] else "moment", start=self.moment(run[0]), end=self.moment(run[-1]))
                for run in runs
            ]
            yield self.say("seen", object=label, spans=self.joined("and", spans))

    def travel(self, label: str, path: Points, tolerance: float) -> str:
        legs, timeline = [], timeline_of(self.video)
        for step, ticks in legs_of(
            {timeline.ticks[position]: point for position, point in path.items()}, tolerance
        ):
            length, rate = float(np.linalg.norm(step)), timeline.rate
            values = {"metres": metres(length), "direction": self.direction(step)}
            speed = {"speed": metres(length * rate / ticks)} if rate else {}
            legs.append(self.say("timed_leg" if rate else "leg", **values, **speed))
        if legs:
            return self.say("moves", object=label, legs=self.joined("then", legs))
        return self.say("stays", object=label, metres=metres(tolerance))

    def motion_in_world(self, geometry: Geometry) -> Iterator[str]:
        yield self.travel(self.say("camera"), self.camera_path(geometry), LEAST_CAMERA_METRES)
        x, y, z = geometry.poses[self.positions, :3, 2].T  # where it looks
        for angles, words in zip((np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))), DIRECTIONS, strict=False):
            turn = math.degrees(np.unwrap(angles)[-1] - angles[0])
            if abs(turn) >= LEAST_DEGREES:
                yield self.say("turns", degrees=round(abs(turn)), direction=self.say(words[turn > 0]))
        for label, track in self.tracks.items():
            path, tolerance = track.path(), LEAST_MOVE_IN_SIZES * track.size
            # A glimpse can show that it moves, but not that it stays.
            is_watched = len(path.keys() - track.cut) > max(1, len(track.looked) / 2)
            if is_watched or (path and legs_of(path, tolerance)):
                yield self.travel(label, path, tolerance)

    def motion_in_frame(self) -> Iterator[str]:
        for label, track in self.tracks.items():
            if len(track.in_frame) < 2:
                continue
            legs = [
                self.say("shift", percent=percent(math.hypot(*step)), direction=self.direction(step))
                for step, _ in legs_of(track.in_frame, LEAST_SHIFT)
            ]
            if legs:
                yield self.say("shifts", object=label, legs=self.joined("then", legs))
            else:
                yield self.say("keeps_place", object=label)
            areas = [area for position, area in track.areas.items() if position not in track.cut]
            if areas and not 1 / LEAST_GROWTH < (growth := math.sqrt(areas[-1] / areas[0])) < LEAST_GROWTH:
                yield self.say("size", object=label, factor=f"{growth:.2g}")

    def motion(self) -> Iterator[str]:
        return self.motion_in_world(self.geometry) if self.geometry else self.motion_in_frame()

    def space(self) -> Iterator[str]:
        for label, track in self.tracks.items():
            yield self.place("place", label, track.in_frame[max(track.in_frame)])
        paths = {
            label: track.in_world if self.geometry else track.in_frame for label, track in self.tracks.items()
        }
        if self.geometry:
            paths[self.say("camera")] = self.camera_path(self.geometry)
        name, unit = ("apart", metres) if self.geometry else ("apart_in_frame", percent)
        for label, other in combinations(paths, 2):
            if apart := distances(paths[label], paths[other]):
                yield self.say(name, object=label, other=other, first=unit(apart[0]), last=unit(apart[-1]))
        for label, estimates in self.estimates.items():
            first, last = (
                percent(estimate.nearer_than) if estimate.metres is None else metres(estimate.metres)
                for estimate in (estimates[0], estimates[-1])
            )
            name = "estimated_rank" if estimates[0].metres is None else "estimated_metres"
            yield self.say(name, object=label, first=first, last=last)

    def text(self, parts: Collection[str]) -> str:
        lines = [self.say("3d" if self.geometry else "depth" if self.estimates else "plane")]
        lines += [
            self.place("object", label, track.in_frame[min(track.in_frame)])
            for label, track in self.tracks.items()
        ]
        for name, part in {"time": self.time, "motion": self.motion, "space": self.space}.items():
            if name in parts and (said := list(part())):
                lines += [self.say(name, count=len(self.positions)), *said]
        return "\n".join(filter(None, lines))
