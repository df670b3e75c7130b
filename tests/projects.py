"""A small project of the user's own questions, and a model that answers them as it is told."""

import json
import re
import subprocess
import sys
from pathlib import Path

from fake_api import text_of
from PIL import Image

from dynaeval.storage.csv_files import write_csv

OPTIONS = ["fields", "a harbour", "forest"]
OWN = {"name": "own", "benchmark": "custom", "path": "own/table.csv"}


def key_of(number):
    return "ABC"[number % 3]


def write_questions(count=12, key_of=key_of, more=()):
    """Half in the subset `easy` and half in `hard`. `more` holds further rows."""
    Path("own").mkdir(exist_ok=True)
    rows = []
    for number in range(count):
        if not Path(f"own/{number}.png").exists():
            Image.new("RGB", (16, 12), (4 * number, 90, 40)).save(f"own/{number}.png")
        subset = "easy" if number < count / 2 else "hard"
        rows.append([f"q{number}", subset, f"{number}.png", f"Number {number}?", *OPTIONS, key_of(number)])
    header = ["id", "subset", "media", "question", "A", "B", "C", "answer"]
    write_csv(Path("own/table.csv"), header, [*rows, *more])
    return dict(OWN)


def number_in(body):
    """-1 for a call that only tries whether the server works."""
    return int(found[1]) if (found := re.search(r"Number (\d+)", text_of(body))) else -1


def served(api, name="m", **settings):
    return {"name": name, "backend": "openai", "model": name, "base_url": api.url, **settings}


def saved(name, **replies):
    """Predictions: for each subset, the reply to each numbered question."""
    Path("saved", name).mkdir(parents=True, exist_ok=True)
    for subset, texts in replies.items():
        lines = [json.dumps({"id": f"q{number}", "response": text}) for number, text in texts.items()]
        Path("saved", name, f"{subset}.jsonl").write_text("\n".join(lines))
    return {"name": name, "backend": "predictions", "path": f"saved/{name}"}


def dynaeval(*arguments, fails=False):
    program = "import sys; from dynaeval.cli import main; sys.exit(main())"
    line = [sys.executable, "-c", program, *arguments]
    run = subprocess.run(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert bool(run.returncode) == fails, run.stdout
    return run.stdout
