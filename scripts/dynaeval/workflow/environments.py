"""Which Python runs a model's job."""

from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from dynaeval.models.base import Entry, Model


def conda_file(entry: Entry, folder: Path) -> str | None:
    if isinstance(entry, Model) and entry.environment and not entry.python:
        return str(folder / f"{entry.environment}.yaml")
    return None


def interpreter(entry: Entry, deployment_methods: Iterable[Enum]) -> str:
    """The one that the model names, or conda's; empty for Snakemake's own."""
    if not isinstance(entry, Model):
        return ""
    in_conda = entry.environment and any(method.name == "CONDA" for method in deployment_methods)
    return str(entry.python or ("python" if in_conda else ""))
