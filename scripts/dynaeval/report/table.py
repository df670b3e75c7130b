"""A table with its caption and notes, ready for any writer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd


def footnotes_of(row_notes: Sequence[Sequence[str]]) -> tuple[list[str], list[str]]:
    """Each distinct note once, and for each row the numbers of its notes, such as `1,3`."""
    notes = list(dict.fromkeys(note for row in row_notes for note in row))
    return notes, [
        ",".join(str(number) for number, note in enumerate(notes, 1) if note in row) for row in row_notes
    ]


@dataclass(frozen=True)
class Table:
    header: Sequence[tuple[str, str]]  # each column's group and label; neighbours share the same group
    values: pd.DataFrame  # unrounded, for CSV
    text: pd.DataFrame  # the same cells as people read them
    caption: str = ""
    notes: Sequence[str] = ()
    row_notes: Sequence[Sequence[str]] = ()
    bold: Collection[tuple[int, int]] = ()  # rows and columns
    intervals: Sequence[Sequence[str]] = ()  # for the models' rows; any rows after them are baselines

    def names(self) -> list[str]:
        return [f"{group} {label}".strip() for group, label in self.header]

    def spans(self) -> list[tuple[str, int]]:
        return [(group, len(list(same))) for group, same in groupby(group for group, _ in self.header)]

    def footnotes(self) -> tuple[list[str], list[str]]:
        return footnotes_of(self.row_notes or [[]] * len(self.values))

    def is_number(self) -> list[bool]:
        return list(map(pd.api.types.is_numeric_dtype, self.values.dtypes))

    def marked_up(self, escape: Callable[[str], str], bold: str, mark: str) -> pd.DataFrame:
        """The text in a markup language. `bold` and `mark` are its % templates for the best and for notes."""
        cells = self.text.map(escape).astype(object)
        for place in self.bold:
            cells.iat[place] = bold % cells.iat[place]
        cells.iloc[:, 0] += [marks and mark % marks for marks in self.footnotes()[1]]
        return cells


def long_table(
    header: Sequence[str], lines: Sequence[object], caption: str, signed: Collection[str]
) -> Table:
    """A table with a line for each score. After its cells, a line has its Metric and a list of notes."""
    frame = pd.DataFrame(lines, columns=[*header, "scale", "notes"])
    values = frame[list(header)]
    text = values.astype(str)
    for name in values.select_dtypes(float):
        sign = "+" * (name in signed)
        text[name] = [
            "" if pd.isna(value) else metric.format(value, sign)
            for value, metric in zip(values[name], frame.scale, strict=True)
        ]
    return Table([("", name) for name in values], values, text, caption, row_notes=list(frame.notes))
