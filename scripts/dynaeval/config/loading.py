"""From the user's files to a checked config, with errors that name the place."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from dynaeval.config import Config
from dynaeval.config.rows import model_rows
from dynaeval.config.skipping import SkippableProblems, typed_command
from dynaeval.errors import Problems, UserError
from dynaeval.models.base import Model
from dynaeval.settings import NAME_PATTERN, Settings
from dynaeval.storage.files import read_text
from dynaeval.storage.layout import WORKFLOW

Block = TypeVar("Block", bound=Settings)
SETTINGS_THAT_DEFINE_A_RUN = {"datasets", "models"}


def _place(raw: Any, location: tuple[int | str, ...]) -> str:
    """`models: qwen: frames`, using the name that the user gave a block where pydantic gives its index."""
    steps = []
    for step in location:
        if isinstance(raw, list) and isinstance(step, int):
            raw = raw[step]
            steps.append(str(raw.get("name", step + 1) if isinstance(raw, dict) else step + 1))
        elif isinstance(raw, dict):
            raw = raw.get(step)
            steps.append(str(step))
    return ": ".join(steps)


def parse_settings(shape: type[Block], raw: dict[str, Any], source: str) -> Block:
    problems = Problems()
    try:
        return shape.model_validate(raw)
    except ValidationError as error:
        for fault in error.errors():
            message = fault["msg"].removeprefix("Value error, ")
            if NAME_PATTERN in message:
                message = "a name may hold letters, digits and . _ + - only"
            problems.add(": ".join(filter(None, [source, _place(raw, fault["loc"]), message])))
    raise problems.as_error()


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


def config_from_file(file: Path | None, **overrides: object) -> Config:
    return load_config((read_config_file(file) if file else {}) | overrides, [file] if file else [])


def models_in_use(config: Config) -> list[Model]:
    rows = {row.name: row for row, _ in config.runs()}.values()
    return [model for row in model_rows([*rows, *config.judges_in_use]) for model in row.every_model()]


def missing_paths(config: Config, command: list[str] | None = None) -> SkippableProblems:
    """`command` is that of the run, by default this process's."""
    rows = [*(row for row, _ in config.runs()), *config.judges_in_use]
    sources = [*(row.source for row in rows), *models_in_use(config)]
    paths = [(source.name, path) for source in sources for path in source.local_files()]
    paths += [(model.name, model.python) for model in models_in_use(config) if model.python]
    paths += [(dataset.name, dataset.path) for _, dataset in config.runs() if dataset.path]
    problems = SkippableProblems(config, command or typed_command())
    for owner, path in paths:
        if not path.exists():
            problems.add_for(owner, f"{path} does not exist")
    return problems
