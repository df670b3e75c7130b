"""What holds for all three benchmarks."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import PUBLIC_BENCHMARKS, generate

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.drawing.questions import Dealer, Question, seeded, steps_around
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.errors import Problems, UserError
from dynaeval.storage.files import file_digest

SMALL = Generate(count=1, pixels=64, dates=2, frames=4, objects=2)


def drawn(benchmark, folder, size=SMALL, split="test"):
    generate(benchmark, Path(folder), size, split)
    return {str(file.relative_to(folder)): file_digest(file) for file in Path(folder).rglob("*.*")}


def pictures(files):
    return {digest for name, digest in files.items() if "images/" in name or name.startswith("frames/")}


@pytest.mark.parametrize("benchmark", PUBLIC_BENCHMARKS)
def test_the_seed_and_split_decide_the_pictures(benchmark):
    first = drawn(benchmark, "first")
    assert drawn(benchmark, "again") == first
    assert not pictures(first) & pictures(drawn(benchmark, "seed", SMALL.model_copy(update={"seed": 1})))
    assert not pictures(first) & pictures(drawn(benchmark, "train", split="train"))
    assert pictures(first) < pictures(drawn(benchmark, "more", SMALL.model_copy(update={"count": 2})))


@pytest.mark.parametrize(("benchmark", "subsets"), [("dynamicvl", 10), ("choice", 23), ("dynbench", 3)])
@pytest.mark.parametrize("size", [SMALL, Generate(count=3, pixels=97, dates=7, frames=19, objects=6)])
def test_the_readers_find_every_subset(benchmark, subsets, size):
    generate(benchmark, Path("data"), size)
    problems = Problems()
    items = list(benchmark_class(benchmark)().read(Path("data"), "test", [], problems))
    problems.raise_any()
    assert len({item.subset for item in items}) == subsets
    for item in items:
        if item.kind == "choice":
            assert len(set(item.options)) == len(item.options) >= (5 if benchmark == "dynamicvl" else 3)


def test_other_benchmarks_are_refused():
    with pytest.raises(UserError, match="generate: Custom has no generator"):
        generate("custom", Path("data"), SMALL)


def test_each_letter_is_right_equally_often_in_each_subset():
    dealer, keys = Dealer(seeded(0)), Counter()
    for subset in "xy" * 20:
        options, (letter,) = dealer.deal(subset, Question("?", ["right"], list("uvwxyz")), 4)
        assert options["ABCD".index(letter)] == "right"
        keys[subset, letter] += 1
    assert list(keys.values()) == [5] * 8


def test_several_right_options_get_their_own_letters():
    dealer = Dealer(seeded(0))
    for _ in range(20):
        options, letters = dealer.deal("x", Question("?", ["1", "2", "3"], list("uvwxyz")), 6)
        assert [letter for letter, text in zip("ABCDEF", options, strict=True) if text.isdigit()] == letters


@given(st.integers(0, 1000), st.floats(-99, 500), st.floats(1, 30))
def test_wrong_numbers_are_possible_and_apart(seed, value, step):
    wrong = steps_around(seeded(seed), value, step, 4, above=-100)
    assert len({round(number, 2) for number in [value, *wrong]}) == 5
    assert min(wrong) > -100.001
