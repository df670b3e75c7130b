"""Write scores.csv, main.csv and judges.csv."""

from msgspec.structs import astuple

from dynaeval.config import Config
from dynaeval.layout import TABLES
from dynaeval.records import JudgeCheck
from dynaeval.report.csv_files import write_csv, write_scores_csv
from dynaeval.report.results import Results


def run(config: Config) -> None:
    results = Results(config)
    every = [
        (model, column.dataset, row) for model, rows in results.rows.items() for column, row in rows.items()
    ]
    write_scores_csv(TABLES / "scores.csv", every)

    checks = [(dataset, *astuple(check)) for (_, dataset), check in results.checks.items()]
    write_csv(TABLES / "judges.csv", ["dataset", *JudgeCheck.__struct_fields__], checks)

    columns = [column for dataset in results.datasets.values() for column in results.headlines(dataset)]
    lines = [
        [
            model,
            *(rows[one].value if one in rows else None for one in columns),
            "; ".join(results.notes(model)),
        ]
        for model, rows in results.rows.items()
    ]
    write_csv(TABLES / "main.csv", ["model", *map(str, columns), "notes"], lines)
