"""Loads and checks the config when Snakemake starts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from dynaeval.config import Config, parse_settings
from dynaeval.errors import Problems, UserError
from dynaeval.files import read_text
from dynaeval.layout import WORKFLOW
from dynaeval.models.base import Model
from dynaeval.workflow.plan import Plan, local_files

SETTINGS_THAT_DEFINE_A_RUN = {"datasets", "models"}


def missing_paths(config: Config) -> Problems:
    problems, plan = Problems(), Plan(config)
    for entry, dataset in config.runs():
        for owner in (entry, *plan.helpers(entry.name), *config.judges):
            interpreter = [owner.python] if isinstance(owner, Model) and owner.python else []
            for path in (*local_files(owner), *interpreter):
                if not path.exists():
                    problems.add(f"{owner.name}: {path} does not exist")
        if dataset.path and not dataset.path.exists():
            problems.add(f"{dataset.name}: {dataset.path} does not exist")
    return problems


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        given = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(given, dict):
        raise UserError(f"{path}: expected `datasets:` and `models:` at the top")
    return given


def load_config(given: dict[str, Any], files: Sequence[Path]) -> Config:
    """The demo is used only where the user gives no config, so none of it leaks into a real run."""
    if not files and not SETTINGS_THAT_DEFINE_A_RUN & given.keys():
        given = read_config_file(WORKFLOW / "config/config.yaml") | given
    return parse_settings(Config, given, ", ".join(map(str, files)) or "config")
