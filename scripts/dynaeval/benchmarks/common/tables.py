"""Which scores stand in which table, and under which heading."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dynaeval.records import MetricKey
from dynaeval.scoring.scheme import Scheme


class Heading(NamedTuple):
    subset: str
    metric: str
    label: str = ""  # by default, the metric's
    group: str = ""  # shown above neighbouring columns that share it

    def __str__(self) -> str:
        return f"{self.group} {self.label}".strip()


class TableLayout(NamedTuple):
    tables: Mapping[str, tuple[str, Sequence[Heading]]]  # by file name: what it holds, and its columns
    tasks: Sequence[Heading]  # the heat map's columns
    abilities: Sequence[Heading]  # the radar's spokes
    short: Sequence[Heading] = ()  # for headline scores, where subset and metric would be too long


def under(subset: str, *metrics: str) -> list[Heading]:
    """A column for each metric, under the subset's name."""
    return [Heading(subset, metric, group=subset) for metric in metrics]


def across(subsets: Sequence[str], metric: str, group: str = "") -> list[Heading]:
    """A column for each subset."""
    return [Heading(subset, metric, subset, group) for subset in subsets]


def tables_by_kind(scheme: Scheme, found: Sequence[MetricKey]) -> TableLayout:
    """For a benchmark with no paper: every score that it has."""
    columns: dict[str, list[Heading]] = {"accuracy": [], "judged": [], "masks": []}
    for subset, name in found:
        columns[scheme.metric(name).table] += under(subset, name)
    titles = {"judged": "written answers"}
    tasks = [
        Heading(subset, name, f"{subset} {scheme.metric(name).label}")
        for subset, name in found
        if name.partition("@")[0] in ("accuracy", "mean", "giou", "jf", "sek")
    ]
    tasks = [heading for heading in tasks if heading.subset != "Overall"] or tasks
    return TableLayout(
        {name: (titles.get(name, name), shown) for name, shown in columns.items()}, tasks, tasks
    )
