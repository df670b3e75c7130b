"""comparisons.csv: every pair of models on every headline figure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from dynaeval.dataset import Dataset
from dynaeval.records import Score
from dynaeval.report.csv_files import write_csv
from dynaeval.report.paired import LEVEL, Difference, Paired, holm, paired_difference
from dynaeval.report.results import Column, Results
from dynaeval.scoring.metrics import Metric
from dynaeval.scoring.summary import figures_of, measured
from dynaeval.store import Key, read_scores

HEADER = ("dataset", "subset", "metric", "model_a", "model_b", *Difference._fields)


@dataclass(frozen=True)
class Counted:
    """A model's counts for one part of a figure, a row for each item. Far smaller than its scores."""

    metric: Metric
    items: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray

    def sums(self, shared_with: "Counted", size: int) -> np.ndarray:
        """By cluster, over the items that both models have: a reply or a judgement may be missing."""
        same = np.array_equal(self.items, shared_with.items)
        kept = slice(None) if same else np.isin(self.items, shared_with.items)
        return np.array([np.bincount(self.clusters[kept], one, size) for one in self.counts[kept].T]).T


class Numbering:
    """The same number for an item, and for a cluster, whichever model it is met in."""

    def __init__(self) -> None:
        self.items: dict[Key, int] = {}
        self.clusters: dict[str, int] = {}

    def counted(self, name: str, scores: Sequence[Score]) -> Counted:
        # A missing reply says nothing of the model, so it cannot make a difference significant.
        metric, kept = measured(name, [score for score in scores if not score.missing] or scores)
        items = [self.items.setdefault((score.subset, score.id), len(self.items)) for score in kept]
        clusters = [self.clusters.setdefault(score.group, len(self.clusters)) for score in kept]
        counts = np.array([metric.counts(score) for score in kept], float)
        return Counted(metric, np.array(items, int), np.array(clusters, int), counts)


def paired_parts(first: Sequence[Counted], second: Sequence[Counted], size: int) -> list[Paired]:
    return [
        (replace(a.metric, high=max(a.metric.high, b.metric.high)), a.sums(b, size), b.sums(a, size))
        for a, b in zip(first, second, strict=False)
    ]


def differences(results: Results, dataset: Dataset) -> Iterator[tuple[Column, str, str, Difference]]:
    numbering = {column: Numbering() for column in results.headlines(dataset)}
    counted: dict[Column, dict[str, list[Counted]]] = defaultdict(dict)
    for model, rows in results.rows.items():
        if own := [column for column in numbering if column in rows and rows[column].value is not None]:
            figures = figures_of(read_scores(model, dataset.name), dataset.reader.rollups)
            for column in own:
                parts = figures[column.subset, column.metric]
                counted[column][model] = [numbering[column].counted(*part) for part in parts]
    for column, numbers in numbering.items():
        for (a, first), (b, second) in combinations(counted[column].items(), 2):
            paired = paired_parts(first, second, len(numbers.clusters))
            # A roll-up over whichever subsets each model did is not one figure.
            if len(first) == len(second) and all(x.any() or y.any() for _, x, y in paired):
                yield column, a, b, paired_difference(paired)


def write_comparisons(path: Path, results: Results) -> None:
    found = [one for dataset in results.datasets.values() for one in differences(results, dataset)]
    lines = []
    for (column, a, b, difference), p in zip(found, holm([one[-1].p for one in found]), strict=True):
        notes = [*results.shared_notes([column]), results.caveat(column)]
        notes += [f"{model}: {note}" for model in (a, b) for note in results.model_notes(model, [column])]
        verdict = (p, "yes" if p < LEVEL else "no", "; ".join(filter(None, notes)))
        lines.append((column.dataset, column.subset, column.metric, a, b, *difference, *verdict))
    write_csv(path, [*HEADER, "p_holm", "significant", "notes"], lines)
