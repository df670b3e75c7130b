"""Questions and reference texts about a town, measured on its cover maps."""

from itertools import pairwise, permutations

import numpy as np
from numpy.random import Generator

from dynaeval.demo.chance import Question, one_of, pick, shuffled, steps_around
from dynaeval.demo.paint import PLACES
from dynaeval.demo.town import BUILDING, VEGETATION, Bounds, View, change_map
from dynaeval.records import COVERS

Site = dict[int, View]  # by year, in order
TRANSITIONS = [10 * before + after for before, after in permutations(range(1, len(COVERS) + 1), 2)]
FIFTHS = [f"{low}-{low + 20}%" for low in range(0, 100, 20)]


def transition_name(code: int, joint: str = " to ") -> str:
    return f"{COVERS[code // 10 - 1]}{joint}{COVERS[code % 10 - 1]}"


def largest_changes(change: np.ndarray) -> dict[int, float]:
    """The percent of the map that each transition in it takes, largest first."""
    percent = np.bincount(change.ravel(), minlength=max(TRANSITIONS) + 1) * 100 / change.size
    return {code: percent[code] for code in sorted(TRANSITIONS, key=lambda c: -percent[c]) if percent[code]}


def ask_largest_changes(before: View, after: View, period: str, most: int) -> Question:
    shares = largest_changes(change_map(before, after))
    right = list(shares)[:most]
    wrong = [code for code in TRANSITIONS if shares.get(code, 0) < 0.8 * shares[right[-1]]]
    asked = "change covers" if len(right) == 1 else f"{len(right)} of these changes cover"
    names = [[transition_name(code).capitalize() for code in codes] for codes in (right, wrong)]
    return Question(f"Which {asked} the most ground {period}?", *names)


def ask_change(rng: Generator, site: Site, several: bool) -> Question:
    first, last = pick(rng, pairwise(site))
    most = pick(rng, (2, 3)) if several else 1
    return ask_largest_changes(site[first], site[last], f"from {first} to {last}", most)


def building_rates(site: Site) -> dict[str, float]:
    """By period, the percent by which the built area grew."""
    built = {year: view.percent(BUILDING) for year, view in site.items()}
    return {f"from {a} to {b}": round((built[b] / built[a] - 1) * 100, 2) for a, b in pairwise(site)}


def ask_speed(rng: Generator, site: Site, several: bool) -> Question:
    rates = shuffled(rng, building_rates(site).items())[: 2 if several else 1]
    right = [f"{rate:+.2f}% {period}" for period, rate in rates]
    wrong = [
        f"{other:+.2f}% {period}"
        for period, rate in rates
        for other in steps_around(rng, rate, rng.uniform(12, 20), 4 // len(rates), above=-100)
    ]
    text = (
        "Which changes in the area of buildings are right?" if several else "How did the built area change?"
    )
    return Question(text, right, wrong)


def ask_greenery(view: View) -> Question:
    return one_of("How much of this area is vegetation?", FIFTHS[int(view.percent(VEGETATION) // 20)], FIFTHS)


def _main_changes(change: np.ndarray, most: int) -> str:
    shares = list(largest_changes(change).items())[:most]
    return ", ".join(f"{transition_name(code)} ({share:.1f}%)" for code, share in shares) or "none"


def change_report(site: Site) -> str:
    first, last = min(site), max(site)
    changes = _main_changes(change_map(site[first], site[last]), 3)
    return f"From {first} to {last}, the main changes, as shares of the area, were: {changes}."


def speed_report(site: Site) -> str:
    phrases = [
        f"{abs(rate):.2f}% {'expansion' if rate > 0 else 'shrinkage'} {period}"
        if rate
        else f"no change {period}"
        for period, rate in building_rates(site).items()
    ]
    return f"Changes: {', '.join(phrases)}."


def _busiest_place(on: np.ndarray) -> str:
    cells = [cell.sum() for rows in np.array_split(on, 3) for cell in np.array_split(rows, 3, axis=1)]
    return PLACES[int(np.argmax(cells))]


def dense_caption(site: Site) -> str:
    start, end = (site[year].percent(BUILDING) for year in (min(site), max(site)))
    sentences = [f"Buildings cover {start:.0f}% of the town at first and {end:.0f}% in the end."]
    for first, last in pairwise(site):
        change = change_map(site[first], site[last])
        code = next(iter(largest_changes(change)))
        sentences.append(
            f"From {first} to {last} the largest change is {transition_name(code)}, "
            f"above all at the {_busiest_place(change == code)}."
        )
    return " ".join(sentences)


def regional_caption(site: Site, box: Bounds) -> str:
    inside = np.s_[box[1] : box[3], box[0] : box[2]]
    start = COVERS[np.bincount(site[min(site)].covers[inside].ravel()).argmax() - 1]
    periods = [
        f"Main changes in {a}-{b}: {_main_changes(change_map(site[a], site[b])[inside], 2)}."
        for a, b in pairwise(site)
    ]
    return " ".join([f"In {min(site)} the commonest cover in the box is {start}.", *periods])
