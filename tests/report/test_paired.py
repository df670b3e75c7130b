"""The comparisons' error rates, by simulation."""

from itertools import combinations

import numpy as np
import pytest

from dynaeval.records import Score
from dynaeval.scoring.paired import Pairing, holm, paired_difference
from dynaeval.scoring.scheme import Scheme


def counts(random, ease, sizes, edge=0.0):
    """A model has good and bad clips of its own, so a clip's questions are far from independent."""
    chance = 1 / (1 + np.exp(-ease - edge - random.normal(0, 1.5, len(ease))))
    return np.column_stack([random.binomial(sizes, chance), sizes]).astype(float)


def compare(first, second):
    return paired_difference([(Scheme().metric("accuracy"), first, second)])


def trials(clusters, edge=0.0, count=2000):
    random = np.random.default_rng(clusters)
    for _ in range(count):
        ease, sizes = random.normal(0, 1, clusters), random.integers(1, 15, clusters)
        yield compare(counts(random, ease, sizes, edge / 2), counts(random, ease, sizes, -edge / 2))


@pytest.mark.parametrize(("clusters", "least"), [(3, 0), (8, 0), (30, 0.015), (300, 0.035)])
def test_equal_models_differ_at_most_one_time_in_twenty(clusters, least):
    assert least <= np.mean([one.p < 0.05 for one in trials(clusters)]) <= 0.06


def test_the_interval_covers_a_true_difference():
    found = list(trials(100, edge=0.6))
    truth = np.mean([one.difference for one in found])
    assert 0.94 <= np.mean([one.ci_low <= truth <= one.ci_high for one in found]) <= 0.98


def test_a_ratio_of_sums_keeps_the_level():
    random, found = np.random.default_rng(0), []
    for _ in range(2000):
        unions = random.lognormal(8, 1, 100) * random.uniform(1, 2, (2, 100))
        first, second = (np.column_stack([one * random.beta(1, 2, 100), one]) for one in unions)
        found.append(paired_difference([(Scheme().metric("ciou"), first, second)]).p < 0.05)
    assert 0.02 <= np.mean(found) <= 0.06


@pytest.mark.parametrize("clusters", [1, 2, 5])
def test_a_few_clusters_prove_nothing_however_large(clusters):
    right, wrong = np.tile([1000.0, 1000], (clusters, 1)), np.tile([0.0, 1000], (clusters, 1))
    assert compare(right, wrong).p > 0.05


def family(random, clusters=1000):
    """Which of 435 pairs are found to differ. The first 29 do: the first model is better than the rest."""
    ease, sizes = random.normal(0, 1, clusters), np.full(clusters, 7)
    models = [counts(random, ease, sizes, edge=0.8 * (number == 0)) for number in range(30)]
    return np.array(holm([compare(*pair).p for pair in combinations(models, 2)])) < 0.05


def test_among_435_pairs_true_differences_are_found_and_a_false_one_is_rare():
    random = np.random.default_rng(0)
    found = np.array([family(random) for _ in range(20)])
    assert found[:, :29].all()
    assert found[:, 29:].any(1).sum() <= 3  # at a rate of 5%, more come one time in sixty


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([]) == []


def test_an_item_that_one_judgement_lacks_leaves_both_sides():
    def graded(*grades):
        fields = {"subset": "s", "item_kind": "text", "outcome": "ungraded"}
        scores = [
            Score(id=str(at), group=str(at), values={"mean": one}, **fields) for at, one in enumerate(grades)
        ]
        return [(Scheme().metric("mean"), scores)]

    pairing = Pairing()
    pairing.add("a", graded(5, 4, None))
    pairing.add("b", graded(None, 1, 0))
    found = pairing.difference("a", "b")
    assert (found.value_a, found.value_b, found.clusters) == (4, 1, 1)
