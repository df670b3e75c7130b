"""config/paper.yaml, and a small copy of it from an empty folder to the tables."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from fake_api import FakeApi, text_of
from fake_hub import FakeHub, files_of, publish_releases, zipped
from shortcuts import PUBLIC_BENCHMARKS, generate, marker

from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.benchmarks.dynamicvl.templates import CRITERIA
from dynaeval.models.families import UNKNOWN, family_of

ROOT = Path(__file__).parents[1]
PAPER = ROOT / "config/paper.yaml"
SETTINGS = yaml.safe_load(PAPER.read_text())
REPRODUCTION = "results/tables/reproduction.csv"


def snakemake(hub, config, *arguments):
    """With no keys, and no hub but this one."""
    environment = {name: value for name, value in os.environ.items() if not re.search("KEY|TOKEN", name)}
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", "2", *arguments]
    done = subprocess.run(
        [*command, "--configfile", config],
        env=environment | hub.environment(Path("hf").absolute()),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_box_scales_agree_with_the_families():
    known = [one for one in SETTINGS["models"] if "boxes" in one and family_of(one["model"]) != UNKNOWN]
    assert [one["boxes"] for one in known] == [family_of(one["model"]).boxes for one in known]


def test_the_paper_config_dry_runs_with_no_network_and_no_keys():
    with FakeHub(down=True) as hub:
        plan = snakemake(hub, PAPER, "--dry-run", "--quiet", "rules")
    jobs = {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", plan, re.MULTILINE)}
    models = SETTINGS["models"]
    assert jobs["infer"] == sum(len(model["datasets"]) for model in models)
    assert jobs["download_checkpoint"] == sum(model["backend"] != "openai" for model in models)
    assert jobs["download_dataset"] == len(PUBLIC_BENCHMARKS)
    assert (jobs["download_prompts"], jobs["reproduction"]) == (4, 1)


def publish_everything(hub, folder):
    """Drawn data and a tiny checkpoint, packed and named as on the real Hub."""
    from tiny_models import qwen3_vl, save_checkpoint

    for benchmark in PUBLIC_BENCHMARKS:
        generate(benchmark, folder / benchmark, Generate(count=2, pixels=64, dates=2, frames=20, objects=2))
    clips = files_of(folder / "dynbench")
    questions = {path: clips.pop(path) for path in list(clips) if path.startswith("multi_json/")}
    hub.publish("weihao1115/dvl_suite", {"test.zip": zipped(files_of(folder / "dynamicvl"))}, "38066bd0")
    hub.publish("An-Xiao/CHOICE", files_of(folder / "choice"))
    hub.publish("yu2hi13/Dyn-Bench", clips | {"multi_json.zip": zipped(questions)})
    hub.publish("Qwen/Qwen3-VL-8B-Instruct", files_of(save_checkpoint(folder / "model", family=qwen3_vl)))
    publish_releases(hub)


def small_copy(api):
    served = {"base_url": api.url}
    changes = {
        "GPT-4.1": served,
        "GPT-4o-mini": served,
        "Qwen3-VL-8B": {"backend": "transformers", "gpus": 0, "threads": 1, "max_new_tokens": 2},
    }
    models = [model | changes[model["name"]] for model in SETTINGS["models"] if model["name"] in changes]
    return SETTINGS | {"models": models, "judges": [judge | served for judge in SETTINGS["judges"]]}


def respond(body):
    if text_of(body).startswith("GRADE"):
        return "".join(f"<{one.tag}>4</{one.tag}>" for one in CRITERIA.values())
    return "**A**"  # which only our rule can read


def test_a_small_copy_runs_from_an_empty_folder_to_the_tables(tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    with FakeHub() as hub, FakeApi(respond) as api:
        publish_everything(hub, outside)
        (config := outside / "small.yaml").write_text(yaml.safe_dump(small_copy(api)))
        snakemake(hub, config)

    starts = {text_of(call.body).split()[0] for call in api.calls}
    assert starts >= {"SERIES", "ECO", "BOX", "OF", "GRADE"}
    main = list(csv.DictReader(Path("results/tables/main.csv").read_text().splitlines()))
    assert [line["model"] for line in main] == ["GPT-4.1", "GPT-4o-mini", "Qwen3-VL-8B"]
    lines = list(csv.DictReader(Path(REPRODUCTION).read_text().splitlines()))
    line_of = {(line["model"], line["subset"], line["metric"]): line for line in lines}
    assert len(line_of) == 8 + 28 + 1  # all that the papers give for these three
    overall, judged = line_of["GPT-4.1", "Overall", "accuracy"], line_of["GPT-4.1", "DTC", "mean"]
    assert float(overall["their_rule"]) == 0 < float(overall["our_rule"])
    assert (judged["published"], judged["our_rule"], judged["their_rule"]) == ("3.98", "4.0", "")
    assert "at most 64 frames" in line_of["Qwen3-VL-8B", "Overall", "accuracy"]["differences"]

    # The hub has gone, and the data that is there needs none.
    marker("dynamicvl", "test").unlink()
    snakemake(hub, config, "download")
    assert marker("dynamicvl", "test").exists()
