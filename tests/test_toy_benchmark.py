"""A benchmark is one folder and one line of registry, and nothing else knows of it."""

import io
import json
import re
import shutil
from pathlib import Path

import pytest
from fake_api import FakeApi, text_of
from fake_hub import FakeHub
from PIL import Image
from projects import served
from shortcuts import PUBLIC_BENCHMARKS
from workflows import ROOT, copy_of_the_checkout, read_csv, snakemake

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.dynamicvl.reader import COVERS
from dynaeval.storage.layout import PACKAGE


def png(colour):
    Image.new("RGB", (8, 8), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def respond(body):
    if "response_format" in body:
        return json.dumps({"wit": {"reason": "Droll.", "grade": 3}})
    return "**A**" if "THEIR" in text_of(body) else "Once upon a time."


def test_a_toy_benchmark_runs_from_its_download_to_its_papers_table(monkeypatch):
    checkout = copy_of_the_checkout()
    benchmarks = checkout / "scripts/dynaeval/benchmarks"
    shutil.copytree(ROOT / "tests/toy", benchmarks / "toy")
    registry, line = benchmarks / "__init__.py", '"toy": "dynaeval.benchmarks.toy:Toy",'
    registry.write_text(registry.read_text().replace("BENCHMARKS = {", f"BENCHMARKS = {{{line}"))

    records = [
        {"image": "red.png", "subset": "warm", "key": "A"},
        {"image": "blue.png", "subset": "cool", "key": "B"},
    ]
    files = {"all.json": json.dumps(records).encode(), "red.png": png("red"), "blue.png": png("blue")}
    with FakeHub() as hub, FakeApi(respond) as api:
        hub.publish("lab/toy", {f"questions/{name}": content for name, content in files.items()})
        hub.raw["lab/toy/0123abc/ask.py"] = b'PROMPT = "THEIR WORDS: " + question'
        for name, value in hub.environment(Path("hf").absolute()).items():
            monkeypatch.setenv(name, value)
        config = {"datasets": [{"name": "toy", "benchmark": "toy"}], "protocol": "published"}
        snakemake(
            config | {"models": [served(api)], "judges": [served(api, "j")]}, target="all", checkout=checkout
        )

    asked = {
        (text_of(call.body), call.body["max_completion_tokens"])
        for call in api.calls
        if call.body["model"] == "m"
    }
    assert asked == {("THEIR WORDS: Colour?", 5), ("Tell a story about this colour.", 512)}
    assert all("wit: it is as witty" in text_of(call.body) for call in api.calls if call.body["model"] == "j")
    row = read_csv("results/tables/paper/toy-table1.csv")[0]
    assert [row[name] for name in ("warm", "cool", "Mean", "story wit ‡")] == ["1.0", "0.0", "0.5", "3.0"]
    (line,) = read_csv("results/tables/reproduction.csv")
    assert [line[name] for name in ("published", "our_rule", "their_rule", "source")] == [
        "0.50",
        "0.5",
        "0.0",
        "the toy paper",
    ]
    assert "Toy" in Path("results/report.html").read_text()


@pytest.mark.parametrize("name", PUBLIC_BENCHMARKS)
def test_nothing_outside_a_benchmarks_folder_names_it(name):
    benchmark = benchmark_class(name)
    words = [benchmark.title, *benchmark.subsets, *(COVERS[1:2] if name == "dynamicvl" else ())]
    words = [word for word in words if word != "EA"]  # also the code of a task of CHOICE
    words += [name] * (name != "choice")  # which is also a kind of item
    pattern = re.compile("|".join(rf"\b{re.escape(word)}\b" for word in words))
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.js"), *ROOT.glob("rules/*.smk")]
    outside = [file for file in files if not file.is_relative_to(PACKAGE / "benchmarks" / name)]
    naming = {str(file.relative_to(ROOT)) for file in outside if pattern.search(file.read_text())}
    assert naming <= {"scripts/dynaeval/benchmarks/__init__.py"}
