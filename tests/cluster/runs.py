"""What the tests of this folder share."""

import json
import os
import shlex
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from fake_api import completion, text_of
from workflows import ROOT, command

CHOICE = {"name": "choice", "benchmark": "choice", "generate": {"count": 1, "pixels": 64}}
TOWNS = {"name": "towns", "benchmark": "dynamicvl", "generate": {"count": 2, "dates": 2, "pixels": 64}}
SCORES = "results/tables/scores.csv"
OUTPUT = Path("output.txt")


def answer(body, delay=0):
    """Differs from request to request, so that a reply in the wrong place changes the scores."""
    number = zlib.crc32(json.dumps(body["messages"]).encode())
    if "response_format" in body:
        criteria = body["response_format"]["json_schema"]["schema"]["properties"]
        grades = {code: {"reason": "So it is.", "grade": number % 6} for code in criteria}
        return completion(json.dumps(grades), delay=delay)
    return completion("ABC"[number % 3] if "A." in text_of(body) else f"It grew by {number}.", delay=delay)


def api_model(api, name="api", **settings):
    return {"name": name, "backend": "openai", "model": name, "base_url": api.url, **settings}


def executable(name, script):
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def stand_in(name, **settings):
    """A model with weights, as far as the workflow can tell. See stand_in_model.py."""
    Path(name).mkdir(exist_ok=True)
    if not Path(name, "weights").exists():
        Path(name, "weights").write_text(name)
    line = shlex.join([sys.executable, str(Path(__file__).with_name("stand_in_model.py"))])
    python = executable("python", f'exec {line} "$@"')
    return {"name": name, "backend": "transformers", "model": f"./{name}", "python": python, **settings}


@contextmanager
def running(config, *arguments, target=SCORES):
    """The workflow in the background, in a process group of its own."""
    Path("my.yaml").write_text(yaml.safe_dump(config))
    with OUTPUT.open("w") as output:
        line = command(target, *arguments, "--configfile", "my.yaml")
        run = subprocess.Popen(line, stdout=output, stderr=output, start_new_session=True)
    try:
        yield run
    finally:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, 9)
        run.wait()


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, OUTPUT.read_text() if OUTPUT.exists() else "timed out"
        time.sleep(0.01)
    return found


def cached_keys(folder="."):
    """One for each whole line of the cache, so a request that was stored twice shows twice."""
    texts = [file.read_bytes() for file in Path(folder).glob("cache/replies-*/*/*.jsonl")]
    return sorted(json.loads(line)["key"] for text in texts for line in text.split(b"\n")[:-1])


def ran_inside(request, *wrapper):
    """Run the calling test again under `wrapper`. False in that second run, which does the work."""
    if os.getenv("TEST_IS_WRAPPED"):
        return False
    line = [*wrapper, sys.executable, "-m", "pytest", "-m", "", "-s", "-p", "no:cacheprovider"]
    line += [f"--basetemp={Path('inside').absolute()}", request.node.nodeid]
    subprocess.run(line, cwd=ROOT, env=os.environ | {"TEST_IS_WRAPPED": "1"}, check=True)
    return True
