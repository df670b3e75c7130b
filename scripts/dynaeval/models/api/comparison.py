"""Telling other weights from a server's rounding and sampling, by its replies to the same probes."""

from itertools import combinations, product
from statistics import mean

from msgspec import Struct

# In nats. docs/backends/api.md gives the measurement behind it.
TOLERANCE = 0.25
ONE_TOKEN_FACTOR = 3  # a single token may round this much worse than a reply's mean
OPENING = 32  # characters; further on, a flipped near tie is too likely to count by itself
ENOUGH_TEXTS = 3  # this many changed replies are neither rounding nor sampling


class Token(Struct, array_like=True):
    text: str
    top: dict[str, float]  # the log-probabilities of the likeliest tokens at its place


class Sample(Struct, omit_defaults=True):
    """One reply to a probe."""

    text: str
    is_cut: bool = False
    tokens: list[Token] = []  # empty if the server gives no log-probabilities


Samples = dict[str, list[Sample]]  # by probe


def distance(first: Sample, second: Sample) -> float:
    """How far log-probabilities moved, for as long as both replies continue the same text."""
    gaps = []
    for a, b in zip(first.tokens, second.tokens, strict=False):
        # A token that is not listed is at most as likely as the last that is.
        a_floor, b_floor = min(a.top.values()), min(b.top.values())
        gaps.append(mean(abs(a.top.get(t, a_floor) - b.top.get(t, b_floor)) for t in a.top | b.top))
        if a.text != b.text:
            break
    return max(mean(gaps), max(gaps) / ONE_TOKEN_FACTOR)


def _parts_at_a_near_tie(text: str, sample: Sample) -> bool:
    rest = "".join(text.split())
    for token in sample.tokens:
        if not rest.startswith(chosen := token.text.strip()):
            floor = max(token.top.values()) - ONE_TOKEN_FACTOR * TOLERANCE
            return any(t.strip() and rest.startswith(t.strip()) for t, p in token.top.items() if p >= floor)
        rest = rest.removeprefix(chosen)
    return False


def _texts_agree(first: Sample, second: Sample, length: int | None = None) -> bool:
    a, b = first.text[:length], second.text[:length]
    is_cut_short = (first.is_cut and b.startswith(a)) or (second.is_cut and a.startswith(b))
    return a == b or is_cut_short or _parts_at_a_near_tie(a, second) or _parts_at_a_near_tie(b, first)


def _text_changed(old: list[Sample], new: list[Sample], length: int | None = None) -> bool:
    """Both sets of weights repeat themselves, and not each other."""
    is_steady = all(len({sample.text[:length] for sample in side}) == 1 for side in (old, new))
    return is_steady and not _texts_agree(old[0], new[0], length)


def _has_logprobs(old: list[Sample], new: list[Sample]) -> bool:
    return all(sample.tokens for sample in old + new)


def differs(old: list[Sample], new: list[Sample]) -> bool:
    """Whether one probe speaks for other weights."""
    if not _has_logprobs(old, new):
        return _text_changed(old, new) or _text_changed(old, new, OPENING)
    jitter = max((distance(*pair) for side in (old, new) for pair in combinations(side, 2)), default=0)
    return min(distance(*pair) for pair in product(old, new)) > max(TOLERANCE, 2 * jitter)


def weights_differ(old: Samples, new: Samples) -> bool:
    """`new` holds two samples of each probe that differed at first."""
    changed = [(old[name], new[name]) for name in old if name in new and differs(old[name], new[name])]
    if len(changed) >= ENOUGH_TEXTS or any(_has_logprobs(*pair) for pair in changed):
        return True
    varies = any(len({sample.text for sample in side}) > 1 for side in (*old.values(), *new.values()))
    return not varies and any(_text_changed(*pair, OPENING) for pair in changed)
