"""A frame of a world. One ray a pixel gives its colour, depth and body, so the three agree exactly."""

from dataclasses import dataclass

import numpy as np

from dynaeval.benchmarks.drawing.paint import COLOURS, as_bytes
from dynaeval.benchmarks.dynbench.generator.world import HALF_SIDE, RADIUS, WALL_Z, World

FLOOR_TILES = np.array([(120, 124, 132), (96, 100, 110)])
WALL_PANELS = np.array([(150, 175, 205), (135, 160, 192)])
TOWARDS_LIGHT = np.array([-0.3, -0.8, -0.52])


@dataclass(frozen=True)
class Frame:
    rgb: np.ndarray
    depth: np.ndarray  # metres along the optical axis
    bodies: np.ndarray  # which body each pixel shows, from 1; 0 for the room


def _ball_depth(eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """`eye` is measured from the body's centre. NaN or infinity is a miss."""
    length, along = np.einsum("...i,...i", rays, rays), rays @ eye
    return (-along - np.sqrt(along**2 - length * (eye @ eye - RADIUS**2))) / length


def _cube_depth(eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    low, high = (np.moveaxis((side - eye) / rays, -1, 0) for side in (-HALF_SIDE, HALF_SIDE))
    enters, leaves = np.maximum.reduce(list(np.fmin(low, high))), np.minimum.reduce(list(np.fmax(low, high)))
    return np.where(enters <= leaves, enters, np.inf)


@np.errstate(divide="ignore", invalid="ignore")
def render(world: World, position: int) -> Frame:
    pose = world.camera_to_world[position]
    rows, columns = np.indices(world.size)
    # Each ray has length 1 along the optical axis, so the distance along it is the depth.
    pixels = np.dstack([columns, rows, np.ones(world.size)])
    eye, rays = pose[:3, 3], pixels @ (pose[:3, :3] @ np.linalg.inv(world.intrinsics)).T

    floor = np.where(rays[..., 1] > 0, -eye[1] / rays[..., 1], np.inf)
    depth = np.minimum(floor, (WALL_Z - eye[2]) / rays[..., 2])
    x, z = (np.floor(eye[axis] + depth * rays[..., axis]).astype(int) for axis in (0, 2))
    rgb = np.where((depth == floor)[..., None], FLOOR_TILES[(x + z) % 2], WALL_PANELS[x % 2])

    bodies = np.zeros(world.size, np.uint8)
    for number, body in enumerate(world.bodies, 1):
        from_centre = eye - body.positions[position]
        reached = (_ball_depth if body.form == "ball" else _cube_depth)(from_centre, rays)
        hit = (reached > 0) & (reached < depth)
        surface = from_centre + reached[hit, None] * rays[hit]
        normals = surface / RADIUS if body.form == "ball" else np.trunc(surface / HALF_SIDE * (1 + 1e-6))
        rgb[hit] = np.outer(0.7 + 0.35 * normals @ TOWARDS_LIGHT, COLOURS[body.colour])
        depth[hit], bodies[hit] = reached[hit], number
    return Frame(as_bytes(rgb), depth.astype(np.float32), bodies)
