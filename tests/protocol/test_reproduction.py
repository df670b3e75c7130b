import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from shortcuts import PUBLIC_BENCHMARKS
from workflows import read_csv

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.common.release import ModelTraits, PublishedScore
from dynaeval.config import Config
from dynaeval.config.dataset import Dataset
from dynaeval.errors import Problems
from dynaeval.media.masks import encode
from dynaeval.models.families import family_of
from dynaeval.records import BoxItem, ChoiceItem, MaskItem, Reply, Video
from dynaeval.report.reproduction import differences
from dynaeval.scoring.items import score_item
from dynaeval.storage.files import write_records
from dynaeval.storage.results import flaws_file, items_file, write_by_subset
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
    return reproduced(benchmark, items, replies, published, dataset, **settings)


def reproduced(benchmark, items, replies, published=True, dataset=None, **settings):
    model = {"name": "mine", "backend": "vllm", "model": "lab/model", **settings}
    datasets = [{"name": "d", "benchmark": benchmark, **(dataset or {})}]
    config = Config(datasets=datasets, models=[model], protocol="published" if published else "default")
    write_records(items_file("d"), items.values())
    write_records(flaws_file("d"), [])
    write_by_subset(Path("results/replies/mine/d"), ((key[0], reply) for key, reply in replies.items()), {})
    score.run("mine", config.datasets[0], {})
    reproduction.run(config)
    return [SimpleNamespace(**line) for line in read_csv("results/tables/reproduction.csv")]


def test_the_two_rules_stand_side_by_side():
    texts = ["B"] * 72 + ["**B**"] * 20 + ["A"] * 4 + [None] * 4
    [line] = lines("choice", ["image_modality"], texts, published_as="Qwen2-VL-7B", gpus=2)
    assert (line.published, line.their_rule, line.our_rule, line.n) == ("0.720", "0.72", "0.92", "100")
    assert (line.their_rule_holds_published, line.our_rule_holds_published) == ("True", "False")
    assert (line.differences, line.source) == (
        "the release's fixed rule, where its default asks a language model if a reply matches the key",
        "arXiv 2411.18145",
    )
    assert lines("choice", ["image_modality"], texts) == []


def test_differences_are_named():
    subsets = benchmark_class("dynbench").subsets
    settings = {
        "model": "Qwen/Qwen3-VL-8B-Instruct",
        "published_as": "Qwen3-VL-8B",
        "max_pixels": 99,
        "blind": True,
    }
    [line] = lines("dynbench", subsets, ["B"], False, {"limit": 1}, **settings)
    assert line.differences.split("; ") == [
        "a sample of 1 of each subset",
        "our prompts and token limits",
        "at most 16 frames, where the release resamples them",
        "greedy, where the release samples at temperature 0.7",
        "sets max_pixels to 99",
        "sets blind",
    ]
    assert line.source.endswith("second-hand")
    assert lines("dynbench", subsets[:2], ["B"], **settings) == []


def named(benchmark, kind, judges=(), protocol="published", **settings):
    model = {"name": "mine", "backend": "vllm", "model": "lab/model", **settings}
    datasets = [{"name": "d", "benchmark": benchmark}]
    config = Config(datasets=datasets, models=[model], judges=judges, protocol=protocol)
    return differences(config, config.models[0], config.datasets[0], {kind})


@pytest.mark.parametrize(
    ("settings", "frames"),
    [
        ({"model": "Qwen3-VL-8B"}, []),
        ({"model": "Qwen3-VL-8B", "frames": "all"}, ["every frame, where the release resamples them"]),
        ({"model": "InternVL3-8B", "frames": "all"}, []),
        ({"model": "InternVL3-8B", "frames": 64}, ["at most 64 frames, where the release sends all"]),
    ],
)
def test_frames_are_a_difference_only_where_they_differ(settings, frames):
    assert [fact for fact in named("dynbench", "choice", **settings) if "frame" in fact] == frames


def test_masks_that_were_kept_for_fewer_frames_are_a_difference():
    fact, sa2va = "masks only on the frames that have truth", {"backend": "sa2va", "model": "Sa2VA-8B"}
    assert fact not in named("dynbench", "mask", **sa2va)
    assert fact in named("dynbench", "mask", protocol="default", **sa2va)
    assert fact in named("dynbench", "mask", segmenter="lab/sam")


@pytest.mark.parametrize(
    ("judge", "facts"),
    [
        ({"backend": "openai", "model": "gpt-4.1-mini-2025-04-14"}, []),
        (
            {"backend": "openai", "model": "gpt-4.1"},
            ["judged by gpt-4.1, where the release uses gpt-4.1-mini"],
        ),
        (
            {"backend": "predictions", "path": "."},
            ["saved judgements, which may not be those of gpt-4.1-mini"],
        ),
    ],
)
def test_another_judge_is_named(judge, facts):
    assert [fact for fact in named("dynamicvl", "text", [{"name": "j", **judge}]) if "judge" in fact] == facts


@pytest.mark.parametrize(("backend", "their_rule", "count"), [("openai", "0.5", "2"), ("vllm", "0.25", "4")])
def test_dynamicvl_drops_an_apis_empty_replies(backend, their_rule, count):
    replies = [Reply(text="B"), Reply(text="A"), Reply(), Reply(status="truncated"), Reply(status="refused")]
    keys = [("EA", str(at)) for at in range(len(replies))]
    items = {key: replace(ITEM, subset="EA", id=key[1], group=key[1]) for key in keys}
    replies = {key: replace(reply, id=key[1]) for key, reply in zip(keys, replies, strict=True)}
    [line] = reproduced("dynamicvl", items, replies, backend=backend, published_as="GPT-4.1")
    assert (line.their_rule, line.their_rule_n, line.our_rule, line.n) == (their_rule, count, "0.2", "5")


def columns(start, stop):
    pixels = np.zeros((40, 40), bool)
    pixels[:, start:stop] = True
    return encode(pixels)


LEFT, RIGHT, WHOLE, EMPTY = columns(0, 15), columns(25, 40), columns(0, 40), columns(0, 0)


def test_dynamicvl_drops_missing_masks():
    items, replies = {}, {}
    for name, masks in {"same": {0: LEFT}, "other": {0: RIGHT}, "none": None, "more": None}.items():
        items["Referring", name] = MaskItem(
            id=name, subset="Referring", group=name, media=(), masks={0: LEFT}
        )
        replies["Referring", name] = Reply(id=name, masks=masks)
    [line] = reproduced("dynamicvl", items, replies, published_as="LISA")
    assert (line.metric, line.their_rule, line.their_rule_n, line.our_rule) == ("giou", "0.5", "2", "0.25")


TRACK = MaskItem(id="t", subset="", group="t", media=Video("v", 5), masks={0: LEFT, 4: LEFT})


@pytest.mark.parametrize(
    ("masks", "family", "ours", "theirs"),
    [
        ([LEFT] * 5, "Sa2VA", 1, 2 / 5),  # an object that is tracked through frames with no truth
        ([WHOLE, EMPTY, EMPTY, EMPTY, RIGHT], "Sa2VA", 0.375 / 2, 3.375 / 5),
        ([LEFT], "Sa2VA", 1 / 2, 1),  # a short list shortens the clip
        ([LEFT] * 5 + [EMPTY], "Sa2VA", 1, 2 / 5),
        ([], "Sa2VA", 0, 0),
        ([], "UniPixel", 0, 3 / 5),
        (None, "UniPixel", 0, 0),  # a failure
    ],
)
def test_dynbench_scores_masks_with_its_faults(masks, family, ours, theirs):
    reply = Reply(status="failed") if masks is None else Reply(masks=dict(enumerate(masks)) or None)
    our_score = score_item(TRACK, reply)
    values = benchmark_class("dynbench").release.rescore(TRACK, reply, our_score, ModelTraits(family))
    assert (our_score.values["j"], values["j"]) == pytest.approx((ours, theirs))


def test_a_published_jf_stands_beside_both_rules(monkeypatch):
    dynbench, file = benchmark_class("dynbench"), Path("published.csv")
    file.write_text("model,Overall J&F,Overall score\nmine,0.40,0.70\n")
    monkeypatch.setattr(type(dynbench.release), "published_file", file)
    items, replies = {}, {}
    for subset in dynbench.subsets:
        for item, reply in (ITEM, Reply(text="B")), (TRACK, Reply(masks=dict.fromkeys(range(5), LEFT))):
            items[subset, item.id], replies[subset, item.id] = (
                replace(item, subset=subset),
                replace(reply, id=item.id),
            )
    found = reproduced("dynbench", items, replies, dataset={"boundary_threshold": 3}, backend="sa2va")
    assert all("sets boundary_threshold to 3" in line.differences for line in found)
    assert {line.metric: (round(float(line.their_rule), 6), float(line.our_rule)) for line in found} == {
        "jf": (0.4, 1),
        "score": (0.7, 1),
    }


@pytest.mark.parametrize(
    ("benchmark", "model", "printed"),
    [("dynbench", "Qwen3-VL-235B", "0.653"), ("dynamicvl", "GPT-4o", "0.297")],
)
def test_a_model_with_one_published_score(benchmark, model, printed):
    assert benchmark_class(benchmark).release.published_scores(model) == [
        (model, ("Overall", "accuracy"), printed)
    ]
