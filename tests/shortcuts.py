"""Short ways to what many tests need."""

import json
import shutil
from pathlib import Path

from dynaeval.benchmarks import benchmark_class
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import parse_row
from dynaeval.inference.requests import RequestBuilder
from dynaeval.workflow.stages.items import checked_items

PUBLIC_BENCHMARKS = ("dynamicvl", "choice", "dynbench")


def generate(benchmark, folder, size, split="test"):
    benchmark_class(benchmark)().generate(folder, size, split)


def marker(benchmark, split):
    return Dataset(name="d", benchmark=benchmark, split=split).marker


def row_with(**settings):
    return parse_row({"name": "m", "backend": "openai", "model": "m"} | settings)


def builder_for(benchmark="custom", protocol="default", **settings):
    return RequestBuilder(
        row_with(**settings), Dataset(name="d", benchmark=benchmark, path=Path("data")), protocol
    )


def items_of(benchmark, path, **settings):
    return list(checked_items(Dataset(name="d", benchmark=benchmark, path=path, **settings), 1))


def copy_of(generated, benchmark):
    return Path(shutil.copytree(generated / benchmark, "data"))


def edit_json(path, change):
    records = json.loads(path.read_text())
    change(records)
    path.write_text(json.dumps(records))
