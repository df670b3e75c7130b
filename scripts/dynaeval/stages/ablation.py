"""Write the ablation table: each aided row's paired gain over the same model with no aids."""

from collections.abc import Iterator

from dynaeval.aids.gains import figures_for, gain
from dynaeval.aids.pairing import models_on, plain_twin
from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.layout import TABLES
from dynaeval.models.base import Model
from dynaeval.report.results import Column, Results
from dynaeval.report.table import Cell, Number, Table, percent, write_table
from dynaeval.store import read_replies

METRICS = ("accuracy", "mean")  # of the questions with options, and of the judged answers
HEADER = (
    *("model", "aids", "plain_model", "dataset", "subset", "metric"),
    *("plain", "aided", "gain", "ci_low", "ci_high", "n", "n_aided", "n_unparsed"),
)
CAPTION = (
    "Each aid's gain over the same model without it, on the same questions, with a 95% interval clustered "
    "by clip or site. Accuracy is in percent."
)
NO_TWIN = "no row has the same settings and no aids"


def aids_in_words(model: Model) -> str:
    parts = f" ({', '.join(model.map_parts)})" if "map_parts" in model.as_dict() else ""
    return " + ".join(model.aids) + parts


def cell(column: Column, value: float | None, sign: str = "") -> Cell:
    if column.metric == "accuracy" or value is None:
        return percent(value, sign)
    return Number(value, f"{value:{sign}.2f}")


def lines_of(
    results: Results, model: Model, twin: Model | None, dataset: Dataset
) -> Iterator[tuple[list[Cell], list[str]]]:
    """Each line, with its notes."""
    figures = figures_for(model.name, dataset)
    plain_figures, plain_rows = (
        (figures_for(twin.name, dataset), results.rows[twin.name]) if twin else ({}, {})
    )
    replies = read_replies(model.name, dataset.name)
    aided = {key for key, reply in replies.items() if reply.details["aids"] == model.aids}
    for column, row in results.rows[model.name].items():
        if column.dataset != dataset.name or column.metric not in METRICS:
            continue
        figure = (column.subset, column.metric)
        plain = plain_rows[column].value if column in plain_rows else None
        found = None if None in (plain, row.value) else gain(figures[figure], plain_figures[figure])
        gained = (found.difference, found.ci_low, found.ci_high) if found else (None,) * 3
        n_aided = sum((score.subset, score.id) in aided for _, scores in figures[figure] for score in scores)
        of_twin = (
            [f"{twin.name}: {note}" for note in results.model_notes(twin.name, [column])]
            if twin
            else [NO_TWIN]
        )
        yield (
            [
                *(model.name, aids_in_words(model), twin.name if twin else "", dataset.name, *figure),
                *(cell(column, plain), cell(column, row.value), *(cell(column, one, "+") for one in gained)),
                *(row.n, n_aided, row.n_unparsed),
            ],
            [*results.notes(model.name, [column]), *of_twin],
        )


def run(config: Config) -> None:
    results, rows, notes = Results(config), list[list[Cell]](), {}
    for dataset in results.datasets.values():
        models = models_on(config, dataset.name)
        for model in filter(lambda one: one.aids, models):
            twin = plain_twin(model, models)
            for line, line_notes in lines_of(results, model, twin, dataset):
                notes[len(rows)] = line_notes
                rows.append(line)
    write_table(TABLES / "ablation", Table(HEADER, rows, CAPTION, row_notes=notes))
