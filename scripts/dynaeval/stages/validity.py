"""Write the validity table: accuracy beside what is scored blind, shuffled, rotated, and with no model."""

from collections.abc import Iterator, Sequence

from dynaeval.aids.gains import figures_for, gain
from dynaeval.aids.pairing import alike_but_for_checks, models_on
from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.layout import TABLES
from dynaeval.models.base import ALTERATIONS, Model
from dynaeval.report.results import Column, Results
from dynaeval.report.table import Cell, Table, percent, write_table
from dynaeval.store import read_baselines

BASELINES = ("chance", "commonest letter", "longest option")
HEADER = (
    *("model", "dataset", "subset", "n", "accuracy", "blind", "shuffled", "circular"),
    *(name.replace(" ", "_") for name in BASELINES),
    *(f"{check}_drop{end}" for check in ("blind", "shuffled") for end in ("", "_low", "_high")),
)
CAPTION = (
    "Is the model looking? Accuracy in percent: as asked, with no media, with time out of order, right in "
    "every rotation of the options, and by three rules that need no model. Drops are paired, with 95% "
    "intervals clustered by clip or site."
)


def lines_of(
    results: Results, alike: Sequence[Model], dataset: Dataset
) -> Iterator[tuple[list[str], list[Cell]]]:
    """Each line, after its notes."""
    seeing = [one for one in alike if not one.blind and not one.shuffle_frames]
    plain, blind, shuffled, circular = (
        next((one.name for one in fitting), "")
        for fitting in (
            seeing,
            (one for one in alike if one.blind),
            (one for one in alike if one.shuffle_frames),
            (one for one in seeing if one.circular),
        )
    )
    shown = plain or alike[0].name
    figures = {name: figures_for(name, dataset) for name in (plain, blind, shuffled) if name}
    baselines = read_baselines(dataset.name)

    def value(name: str, subset: str, metric: str = "accuracy") -> Cell:
        row = results.rows.get(name, {}).get(Column(dataset.name, subset, metric))
        return percent(row.value if row else None)

    def baseline(name: str, subset: str) -> Cell:
        rows = baselines.get(name, [])
        return percent(next((r.value for r in rows if (r.subset, r.metric) == (subset, "accuracy")), None))

    def drop(name: str, subset: str) -> list[Cell]:
        found = gain(*(figures[one][subset, "accuracy"] for one in (plain, name))) if plain and name else None
        dropped = (found.difference, found.ci_low, found.ci_high) if found else (None,) * 3
        return [percent(one, "+") for one in dropped]

    for column, row in results.rows[shown].items():
        if (column.dataset, column.metric) == (dataset.name, "accuracy"):
            subset = column.subset
            line: list[Cell] = [shown, dataset.name, subset, row.n]
            line += [value(name, subset) for name in (plain, blind, shuffled)]
            line += [value(circular, subset, "accuracy_circular")]
            line += [baseline(name, subset) for name in BASELINES]
            notes = results.notes(shown, [column])
            for other in (one for one in alike if one.name in {blind, shuffled, circular} - {shown}):
                # That it was blind or shuffled is in its column's name.
                extra = [
                    note
                    for note in results.model_notes(other.name, [column])
                    if note not in ALTERATIONS.values()
                ]
                notes += [f"{other.name}: {note}" for note in extra]
            yield notes, line + drop(blind, subset) + drop(shuffled, subset)


def run(config: Config) -> None:
    results = Results(config)
    lines = [
        line
        for dataset in results.datasets.values()
        for alike in alike_but_for_checks(models_on(config, dataset.name))
        if any(one.blind or one.shuffle_frames or one.circular for one in alike)
        for line in lines_of(results, alike, dataset)
    ]
    notes = {at: line_notes for at, (line_notes, _) in enumerate(lines)}
    write_table(TABLES / "validity", Table(HEADER, [line for _, line in lines], CAPTION, row_notes=notes))
