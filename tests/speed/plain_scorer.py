"""Scores saved masks the plain way, as the releases do: one process, whole frames, nothing kept.

Usage: plain_scorer.py {dynbench,dynamicvl} DATA PREDICTIONS. Prints the headline figures as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from plain_metrics import band_f, change_scores, confusion, iou

COVERS = ["vegetation", "non vegetated surface", "water", "building", "playground"]


def on(path):
    return np.asarray(Image.open(path)) > 0


def dynbench(data, predictions):
    by_suffix = {}
    for task in data.glob("multi_json/*/*mask.json"):
        scene, suffix = task.stem.rsplit("_", 1)
        output = predictions / "mask_details" / task.parent.name / f"{task.stem}_output"
        for name in json.loads(task.read_text()):
            truths = (data / "masks" / task.parent.name / scene).glob(f"*_obj{name.rpartition('_')[2]}.png")
            pairs = ((on(output / f"{path.name.partition('_obj')[0]}.png"), on(path)) for path in truths)
            by_suffix.setdefault(suffix, []).append(
                np.mean([(iou(*pair), band_f(*pair)) for pair in pairs], 0)
            )
    j, f = np.mean([np.mean(objects, 0) for objects in by_suffix.values()], 0)
    return {"j": j, "f": f}


def dynamicvl(data, predictions):
    """Like the release's loader, it also decodes each item's two images."""
    root, ious, matrices = data / "test", [], []
    for index, record in enumerate(json.loads((root / "change_referring_seg_qa.json").read_text())):
        for path, stamp in zip(record["image_list"], record["time_stamps"], strict=True):
            if stamp[:4] in record["cd_years"]:
                np.asarray(Image.open(root / path).convert("RGB"))
        truth, guess = (
            on(root / record["ground_truth"]),
            on(predictions / f"change_referring_seg_qa_{index}.png"),
        )
        before, after = map(COVERS.index, Path(record["ground_truth"]).stem.rpartition("_")[2].split("2"))
        number = np.uint8(5 * before + after + 1)
        ious.append(iou(guess, truth))
        matrices.append(confusion(truth * number, guess * number))
    return {"giou": np.mean(ious)} | change_scores(matrices)


if __name__ == "__main__":
    print(json.dumps({"dynbench": dynbench, "dynamicvl": dynamicvl}[sys.argv[1]](*map(Path, sys.argv[2:]))))
