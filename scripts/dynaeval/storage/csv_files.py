"""CSV that a spreadsheet opens as data."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from dynaeval.storage.files import write_atomically

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None is written as a blank."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in (header, *rows))
    write_atomically(path, [text.getvalue().encode()])
