"""Fresh environments outside the checkout. These download packages, and the last two several GB."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cluster.runs import CHOICE, SCORES, answer, api_model
from fake_api import FakeApi
from workflows import ROOT, read_csv, snakemake

pytestmark = pytest.mark.slow


def run(*line):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
    return {
        "wheel": next(folder.glob("*.whl")).as_uri(),
        "git": "git+" + ROOT.as_uri().replace("://", "://localhost"),
    }


@pytest.fixture
def install():
    run(sys.executable, "-m", "venv", "venv")
    yield lambda *arguments: run("venv/bin/pip", "install", "--no-compile", *arguments)
    shutil.rmtree("venv")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_calls_an_api_and_scores_predictions_without_torch(urls, install, source):
    install(f"dynaeval @ {urls[source]}")
    assert not list(Path("venv").glob("lib/*/site-packages/torch"))
    with FakeApi(answer) as api:
        Path("my.yaml").write_text(yaml.safe_dump({"datasets": [CHOICE], "models": [api_model(api)]}))
        line = ["venv/bin/dynaeval", "run", "all", "export", "--cores", "all", "--directory", "a folder"]
        said = run(*line, "--configfile", "my.yaml")
    assert str(ROOT) not in said
    assert not Path("results").exists()
    assert Path("a folder/results/report.html").exists()

    data, saved = "a folder/results/demo/choice", "a folder/results/exports/api/choice"
    run("venv/bin/dynaeval", "score", "choice", data, saved, "--csv", "again.csv")
    figures = [
        {(row["subset"], row["metric"]): row["value"] for row in read_csv(file)}
        for file in (f"a folder/{SCORES}", "again.csv")
    ]
    assert figures[0] == figures[1]
    assert len({*figures[0].values()}) > 2


def test_both_installs_run_the_demo(urls, install):
    install(f"dynaeval[torch] @ {urls['wheel']}")
    run("venv/bin/dynaeval", "run", "--cores", "all")
    from_wheel = read_csv(SCORES)
    assert {row["dataset"] for row in from_wheel} == {"demo-dynamicvl", "demo-choice", "demo-dynbench"}
    # Every step runs again, but the models' replies come from the cache.
    shutil.rmtree("results")
    install("--force-reinstall", "--no-deps", f"dynaeval @ {urls['git']}")
    run("venv/bin/dynaeval", "run")
    assert read_csv(SCORES) == from_wheel


@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_conda_builds_a_back_ends_environment_and_runs_its_job(request, tmp_path):
    from stand_ins.grounding import save_sa2va

    request.addfinalizer(lambda: shutil.rmtree(tmp_path / "envs", ignore_errors=True))
    checkpoint = save_sa2va(Path("sa2va").absolute(), "Sa2VAChatModel")
    # Written as the environment's older transformers, and so the real checkpoints, have it.
    tokenizer = json.loads((checkpoint / "tokenizer_config.json").read_text())
    tokenizer["additional_special_tokens"] = tokenizer.pop("extra_special_tokens", [])
    (checkpoint / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    model = {"name": "sa2va", "backend": "sa2va", "model": str(checkpoint), "trust_remote_code": True}
    clips = {"name": "clips", "benchmark": "dynbench", "generate": {"count": 1, "frames": 4, "pixels": 64}}
    snakemake({"datasets": [clips], "models": [model]}, "--sdm", "conda", "--conda-prefix", "envs")

    (python,) = Path("envs").absolute().glob("*/bin/python")
    assert f"infer with {python}" in Path("results/logs/infer/sa2va/clips/1.log").read_text()
    packages = json.loads(run(python, "-m", "pip", "list", "--format=json", "--disable-pip-version-check"))
    pins = yaml.safe_load((ROOT / "envs/sa2va.yaml").read_text())["dependencies"][-1]["pip"]
    assert {f"{one['name']}=={one['version']}" for one in packages if one["name"] == "transformers"} & {*pins}
    assert {row["model"] for row in read_csv(SCORES)} == {"sa2va"}
