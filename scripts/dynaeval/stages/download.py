"""Fetch one data set, checkpoint or release's file."""

from typing import Literal

from dynaeval.checkpoints import Checkpoint
from dynaeval.downloads.fetch_dataset import fetch_dataset
from dynaeval.protocol.sources import source_at


def run(what: Literal["dataset", "checkpoint", "source"], name: str) -> None:
    if what == "dataset":
        benchmark, _, split = name.partition("/")
        fetch_dataset(benchmark, split or "test")
    elif what == "checkpoint":
        Checkpoint.from_pin(name).fetch()
    else:
        source_at(name).fetch()
