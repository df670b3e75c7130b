"""Everything after inference, through Snakemake, on saved predictions of two sizes. Masks are left aside."""

import multiprocessing
import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import yaml
from report.scripted import config_of, generated, scripted
from workflows import command, scores_table

KINDS = ("choice", "box", "text")
# Each benchmark's share of the items, about as in the real data, and the items that one `count` draws.
MIX = {"choice": (0.42, 22), "dynamicvl": (0.30, 9), "dynbench": (0.28, 7)}


class Measured(NamedTuple):
    items: int
    seconds: float
    peak_mb: int  # of the largest process: a job, or Snakemake itself


def drawn(benchmark, items):
    share, each = MIX[benchmark]
    count = max(1, round(share * items / each))
    return generated(benchmark, seed=2027, count=count, pixels=64, dates=3, frames=4, objects=2)


def build(models, items):
    """Write the data, the predictions and my.yaml; give the number of items that each model answered."""
    datasets = [drawn(benchmark, items) for benchmark in MIX]
    blocks = [scripted(f"scripted-{at}", 0.3 + 0.5 * at / models, datasets, KINDS) for at in range(models)]
    Path("my.yaml").write_text(yaml.safe_dump(config_of(datasets, blocks)))
    return sum(item.kind in KINDS for _, own in datasets for item in own)


def measure(models, items):
    """From an empty results folder to the default target, in a new folder below the working one."""
    Path(folder := f"{models}x{items}").mkdir()
    with chdir(folder), Path("snakemake.log").open("w") as log:
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            answered = pool.submit(build, models, items).result()
        began = time.perf_counter()
        process = subprocess.Popen(command("--configfile", "my.yaml"), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert status == 0, Path("snakemake.log").read_text()[-3000:]
        assert len({model for model, *_ in scores_table()}) == models
    return Measured(answered, seconds, usage.ru_maxrss // 1024)


def compare(models=30, items=25_000):
    """A `Measured` for a tenth of the items, and one for all of them."""
    return measure(models, items // 10), measure(models, items)
