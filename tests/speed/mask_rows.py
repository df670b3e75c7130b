"""Scoring masks beside plain_scorer.py and vos-benchmark, each as a whole process."""

import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from workflows import read_csv, snakemake

from dynaeval.config import Config
from dynaeval.workflow.plan import Plan

FRAMES_A_CLIP = 50
SUFFIXES = ("cameramask", "objmask", "scenemask")
VOS = (
    "from vos_benchmark.benchmark import benchmark; "
    "print(benchmark(['vos/truth'], ['vos/guess'], num_processes={}, verbose=False, "
    "skip_first_and_last=False)[1][0])"
)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.hardlink_to(target)


def creature(shape, at, wobble):
    """A ragged shape that crosses a 480p frame."""
    size, waves = shape
    angles = np.linspace(0, 2 * np.pi, 200)
    radii = size * (1 + sum(height * np.sin((n + 2) * angles + at / 9 + n) for n, height in enumerate(waves)))
    radii += wobble * np.sin(9 * angles + at)
    outline = np.stack([150 + 11 * at + 1.3 * radii * np.cos(angles), 240 + radii * np.sin(angles)], 1)
    return cv2.fillPoly(np.zeros((480, 854), np.uint8), [outline.astype(np.int32)], 255)


@cache
def draw_clips(frames):
    """Every task has an object of its own, so no decoded mask serves twice."""
    random, data, saved = np.random.default_rng(frames), Path("dynbench"), Path("saved-dynbench")
    save(Path("frame.jpg"), np.zeros((480, 854), np.uint8))
    for task in range(max(3, frames // FRAMES_A_CLIP)):
        scene, k = f"clip{task // 3}", task % 3
        name, shape = f"{scene}_{SUFFIXES[k]}", (random.uniform(40, 150), random.uniform(0, 0.12, 7))
        (data / "multi_json/s").mkdir(parents=True, exist_ok=True)
        (data / f"multi_json/s/{name}.json").write_text(json.dumps({f"object_{k}": {"question": "It"}}))
        for at in range(FRAMES_A_CLIP):
            truth = data / f"masks/s/{scene}/frame_{at:04}_obj{k}.png"
            guess = saved / f"mask_details/s/{name}_output/frame_{at:04}.png"
            save(truth, creature(shape, at, 0))
            save(guess, creature(shape, at, 1 + task % 12))
            link(Path(f"vos/truth/{name}/{at:05}.png"), truth)
            link(Path(f"vos/guess/{name}/{at:05}.png"), guess)
            if not k:
                link(data / f"frames/s/{scene}/frame_{at:04}.jpg", "frame.jpg")
    return data, saved


@cache
def draw_changes(count):
    """Referring masks of 1024 px, each of up to 60 plots."""
    random, data, saved = np.random.default_rng(count), Path("dynamicvl"), Path("saved-dynamicvl")
    save(Path("tile.tif"), random.integers(0, 255, (1024, 1024, 4), np.uint8))
    records = []
    for index in range(count):
        stamps = ["20100101", "20200101"]
        images = [f"images/city/region/{index // 4}_{stamp}.tif" for stamp in stamps]
        mask, masks = f"masks/{index}_vegetation2building.png", np.zeros((2, 1024, 1024), np.uint8)
        for corner in random.integers(0, 1000, (random.integers(1, 60), 2)):
            plot = corner + cv2.boxPoints(((0, 0), random.uniform(10, 70, 2), random.uniform(0, 90)))
            for pixels, shift in zip(masks, (0, random.integers(-9, 9, 2)), strict=True):
                cv2.fillPoly(pixels, [(plot + shift).astype(np.int32)], 255)
        save(data / "test" / mask, masks[0])
        save(saved / f"change_referring_seg_qa_{index}.png", masks[1])
        for image in images if index % 4 == 0 else ():
            link(data / "test" / image, "tile.tif")
        years = {"time_stamps": stamps, "cd_years": ["2010", "2020"]}
        records.append({"image_list": images, "prompts": "Built", "ground_truth": mask, **years})
    (data / "test/change_referring_seg_qa.json").write_text(json.dumps(records))
    return data, saved


def timed(*command):
    began = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - began, output


def agree(figures, rows):
    ours = {row["metric"]: float(row["value"]) for row in rows if row["subset"] in ("Overall", "Referring")}
    assert {name: ours[name] for name in figures} == pytest.approx(figures, abs=1e-9)
    return ours


def compare(benchmark, data, saved):
    """Seconds for the plain scorer, `dynaeval score`, and the workflow's job on stored replies."""
    plain, output = timed(sys.executable, Path(__file__).with_name("plain_scorer.py"), benchmark, data, saved)
    command = Path(sys.executable).with_name("dynaeval")
    from_files, _ = timed(command, "score", benchmark, data, saved, "--csv", "scores.csv")
    agree(json.loads(output), read_csv("scores.csv"))

    config = {
        "datasets": [{"name": benchmark, "benchmark": benchmark, "path": str(data)}],
        "models": [{"name": "m", "backend": "predictions", "path": str(saved)}],
    }
    snakemake(config, target=f"results/replies/m/{benchmark}")
    Path("job.json").write_bytes(Plan(Config(**config)).score("m", benchmark).as_json(key=""))
    script = Path(__file__).parents[2] / "scripts/job.py"
    stored, _ = timed(sys.executable, script, "job.json", str(os.cpu_count()), "job.log")
    agree(
        json.loads(output), json.loads(Path(f"results/scores/m/{benchmark}/summary.json").read_text())["rows"]
    )
    return plain, from_files, stored


def vos_seconds():
    """After `compare` on the clips. vos-benchmark gives J and the DAVIS F, as a mean over all objects."""
    seconds, output = timed(sys.executable, "-c", VOS.format(os.cpu_count()))
    rows = [row for row in read_csv("scores.csv") if row["metric"] == "j" and row["subset"] != "Overall"]
    ours = np.average([float(row["value"]) for row in rows], weights=[int(row["n"]) for row in rows])
    assert float(output.split()[-1]) / 100 == pytest.approx(ours)
    return seconds
