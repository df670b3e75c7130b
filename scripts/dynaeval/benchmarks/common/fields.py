"""Checks on the folders, paths, options and keys that benchmarks' files hold."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Annotated, Any, TypeVar

import msgspec

from dynaeval.errors import Problems, UserError
from dynaeval.storage.files import is_litter, read_json

Shape = TypeVar("Shape")
Words = Annotated[str, msgspec.Meta(min_length=1)]
LETTERED = re.compile(r"\s*\(?([A-Z])[.):]\s*(.*)", re.DOTALL)


def find_root(path: Path, *landmarks: str) -> Path:
    """The folder that holds one of the glob patterns: `path`, or the only one a little below it."""
    if not path.is_dir():
        raise UserError(f"{path}: no such folder")
    level = [path]
    for _ in range(3):
        found = [folder for folder in level if any(next(folder.glob(mark), None) for mark in landmarks)]
        if len(found) > 1:
            raise UserError(f"{path}: holds several copies of the data ({found[0]}, {found[1]}); name one")
        if found:
            return found[0]
        level = [
            child for folder in level for child in sorted(folder.glob("*/")) if not is_litter(child.name)
        ]
    above = [
        folder for folder in path.resolve().parents[:3] if any(next(folder.glob(m), None) for m in landmarks)
    ]
    hint = f"; did you mean {above[0]}?" if above else ""
    raise UserError(f"{path}: expected it to hold {landmarks[0]}{hint}")


def missing_folder(folder: Path, content: str) -> UserError:
    archive = Path(f"{folder.parent}.zip")
    return UserError(f"{folder}: no such folder of {content}" + f"; unpack {archive}" * archive.exists())


def inside(root: Path, relative: str) -> str:
    """A path that a record gives, which may not lead out of the data's folder."""
    tidy = os.path.normpath(relative.replace("\\", "/"))
    if tidy.startswith(("/", "../")) or tidy == ".." or "\0" in tidy:
        raise UserError(f"the path {relative!r} leads outside {root}")
    return f"{root}/{tidy}"


def records_of(path: Path, shape: type[Shape], problems: Problems) -> Iterator[tuple[int, Shape, Any]]:
    """The good records of a JSON list: the index, the fields that we need, and all fields."""
    raws = []
    with problems.at():
        raws = read_json(path, list[msgspec.Raw])
    for index, raw in enumerate(raws):
        try:
            yield index, msgspec.json.decode(raw, type=shape), msgspec.json.decode(raw)
        except msgspec.ValidationError as error:
            problems.add(f"{path}, item {index}: {error}")


def as_typed(value: msgspec.Raw) -> str:
    """A JSON string or number as its author wrote it: 1.10 is not 1.1."""
    decoded = msgspec.json.decode(value)
    return decoded if isinstance(decoded, str) else bytes(value).decode()


def without_letters(options: Sequence[str]) -> tuple[str, ...]:
    """Drop `A.`, `B.` and so on, if every option has its own."""
    found = [match for option in options if (match := LETTERED.match(option))]
    if len(found) == len(options) and [match[1] for match in found] == list(LETTERS[: len(options)]):
        return tuple(match[2].strip() for match in found)
    return tuple(option.strip() for option in options)


def read_key(key: str, options: Sequence[str], several: bool = False) -> str:
    """The letters of a key such as `b`, `B.` or `A, C`, sorted."""
    if not 2 <= len(options) <= len(LETTERS):
        raise UserError(f"has {len(options)} options; it needs 2 to {len(LETTERS)}")
    letters = set(re.sub(r"[\s.,;()]", "", key.upper()))
    if not letters or not letters <= set(LETTERS[: len(options)]):
        raise UserError(f"the key {key!r} is not among the options A to {LETTERS[len(options) - 1]}")
    if len(letters) > 1 and not several:
        raise UserError(f"the key {key!r} has several letters, but the question takes one")
    return "".join(sorted(letters))
