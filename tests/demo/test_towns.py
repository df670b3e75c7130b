"""The towns' truth, against their pixels and their change maps."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from shortcuts import generate

from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.benchmarks.dynamicvl.generator import draw_site
from dynaeval.benchmarks.dynamicvl.reader import COVERS

SIZE = Generate(count=6, pixels=128, dates=4)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("towns")
    generate("dynamicvl", folder, SIZE)
    return folder / "test"


def records(root, stem):
    return json.loads((root / f"{stem}.json").read_text())


def pixels(root, path):
    return np.asarray(Image.open(root / path)).astype(int)


def number_of(path):
    return int(Path(path).name.split("_")[0])


def right_options(record):
    return {record["options_list"][ord(letter) - 65] for letter in record["ground_truth_option"].split(", ")}


def code_of(name, joint=" to "):
    before, after = name.lower().split(joint)
    return 10 * (COVERS.index(before) + 1) + COVERS.index(after) + 1


def test_change_maps_agree_with_the_spectra(root):
    """In near infrared, only vegetation is far brighter than in red and blue, and only water far darker."""
    for record in records(root, "cd_adjacent") + records(root, "cd_endpoints"):
        change, seen = pixels(root, record["gt_mask_path"]), []
        for date, covers in (("t1", change // 10), ("t2", change % 10)):
            red, _, blue, infrared = np.moveaxis(pixels(root, record[f"{date}_image_path"]), 2, 0)
            green = (infrared > 1.1 * red) & (infrared > 1.5 * blue)
            water = (infrared < 0.55 * blue) & (red < 0.7 * blue)
            assert (green == (covers == 1))[change > 0].mean() > 0.97
            assert (water == (covers == 3))[change > 0].mean() > 0.97
            seen.append(green + 2 * water)
        assert (seen[0] == seen[1])[change == 0].mean() > 0.97


def test_referring_masks_are_their_transition_of_the_change_map(root):
    for asked, pair in zip(
        records(root, "change_referring_seg_qa"), records(root, "cd_adjacent"), strict=True
    ):
        name = Path(asked["ground_truth"]).stem.rsplit("_", 1)[1]
        mask = pixels(root, asked["ground_truth"]) > 0
        assert mask.any()
        assert (mask == (pixels(root, pair["gt_mask_path"]) == code_of(name, "2"))).all()
        assert name.replace("2", " to ") in asked["prompts"]
        assert pair["id"].endswith("_".join(asked["cd_years"]))


def test_the_right_changes_are_larger_than_the_wrong_ones(root):
    for record in records(root, "basic_change_choice_qa"):
        number, years = number_of(record["image_list"][0]), re.findall(r"\d{4}", record["prompts"])
        change = pixels(root, next(root.glob(f"cd_sem_masks/*/*/{number}_{'_'.join(years)}.png")))
        area = {option: (change == code_of(option)).sum() for option in record["options_list"]}
        right = [area.pop(option) for option in right_options(record)]
        assert min(right) > max(area.values())
        assert max(right) == np.bincount(change.ravel())[1:].max()


def test_rates_follow_the_built_area(root):
    def rate(record, first, last):
        site = draw_site(SIZE, "test", number_of(record["image_list"][0]))
        return 100 * (site[int(last)].covers == 4).sum() / (site[int(first)].covers == 4).sum() - 100

    for record in records(root, "change_speed_choice_qa"):
        for option in record["options_list"]:
            stated, *years = re.fullmatch(r"(\S+)% from (\d+) to (\d+)", option).groups()
            assert (abs(float(stated) - rate(record, *years)) < 0.006) == (option in right_options(record))
    for record in records(root, "change_speed_report_qa"):
        found = re.findall(r"(?:(\S+)% (\w+)|no change) from (\d+) to (\d+)", record["ground_truth"])
        assert len(found) == SIZE.dates - 1
        for stated, way, *years in found:
            signed = float(stated or 0) * (1 if way == "expansion" else -1)
            assert signed == pytest.approx(rate(record, *years), abs=0.006)


def test_regional_images_differ_only_by_a_red_box(root):
    for record in records(root, "regional_caption"):
        for path in record["image_list"]:
            boxed, plain = pixels(root, path), pixels(root, path.removeprefix("regional_caption/"))
            stroke = boxed[(boxed != plain).any(axis=2)]
            assert len(stroke) == 4 * SIZE.pixels // 2
            assert (stroke[:, :3] == (255, 0, 0)).all()


def test_the_files_have_the_fields_of_the_real_layout(root, samples):
    for real in (samples / "dynamicvl/test").glob("*.json"):
        assert records(root, real.stem)[0].keys() == records(real.parent, real.stem)[0].keys()
