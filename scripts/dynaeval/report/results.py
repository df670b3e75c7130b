"""A run's figures, gathered for the tables."""

from collections.abc import Collection
from dataclasses import dataclass

from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.models.base import Entry
from dynaeval.records import Caveat, JudgeCheck, Row
from dynaeval.scoring.caveats import in_words
from dynaeval.scoring.grades import failed_check_note
from dynaeval.scoring.metrics import is_grade
from dynaeval.store import read_summary


@dataclass(frozen=True)
class Column:
    dataset: str
    subset: str
    metric: str

    def __str__(self) -> str:
        return f"{self.dataset} {self.subset} {self.metric}"


def subsets_in(column: Column, dataset: Dataset, own: list[Column]) -> list[str]:
    """Its own subset, and those that it rolls up."""
    for rollup in dataset.reader.rollups:
        if (rollup.subset, rollup.metric) == (column.subset, column.metric):
            alike = [one.subset for one in own if one.metric == column.metric]
            return [column.subset, *([subset for subset, _ in rollup.parts] or alike)]
    return [column.subset]


class Results:
    def __init__(self, config: Config, runs: list[tuple[Entry, Dataset]] | None = None) -> None:
        self.config, runs = config, config.runs() if runs is None else runs
        self.models = {model.name: model for model, _ in runs}
        used = {dataset.name for _, dataset in runs}
        self.datasets = {dataset.name: dataset for dataset in config.datasets if dataset.name in used}
        self.rows: dict[str, dict[Column, Row]] = {name: {} for name in self.models}
        self.checks: dict[tuple[str, str], JudgeCheck] = {}  # by judge and dataset
        self.run_caveats: dict[tuple[str, str], list[Caveat]] = {}  # by model and dataset
        for model, dataset in runs:
            summary = read_summary(model.name, dataset.name)
            self.rows[model.name] |= {
                Column(dataset.name, row.subset, row.metric): row for row in summary.rows
            }
            self.run_caveats[model.name, dataset.name] = model.caveats() + summary.caveats
            self.checks |= {(check.judge, dataset.name): check for check in summary.checks}

    def columns(self, dataset: Dataset) -> list[Column]:
        """Every figure that some model has."""
        found = dict.fromkeys(column for rows in self.rows.values() for column in rows)
        return [column for column in found if column.dataset == dataset.name]

    def headlines(self, dataset: Dataset) -> list[Column]:
        """The benchmark's headline figures; then the first figure of each subset that none of them covers."""
        columns = self.columns(dataset)
        chosen = [
            column
            for headline in dataset.reader.headlines
            for column in columns
            if (column.subset, column.metric.partition("@")[0]) == headline
        ]
        others: dict[Column, None] = {}
        for rows in self.rows.values():
            own = [column for column in rows if column.dataset == dataset.name]
            covered = {subset for column in {*own} & {*chosen} for subset in subsets_in(column, dataset, own)}
            firsts = {column.subset: column for column in reversed(own) if column.subset not in covered}
            others |= dict.fromkeys(reversed(firsts.values()))
        return [*chosen, *others]

    def judge_of(self, column: Column) -> str | None:
        """The judge behind a column, if it is a judged one."""
        criterion, _, judge = column.metric.partition("@")
        return (judge or self.config.judges[0].name) if is_grade(criterion) else None

    def caveat(self, column: Column) -> str:
        """Why a column's figures should not be taken at face value."""
        judge = self.judge_of(column)
        if judge and (check := self.checks.get((judge, column.dataset))) and not check.passed:
            return failed_check_note(judge)
        return ""

    def shared_notes(self, columns: Collection[Column]) -> list[str]:
        """What holds for every model in these columns: the caveats of their datasets and judges."""
        notes = [
            caveat.text
            for column in columns
            for caveat in self.config.caveats_on(self.datasets[column.dataset])
        ]
        judges = [judge for judge in self.config.judges if judge.name in map(self.judge_of, columns)]
        return list(
            dict.fromkeys(
                [*notes, *(f"judge {judge.name}: {note}" for judge in judges for note in judge.notes())]
            )
        )

    def model_notes(self, model: str, columns: Collection[Column]) -> list[str]:
        """The caveats of this model's scores in these columns."""
        datasets, rows = dict.fromkeys(column.dataset for column in columns), self.rows[model]
        notes = [caveat.text for name in datasets for caveat in self.run_caveats.get((model, name), ())]
        prefix = "{0.dataset} " * (len(datasets) > 1)
        notes += in_words(
            ((prefix + "{0.subset}").format(column), rows[column]) for column in columns if column in rows
        )
        shared = self.shared_notes(columns)
        return [note for note in dict.fromkeys(notes) if note not in shared]

    def notes(self, model: str, columns: Collection[Column]) -> list[str]:
        """Everything that must travel with this model's scores in these columns."""
        scored = [column for column in columns if column in self.rows[model]]
        doubts = filter(None, map(self.caveat, scored))
        return list(dict.fromkeys([*self.shared_notes(scored), *self.model_notes(model, columns), *doubts]))

    def competes(self, model: str, dataset: str, row: Row) -> bool:
        """Whether this score may be called the best."""
        return all(caveat.comparable for caveat in (*self.run_caveats[model, dataset], *row.caveats))
