"""Questions and reference texts about a town, measured on its cover maps."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from dynaeval.benchmarks.drawing.changes import ask_largest_changes, largest_changes, transition_name
from dynaeval.benchmarks.drawing.paint import PLACES
from dynaeval.benchmarks.drawing.questions import Question, pick, shuffled, single_choice, steps_around
from dynaeval.benchmarks.drawing.town import BUILDING, VEGETATION, Bounds, View, change_map
from dynaeval.benchmarks.dynamicvl.reader import COVERS

Site = dict[int, View]  # by year, in order
FIFTHS = [f"{low}-{low + 20}%" for low in range(0, 100, 20)]


def ask_change(rng: Generator, site: Site, several: bool) -> Question:
    first, last = pick(rng, pairwise(site))
    most = pick(rng, (2, 3)) if several else 1
    return ask_largest_changes(site[first], site[last], f"from {first} to {last}", most, COVERS)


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
    return single_choice(
        "How much of this area is vegetation?", FIFTHS[int(view.percent(VEGETATION) // 20)], FIFTHS
    )


def _main_changes(change: np.ndarray, most: int) -> str:
    shares = list(largest_changes(change).items())[:most]
    return ", ".join(f"{transition_name(code, COVERS)} ({share:.1f}%)" for code, share in shares) or "none"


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
            f"From {first} to {last} the largest change is {transition_name(code, COVERS)}, "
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
