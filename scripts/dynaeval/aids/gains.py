"""One row's figures against another's, on the same questions."""

from collections import defaultdict
from collections.abc import Sequence

from dynaeval.benchmarks.base import Figure
from dynaeval.dataset import Dataset
from dynaeval.records import Score
from dynaeval.report.comparisons import Numbering, paired_parts
from dynaeval.report.paired import Difference, paired_difference
from dynaeval.scoring.summary import figures_of
from dynaeval.store import read_scores

Parts = list[tuple[str, list[Score]]]


def figures_for(model: str, dataset: Dataset) -> dict[Figure, Parts]:
    return defaultdict(list, figures_of(read_scores(model, dataset.name), dataset.reader.rollups))


def gain(first: Parts, second: Parts) -> Difference | None:
    """`first` less `second`. None where they are not the same figure over the same items."""

    def items(parts: Parts) -> Sequence[object]:
        return [(score.subset, score.id) for _, scores in parts for score in scores]

    if not first or items(first) != items(second):
        return None
    numbering = Numbering()
    one, other = ([numbering.counted(*part) for part in parts] for parts in (first, second))
    return paired_difference(paired_parts(one, other, len(numbering.clusters)))
