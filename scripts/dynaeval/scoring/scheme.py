"""How a benchmark is scored: its subsets, its own metrics, its judge's criteria and its roll-ups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from dynaeval.records import MetricKey, TextItem
from dynaeval.scoring.metrics import GRADE, METRICS, Metric


class Criterion(NamedTuple):
    tag: str  # its name in saved judgements
    description: str  # what the judge is told to weigh


@dataclass(frozen=True)
class Rollup:
    """A score that is made of other scores. It has no row unless all of its parts have one."""

    subset: str
    metric: str
    parts: tuple[MetricKey, ...] = ()  # by default, every subset that has the metric
    pooled: bool = False  # over all the parts' items together; else the plain mean of the parts
    instead_of: str = ""  # it is given only where this metric of the subset is missing
    note: str = ""  # for tables that show it in that metric's place


class Scheme:
    subsets: ClassVar[tuple[str, ...]] = ()  # empty if the data names its own
    rollups: ClassVar[tuple[Rollup, ...]] = ()
    metrics: ClassVar[tuple[Metric, ...]] = ()  # beside those that all benchmarks have
    criteria: ClassVar[Mapping[str, Criterion]] = {
        "COR": Criterion("correctness", "it says what the reference says, and nothing that contradicts it")
    }

    def metric(self, name: str) -> Metric:
        """A grade's name may end in `@judge`."""
        plain, _, judge = name.partition("@")
        grades = (Metric(code, code, "judged", GRADE) for code in self.criteria)
        for metric in (*self.metrics, *grades, *METRICS):
            if metric.name == plain:
                return replace(metric, name=name, label=name) if judge else metric
        raise KeyError(f"{type(self).__name__} declares no metric `{name}`")

    def criteria_of(self, item: TextItem) -> dict[str, Criterion]:
        return {code: self.criteria[code] for code in item.criteria}
