"""The clips' truth, against their frames, masks and depth."""

import json

import numpy as np
import pytest
from PIL import Image
from shortcuts import generate

from dynaeval.benchmarks.drawing.paint import COLOURS
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.benchmarks.dynbench.generator.world import HALF_SIDE, RADIUS, WALL_Z, world_of

SIZE = Generate(count=8, pixels=160, frames=4, objects=3)
CLIPS = pytest.mark.parametrize("number", range(SIZE.count))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    generate("dynbench", folder, SIZE)
    return folder


class Files:
    def __init__(self, root, number):
        self.root, self.clip = root, f"shapes/shapes_{number:04}"
        self.cameras = json.loads((root / "geometry" / self.clip / "cameras.json").read_text())
        self.poses = np.array(self.cameras["camera_to_world"])

    def listed(self, suffix):
        return json.loads((self.root / f"multi_json/{self.clip}_{suffix}.json").read_text())

    def mask(self, position, k):
        return np.asarray(Image.open(self.root / f"masks/{self.clip}/frame_{position:04}_obj{k}.png")) > 0

    def points(self, position):
        """Each pixel's place in the world."""
        depth = np.load(self.root / f"geometry/{self.clip}/depth_{position:04}.npy")
        rows, columns = np.indices(depth.shape)
        seen = np.dstack([columns * depth, rows * depth, depth]) @ np.linalg.inv(self.cameras["intrinsics"]).T
        return seen @ self.poses[position, :3, :3].T + self.poses[position, :3, 3]


@CLIPS
def test_depth_and_cameras_put_each_pixel_on_its_surface(root, number):
    files, world = Files(root, number), world_of(SIZE, number)
    for position in range(SIZE.frames):
        points, room = files.points(position), np.ones(world.size, bool)
        for k, body in enumerate(world.bodies, 1):
            order, reach = (2, RADIUS) if body.form == "ball" else (np.inf, HALF_SIDE)
            offsets = points[files.mask(position, k)] - body.positions[position]
            assert np.allclose(np.linalg.norm(offsets, order, axis=1), reach, atol=1e-4)
            room &= ~files.mask(position, k)
        assert np.minimum(abs(points[room, 1]), abs(points[room, 2] - WALL_Z)).max() < 1e-4


@CLIPS
def test_each_mask_task_names_the_colour_under_its_mask(root, number):
    files, last = Files(root, number), SIZE.frames - 1
    frame = np.asarray(Image.open(root / f"frames/{files.clip}/frame_{last:04}.jpg"))
    for suffix in ("cameramask", "objmask", "scenemask"):
        ((key, task),) = files.listed(suffix).items()
        seen = np.median(frame[files.mask(last, key.split("_")[-1])], axis=0)
        assert max(COLOURS, key=lambda c: seen @ COLOURS[c] / np.linalg.norm(COLOURS[c])) in task["question"]


@CLIPS
def test_the_last_object_of_odd_clips_enters_late(root, number):
    files = Files(root, number)
    assert [files.mask(0, k).any() for k in (1, 2, 3)] == [True, True, number % 2 == 0]


@CLIPS
def test_answers_follow_the_tracks(root, number):
    files = Files(root, number)
    tracks = {body.name: body.positions[[0, -1]] for body in world_of(SIZE, number).bodies}
    camera = files.poses[[0, -1], :3, 3]
    records = [record for suffix in ("cameraqa", "qa", "sceneqa") for record in files.listed(suffix)]
    named = [[track for name, track in tracks.items() if name in record["question"]] for record in records]

    def trend(one, other):
        first, last = np.linalg.norm(one - other, axis=1)
        return "grows" if last > first else "shrinks"

    def way(track):
        x, _, z = np.sign(track[1] - track[0])
        return {(0, 0): "still", (-1, 0): "left", (1, 0): "right", (0, 1): "ward", (0, -1): "Away"}[x, z]

    expected = [
        way(camera),
        trend(camera, *named[1]),
        min(tracks, key=lambda name: np.linalg.norm(tracks[name][1] - camera[1])),
        max(tracks, key=lambda name: np.linalg.norm(np.diff(tracks[name], axis=0))),
        trend(*named[4]),
        way(*named[5]),
        max(tracks, key=lambda name: tracks[name][1, 2]),
    ]
    for record, words in zip(records, expected, strict=True):
        assert [option[0] for option in record["options"] if words in option] == [record["answer"]]
