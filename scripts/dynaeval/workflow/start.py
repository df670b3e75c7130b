"""Loads and checks the config when Snakemake starts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from dynaeval.config import Config, parse_settings
from dynaeval.errors import Problems, UserError, no_judge_warning
from dynaeval.files import read_text
from dynaeval.layout import WORKFLOW
from dynaeval.models.base import OPEN_QUESTION, Model
from dynaeval.workflow.plan import Plan, local_files

SETTINGS_THAT_DEFINE_A_RUN = {"datasets", "models"}


def missing_paths(plan: Plan) -> Problems:
    problems, config = Problems(), plan.config
    for entry, dataset in config.runs():
        for owner in (entry, *plan.helpers(entry.name), *config.judges):
            interpreter = [owner.python] if isinstance(owner, Model) and owner.python else []
            for path in (*local_files(owner), *interpreter):
                if not path.exists():
                    problems.add(f"{owner.name}: {path} does not exist")
        if dataset.path and not dataset.path.exists():
            problems.add(f"{dataset.name}: {dataset.path} does not exist")
    return problems


def unjudged_datasets(config: Config) -> list[str]:
    """A warning for each. Whether a custom dataset has written answers is known only once it is read."""
    names = {
        dataset.name: None
        for entry, dataset in config.runs()
        if dataset.reader.written and dataset.has_written_answers
        if isinstance(entry, Model) and entry.can_answer(OPEN_QUESTION)
        if not any(judge.covers(dataset.name) and judge.can_judge(entry) for judge in config.judges)
    }
    return list(map(no_judge_warning, names))


def refuse_repeated_keys(path: Path, node: yaml.Node | None) -> None:
    """YAML would keep the last without a word, and so drop a whole list of models."""
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise UserError(f"{path}, line {key.start_mark.line + 1}: `{key.value}` stands twice")
            seen.add(str(key.value))
            refuse_repeated_keys(path, value)
    elif isinstance(node, yaml.SequenceNode):
        for value in node.value:
            refuse_repeated_keys(path, value)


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
    for file in filter(Path.exists, map(Path, files)):
        refuse_repeated_keys(file, yaml.compose(read_text(file).replace("\t", " "), yaml.SafeLoader))
    if not files and not SETTINGS_THAT_DEFINE_A_RUN & given.keys():
        given = read_config_file(WORKFLOW / "config/config.yaml") | given
    return parse_settings(Config, given, ", ".join(map(str, files)) or "config")
