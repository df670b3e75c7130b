"""Fetch one data set, checkpoint or release's file."""

from typing import Literal

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.common.fetch import fetch_dataset
from dynaeval.benchmarks.common.source_files import SourceFile
from dynaeval.models.checkpoints import Checkpoint
from dynaeval.storage.layout import DATA


def run(what: Literal["dataset", "checkpoint", "source"], name: str) -> None:
    if what == "dataset":
        benchmark, _, split = name.partition("/")
        fetch_dataset(benchmark_class(benchmark).download, DATA / benchmark, split or "test")
    elif what == "checkpoint":
        Checkpoint.from_pin(name).fetch()
    else:
        owner, repository, commit, path = name.split("/", 3)
        SourceFile(f"{owner}/{repository}", commit, path).fetch()
