"""CSV that a spreadsheet opens as data."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import astuple

from dynaeval.files import write_atomically
from dynaeval.records import Row

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None is written as a blank."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in (header, *rows))
    write_atomically(path, [text.getvalue().encode()])


def write_scores_csv(path: Path, rows: Iterable[tuple[str, str, Row, Sequence[str]]]) -> None:
    """Each row comes with its model, its dataset and its notes, which take the place of its `caveats`."""
    lines = ((model, dataset, *astuple(row)[:-1], "; ".join(notes)) for model, dataset, row, notes in rows)
    write_csv(path, ["model", "dataset", *Row.__struct_fields__[:-1], "notes"], lines)
