"""Reading, writing and fingerprinting files."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from dynaeval.errors import UserError
from dynaeval.storage.layout import CACHE, results_path


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def is_litter(name: str) -> bool:
    """What operating systems, editors and git leave in a folder."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")


def walk(folder: str | Path, ancestors: frozenset[str] = frozenset()) -> Iterator[os.DirEntry[str]]:
    """Every file below `folder` in a fixed order, following links but not in circles."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_litter(entry.name):
            continue
        if entry.is_dir():
            yield from walk(entry.path, ancestors | {real})
        elif entry.is_file():
            yield entry


def fingerprint(path: str | Path) -> str:
    """Changes whenever a file at or below `path` does, without reading any."""
    path = Path(path)
    files: Iterable[Path | os.DirEntry[str]] = walk(path) if path.is_dir() else [path] * path.exists()
    if Path.cwd().is_relative_to(path.resolve()):
        # The data's folder holds the run's own, whose every change would otherwise make it stale.
        ours = (CACHE.resolve(), results_path().resolve())
        files = (file for file in files if not any(map(Path(file).resolve().is_relative_to, ours)))
    state = hashlib.sha256()
    for file in files:
        stat = file.stat()
        # ctime too: unzip and `cp -p` put back the old mtime.
        state.update(
            os.fsencode(f"{os.fspath(file)}\0{stat.st_size}\0{stat.st_mtime_ns}\0{stat.st_ctime_ns}")
        )
    return state.hexdigest()[:32]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_json(path: Path, shape: Any = Any) -> Any:
    try:
        return msgspec.json.decode(read_text(path), type=shape)
    except msgspec.DecodeError as error:
        raise UserError(f"{path}: {error}") from None


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    """Readers see the whole file or none of it, even if this process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, [msgspec.json.format(msgspec.json.encode(value)), b"\n"])


def write_records(path: Path, records: Iterable[object]) -> None:
    write_atomically(path, (msgspec.json.encode(record) + b"\n" for record in records))


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def read_records(path: Path, shape: Any) -> Iterator[Any]:
    """The records of a JSON Lines file that the workflow wrote."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield _decoder(shape).decode(line)
            except msgspec.DecodeError as error:
                raise UserError(f"{path}, line {number}: {error}. Delete it to have it made again") from None
