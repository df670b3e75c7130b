"""From items' scores to the rows of scores.csv: each subset's figures, then the benchmark's roll-ups."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dynaeval.benchmarks.base import Figure, Rollup
from dynaeval.records import Caveat, Row, Score
from dynaeval.scoring.caveats import counted_caveats
from dynaeval.scoring.intervals import Part, estimate
from dynaeval.scoring.metrics import metric_named, metric_names

MOST_FAILED_JUDGEMENTS = 1 / 20
WITHHELD = "a judged score is withheld, since more than 1 in 20 of its judgements failed"


def figures_of(
    scores: Sequence[Score], rollups: Sequence[Rollup]
) -> dict[Figure, list[tuple[str, list[Score]]]]:
    """For each figure, the parts that it is the mean of: a metric's name and the scores that have it."""
    members: dict[Figure, list[Score]] = defaultdict(list)
    for score in scores:
        for name in metric_names(score):
            members[score.subset, name].append(score)
    figures = {figure: [(figure[1], own)] for figure, own in members.items()}
    metrics = dict.fromkeys(metric for _, metric in members)
    # A roll-up over all subsets is made for every judge: `mean@other` as well as `mean`.
    for_others = [
        replace(rollup, metric=metric)
        for rollup in rollups
        for metric in metrics
        if not rollup.parts and metric.startswith(f"{rollup.metric}@")
    ]
    for rollup in (*rollups, *for_others):
        needed = rollup.parts or [figure for figure in members if figure[1] == rollup.metric]
        if (
            needed
            and all(part in members for part in needed)
            and (rollup.subset, rollup.instead_of) not in figures
        ):
            parts = [(part[1], members[part]) for part in needed]
            pooled = [(parts[0][0], [score for _, own in parts for score in own])]
            figures[rollup.subset, rollup.metric] = pooled if rollup.pooled else parts
    return figures


def measured(name: str, scores: Sequence[Score]) -> Part:
    """The metric, and the scores that count for it: a failed judgement is no score."""
    kept = [score for score in scores if score.values.get(name, 0) is not None]
    return metric_named(name, kept), kept


def row_of(figure: Figure, parts: Sequence[tuple[str, Sequence[Score]]]) -> Row:
    usable = [measured(name, scores) for name, scores in parts]
    counted = [score for _, scores in usable for score in scores]
    total = sum(len(scores) for _, scores in parts)
    unjudged = total - len(counted)
    value, low, high = estimate(usable) if unjudged <= MOST_FAILED_JUDGEMENTS * total else (None, None, None)
    outcomes = [score.outcome for score in counted]
    truncated = sum(score.truncated for score in counted)
    failed = outcomes.count("failed") + unjudged
    counts = (
        len(counted),
        outcomes.count("unparsed"),
        truncated,
        failed,
        sum(score.matched for score in counted),
    )
    caveats = counted_caveats(counted)
    if value is None:
        caveats += (Caveat(WITHHELD),)
    elif unjudged:
        caveats += (Caveat("failed judgements, left out", unjudged, total),)
    return Row(*figure, value, low, high, *counts, caveats)


def summarise(scores: Sequence[Score], rollups: Sequence[Rollup], subsets: Sequence[str] = ()) -> list[Row]:
    """Rows in the order of `subsets`, with the roll-ups last."""
    rank = {subset: at for at, subset in enumerate(subsets or sorted({score.subset for score in scores}))}
    rows = [row_of(figure, parts) for figure, parts in figures_of(scores, rollups).items()]
    return sorted(rows, key=lambda row: rank.get(row.subset, len(rank)))
