"""Evaluate vision-language models on how the world changes."""

from typing import Any

__all__ = ["load"]


def __getattr__(name: str) -> Any:
    """Imported on first use, since every job and every start of the workflow imports this package."""
    if name != "load":
        raise AttributeError(f"module 'dynaeval' has no attribute {name!r}")
    from importlib import import_module

    return import_module("dynaeval.cli.samples").load
