"""A user's table of questions, from CSV, a spreadsheet or JSON Lines. Every cell is text, as it was typed."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from dynaeval.errors import UserError
from dynaeval.storage.files import read_text

Cells = dict[str, str]  # by column, in lower case
Rows = Iterator[tuple[int, Cells]]  # with the row's number in the file
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".jsonl")
NEEDED = ("media", "question")
NUMBER_FORMAT = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%)?")


def column_name(cell: str) -> str:
    return " ".join(cell.lower().split()).removeprefix("option").strip(" _")


def is_header(cells: Sequence[str]) -> bool:
    return {*NEEDED} <= {*map(column_name, cells)}


def no_header(path: Path) -> UserError:
    return UserError(f"{path}: found no header row with the columns `media` and `question`")


def below_header(path: Path, rows: Sequence[tuple[int, Sequence[str]]]) -> Rows:
    """Titles above the header, empty rows and a repeated header are passed over."""
    start = next(index for index, (_, cells) in enumerate(rows) if is_header(cells))
    names = list(map(column_name, rows[start][1]))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"{path}: the column `{repeated[0]}` stands twice")
    for number, cells in rows[start + 1 :]:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise UserError(f"{path}, row {number}: has more cells than the header; is a quote missing?")
        if any(cell.strip() for cell in cells) and not is_header(cells):
            yield number, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name}


def delimited_rows(path: Path) -> Rows:
    text = read_text(path)
    for delimiter in ",;\t|":
        if any(is_header(line.replace('"', "").split(delimiter)) for line in text.splitlines()):
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                rows = list(enumerate(reader, 1))
            except csv.Error as error:
                raise UserError(f"{path}, line {reader.line_num}: {error}; is a quote missing?") from None
            if any(is_header(cells) for _, cells in rows):
                return below_header(path, rows)
    raise no_header(path)


def as_shown(cell: Any) -> str:
    """A spreadsheet stores 20% as 0.2 and 007 as 7; its format says what the user saw."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if not (form := NUMBER_FORMAT.fullmatch(cell.number_format)):
        return f"{value:.15g}"
    commas, whole, decimals, percent = form.groups("")
    width = len(whole) + len(decimals) + bool(decimals)
    return f"{value:0{width}{',' * bool(commas)}.{len(decimals)}{percent or 'f'}}"


def spreadsheet_rows(path: Path) -> Rows:
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (BadZipFile, KeyError, OSError) as error:
        raise UserError(f"{path}: not a readable spreadsheet ({error})") from None
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers state a wrong size
        rows = [list(map(as_shown, row)) for row in sheet.iter_rows()]
        if any(map(is_header, rows)):
            sheets[sheet.title] = list(enumerate(rows, 1))
    if len(sheets) > 1:
        raise UserError(f"{path}: the sheets {' and '.join(sheets)} all hold questions; keep them on one")
    if not sheets:
        raise no_header(path)
    return below_header(path, *sheets.values())


def json_rows(path: Path) -> Rows:
    def as_cell(value: object) -> str:
        if isinstance(value, list):
            return "\n".join(map(as_cell, value))
        return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)

    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            record = json.loads(line, parse_float=str, parse_int=str) if line.strip() else {}
        except json.JSONDecodeError as error:
            raise UserError(f"{path}, line {number}: {error.msg}") from None
        if not isinstance(record, dict):
            raise UserError(f"{path}, line {number}: expected one JSON object on each line")
        if record:
            yield number, {column_name(key): as_cell(value) for key, value in record.items()}


def read_table(path: Path) -> Rows:
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise UserError(f"{path}: save the questions as .csv, .xlsx or .jsonl")
    read = json_rows if suffix == ".jsonl" else spreadsheet_rows if "xls" in suffix else delimited_rows
    return read(path)
