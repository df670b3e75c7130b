"""Every metric, as a formula over counts that add up across items. That lets intervals reweigh clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dynaeval.media.masks import CHANGE_CODES
from dynaeval.records import BEST_GRADE, Score

CLASS_OF = {code: number for number, code in enumerate(CHANGE_CODES)}
CLASSES = len(CHANGE_CODES)
Formula = Callable[[np.ndarray], np.ndarray]  # summed counts on the last axis, to the figure


def ratio(top: np.ndarray, bottom: np.ndarray, if_empty: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), if_empty), where=bottom > 0)


def change_counts(score: Score) -> list[float]:
    """Pixels unchanged in both, changed in both, and rightly classed; then sums by row and by column."""
    counts = [0.0] * (3 + 2 * CLASSES)
    for true, guessed, pixels in score.confusion:
        if not true and not guessed:
            counts[0] += pixels
            continue
        counts[1] += pixels if true and guessed else 0
        counts[2] += pixels if true == guessed else 0
        counts[3 + CLASS_OF[true]] += pixels
        counts[3 + CLASSES + CLASS_OF[guessed]] += pixels
    return counts


def change_figures(counts: np.ndarray) -> dict[str, np.ndarray]:
    same, both, right = counts[..., 0], counts[..., 1], counts[..., 2]
    true, guessed = counts[..., 3 : 3 + CLASSES], counts[..., 3 + CLASSES :]
    either = true.sum(-1)
    iou_change = ratio(both, either, 1.0)
    chance = ratio((true * guessed).sum(-1), either**2, 1.0)
    kappa = ratio(ratio(right, either, 1.0) - chance, (1 - chance).round(15), 1.0)
    return {
        "iou_change": iou_change,
        "miou": (iou_change + ratio(same, same + either - both, 1.0)) / 2,
        "kappa": kappa,
        "sek": kappa * np.exp(iou_change - 1),
        "precision": ratio(right, either - guessed[..., 0], 0.0),
        "recall": ratio(right, either - true[..., 0], 0.0),
    }


@dataclass(frozen=True)
class Metric:
    counts: Callable[[Score], Sequence[float]]
    formula: Formula
    low: float = 0.0
    high: float = 1.0


def mean_of(name: str, high: float = 1.0) -> Metric:
    return Metric(
        lambda score: (score.values[name] or 0, 1), lambda sums: sums[..., 0] / sums[..., 1], high=high
    )


def change_metric(name: str) -> Metric:
    return Metric(change_counts, lambda sums: change_figures(sums)[name], low=-(name in ("kappa", "sek")))


CHANGE_METRICS = {name: change_metric(name) for name in change_figures(np.zeros(3 + 2 * CLASSES))}
CIOU = Metric(
    lambda score: (score.values["overlap"] or 0, score.values["union"] or 0),
    lambda sums: ratio(sums[..., 0], sums[..., 1], 1.0),
)


def is_grade(name: str) -> bool:
    """A judge's criterion or their mean, perhaps with `@judge` after it."""
    criterion = name.partition("@")[0]
    return criterion.isupper() or criterion == "mean"


def metric_names(score: Score) -> list[str]:
    names = ["ciou" if name == "union" else name for name in score.values if name != "overlap"]
    return [*names, *CHANGE_METRICS] if score.confusion else names


def metric_named(name: str, scores: Sequence[Score]) -> Metric:
    if name == "rate_error":
        return mean_of(name, high=max(1.0, *(score.values[name] or 0 for score in scores)))
    if name == "ciou":
        return CIOU
    return CHANGE_METRICS.get(name) or mean_of(name, high=BEST_GRADE if is_grade(name) else 1.0)
