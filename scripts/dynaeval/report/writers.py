"""Writes tables as CSV, Markdown and LaTeX."""

import re
from pathlib import Path

import pandas as pd

from dynaeval.report.latex import latex
from dynaeval.report.table import Table
from dynaeval.storage.csv_files import write_csv
from dynaeval.storage.files import write_atomically
from dynaeval.storage.layout import results_path


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_csv(path, list(frame), frame.astype(object).where(frame.notna(), None).to_numpy().tolist())


def markdown_text(text: str) -> str:
    """An underscore inside a word is no markup, and is left as it is."""
    markup = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    """Padded, so that it also reads well in a terminal."""
    grid = table.marked_up(markdown_text, "**%s**", " (%s)").to_markdown(
        index=False,
        headers=list(map(markdown_text, table.names())),
        colalign=["right" if is_number else "left" for is_number in table.is_number()],
        disable_numparse=True,
    )
    notes = [*table.notes, *(f"({number}) {note}" for number, note in enumerate(table.footnotes()[0], 1))]
    listed = "\n".join(f"- {markdown_text(note)}" for note in notes)
    return "\n\n".join(filter(None, [markdown_text(table.caption), grid, listed])) + "\n"


def write_table(name: str, table: Table) -> None:
    """In all three formats. CSV has no caption, and repeats the table's notes on every row."""
    frame = table.values.set_axis(table.names(), axis=1)
    notes = ["; ".join([*table.notes, *row]) for row in table.row_notes or [[]] * len(frame)]
    frame.insert(frame.shape[1], "notes", notes, allow_duplicates=True)
    write_frame(results_path("tables", f"{name}.csv"), frame)
    write_atomically(results_path("tables", f"{name}.md"), [markdown(table).encode()])
    write_atomically(results_path("tables", f"{name}.tex"), [latex(table).encode()])
