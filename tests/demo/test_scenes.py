"""CHOICE's answers, worked out again from the pixels."""

import json
import re

import numpy as np
import pytest
import shapely
from PIL import Image
from shortcuts import generate

from dynaeval.benchmarks.drawing.paint import COLOURS, PLACES
from dynaeval.benchmarks.drawing.settings import Generate

SIZE = Generate(count=8, pixels=192)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    generate("choice", folder, SIZE)
    return folder


def records(root, task):
    """Each with its picture, and the ships that its question names as rows of x and y."""
    listed = json.loads(next(root.rglob(f"{task}.json")).read_text())
    assert len(listed) == SIZE.count
    for record in listed:
        picture = np.asarray(Image.open(root / record["image_path"])).astype(int)
        named = re.findall("|".join(COLOURS), record["question"].splitlines()[0])
        yield record, picture, [ship(picture, colour) for colour in named]


def ship(picture, colour):
    return np.argwhere((picture == COLOURS[colour]).all(axis=2))[:, ::-1]


def answer(record):
    return record["question"].splitlines()[ord(record["answer"]) - 64][2:].lower()


def cell(points):
    return (points.mean(axis=0) * 3 // SIZE.pixels).astype(int)


def place(points):
    return PLACES[cell(points) @ (1, 3)]


def axis(points):
    return np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][0]


def metres(points):
    return round(np.ptp(points @ axis(points)) * 300 / SIZE.pixels / 10) * 10


def test_a_question_of_every_task_needs_nine_pictures(root):
    files = list(root.rglob("*.json"))
    assert len(files) == 23
    assert len({json.loads(file.read_text())[0]["image_path"] for file in files}) == 9


def test_the_files_lie_where_the_real_ones_do(root, samples):
    ours, real = ({f.relative_to(top) for f in top.rglob("*.json")} for top in (root, samples / "choice"))
    assert ours == real


def test_counts_and_presence(root):
    for record, picture, _ in records(root, "object_counting"):
        assert int(answer(record)) == sum(len(ship(picture, colour)) > 0 for colour in COLOURS)
    for record, _, (points,) in records(root, "object_presence"):
        assert answer(record) == ("yes" if len(points) else "no")


def test_places(root):
    for task in ("object_localization", "hallucination_detection"):
        for record, _, (points,) in records(root, task):
            assert answer(record) == (place(points) if len(points) else "it is not in the picture")
    for record, _, (one, other) in records(root, "spatial_relationship"):
        assert answer(record) == PLACES[(np.sign(cell(one) - cell(other)) + 1) @ (1, 3)]


def test_lengths_and_bearings(root):
    for record, _, (points,) in records(root, "physical_property"):
        assert int(answer(record)) == metres(points)
    for record, picture, both in records(root, "attribute_comparison"):
        lengths = [metres(points) for points in both]
        if lengths[0] == lengths[1]:
            assert answer(record) == "they are equally long"
        else:
            assert metres(ship(picture, answer(record).split()[1])) == max(lengths)
    names = ["horizontal", "top left to bottom right", "vertical", "bottom left to top right"]
    for record, _, (points,) in records(root, "attribute_recognition"):
        x, y = axis(points)
        assert answer(record) == names[round(np.degrees(np.arctan2(y, x)) / 45) % 4]


def test_masks_and_boxes_fit_their_ship(root):
    for record, _, (points,) in records(root, "referring_expression_segmentation"):
        mask = np.asarray(Image.open(root / record["mask_path"]))
        assert (mask[points[:, 1], points[:, 0]] == 255).all()
        assert len(points) > 0.8 * (mask > 0).sum()  # the rest is its cabin
    for record, _, (points,) in records(root, "visual_grounding"):
        box, hull = (
            shapely.Polygon(record["answer"]),
            shapely.MultiPoint((points + 0.5) / SIZE.pixels).convex_hull,
        )
        assert (box & hull).area / (box | hull).area > 0.75


def test_winter_is_the_brightest_quarter(root):
    for record, picture, _ in records(root, "time_property"):
        brightness = picture.reshape(2, SIZE.pixels // 2, 2, -1).mean(axis=(1, 3))
        assert answer(record) == ["top left", "top right", "bottom left", "bottom right"][brightness.argmax()]
