"""One run of the real workflow, which the tests of the tables, the figures and the page all look at."""

import contextlib
import json
from pathlib import Path

import pytest
from fake_api import FakeApi, text_of
from PIL import Image
from report.scripted import KEY, MARKUP, ODD_SUBSET, config_of, generated, scripted
from workflows import snakemake

from dynaeval.storage.csv_files import write_csv


def own_questions():
    Path("own").mkdir()
    rows = []
    for number in range(14):
        Image.new("RGB", (32, 24), (18 * number, 90, 40)).save(f"own/{number}.png")
        subset = ODD_SUBSET if number < 12 else "words"
        asked = ["yes", "no", "AB"[number % 2]] if number < 12 else ["", "", f"Place {number}."]
        rows.append([f"q{number}", subset, f"{number}.png", f"Number {number}? {MARKUP}", *asked])
    write_csv(Path("own/table.csv"), ["id", "subset", "media", "question", "A", "B", "answer"], rows)
    return {"name": "own", "benchmark": "custom", "path": "own/table.csv"}


def respond(body):
    text = text_of(body)
    if body["model"] == "chat":
        return "A" if "A. yes" in text else MARKUP
    quoted = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]
    grade = 5 if body["model"] == "lenient" or quoted["answer"] == quoted["reference"] else 1
    return json.dumps({"COR": {"reason": f"Because {MARKUP}", "grade": grade}})


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    folder, size = tmp_path_factory.mktemp("report"), {"count": 2, "pixels": 96, "dates": 2, "frames": 4}
    with contextlib.chdir(folder), FakeApi(respond) as api, pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPORT_TEST_KEY", KEY)
        datasets = [generated(benchmark, **size) for benchmark in ("dynamicvl", "choice", "dynbench")]
        able = scripted("able", 0.8, datasets) | {"datasets": [block["name"] for block, _ in datasets]}
        letters = scripted("letters_only", 0.4, datasets[1:2], ["choice"]) | {"datasets": ["choice"]}
        config = config_of(datasets, [able, letters])
        config["datasets"][2] = {"name": "dynbench", "benchmark": "dynbench", "generate": size}
        config["datasets"].append(own_questions())
        config["judges"][0]["datasets"] = ["dynamicvl"]
        served = {
            "backend": "openai",
            "base_url": api.url,
            "api_key_env": "REPORT_TEST_KEY",
            "datasets": ["own"],
        }
        config["models"].append(served | {"name": "chat", "model": "chat", "blind": True})
        config["judges"] += [served | {"name": name, "model": name} for name in ("strict", "lenient")]
        snakemake(config, target="results/report.html")
        snakemake(config, "--report", "snakemake.html", target="results/report.html")
    return folder / "results"
