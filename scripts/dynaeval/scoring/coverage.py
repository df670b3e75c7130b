"""One model's scores on one dataset, marked where it did not answer all that the dataset asks."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from dynaeval.records import Caveat, Item, Key, Reply, Score, ScoreRow, Video
from dynaeval.scoring.caveats import constant_answers
from dynaeval.scoring.scheme import Scheme
from dynaeval.scoring.summary import parts_by_metric, summarise

Task = tuple[str, str]  # a subset, and a kind of item in it
UNJUDGED = "its written answers are not graded, since no judge covers them"


def task_of(item: Item) -> Task:
    """Masks of videos and of stills have different metrics, so they are different tasks."""
    is_video_mask = item.kind == "mask" and isinstance(item.media, Video)
    return item.subset, "video mask" if is_video_mask else item.kind


def rows_and_caveats(
    scheme: Scheme, items: Sequence[Item], replies: Mapping[Key, Reply], scores: Sequence[Score]
) -> tuple[list[ScoreRow], list[Caveat]]:
    """The rows of scores.csv, and the caveats that belong to none of them."""
    tasks = {item.key: task_of(item) for item in items}
    sizes, asked = Counter(tasks.values()), Counter(tasks[score.key] for score in scores)
    parts, constant = parts_by_metric(scores, scheme), constant_answers(scores, replies)
    over_all = {(rollup.subset, rollup.metric) for rollup in scheme.rollups if not rollup.parts}
    rows, caveats = [], []
    for row in summarise(scores, scheme):
        behind = [score for _, part in parts[row.subset, row.metric] for score in part]
        covered = {tasks[score.key] for score in behind}
        kinds = {kind for _, kind in covered}
        absent = sorted(subset for subset, kind in sizes.keys() - covered if kind in kinds)
        if absent and (row.subset, row.metric.partition("@")[0]) in over_all:
            caveats.append(Caveat(f"no {row.subset}, since it has no score for {', '.join(absent)}"))
            continue
        by_kind = Counter(score.item_kind for score in behind)
        marks = [caveat for kind, caveat in constant.items() if 2 * by_kind[kind] >= len(behind)]
        if skipped := sum(sizes[task] - asked[task] for task in covered):
            total = sum(sizes[task] for task in covered)
            marks.append(Caveat("items never asked, and left out", skipped, total, comparable=False))
        rows.append(replace(row, caveats=(*row.caveats, *marks)))
    written = [score for score in scores if score.item_kind == "text"]
    if any(not any(name.startswith("mean") for name in score.values) for score in written):
        caveats.append(Caveat(UNJUDGED))
    return rows, list(dict.fromkeys(caveats))
