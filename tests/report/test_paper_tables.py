import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from projects import saved, write_questions
from report.scripted import ODD_SUBSET
from workflows import read_csv, scores_table, snakemake

from dynaeval.benchmarks.dynbench.reader import SUBSETS
from dynaeval.report.table import Table
from dynaeval.report.writers import markdown, write_table

BASELINES = ["baseline: chance", "baseline: commonest letter", "baseline: longest option"]
ODD = [
    "[a]*b*_c_ `d` ~e~",
    r"\input{x} 5% & #1 ^ $",
    "<b>|x|</b> &amp;",
    "--- é ð 中",
    '=1+1 "q"',
    "www.a.org",
]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def paper(results, name):
    return {row["model"]: row for row in read_csv(results / f"tables/paper/{name}.csv")}


def table_of(header, rows, *more):
    return Table(header, pd.DataFrame(rows), pd.DataFrame(rows).map(str), *more)


def compile_latex(file):
    line = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", file]
    run = subprocess.run(line, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize(
    ("table", "heading", "figure"),
    [
        ("dynamicvl-accuracy", "AVG", ("Overall", "accuracy")),
        ("dynamicvl-accuracy", "CSE-QA multi", ("CSE-QA", "accuracy_multi")),
        ("dynamicvl-judged", "RCC RC", ("RCC", "RC")),
        ("dynamicvl-masks", "Referring cIoU", ("Referring", "ciou")),
        ("dynamicvl-changes", "SCD-Adjacent SeK", ("SCD-Adjacent", "sek")),
        ("choice-dimensions", "Reasoning CSR", ("CSR", "accuracy")),
        ("choice-perception", "SII VG", ("visual_grounding", "accuracy")),
        ("choice-reasoning", "AssR RA", ("resource_assessment", "accuracy")),
        ("dynbench-questions", "Object-Scene", ("Object-Scene", "accuracy")),
        ("dynbench-masks", "Overall J&F", ("Overall", "jf")),
    ],
)
def test_a_cell_is_its_row_of_scores_csv(results, table, heading, figure):
    rows, scores = paper(results, table), scores_table(results / "tables/scores.csv")
    assert rows["able"][heading] == scores["able", table.partition("-")[0], *figure]["value"] != ""
    assert (list(rows)[-3:] == BASELINES) == figure[1].startswith("accuracy")


def test_roll_ups_are_made_of_their_parts(results):
    scores = {
        key[1:]: row for key, row in scores_table(results / "tables/scores.csv").items() if key[0] == "able"
    }
    six = [
        float(scores["dynbench", subset, metric]["value"])
        for subset in SUBSETS
        for metric in ("accuracy", "jf")
    ]
    assert float(scores["dynbench", "Overall", "score"]["value"]) == pytest.approx(sum(six) / 6)
    for level, dimensions in (("Perception", ("ILC", "SII", "CID")), ("Reasoning", ("AttR", "AssR", "CSR"))):
        parts = [scores["choice", dimension, "accuracy"] for dimension in dimensions]
        right, asked = (
            sum(float(part["value"]) * int(part["n"]) for part in parts),
            sum(int(part["n"]) for part in parts),
        )
        assert float(scores["choice", level, "accuracy"]["value"]) == pytest.approx(right / asked)


def test_statistics_count_what_was_drawn(results):
    rows = {
        (row["subset"], row["kind"]): row
        for row in read_csv(results / "tables/paper/dynbench-statistics.csv")
    }
    questions, everything = rows["Camera-Object", "choice"], rows["all", ""]
    assert (questions["items"], questions["scenes"], float(questions["median options"])) == ("6", "2", 4)
    assert (everything["items"], float(everything["images or frames max"])) == ("20", 4)
    assert rows["Camera-Object", "mask"]["median options"] == ""


def test_groups_stand_together_and_have_means():
    right = {"a": "ABCABC", "b": "ABCBBB", "c": "ABCABA", "d": "AACCCB"}
    groups = {"a": "open", "b": "<b>closed</b>", "c": "open"}
    rows = [
        saved(name, easy=dict(enumerate(said))) | {"group": groups.get(name)} for name, said in right.items()
    ]
    snakemake({"datasets": [write_questions() | {"subsets": ["easy"]}], "models": rows[::-1]}, target="all")
    table = paper(Path("results"), "own-accuracy")
    assert [(name, row["group"]) for name, row in table.items()][:4] == [
        (name, groups.get(name, "")) for name in "cabd"
    ]
    means = {
        name: float(row["Overall accuracy"])
        for name, row in paper(Path("results"), "own-groups").items()
        if "mean of" in name
    }
    assert means == pytest.approx({"open (mean of 2)": 11 / 12, "<b>closed</b> (mean of 1)": 4 / 6})
    assert "<b>closed" not in Path("results/report.html").read_text()
    assert Path("results/tables/paper/own-accuracy.tex").read_text().count(r"\midrule") == 4


def test_a_task_not_done_is_blank_and_sii_without_vg_is_marked(results):
    assert paper(results, "choice-perception")["letters_only"]["SII VG"] == ""
    row = paper(results, "choice-dimensions")["letters_only"]
    without = scores_table(results / "tables/scores.csv")[
        "letters_only", "choice", "SII", "accuracy_without_vg"
    ]
    assert (row["Perception SII"], row["Overall"]) == (without["value"], "")
    assert "without VG" in row["notes"]
    assert "without VG" not in paper(results, "choice-dimensions")["able"]["notes"]
    assert f"{100 * float(without['value']):.1f}†" in (results / "tables/main.md").read_text()


@pytest.mark.parametrize("suffix", [".csv", ".md", ".tex"])
def test_only_generated_data_is_called_a_demo(results, suffix):
    assert "demo on generated data" in (results / f"tables/paper/dynbench-masks{suffix}").read_text()
    assert "demo" not in (results / f"tables/paper/own-accuracy{suffix}").read_text()


def test_judges_stand_side_by_side_and_a_failed_one_is_marked(results):
    row = paper(results, "own-judged")["chat"]
    assert (row["words mean@strict"], row["words mean@lenient ‡"]) == ("1.0", "5.0")
    assert "the judge lenient cannot tell" in row["notes"]
    assert "blind" in row["notes"]
    assert paper(results, "own-accuracy")["chat"][f"{ODD_SUBSET} accuracy"] == "0.5"


def test_comparisons_hold_the_figures_that_both_models_have(results):
    rows, scores = read_csv(results / "tables/comparisons.csv"), scores_table(results / "tables/scores.csv")
    assert [row["subset"] for row in rows] == ["ILC", "CID", "AttR", "AssR", "CSR", "Reasoning"]
    for row in rows:
        a, b = (
            float(scores[row[side], "choice", row["subset"], "accuracy"]["value"])
            for side in ("model_a", "model_b")
        )
        assert float(row["difference"]) == pytest.approx(a - b)


def test_text_stays_text_in_markdown():
    table = table_of([("", odd) for odd in ODD], [ODD], ODD[0], ODD)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown(table))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    assert ["".join(child.content for child in children) for children in inline] == [ODD[0], *ODD * 3]


def test_a_spreadsheet_gets_no_formula_and_no_rounding():
    write_table("a.b", table_of([("", name) for name in ("model", "x", "y")], [["=1+1", 1 / 3, None]]))
    assert read_csv("results/tables/a.b.csv") == [{"model": "'=1+1", "x": str(1 / 3), "y": "", "notes": ""}]


@needs_latex
def test_odd_and_very_wide_tables_compile_alone():
    header = ODD * 60
    rows = [[odd, *[0.5] * (len(header) - 1)] for odd in ODD]
    write_table(
        "odd",
        table_of(
            list(zip(header, header, strict=True)), rows, ODD[1], ODD, [ODD] * len(ODD), {(0, 1)}, [[]] * 2
        ),
    )
    compile_latex("results/tables/odd.tex")


@needs_latex
def test_every_table_compiles_inside_a_document(results):
    files = sorted(results.glob("tables/**/*.tex"))
    assert len(files) > 12
    body = "".join(rf"\input{{{shutil.copy(file, '.')}}}\clearpage" for file in files)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(start + body + r"\typeout{reached the end}\end{document}")
    compile_latex("paper.tex")
    assert "reached the end" in Path("paper.log").read_text(errors="replace")
