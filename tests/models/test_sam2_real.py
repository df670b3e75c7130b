"""With the real weights of the smallest SAM 2.1, on the `blackswan` sample."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fake_api import FakeApi
from PIL import Image
from tiny_sam2 import save_frames

from dynaeval.media.masks import read_mask
from dynaeval.media.video import clip_of, video_from_folder
from dynaeval.models.sam2 import Sam2
from dynaeval.records import MaskFile, Request

pytestmark = pytest.mark.slow
SEGMENTER = "facebook/sam2.1-hiera-tiny"
SWAN = "davis/davis_blackswan"
SNAKEFILE = Path(__file__).parents[2] / "Snakefile"


def true_mask(samples, position):
    return read_mask(MaskFile(f"{samples}/dynbench/masks/{SWAN}/frame_{position:04}_obj1.png"))


def box_of(mask):
    (height, width), (rows, columns) = mask.shape, np.nonzero(mask)
    corners = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return tuple((corners / [width, height, width, height]).tolist())


def test_an_object_that_enters_late_is_found_before_its_box_and_not_before_it_enters(samples):
    """A window pans from empty water and bank onto the swan."""
    video, left_edges = video_from_folder(samples / "dynbench/frames" / SWAN), (534, 530, 330, 220, 130)
    images, truths = [], []
    for position, left in enumerate(left_edges):
        images.append(
            Image.fromarray(np.asarray(Image.open(video.frame(position).path))[:, left : left + 320])
        )
        truths.append(true_mask(samples, position)[:, left : left + 320])
    assert [truth.any() for truth in truths] == [False, False, True, True, True]
    clip = clip_of(video_from_folder(save_frames(Path("pan"), images)), tuple(range(5)))
    boxes = ((3, box_of(truths[3])),)
    request = Request(
        id="", kind="mask", context=(clip,), text="", boxes=boxes, mask_positions=clip.positions
    )
    [(_, reply)] = Sam2(name="sam2", backend="sam2", model=SEGMENTER).answer(iter([request]))
    for position, truth in enumerate(truths):
        mask = read_mask(reply.masks[position])
        assert (mask & truth).sum() >= 0.85 * (mask | truth).sum(), position


def test_the_workflow_tracks_a_chat_models_box(samples):
    for part in ("frames", "masks"):
        shutil.copytree(samples / "dynbench" / part / SWAN, Path("swan", part, SWAN))
    Path("swan/multi_json/davis").mkdir(parents=True)
    shutil.copy(samples / f"dynbench/multi_json/{SWAN}_objmask.json", "swan/multi_json/davis")
    box = [round(1000 * edge) for edge in box_of(true_mask(samples, 0))]
    with FakeApi(lambda _: f"Frame 1: {box}") as api:
        model = {"name": "chat", "backend": "openai", "model": "fake", "base_url": api.url}
        datasets = [{"name": "swan", "benchmark": "dynbench", "path": "swan"}]
        config = {"datasets": datasets, "models": [model | {"segmenter": SEGMENTER}]}
        Path("config.json").write_text(json.dumps(config))
        options = ["--snakefile", SNAKEFILE, "--cores", "1", "--configfile", "config.json"]
        subprocess.run([sys.executable, "-m", "snakemake", "results/tables/scores.csv", *options], check=True)
    rows = csv.DictReader(Path("results/tables/scores.csv").read_text().splitlines())
    [row] = [row for row in rows if (row["subset"], row["metric"]) == ("Inter-Object", "j")]
    assert float(row["value"]) > 0.85
    assert (row["n"], row["n_unparsed"], row["n_failed"]) == ("1", "0", "0")
