"""One table, written as CSV, Markdown and LaTeX. Text stays text in each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from pathlib import Path

from dynaeval.files import write_atomically
from dynaeval.report.csv_files import write_csv

FORMATS = (".csv", ".md", ".tex")
MOST_LATEX_COLUMNS = 24


@dataclass(frozen=True)
class Number:
    """CSV holds the value, unrounded; Markdown and LaTeX show the text."""

    value: float
    text: str
    bold: bool = False
    detail: str = ""  # shown beside it on the page


Cell = str | int | float | Number | None  # None is a blank


@dataclass(frozen=True)
class Table:
    """CSV has no caption. It repeats `notes` on every row, with the row's own, in a last column."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    notes: Sequence[str] = ()
    row_notes: Mapping[int, Sequence[str]] = field(default_factory=dict)  # by place in `rows`
    groups: Sequence[str] = ()  # a heading over each column; neighbours with the same one share it
    lines_above: Sequence[int] = ()  # the rows that start a block, in LaTeX

    def names(self) -> list[str]:
        groups = self.groups or [""] * len(self.header)
        return [f"{group} {name}".strip() for group, name in zip(groups, self.header, strict=True)]

    def spans(self) -> list[tuple[str, int]]:
        return [(group, len(list(same))) for group, same in groupby(self.groups)]

    def footnotes(self) -> list[str]:
        return list(dict.fromkeys(note for notes in self.row_notes.values() for note in notes))

    def marks(self, row: int) -> str:
        return ",".join(str(self.footnotes().index(note) + 1) for note in self.row_notes.get(row, ()))

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)


def percent(share: float | None, sign: str = "") -> Number | None:
    """With `sign="+"`, for a difference."""
    return None if share is None else Number(share, f"{100 * share:{sign}.1f}")


def shown(cell: Cell, escape: Callable[[str], str], bold: str) -> str:
    if isinstance(cell, Number):
        return bold % escape(cell.text) if cell.bold else escape(cell.text)
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return "" if cell is None else escape(str(cell))


def markdown_text(text: str) -> str:
    """An underscore inside a word is no markup, and is left as it is."""
    markup = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    """Padded, so that it also reads well in a terminal."""
    grid = [[markdown_text(name) for name in table.names()]]
    for at, row in enumerate(table.rows):
        grid.append([shown(cell, markdown_text, "**%s**") for cell in row])
        grid[-1][0] += f" ({marks})" if (marks := table.marks(at)) else ""
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    left = [table.is_text(column) for column in range(len(widths))]
    grid.insert(
        1,
        ["-" * (width - 1) + ("-" if is_left else ":") for width, is_left in zip(widths, left, strict=True)],
    )
    pads = [str.ljust if is_left else str.rjust for is_left in left]
    lines = [" | ".join(pads[at](cell, widths[at]) for at, cell in enumerate(row)) for row in grid]
    footnotes = [f"({number}) {note}" for number, note in enumerate(table.footnotes(), 1)]
    blocks = [
        markdown_text(table.caption),
        "\n".join(f"| {line} |" for line in lines),
        "\n".join(f"- {markdown_text(note)}" for note in (*table.notes, *footnotes)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # else an argument of the line before, or a ligature
    "-": "-{}",
    '"': r"\texttt{\char34}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "±": r"$\pm$",
}
# \section comes with a document class, so the file can tell whether a document has included it.
LATEX_START = r"""% Compile this file, or \input it in a document that loads booktabs and graphicx.
\ifdefined\section\else
\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs,graphicx}\extrafloats{500}
\begin{document}\pagestyle{empty}\def\dynaevalend{\end{document}}
\fi
"""


def latex_text(text: str) -> str:
    """A character that pdfLaTeX's default fonts lack is written as its code point."""

    def written(sign: str) -> str:
        if sign in LATEX_SIGNS:
            return LATEX_SIGNS[sign]
        return sign if re.match("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ý]", sign) else f"{{[U+{ord(sign):04X}]}}"

    return re.sub(r"-\{\}(?!-)", "-", "".join(map(written, " ".join(text.split()))))


def latex_groups(spans: Sequence[tuple[str, int]]) -> list[str]:
    cells = [rf"\multicolumn{{{count}}}{{c}}{{{latex_text(group)}}}" for group, count in spans]
    ends = zip(spans, accumulate(count for _, count in spans), strict=True)
    rules = [rf"\cmidrule(lr){{{end - count + 1}-{end}}}" for (group, count), end in ends if group]
    return [" & ".join(cells) + r" \\", " ".join(rules)]


def latex_table(table: Table) -> str:
    columns = "".join("l" if table.is_text(column) else "r" for column in range(len(table.header)))
    lines = [
        r"\begin{table}[htbp]\centering\small",
        *([rf"\caption{{{latex_text(table.caption)}}}\smallskip"] if table.caption else []),
    ]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    lines += latex_groups(table.spans()) if any(table.groups) else []
    lines += [" & ".join(map(latex_text, table.header)) + r" \\", r"\midrule"]
    for at, row in enumerate(table.rows):
        cells = [shown(cell, latex_text, r"\textbf{%s}") for cell in row]
        cells[0] += f"$^{{{marks}}}$" if (marks := table.marks(at)) else ""
        lines += [r"\midrule"] if at and at in table.lines_above else []
        lines += [" & ".join(cells) + r" \\"]
    lines += [r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\footnotesize"]
    lines += [rf"{latex_text(note)}\par" for note in table.notes]
    lines += [rf"$^{{{at}}}${latex_text(note)}\par" for at, note in enumerate(table.footnotes(), 1)]
    return "\n".join([*lines, r"\end{table}", ""])


def in_pieces(table: Table) -> Iterator[Table]:
    """Each with the first column. One wider table would be shrunk past reading, or be too wide for TeX."""
    for start in range(1, max(2, len(table.header)), MOST_LATEX_COLUMNS):
        header, groups, *rows = (
            [*line[:1], *line[start : start + MOST_LATEX_COLUMNS]]
            for line in (table.header, table.groups, *table.rows)
        )
        yield replace(table, header=header, groups=groups, rows=rows)  # type: ignore[arg-type]


def latex(*tables: Table) -> str:
    pieces = [latex_table(piece) for table in tables for piece in in_pieces(table)]
    return LATEX_START + "".join(pieces) + "\\csname dynaevalend\\endcsname\n"


def write_table(stem: Path, table: Table) -> None:
    """`stem` has no suffix, as in results/tables/main."""
    csv_file, markdown_file, latex_file = (stem.with_name(stem.name + suffix) for suffix in FORMATS)
    rows = [
        [
            *(cell.value if isinstance(cell, Number) else cell for cell in row),
            "; ".join([*table.notes, *table.row_notes.get(at, ())]),
        ]
        for at, row in enumerate(table.rows)
    ]
    write_csv(csv_file, [*table.names(), "notes"], rows)
    write_atomically(markdown_file, [markdown(table).encode()])
    write_atomically(latex_file, [latex(table).encode()])
