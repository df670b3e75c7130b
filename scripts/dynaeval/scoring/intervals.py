"""95% intervals by a Bayesian bootstrap over clusters, since a clip's or site's items are not independent.

Half a cluster at the worst value and half at the best are added. For independent right-or-wrong items that
is exactly the Jeffreys interval, and a few items that all agree do not give one of zero width.
"""

from collections.abc import Sequence

import numpy as np

from dynaeval.records import Score
from dynaeval.scoring.metrics import Metric

DRAWS = 2000
SEED = 0
MeasuredPart = tuple[Metric, Sequence[Score]]


def cluster_counts(metric: Metric, scores: Sequence[Score], rows: dict[str, int]) -> np.ndarray:
    counts = metric.counts(scores)
    sums = np.zeros((len(rows), counts.shape[1]))
    np.add.at(sums, [rows[score.group] for score in scores], counts)
    return sums


def resample(parts: Sequence[MeasuredPart]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each part's value; its draws, all under the same weights; and the weights of the two half clusters."""
    groups = sorted({score.group for _, scores in parts for score in scores})
    rows = {group: row for row, group in enumerate(groups)}
    tables = [cluster_counts(metric, scores, rows) for metric, scores in parts]
    # Clusters with the same counts share one draw: ten thousand questions become two rows.
    counts = np.hstack(tables)
    used = counts.any(axis=0)  # most transitions of a change map never occur
    distinct, repeats = np.unique(counts[:, used], axis=0, return_counts=True)
    random = np.random.default_rng(SEED)
    weights = random.standard_gamma(repeats, (DRAWS, len(repeats)))
    halves = random.standard_gamma(0.5, (2, DRAWS))
    weighted = np.zeros((DRAWS, counts.shape[1]))
    weighted[:, used] = weights @ distinct
    sums = np.hsplit(weighted, np.cumsum([table.shape[1] for table in tables])[:-1])
    values = [metric.pooling.formula(table.sum(0)) for (metric, _), table in zip(parts, tables, strict=True)]
    draws = [metric.pooling.formula(drawn) for (metric, _), drawn in zip(parts, sums, strict=True)]
    return np.array(values), np.array(draws), halves / (halves.sum(0) + weights.sum(1))


def estimate(parts: Sequence[MeasuredPart]) -> tuple[float, float, float]:
    """The plain mean of the parts' values, and its interval."""
    values, draws, (worst, best) = resample(parts)
    metric, value = parts[0][0], float(values.mean())
    drawn = (1 - worst - best) * draws.mean(0) + worst * metric.low + best * metric.high
    low, high = np.quantile(drawn, [0.025, 0.975]).tolist()
    return value, min(low, value), max(high, value)
