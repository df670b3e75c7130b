"""The peak memory of an inference job, with a server on loopback in the model's place."""

import json
import os
import subprocess
import sys
from pathlib import Path

from fake_api import FakeApi
from PIL import Image
from workflows import ROOT, snakemake

from dynaeval.config import Config
from dynaeval.workflow.plan import Plan


def write_clips(root, count, frames):
    """Seven questions on each clip, whose frames are links to one small image."""
    Image.new("RGB", (64, 48)).save(frame := Path(f"{root}.jpg"))
    (root / "multi_json/s").mkdir(parents=True)
    for clip in range(count):
        questions = [
            {"question": f"{clip} {at}", "options": ["A. x", "B. y"], "answer": "A"} for at in range(7)
        ]
        (root / f"multi_json/s/{clip}_qa.json").write_text(json.dumps(questions))
        (folder := root / f"frames/s/{clip}").mkdir(parents=True)
        for at in range(frames):
            (folder / f"{at}.jpg").hardlink_to(frame)


def inference_peak(count, frames):
    """In MB."""
    name = f"clips{count}x{frames}"
    write_clips(Path(name), count, frames)
    with FakeApi(record=False) as api:
        model = {"name": name, "backend": "openai", "model": name, "base_url": api.url}
        given = {"datasets": [{"name": name, "benchmark": "dynbench", "path": name}], "models": [model]}
        snakemake(given, target=f"results/items/{name}")
        config = Config(**given)
        (arguments := Path("infer.json")).write_bytes(Plan(config).infer(name, name, "1").as_json())
        process = subprocess.Popen([sys.executable, ROOT / "scripts/job.py", arguments, "1", "infer.log"])
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss // 1024
