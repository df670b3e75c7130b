"""Balls and cubes that slide over a floor, before a pinhole camera.

Lengths are metres. The axes are OpenCV's: x right, y down, z towards the back wall. The floor is y = 0.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.random import Generator

from dynaeval.benchmarks.drawing.paint import COLOURS
from dynaeval.benchmarks.drawing.questions import pick, seeded, shuffled
from dynaeval.benchmarks.drawing.settings import Generate

FPS = 6
RADIUS = 0.5  # of a ball; a cube's half side is smaller, so that both look as large
HALF_SIDE = 0.42
WALL_Z = 12.0
CAMERA_START = (0.0, -3.6, 0.0)
PITCH = np.radians(24)
FOCAL = 0.9  # in image widths
MARGIN = 0.5  # the least difference in distance that a question may hang on
FORMS = ("ball", "cube")
CAMERA_MOVES = {
    "It stays still": (0, 0, 0),
    "It moves to the left": (-1.2, 0, 0),
    "It moves to the right": (1.2, 0, 0),
    "It moves forward": (0, 0, 1.2),
}
HEADINGS = {
    "To the left": (-1, 0, 0),
    "To the right": (1, 0, 0),
    "Towards the back wall": (0, 0, 1),
    "Away from the back wall": (0, 0, -1),
}


@dataclass(frozen=True)
class Body:
    colour: str
    form: str
    heading: str
    positions: np.ndarray  # its centre in each frame: frames x 3

    @property
    def name(self) -> str:
        return f"{self.colour} {self.form}"

    def distances_to(self, other: "Body") -> np.ndarray:
        return np.linalg.norm(self.positions - other.positions, axis=1)


@dataclass(frozen=True)
class World:
    size: tuple[int, int]  # height, width
    intrinsics: np.ndarray  # 3 x 3; the centre of the top left pixel is (0, 0)
    camera_to_world: np.ndarray  # frames x 4 x 4
    camera_move: str
    bodies: tuple[Body, ...] = ()  # the masks `obj1`, `obj2`, ... in this order
    fps: float = FPS

    def camera_distances(self, body: Body) -> np.ndarray:
        return np.linalg.norm(body.positions - self.camera_to_world[:, :3, 3], axis=1)


def _empty_world(rng: Generator, size: Generate) -> World:
    height, width = size.pixels * 3 // 4, size.pixels
    focal, move = FOCAL * width, pick(rng, CAMERA_MOVES)
    intrinsics = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    poses = np.tile(np.eye(4), (size.frames, 1, 1))
    poses[:, 1:3, 1:3] = [[np.cos(PITCH), np.sin(PITCH)], [-np.sin(PITCH), np.cos(PITCH)]]
    poses[:, :3, 3] = CAMERA_START + np.linspace(0, CAMERA_MOVES[move], size.frames)
    return World((height, width), intrinsics, poses, move)


def _discs(world: World, body: Body) -> tuple[np.ndarray, np.ndarray]:
    """Roughly where the body is seen in each frame, and its radius, in image widths from the middle."""
    poses = world.camera_to_world
    seen = np.einsum("fi,fij->fj", body.positions - poses[:, :3, 3], poses[:, :3, :3])
    return FOCAL * seen[:, :2] / seen[:, 2:], FOCAL * RADIUS / seen[:, 2]


def _fits(world: World, body: Body, late: bool) -> bool:
    """It touches nothing, and is in plain view in the last frame, and in the first unless it is late."""
    centres, radii = _discs(world, body)
    within = (np.abs(centres) + radii[:, None] < (0.5, 0.37)).all(axis=1)
    starts_well = abs(centres[0, 0]) - 1.8 * radii[0] > 0.5 if late else within[0]
    if not (starts_well and within[-1] and body.positions[:, 2].max() < WALL_Z - 1):
        return False
    for other in world.bodies:
        other_centres, other_radii = _discs(world, other)
        apart = np.linalg.norm(centres - other_centres, axis=1) > radii + other_radii
        if body.distances_to(other).min() < 3 * RADIUS or not apart[[0, -1]].all():
            return False
    return True


def _with_body(rng: Generator, world: World, colour: str, travel: float, late: bool) -> World:
    """The world with one more body, or as it was if no place turned up."""
    form = pick(rng, FORMS)
    for _ in range(200):
        heading = pick(rng, HEADINGS)
        start = (rng.uniform(-7, 7), -RADIUS if form == "ball" else -HALF_SIDE, rng.uniform(4, WALL_Z - 1))
        path = np.linspace(0, np.multiply(HEADINGS[heading], travel), len(world.camera_to_world))
        body = Body(colour, form, heading, start + path)
        if _fits(world, body, late):
            return replace(world, bodies=(*world.bodies, body))
    return world


def _is_clear(world: World) -> bool:
    """No question about it is a close call."""
    first, second = world.bodies[:2]
    to_camera = [world.camera_distances(body) for body in world.bodies]
    gaps = [np.diff(series[[0, -1]])[0] for series in (to_camera[0], first.distances_to(second))]
    to_wall = [WALL_Z - body.positions[-1, 2] for body in world.bodies]
    for ends in ([series[-1] for series in to_camera], to_wall):
        gaps += [a - b for a, b in combinations(sorted(ends)[:2], 2)]
    return bool(np.abs(gaps).min() > MARGIN)


def world_of(size: Generate, number: int, split: str = "test") -> World:
    """The truth behind clip `number`. In odd clips, the last body enters after the first frame."""
    rng = seeded("world", size.seed, split, number)
    empty = _empty_world(rng, size)
    while True:
        world, travels = empty, shuffled(rng, [3.8, *rng.uniform(1.2, 2.6, size.objects - 1)])
        for nth, (colour, travel) in enumerate(zip(shuffled(rng, COLOURS), travels, strict=False), 1):
            world = _with_body(rng, world, colour, travel, late=number % 2 == 1 and nth == size.objects)
        if len(world.bodies) == size.objects and _is_clear(world):
            return world
