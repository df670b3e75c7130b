"""From items' scores to the rows of scores.csv: each subset's metrics, then the benchmark's roll-ups."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from dynaeval.records import Caveat, MetricKey, Score, ScoreRow
from dynaeval.scoring.caveats import counted_caveats
from dynaeval.scoring.intervals import estimate
from dynaeval.scoring.metrics import Metric, metric_names
from dynaeval.scoring.scheme import Scheme

Parts = list[tuple[Metric, list[Score]]]  # a value is the plain mean of these
MOST_FAILED_JUDGEMENTS = 1 / 20
WITHHELD = "a judged score is withheld, since more than 1 in 20 of its judgements failed"


def parts_by_metric(
    scores: Sequence[Score], scheme: Scheme, all_stand_ins: bool = False
) -> dict[MetricKey, Parts]:
    """The scores behind each subset's metrics, and behind each roll-up that has all of its parts."""
    members: dict[MetricKey, list[Score]] = defaultdict(list)
    for score in scores:
        for name in metric_names(score):
            members[score.subset, name].append(score)
    found = {key: [(scheme.metric(key[1]), behind)] for key, behind in members.items()}
    # A roll-up over all subsets is made for every judge: `mean@other` as well as `mean`.
    for_other_judges = [
        dataclasses.replace(rollup, metric=metric)
        for rollup in scheme.rollups
        for metric in dict.fromkeys(metric for _, metric in members)
        if not rollup.parts and metric.startswith(f"{rollup.metric}@")
    ]
    for rollup in (*scheme.rollups, *for_other_judges):
        needed = rollup.parts or [key for key in members if key[1] == rollup.metric]
        is_wanted = all_stand_ins or (rollup.subset, rollup.instead_of) not in found
        if is_wanted and needed and all(key in members for key in needed):
            parts = [(scheme.metric(key[1]), members[key]) for key in needed]
            pooled = [(parts[0][0], [score for _, behind in parts for score in behind])]
            found[rollup.subset, rollup.metric] = pooled if rollup.pooled else parts
    return found


def measured(metric: Metric, scores: Sequence[Score]) -> tuple[Metric, list[Score]]:
    """Leaves out the items whose judgement failed."""
    kept = [score for score in scores if score.values.get(metric.name, 0) is not None]
    return metric.bounded_by(kept), kept


def row_of(key: MetricKey, parts: Parts) -> ScoreRow:
    usable = [measured(*part) for part in parts]
    counted = [score for _, scores in usable for score in scores]
    total = sum(len(scores) for _, scores in parts)
    unjudged = total - len(counted)
    value, low, high = estimate(usable) if unjudged <= MOST_FAILED_JUDGEMENTS * total else (None, None, None)
    outcomes, caveats = [score.outcome for score in counted], counted_caveats(counted)
    if unjudged:
        caveats += (
            Caveat(WITHHELD) if value is None else Caveat("failed judgements, left out", unjudged, total),
        )
    return ScoreRow(
        *key,
        value,
        low,
        high,
        n=len(counted),
        n_unparsed=outcomes.count("unparsed"),
        n_truncated=sum(score.truncated for score in counted),
        n_failed=outcomes.count("failed") + unjudged,
        n_matched=sum(score.matched for score in counted),
        caveats=caveats,
    )


def summarise(scores: Sequence[Score], scheme: Scheme) -> list[ScoreRow]:
    """Rows in the order of the subsets, with the roll-ups last."""
    subsets = scheme.subsets or sorted({score.subset for score in scores})
    rank = {subset: index for index, subset in enumerate(subsets)}
    rows = [row_of(key, parts) for key, parts in parts_by_metric(scores, scheme).items()]
    return sorted(rows, key=lambda row: rank.get(row.subset, len(rank)))
