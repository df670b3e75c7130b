"""Tables as LaTeX. Text stays text."""

import dataclasses
import re
from collections.abc import Sequence
from itertools import accumulate

from dynaeval.report.table import Table

MOST_COLUMNS = 24  # a wider table would be shrunk past reading, or be too wide for TeX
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


def latex_table(table: Table, shown: list[int]) -> str:
    """With only these columns."""
    piece = dataclasses.replace(table, header=[table.header[column] for column in shown])
    alignment = "".join("r" if table.is_number()[column] else "l" for column in shown)
    cells = table.marked_up(latex_text, r"\textbf{%s}", "$^{%s}$").iloc[:, shown]
    rows = [" & ".join(row) + r" \\" for row in cells.to_numpy()]
    groups = table.text.get("group", [""] * len(rows))
    sections = [
        (group, row < len(table.intervals)) for row, group in enumerate(groups)
    ]  # baselines come last
    for row in reversed(range(1, len(rows))):
        if sections[row] != sections[row - 1]:
            rows.insert(row, r"\midrule")
    lines = [
        r"\begin{table}[htbp]\centering\small",
        *([rf"\caption{{{latex_text(table.caption)}}}\smallskip"] if table.caption else []),
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *(latex_groups(piece.spans()) if any(group for group, _ in piece.header) else []),
        " & ".join(latex_text(label) for _, label in piece.header) + r" \\",
        *(r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\par\smallskip\footnotesize",
        *(rf"{latex_text(note)}\par" for note in table.notes),
        *(rf"$^{{{number}}}${latex_text(note)}\par" for number, note in enumerate(table.footnotes()[0], 1)),
    ]
    return "\n".join([*lines, r"\end{table}", ""])


def latex(*tables: Table) -> str:
    """A wide table is split into pieces, each with the first column."""
    pieces = [
        latex_table(table, [0, *range(start, min(start + MOST_COLUMNS, len(table.header)))])
        for table in tables
        for start in range(1, max(2, len(table.header)), MOST_COLUMNS)
    ]
    return LATEX_START + "".join(pieces) + "\\csname dynaevalend\\endcsname\n"
