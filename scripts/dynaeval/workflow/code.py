"""A hash of the source that a job runs. Snakemake does not notice an edited module by itself."""

import re
from functools import cache
from pathlib import Path

from dynaeval.files import digest, file_digest, walk

PACKAGE = Path(__file__).parents[1]
IMPORT = re.compile(r"^\s*from (dynaeval[\w.]*) import", re.MULTILINE)


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """The digest of a module with the data files of its folder, and what it imports."""
    base = PACKAGE.joinpath(*module.split(".")[1:])
    file = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    text = file.read_text(encoding="utf-8")
    return digest([text, _data_beside(file.parent) if file.parent != PACKAGE else []]), IMPORT.findall(text)


@cache
def _data_beside(folder: Path) -> list[str]:
    return [file_digest(entry.path) for entry in walk(folder) if not entry.name.endswith(".py")]


@cache
def code_version(*modules: str) -> str:
    """Changes when one of these modules does, or any module of ours that they import."""
    digests: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in digests:
            digests[module], imported = _source(module)
            waiting += imported
    return digest(digests)
