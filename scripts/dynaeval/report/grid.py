"""One dataset's figures as models by headings, with their notes. Tables and charts both draw on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dynaeval.dataset import Dataset
from dynaeval.records import BEST_GRADE, Row
from dynaeval.report.results import Column, Results
from dynaeval.report.shapes import SHAPES, Heading, Shape, generic, under
from dynaeval.report.table import Cell, Number, Table
from dynaeval.scoring.metrics import is_grade
from dynaeval.store import read_baselines

STAND_IN, DOUBTED = "†", "‡"
WITHOUT_VG = f"SII{STAND_IN} is without VG, since the model drew no boxes"


def on_own_scale(metric: str) -> bool:
    return is_grade(metric) or metric == "rate_error"


def scaled(metric: str, value: float) -> float:
    return value if on_own_scale(metric) else 100 * value


def top_of(metric: str) -> float:
    return BEST_GRADE if is_grade(metric) else 1


def written(metric: str, value: float) -> str:
    return f"{value:.2f}" if on_own_scale(metric) else f"{100 * value:.1f}"


def is_tied(value: float, best: float | None) -> bool:
    """Sums in another order can differ in their last digits."""
    return best is not None and math.isclose(value, best, abs_tol=1e-12)


@dataclass(frozen=True)
class Grid:
    dataset: Dataset
    headings: list[Heading]
    models: dict[str, list[Row | None]]
    baselines: dict[str, list[Row | None]]
    notes: list[str]
    model_notes: dict[str, list[str]]
    competing: set[tuple[str, int]]  # each model, with the columns in which it may be the best

    @property
    def title(self) -> str:
        title, name = self.dataset.reader.title, self.dataset.name
        if self.dataset.benchmark not in SHAPES:
            return name
        return title if name.lower() in (title.lower(), self.dataset.benchmark) else f"{title} ({name})"

    @property
    def units(self) -> str:
        metrics = [heading.metric for heading in self.headings]
        units = {
            "in percent": not all(map(on_own_scale, metrics)),
            f"with grades from 0 to {BEST_GRADE}": any(map(is_grade, metrics)),
            "with rate error in points (lower is better)": "rate_error" in metrics,
        }
        return ", ".join(unit for unit, used in units.items() if used)

    def ranked(self) -> "Grid":
        """Best first by the first column; models without it follow, by the next."""

        def place(model: str) -> list[float]:
            values = [row.value if row else None for row in self.models[model]]
            signs = [1 if heading.metric == "rate_error" else -1 for heading in self.headings]
            return [
                float("inf") if one is None else sign * one for one, sign in zip(values, signs, strict=True)
            ]

        return replace(self, models={model: self.models[model] for model in sorted(self.models, key=place)})

    def in_order_of(self, other: "Grid") -> "Grid":
        order = dict.fromkeys([*other.models, *self.models])
        return replace(self, models={model: self.models[model] for model in order if model in self.models})

    def best(self, at: int) -> float | None:
        """None if there is no contest: all are tied, the judge is doubted, or a baseline errs less."""
        heading = self.headings[at]
        rows = [rows[at] for model, rows in self.models.items() if (model, at) in self.competing]
        values = [row.value for row in rows if row and row.value is not None]
        if not values or is_tied(min(values), max(values)) or DOUBTED in heading.label:
            return None
        if heading.metric != "rate_error":
            return max(values)
        floors = [row.value or 0 for rows in self.baselines.values() if (row := rows[at])]
        return (
            min(values)
            if all(min(values) < floor and not is_tied(min(values), floor) for floor in floors)
            else None
        )

    def table(self, about: str) -> Table:
        bests = [self.best(at) for at in range(len(self.headings))]

        def cell(name: str, at: int, row: Row | None, is_model: bool) -> Cell:
            if row is None or row.value is None:
                return None
            stands_in = row.metric != self.headings[at].metric
            text = written(row.metric, row.value) + STAND_IN * stands_in
            interval = " to ".join(written(row.metric, end or 0) for end in (row.ci_low, row.ci_high))
            is_best = (name, at) in self.competing and is_tied(row.value, bests[at])
            return Number(row.value, text, is_best, interval if is_model else "")

        lines = [(model, rows, True) for model, rows in self.models.items()]
        lines += [(f"baseline: {name}", rows, False) for name, rows in self.baselines.items()]
        return Table(
            ["model", *(heading.label for heading in self.headings)],
            [
                [name, *(cell(name, *one, is_model) for one in enumerate(rows))]
                for name, rows, is_model in lines
            ],
            f"{self.title}: {about}, {self.units}.",
            self.notes,
            {at: self.model_notes[model] for at, model in enumerate(self.models)},
            ["", *(heading.group for heading in self.headings)],
            [len(self.models)],
        )


class Grids:
    def __init__(self, results: Results, dataset: Dataset) -> None:
        self.results, self.dataset = results, dataset
        found = [heading for one in results.columns(dataset) for heading in under(one.subset, one.metric)]
        self.shape: Shape = SHAPES.get(dataset.benchmark, generic)(found)
        self.stand_ins = {
            (one.subset, one.instead_of): one.metric for one in dataset.reader.rollups if one.instead_of
        }
        self.baselines = {
            name: {Column(dataset.name, row.subset, row.metric): row for row in rows}
            for name, rows in read_baselines(dataset.name).items()
        }

    def _column(self, heading: Heading) -> Column:
        return Column(self.dataset.name, heading.subset, heading.metric)

    def _row(self, rows: Mapping[Column, Row], heading: Heading) -> Row | None:
        column, stand_in = self._column(heading), self.stand_ins.get((heading.subset, heading.metric), "")
        return rows.get(column) or rows.get(replace(column, metric=stand_in))

    def _lines(
        self, owners: Mapping[str, Mapping[Column, Row]], headings: Sequence[Heading]
    ) -> dict[str, list[Row | None]]:
        lines = {name: [self._row(rows, heading) for heading in headings] for name, rows in owners.items()}
        return {name: rows for name, rows in lines.items() if any(rows)}

    def of(self, wanted: Sequence[Heading]) -> Grid:
        """Without the columns and the models that have no figure at all."""
        results = self.results
        headings = [one for one in wanted if self._lines(results.rows, [one])]
        models, columns = self._lines(results.rows, headings), list(map(self._column, headings))
        notes = results.shared_notes(columns)
        for column in columns:
            if judge := results.judge_of(column):
                notes.append(f"@{judge}: judged by {judge}" if "@" in column.metric else f"judged by {judge}")
        notes += [f"{DOUBTED} {caveat}" for caveat in map(results.caveat, columns) if caveat]
        model_notes, competing = {}, set()
        for model, rows in models.items():
            found = {at: row for at, row in enumerate(rows) if row}
            shown = [
                replace(column, metric=found[at].metric) if at in found else column
                for at, column in enumerate(columns)
            ]
            model_notes[model] = results.model_notes(model, shown) + [WITHOUT_VG] * (shown != columns)
            competing |= {
                (model, at)
                for at, row in found.items()
                if shown[at] == columns[at] and results.competes(model, self.dataset.name, row)
            }
        marked = [
            replace(heading, label=f"{heading.label} {DOUBTED}") if results.caveat(column) else heading
            for heading, column in zip(headings, columns, strict=True)
        ]
        baselines = self._lines(self.baselines, headings)
        return Grid(
            self.dataset, marked, models, baselines, list(dict.fromkeys(notes)), model_notes, competing
        )

    def headlines(self) -> Grid:
        stood_for = {(subset, stand_in): metric for (subset, metric), stand_in in self.stand_ins.items()}
        figures = [(column.subset, column.metric) for column in self.results.headlines(self.dataset)]
        figures = list(dict.fromkeys((one[0], stood_for.get(one, one[1])) for one in figures))
        # A stand-in may have brought its figure in out of turn.
        order = {figure: at for at, figure in enumerate(self.dataset.reader.headlines)}
        figures.sort(key=lambda one: order.get((one[0], one[1].partition("@")[0]), len(order)))
        short = {(one.subset, one.metric): one for one in self.shape.short}
        return self.of([short.get(figure) or under(*figure)[0] for figure in figures])

    def tables(self) -> dict[str, Table]:
        grids = {name: (about, self.of(headings)) for name, (about, headings) in self.shape.tables.items()}
        return {name: grid.table(about) for name, (about, grid) in grids.items() if grid.models}


def grids_of(results: Results) -> list[Grids]:
    return [Grids(results, dataset) for dataset in results.datasets.values()]
