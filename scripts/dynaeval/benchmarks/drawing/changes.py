"""What changed between two views of a town. The caller names the kinds of ground."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from dynaeval.benchmarks.drawing.questions import Question
from dynaeval.benchmarks.drawing.town import KINDS_OF_GROUND, View, change_map

TRANSITIONS = [10 * before + after for before, after in permutations(KINDS_OF_GROUND, 2)]


def transition_name(code: int, names: Sequence[str], joint: str = " to ") -> str:
    return f"{names[code // 10 - 1]}{joint}{names[code % 10 - 1]}"


def largest_changes(change: np.ndarray) -> dict[int, float]:
    """The percent of the map that each transition in it takes, largest first."""
    percent = np.bincount(change.ravel(), minlength=max(TRANSITIONS) + 1) * 100 / change.size
    return {code: percent[code] for code in sorted(TRANSITIONS, key=lambda c: -percent[c]) if percent[code]}


def ask_largest_changes(before: View, after: View, period: str, most: int, names: Sequence[str]) -> Question:
    shares = largest_changes(change_map(before, after))
    right = list(shares)[:most]
    wrong = [code for code in TRANSITIONS if shares.get(code, 0) < 0.8 * shares[right[-1]]]
    asked = "change covers" if len(right) == 1 else f"{len(right)} of these changes cover"
    options = [[transition_name(code, names).capitalize() for code in codes] for codes in (right, wrong)]
    return Question(f"Which {asked} the most ground {period}?", *options)
