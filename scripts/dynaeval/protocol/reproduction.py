"""A paper's figures beside a run's, under the release's reading rule and under ours."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace as replace_field
from typing import Any

from msgspec.structs import replace

from dynaeval.benchmarks.base import Figure
from dynaeval.dataset import Dataset
from dynaeval.models.base import Entry, Model
from dynaeval.models.families import Family, family_of
from dynaeval.protocol.differences import differences
from dynaeval.protocol.papers import PAPERS, Published, published_figures
from dynaeval.protocol.reading import RULES, choice_box
from dynaeval.records import BoxItem, ChoiceItem, Item, Record, Reply, Row, Score
from dynaeval.scoring.answers import BOX_IOU_THRESHOLD, polygon_iou
from dynaeval.scoring.summary import figures_of, row_of
from dynaeval.store import Key


class Reproduced(Record, frozen=True):
    """A line of reproduction.csv. The `their_rule` columns are blank for judged answers and masks."""

    model: str
    published_as: str
    dataset: str
    subset: str
    metric: str
    published: str
    their_rule: float | None
    their_rule_ci_low: float | None
    their_rule_ci_high: float | None
    their_rule_holds_published: bool | None
    our_rule: float | None
    our_rule_ci_low: float | None
    our_rule_ci_high: float | None
    our_rule_holds_published: bool | None
    n: int
    differences: str
    source: str
    notes: str


def is_right_as_published(benchmark: str, item: Item, reply: Reply | None, family: Family) -> bool:
    """No reply is wrong, although CHOICE's rule would pass an empty one."""
    if reply is None or reply.status in ("refused", "failed"):
        return False
    if isinstance(item, ChoiceItem):
        return RULES[benchmark](item, reply.text, family)
    assert isinstance(item, BoxItem)
    if not (box := choice_box(reply.text)):
        return False
    corners = tuple((x, y) for x in box[0::2] for y in box[1::2])
    return polygon_iou(corners, item.corners) > BOX_IOU_THRESHOLD


def _cells(rule: str, row: Row | None, published: Published) -> dict[str, Any]:
    value, low, high = (row.value, row.ci_low, row.ci_high) if row else (None, None, None)
    holds = None if low is None or high is None else published.lies_in(low, high)
    return {rule: value, f"{rule}_ci_low": low, f"{rule}_ci_high": high, f"{rule}_holds_published": holds}


def reproduce(
    entry: Entry,
    dataset: Dataset,
    items: Mapping[Key, Item],
    replies: Mapping[Key, Reply],
    scores: Sequence[Score],
    is_published: bool,
    judges: Sequence[Entry],
    notes_on: Callable[[Figure], list[str]] = lambda figure: [],
) -> Iterator[Reproduced]:
    """A line for each published figure that the run measured too."""
    family = entry.family if isinstance(entry, Model) else family_of(entry.published_as or entry.name)
    reread = []
    for score in scores:
        if score.item_kind in ("choice", "box"):
            key = score.subset, score.id
            right = is_right_as_published(dataset.benchmark, items[key], replies.get(key), family)
            reread.append(replace(score, values=dict.fromkeys(score.values, float(right))))
    rollups = [replace_field(rollup, instead_of="") for rollup in dataset.reader.rollups]
    ours, theirs = figures_of(scores, rollups), figures_of(reread, rollups)
    paper = PAPERS[dataset.benchmark]
    for published in published_figures(dataset.benchmark, entry):
        if (figure := published.figure) not in ours:
            continue
        our_row = row_of(figure, ours[figure])
        their_row = row_of(figure, theirs[figure]) if figure in theirs else None
        _, measured = ours[figure][0]
        yield Reproduced(
            model=entry.name,
            published_as=published.model,
            dataset=dataset.name,
            subset=figure[0],
            metric=figure[1],
            published=published.printed,
            **_cells("their_rule", their_row, published),
            **_cells("our_rule", our_row, published),
            n=our_row.n,
            differences="; ".join(differences(entry, dataset, measured[0].item_kind, is_published, judges)),
            notes="; ".join(notes_on(figure)),
            source=paper.source + (", second-hand" if paper.second_hand else ""),
        )
