"""Whether two models differ on the same items, with each clip or site as one observation.

If they do not, their replies for any cluster could be swapped. The test compares the difference with its
spread under such swaps, by the normal approximation: unlike a resampled p-value, that has no floor which a
correction for hundreds of pairs would lift above 5%.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dynaeval.records import Key
from dynaeval.scoring.metrics import Metric
from dynaeval.scoring.summary import Parts, measured

LEVEL = 0.05
REACH = NormalDist().inv_cdf(1 - LEVEL / 2)
Paired = tuple[Metric, np.ndarray, np.ndarray]  # each model's counts, a row for each cluster


class Difference(NamedTuple):
    value_a: float
    value_b: float
    difference: float
    ci_low: float
    ci_high: float
    clusters: int
    p: float


def paired_difference(parts: Sequence[Paired]) -> Difference:
    """For a score that is the plain mean of `parts`, which all have the same clusters in their rows."""
    values, swapped = np.zeros(2), np.zeros(len(parts[0][1]))
    for metric, first, second in parts:
        a, b, gap = first.sum(0), second.sum(0), first - second
        values += np.array([metric.pooling.formula(a), metric.pooling.formula(b)]) / len(parts)
        swapped += (metric.pooling.formula(a - gap) - metric.pooling.formula(b + gap)) / len(parts)
    value_a, value_b = values.tolist()
    difference = value_a - value_b
    shares = (difference - swapped) / 2  # what each cluster adds to the difference
    clusters = int(np.any([first.any(1) | second.any(1) for _, first, second in parts], axis=0).sum())
    span = parts[0][0].high - parts[0][0].low
    # As in the intervals, half a cluster at each extreme: a few that agree are no proof.
    error = math.sqrt(shares @ shares + (span / clusters) ** 2)
    # No p-value can be below the chance that all the clusters which differ lean the same way.
    floor = min(1.0, 2.0 ** (1 - int(np.count_nonzero(np.abs(shares) > 1e-12))))
    p = max(math.erfc(abs(difference) / error / math.sqrt(2)), floor)
    low, high = max(difference - REACH * error, -span), min(difference + REACH * error, span)
    return Difference(value_a, value_b, difference, low, high, clusters, p)


class Counted(NamedTuple):
    """A model's counts for one part of a score, a row for each item. Far smaller than its `Score` records."""

    metric: Metric
    items: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray

    def sums(self, shared_with: "Counted", size: int) -> np.ndarray:
        """By cluster, over the items that both models have: a reply or a judgement may be missing."""
        same = np.array_equal(self.items, shared_with.items)
        kept = slice(None) if same else np.isin(self.items, shared_with.items)
        return np.array([np.bincount(self.clusters[kept], column, size) for column in self.counts[kept].T]).T


class Pairing:
    """Compares models on one score. It numbers items and clusters alike, whichever model they are met in."""

    def __init__(self) -> None:
        self.items: dict[Key, int] = {}
        self.clusters: dict[str, int] = {}
        self.models: dict[str, list[Counted]] = {}

    def add(self, model: str, parts: Parts) -> None:
        self.models[model] = []
        for metric, scores in parts:
            # A missing reply says nothing of the model, so it cannot make a difference significant.
            bounded, kept = measured(metric, [score for score in scores if not score.missing] or scores)
            items = [self.items.setdefault(score.key, len(self.items)) for score in kept]
            clusters = [self.clusters.setdefault(score.group, len(self.clusters)) for score in kept]
            self.models[model].append(
                Counted(bounded, np.array(items, int), np.array(clusters, int), bounded.counts(kept))
            )

    def difference(self, first: str, second: str) -> Difference | None:
        """`first` less `second`. None if either lacks the score, or they share no items in a part of it."""
        if not {first, second} <= self.models.keys() or len(self.models[first]) != len(self.models[second]):
            return None
        size = len(self.clusters)
        parts = [
            (max(a.metric, b.metric, key=lambda metric: metric.high), a.sums(b, size), b.sums(a, size))
            for a, b in zip(self.models[first], self.models[second], strict=True)
        ]
        return paired_difference(parts) if all(a.any() or b.any() for _, a, b in parts) else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false difference among them all is within the level."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    steps = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(steps).clip(max=1)
    return adjusted.tolist()
