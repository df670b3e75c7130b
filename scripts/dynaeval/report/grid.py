"""One dataset's scores as models by headings, with their notes. Tables and figures are both drawn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dynaeval.benchmarks.common.tables import Heading, under
from dynaeval.config.dataset import Dataset
from dynaeval.records import MetricKey
from dynaeval.report.results import Column, Results, score_frame
from dynaeval.report.statistics import item_sizes, statistics_table
from dynaeval.report.table import Table
from dynaeval.scoring.metrics import GRADE, POINTS, SHARE, Metric
from dynaeval.storage.results import read_baselines

STAND_IN, DOUBTED = "†", "‡"
TIE = 1e-9  # sums in another order can differ in their last digits


@dataclass(frozen=True)
class Grid:
    """Every frame's columns are places in `headings`. NaN is a score that is missing or withheld."""

    dataset: Dataset
    headings: list[Heading]
    metrics: list[Metric]
    cells: pd.DataFrame  # a row for each model: `value`, `ci_low`, `ci_high`, `stands_in` and `competes`
    baselines: pd.DataFrame  # a row of values for each
    notes: list[str]
    model_notes: dict[str, list[str]]
    groups: dict[str, str] = field(default_factory=dict)  # of the models that have one

    @property
    def models(self) -> list[str]:
        return list(self.cells.index)

    @property
    def title(self) -> str:
        title, name = self.dataset.reader.title, self.dataset.name
        if not self.dataset.reader.subsets:  # the data is the user's own
            return name
        return title if name.lower() in (title.lower(), self.dataset.benchmark) else f"{title} ({name})"

    @property
    def units(self) -> str:
        scales = {metric.scale for metric in self.metrics}
        return ", ".join(scale.words for scale in (SHARE, GRADE, POINTS) if scale in scales)

    @property
    def signs(self) -> np.ndarray:
        """Values times these are higher where they are better."""
        return np.array([-1 if metric.lower_is_better else 1 for metric in self.metrics])

    def only(self, models: Sequence[str]) -> "Grid":
        return replace(self, cells=self.cells.loc[list(models)])

    def ranked(self) -> "Grid":
        """Best first by the first column; models without it follow, by the next."""
        if not self.models:
            return self
        costs = self.cells["value"] * -self.signs
        return self.only(costs.sort_values(list(costs), kind="stable").index)

    def in_order_of(self, other: "Grid") -> "Grid":
        return self.only(
            [model for model in dict.fromkeys(other.models + self.models) if model in self.models]
        )

    def grouped(self) -> "Grid":
        """With the models of each group side by side, and those of none last."""
        order = [*dict.fromkeys(self.groups.values()), None]
        return self.only(sorted(self.models, key=lambda model: order.index(self.groups.get(model))))

    def group_means(self) -> "Grid":
        """A row for each group. It is blank where one of its models has no score that can be compared."""
        members = {
            group: [model for model in self.models if self.groups.get(model) == group]
            for group in self.groups.values()
        }
        rows = {f"{group} (mean of {len(models)})": models for group, models in members.items() if models}
        values = self.cells["value"].where(self.cells["competes"] == 1)
        cells = pd.DataFrame(np.nan, list(rows), self.cells.columns)
        for name, models in rows.items():
            cells.loc[name, "value"] = values.loc[models].mean(skipna=False).to_numpy()
        cells["competes"] = 1.0
        notes = {
            name: [f"{model}: {note}" for model in models for note in self.model_notes[model]]
            for name, models in rows.items()
        }
        return replace(self, cells=cells, model_notes=notes, groups={})

    def best(self) -> pd.DataFrame:
        """Nothing is best where all are tied, where the judge is doubted, or where a baseline errs less."""
        merit = (self.cells["value"] * self.signs).where(self.cells["competes"] == 1)
        loses = (self.signs < 0) & (merit.max() <= -self.baselines.min() + TIE)
        is_trusted = np.array([DOUBTED not in heading.label for heading in self.headings])
        return (merit >= merit.max() - TIE) & ((merit.max() - merit.min() > TIE) & ~loses & is_trusted)

    def formatted(self, values: pd.DataFrame) -> pd.DataFrame:
        """As text, in which a missing score is a blank."""
        text = {
            place: values[place].map(metric.format, na_action="ignore")
            for place, metric in enumerate(self.metrics)
        }
        return pd.DataFrame(text, dtype=object).fillna("")

    def value_text(self) -> pd.DataFrame:
        text = self.formatted(self.cells["value"])
        return text.mask(self.cells["stands_in"] == 1, text + STAND_IN)

    def table(self, about: str) -> Table:
        baselines = self.baselines.rename(index="baseline: {}".format)
        low, high = self.formatted(self.cells["ci_low"]), self.formatted(self.cells["ci_high"])
        header = [("", "model"), *((heading.group, heading.label) for heading in self.headings)]
        values = pd.concat([self.cells["value"], baselines])
        text = pd.concat([self.value_text(), self.formatted(baselines)])
        if self.groups.keys() & set(self.models):
            header.append(("", "group"))
            values["group"] = text["group"] = [self.groups.get(name, "") for name in values.index]
        return Table(
            header,
            values=values.reset_index(),
            text=text.reset_index(),
            caption=f"{self.title}: {about}, {self.units}.",
            notes=self.notes,
            row_notes=[self.model_notes[model] for model in self.models] + [[]] * len(baselines),
            bold={(row, column + 1) for row, column in np.argwhere(self.best()).tolist()},
            intervals=(low + " to " + high).where(low != "", "").assign(group="").to_numpy().tolist(),
        )


class Grids:
    """Makes any grid of one dataset."""

    def __init__(self, results: Results, dataset: Dataset) -> None:
        self.results, self.dataset, self.benchmark = results, dataset, dataset.reader
        self.layout = self.benchmark.tables([column[1:] for column in results.columns(dataset)])
        self.stand_ins = {
            (rollup.subset, rollup.metric): rollup for rollup in self.benchmark.rollups if rollup.instead_of
        }
        self.scores = self._placed(results.scores[results.scores.dataset == dataset.name])
        self.scores["competes"] = [
            not stands_in
            and all(caveat.comparable for caveat in (*results.run_caveats[model, dataset.name], *caveats))
            for model, caveats, stands_in in self.scores[["model", "caveats", "stands_in"]].to_numpy()
        ]
        baselines = read_baselines(dataset.name).items()
        self.baselines = self._placed(
            score_frame((name, dataset.name, row) for name, rows in baselines for row in rows)
        )

    def _shown_under(self, key: MetricKey) -> MetricKey:
        return (key[0], self.stand_ins[key].instead_of) if key in self.stand_ins else key

    def _placed(self, scores: pd.DataFrame) -> pd.DataFrame:
        """With the key of the heading that each score stands under."""
        keys = list(zip(scores.subset, scores.metric, strict=True))
        return scores.assign(
            key=list(map(self._shown_under, keys)), stands_in=[key in self.stand_ins for key in keys]
        )

    def of(self, wanted: Sequence[Heading]) -> Grid:
        """Without the columns and the models that have no score at all."""
        results, scored = self.results, set(self.scores.key)
        headings = [heading for heading in wanted if heading[:2] in scored]
        columns = [Column(self.dataset.name, *heading[:2]) for heading in headings]
        places = {heading[:2]: place for place, heading in enumerate(headings)}

        def wide(scores: pd.DataFrame, name: str) -> pd.DataFrame:
            shown = scores.assign(place=[places.get(key) for key in scores.key]).dropna(subset="place")
            frame = shown.pivot(index="model", columns="place", values=name)
            return frame.reindex(index=shown.model.unique(), columns=range(len(headings))).astype(float)

        fields = ("value", "ci_low", "ci_high", "stands_in", "competes")
        cells = pd.concat({name: wide(self.scores, name) for name in fields}, axis=1)
        notes = results.shared_notes(columns)
        for column in columns:
            if judge := results.judge_of(column):
                notes.append(f"@{judge}: judged by {judge}" if "@" in column.metric else f"judged by {judge}")
        doubts = list(map(results.doubt_about, columns))
        notes += [f"{DOUBTED} {doubt}" for doubt in doubts if doubt]
        metrics = list(map(results.metric, columns))
        labelled = [
            heading._replace(label=(heading.label or metric.label) + f" {DOUBTED}" * bool(doubt))
            for heading, metric, doubt in zip(headings, metrics, doubts, strict=True)
        ]
        model_notes = {model: self._notes(model, columns) for model in cells.index}
        baselines = wide(self.baselines, "value")
        groups = {name: row.group for name, row in results.models.items() if row.group}
        notes = list(dict.fromkeys(notes))
        return Grid(self.dataset, labelled, metrics, cells, baselines, notes, model_notes, groups).grouped()

    def _notes(self, model: str, columns: list[Column]) -> list[str]:
        used = {
            Column(self.dataset.name, *self._shown_under(key)): rollup
            for key, rollup in self.stand_ins.items()
            if self.results.has(model, Column(self.dataset.name, *key))
        }
        shown = [
            column._replace(metric=used[column].metric) if column in used else column for column in columns
        ]
        return self.results.model_notes(model, shown) + [
            used[column].note for column in columns if column in used
        ]

    def headlines(self) -> Grid:
        keys = dict.fromkeys(self._shown_under(column[1:]) for column in self.results.headlines(self.dataset))
        # If only a stand-in has a headline's score, that heading was found late: put it back in its place.
        order = {key: place for place, key in enumerate(self.benchmark.headlines)}
        ordered = sorted(keys, key=lambda key: order.get((key[0], key[1].partition("@")[0]), len(order)))
        short = {heading[:2]: heading for heading in self.layout.short}
        return self.of([short.get(key) or under(*key)[0] for key in ordered])

    def tables(self) -> dict[str, Table]:
        grids = {name: (about, self.of(headings)) for name, (about, headings) in self.layout.tables.items()}
        if (headlines := self.headlines()).groups.keys() & set(headlines.models):
            grids["groups"] = "headline scores by group of models", headlines.group_means()
        tables = {name: grid.table(about) for name, (about, grid) in grids.items() if grid.models}
        notes = [caveat.text for caveat in self.results.data_caveats[self.dataset.name]]
        return tables | {"statistics": statistics_table(headlines.title, item_sizes(self.dataset), notes)}


def grids_of(results: Results) -> list[Grids]:
    return [Grids(results, dataset) for dataset in results.datasets.values()]
