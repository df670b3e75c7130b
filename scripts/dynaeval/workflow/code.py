"""A hash of the source that a job runs. Snakemake does not notice an edited module by itself."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from dynaeval.storage.files import digest, file_digest, walk
from dynaeval.storage.layout import PACKAGE

# Parsing every module would add a third to the time of a run that has nothing to do.
IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|(?:.*\\\n)*.*)", re.MULTILINE)


@cache
def _file_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != PACKAGE.name:
        return None
    base = PACKAGE.joinpath(*parts)
    return next((file for file in (base / "__init__.py", base.with_suffix(".py")) if file.is_file()), None)


def imports_in(source: str, package: str) -> Iterator[str]:
    """Every name that may be a module which the source imports, in any form of the statement."""
    for origin, listed in IMPORT.findall(source):
        names = re.findall(r"[\w.]+", re.sub("#.*", "", listed))
        if not origin:
            yield from names
        elif (origin := resolve_name(origin, package)).startswith(PACKAGE.name):
            yield from (origin, *(f"{origin}.{name}" for name in names if name.islower()))


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """The digest of a module with the data files of its folder, and the modules of ours that it loads."""
    file = _file_of(module)
    assert file
    text, parent = file.read_text(encoding="utf-8"), module.rpartition(".")[0]
    imported = [parent, *imports_in(text, module if file.name == "__init__.py" else parent)]
    data = _data_beside(file.parent) if file.parent != PACKAGE else []
    return digest([text, data]), list(filter(_file_of, imported))


@cache
def _data_beside(folder: Path) -> list[str]:
    return [file_digest(entry.path) for entry in walk(folder) if not entry.name.endswith(".py")]


@cache
def code_version(*modules: str, with_prompts: bool = True) -> str:
    """Changes when one of these modules does, or any module of ours that they import."""
    digests: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in digests and (with_prompts or not module.endswith("templates")):
            digests[module], imported = _source(module)
            waiting += imported
    return digest(digests)
