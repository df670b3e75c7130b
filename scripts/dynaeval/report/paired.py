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

from dynaeval.scoring.metrics import Metric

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
    """For a figure that is the plain mean of `parts`, which all have the same clusters in their rows."""
    values, swapped = np.zeros(2), np.zeros(len(parts[0][1]))
    for metric, first, second in parts:
        a, b, gap = first.sum(0), second.sum(0), first - second
        values += np.array([metric.formula(a), metric.formula(b)]) / len(parts)
        swapped += (metric.formula(a - gap) - metric.formula(b + gap)) / len(parts)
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


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false difference among them all is within the level."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    steps = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(steps).clip(max=1)
    return adjusted.tolist()
