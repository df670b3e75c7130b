import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from shortcuts import PUBLIC_BENCHMARKS
from workflows import read_csv

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.common.release import PublishedScore
from dynaeval.config import Config
from dynaeval.config.dataset import Dataset
from dynaeval.errors import Problems
from dynaeval.models.families import family_of
from dynaeval.records import BoxItem, ChoiceItem, Reply
from dynaeval.storage.files import write_records
from dynaeval.storage.results import items_file, write_by_subset
from dynaeval.workflow.stages import reproduction, score

ITEM = ChoiceItem(id="0", subset="", group="0", media=(), options=("Top Right", "Top Left", "No"), answer="B")
SEVERAL = replace(ITEM, several=True, answer="AC")
BOX = BoxItem(
    id="0", subset="", group="0", media=(), corners=((0.1, 0.1), (0.5, 0.5), (0.1, 0.5), (0.5, 0.1))
)
PLAIN, VST, SSRL = "plain", "VST-7B-RL", "Spatial-SSRL-7B"


@pytest.mark.parametrize(
    ("benchmark", "item", "model", "right", "wrong"),
    [
        ("dynamicvl", ITEM, PLAIN, ["B", "b.", " B\n"], ["B.\n", "B. Top Left", "(B)", ""]),
        ("dynamicvl", SEVERAL, PLAIN, ["A, C", "c,a.", "A, C, surely"], ["A C", "A, C,", "A", "A, A, C"]),
        (
            "choice",
            ITEM,
            PLAIN,
            ["B", "B.x", "B x", "My answer: B", "", "Top Right"],
            ["**B**", "(B)", "A Top Left"],
        ),
        ("choice", ITEM, PLAIN, ["It would be\n(B)"], ["The answer is Clearly B", "No answer"]),
        ("choice", replace(ITEM, answer="C"), PLAIN, ["I cannot tell."], ["Yes"]),
        (
            "choice",
            BOX,
            PLAIN,
            ["(100,100),(500,500)", "x1=.1 y1=.1 .5 .5"],
            ["51 51 256 256", "1 2 3", "9" * 400 + " 1 1 1"],
        ),
        ("dynbench", ITEM, PLAIN, ["b", "B. Top", "B?!"], ["B)", "The B", "", "<think>A</think> B"]),
        ("dynbench", ITEM, VST, ["<think>A</think> B", "B"], ["\\boxed{B}"]),
        ("dynbench", ITEM, SSRL, ["A \\boxed{B. Top}", "A</think>B"], ["\\boxed{A} \\boxed{B}"]),
    ],
)
def test_each_release_reads_with_its_faults(benchmark, item, model, right, wrong):
    release = benchmark_class(benchmark).release
    passed = [text for text in right + wrong if release.is_right(item, text, family_of(model).name)]
    assert passed == right


def test_choices_rule_gives_the_verdicts_that_its_authors_saved(samples):
    items = Dataset(name="c", benchmark="choice", path=samples / "choice").read(Problems())
    items = {item.id: item for item in items}
    files = (samples / "predictions/choice-qwen2-vl-7b").rglob("*.json")
    saved = [record for file in files for record in json.loads(file.read_text())]
    release = benchmark_class("choice").release
    verdicts = [release.is_right(items[record["id"]], record["response"], PLAIN) for record in saved]
    assert verdicts == [record["result"] for record in saved]
    assert set(verdicts) == {True, False}


def test_every_published_column_has_a_name_of_ours():
    for benchmark in PUBLIC_BENCHMARKS:
        release = benchmark_class(benchmark).release
        assert read_csv(release.published_file)[0].keys() - release.columns.keys() == {"model"}
    published = benchmark_class("choice").release.published_scores("remoteclip")
    assert ("SII", "accuracy_without_vg") in [found.key for found in published]


def test_a_score_lies_in_an_interval_if_it_rounds_from_there():
    assert PublishedScore("", ("", ""), "0.614").lies_in(0.5, 0.6136)
    assert not PublishedScore("", ("", ""), "0.614").lies_in(0.5, 0.6134)


def lines(benchmark, subsets, texts, published=True, dataset=None, **settings):
    items, replies = {}, {}
    for subset in subsets:
        for at, text in enumerate(texts):
            items[subset, str(at)] = replace(ITEM, id=str(at), group=f"{subset}{at}", subset=subset)
            replies[subset, str(at)] = Reply(id=str(at), text=text or "", status="ok" if text else "refused")
    model = {"name": "mine", "backend": "vllm", "model": "lab/model", **settings}
    datasets = [{"name": "d", "benchmark": benchmark, **(dataset or {})}]
    config = Config(datasets=datasets, models=[model], protocol="published" if published else "default")
    write_records(items_file("d"), items.values())
    write_by_subset(Path("results/replies/mine/d"), ((key[0], reply) for key, reply in replies.items()), {})
    score.run("mine", config.datasets[0], {})
    reproduction.run(config)
    return [SimpleNamespace(**line) for line in read_csv("results/tables/reproduction.csv")]


def test_the_two_rules_stand_side_by_side():
    texts = ["B"] * 72 + ["**B**"] * 20 + ["A"] * 4 + [None] * 4
    [line] = lines("choice", ["image_modality"], texts, published_as="Qwen2-VL-7B", gpus=2)
    assert (line.published, line.their_rule, line.our_rule, line.n) == ("0.720", "0.72", "0.92", "100")
    assert (line.their_rule_holds_published, line.our_rule_holds_published) == ("True", "False")
    assert (line.differences, line.source) == ("", "arXiv 2411.18145")
    assert lines("choice", ["image_modality"], texts) == []


def test_differences_are_named():
    subsets = ["Camera-Object", "Inter-Object", "Object-Scene"]
    settings = {"published_as": "Qwen3-VL-8B", "max_pixels": 99, "blind": True}
    [line] = lines("dynbench", subsets, ["B"], False, {"limit": 1}, **settings)
    assert line.differences.split("; ") == [
        "a sample of 1 of each subset",
        "our prompts and token limits",
        "at most 16 frames, where the release sends all",
        "sets max_pixels to 99",
        "sets blind",
    ]
    assert line.source.endswith("second-hand")
    assert lines("dynbench", subsets[:2], ["B"], **settings) == []
