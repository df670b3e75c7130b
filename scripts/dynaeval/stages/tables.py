"""Write every figure, the main table, each paper's tables and the comparisons."""

from msgspec.structs import astuple

from dynaeval.config import Config
from dynaeval.files import write_atomically
from dynaeval.layout import TABLES
from dynaeval.records import JudgeCheck
from dynaeval.report.comparisons import write_comparisons
from dynaeval.report.csv_files import write_csv, write_scores_csv
from dynaeval.report.grid import grids_of
from dynaeval.report.results import Results
from dynaeval.report.table import latex, markdown, write_table

PAPER_TABLES = TABLES / "paper"


def run(config: Config) -> None:
    results = Results(config)
    every = [
        (model, column.dataset, row, results.notes(model, [column]))
        for model, rows in results.rows.items()
        for column, row in rows.items()
    ]
    write_scores_csv(TABLES / "scores.csv", every)

    checks = [(dataset, *astuple(check)) for (_, dataset), check in results.checks.items()]
    write_csv(TABLES / "judges.csv", ["dataset", *JudgeCheck.__struct_fields__], checks)

    columns = [column for dataset in results.datasets.values() for column in results.headlines(dataset)]
    lines = [
        [
            model,
            *(rows[one].value if one in rows else None for one in columns),
            "; ".join(results.notes(model, columns)),
        ]
        for model, rows in results.rows.items()
    ]
    write_csv(TABLES / "main.csv", ["model", *map(str, columns), "notes"], lines)

    grids = grids_of(results)
    main = [grid.table("headline figures") for one in grids if (grid := one.headlines()).models]
    write_atomically(TABLES / "main.md", ["\n".join(map(markdown, main)).encode()])
    write_atomically(TABLES / "main.tex", [latex(*main).encode()])
    PAPER_TABLES.mkdir(exist_ok=True)
    for one in grids:
        for name, table in one.tables().items():
            write_table(PAPER_TABLES / f"{one.dataset.name}-{name}", table)
    write_comparisons(TABLES / "comparisons.csv", results)
