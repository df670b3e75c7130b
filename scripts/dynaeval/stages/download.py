"""Fetch one data set, checkpoint or release's file."""

from typing import Literal

from dynaeval.checkpoints import Checkpoint
from dynaeval.downloads.fetch_dataset import fetch_dataset
from dynaeval.protocol.sources import source_at


def run(what: Literal["dataset", "checkpoint", "source"], name: str, split: str = "test") -> None:
    if what == "dataset":
        fetch_dataset(name, split)
    elif what == "checkpoint":
        Checkpoint.from_pin(name).fetch()
    else:
        source_at(name).fetch()
