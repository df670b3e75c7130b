"""A run's figures, gathered for the tables."""

from dataclasses import dataclass

from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.records import JudgeCheck, Row
from dynaeval.scoring.metrics import is_grade
from dynaeval.store import read_summary

DEMO = "demo on generated data"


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
    def __init__(self, config: Config) -> None:
        self.config = config
        self.models = {model.name: model for model, _ in config.runs()}
        used = {dataset.name for _, dataset in config.runs()}
        self.datasets = {dataset.name: dataset for dataset in config.datasets if dataset.name in used}
        self.rows: dict[str, dict[Column, Row]] = {name: {} for name in self.models}
        self.checks: dict[tuple[str, str], JudgeCheck] = {}  # by judge and dataset
        for model, dataset in config.runs():
            summary = read_summary(model.name, dataset.name)
            self.rows[model.name] |= {
                Column(dataset.name, row.subset, row.metric): row for row in summary.rows
            }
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
            return f"the judge {judge} cannot tell a right answer from a wrong one"
        return ""

    def notes(self, model: str) -> list[str]:
        columns = self.rows[model]
        notes = [DEMO for column in columns if self.datasets[column.dataset].generate]
        notes += self.models[model].notes()
        return list(dict.fromkeys(filter(None, [*notes, *map(self.caveat, columns)])))
