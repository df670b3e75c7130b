"""An interpreter for jobs, in which the transformers back end loads nothing and acts out its model's name."""

import ctypes
import json
import os
import runpy
import signal
import sys
import time
from pathlib import Path

script = Path(sys.argv[1])
sys.path.insert(0, str(script.parent))

from dynaeval.models.base import Model  # noqa: E402
from dynaeval.models.transformers import Transformers  # noqa: E402
from dynaeval.records import Reply  # noqa: E402


def answer(model, requests):
    if model.name == "crashes":
        print("what vLLM logs")
        os.write(2, b"last words of a library\n")
        ctypes.string_at(0)
    if model.name == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if model.name == "hangs" and not Path("hung").exists():  # the first time only
        Path("hung").write_text(str(os.getpid()))
        time.sleep(600)
    started = time.time()
    if model.name == "meets":  # goes on only once another job of this model is running too
        Path(f"{os.getpid()}.here").touch()
        while len(list(Path().glob("*.here"))) < 2 and time.time() < started + 30:
            time.sleep(0.02)
    yield from ((request, Reply(text="A")) for request in requests)
    seen = {name: os.getenv(name) for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")}
    with Path("jobs.jsonl").open("a") as file:
        print(json.dumps({"model": model.name, "start": started, "end": time.time(), **seen}), file=file)


Transformers.answer, Transformers.loaded, Transformers.packages = answer, Model.loaded, ()
sys.argv = sys.argv[1:]
runpy.run_path(str(script), run_name="__main__")
