"""Writes the sample of the current formats: PYTHONPATH=tests python -m formats.sample

Do that only when a format's version goes up. A sample that no longer opens means that users' files do not.
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cluster.runs import CHOICE, TOWNS, answer, api_model
from fake_api import FakeApi
from PIL import Image
from workflows import snakemake

from dynaeval.inference.cache import ReplyCache
from dynaeval.models.api import OpenAI
from dynaeval.models.transformers import Transformers
from dynaeval.records import Clip, Picture, Reply, Request, Rle, RleMap

SAMPLE = Path(__file__).with_name("v1")
FIRST, SECOND = (str(SAMPLE / f"inputs/{number}.png") for number in (1, 2))
MASK = Rle((2, 2), "121")
MODELS = [
    OpenAI(name="api", backend="openai", model="sample", base_url="http://localhost:8000/v1"),
    Transformers(name="local", backend="transformers", model=str(SAMPLE / "inputs/checkpoint")),
]
DATES = ("2015:", Picture(FIRST, "2015"), "2020:", Picture(SECOND, "2020", overlay=(MASK,)))
CLIP = Clip((Picture(FIRST), Picture(SECOND)), (0, 9), 10, 25.0)
EXCHANGES = [
    (
        Request(id="1", kind="choice", context=DATES, text="Which? A. 水 B. sand", max_new_tokens=16),
        Reply(text="B", finish_reason="stop", input_tokens=9, output_tokens=1, seconds=0.5, seen_size=(2, 2)),
    ),
    (
        Request(id="2", kind="text", context=(), text="Grade.", system="Be fair.", schema="{}", max_pixels=4),
        Reply(text='{"a":\n', status="truncated", details={"decoding": {"temperature": 0}}),
    ),
    (
        Request(
            id="3",
            kind="mask",
            context=(CLIP,),
            text="",
            boxes=((0, (0.0, 0.0, 0.5, 1.0)),),
            mask_positions=(9,),
        ),
        Reply(masks={9: MASK}),
    ),
    (
        Request(
            id="4", kind="change", context=DATES, text="", question="Where?", options=("a",), transition=14
        ),
        Reply(change=RleMap((2, 2), {14: MASK})),
    ),
]


def write_cache():
    (SAMPLE / "inputs/checkpoint").mkdir(parents=True)
    (SAMPLE / "inputs/checkpoint/config.json").write_text("{}\n")
    for shade, path in enumerate((FIRST, SECOND)):
        Image.fromarray(np.full((2, 2, 3), 200 * shade, np.uint8)).save(path)
    for model in MODELS:
        with patch.object(type(model), "answer", return_value=iter(EXCHANGES)):
            ReplyCache(model, SAMPLE / "cache").fill(lambda: (request for request, _ in EXCHANGES))


def write_results():
    datasets = [TOWNS | {"limit": 1}, CHOICE | {"limit": 1, "subsets": ["visual_grounding"]}]
    with FakeApi(answer) as api:
        snakemake({"datasets": datasets, "models": [api_model(api)], "judges": [api_model(api, "judge")]})
    for folder in ("items", "replies", "judgements", "scores"):
        shutil.copytree(f"results/{folder}", SAMPLE / "results" / folder, ignore=shutil.ignore_patterns(".*"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_cache()
        write_results()
