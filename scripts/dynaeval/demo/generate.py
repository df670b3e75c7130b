"""The generator's one entry point."""

from pathlib import Path

from dynaeval.demo.choice import write_choice
from dynaeval.demo.dynamicvl import write_dynamicvl
from dynaeval.demo.dynbench import write_dynbench
from dynaeval.demo.settings import Generate
from dynaeval.errors import UserError

WRITERS = {"dynamicvl": write_dynamicvl, "choice": write_choice, "dynbench": write_dynbench}


def generate(benchmark: str, folder: Path, size: Generate, split: str = "test") -> None:
    """Draw a dataset into `folder`. Each split of a seed has pictures of its own."""
    if benchmark not in WRITERS:
        raise UserError(f"generate: cannot draw {benchmark} data, only {', '.join(WRITERS)}")
    WRITERS[benchmark](folder, size, split)
