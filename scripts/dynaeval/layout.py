"""Where things are kept, all but the first from the working directory."""

import re
from pathlib import Path

# The folder of the Snakefile: inside the package when it is installed from a wheel, else the checkout.
_PACKAGED = Path(__file__).parent / "packaged"
WORKFLOW = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2]

# Outside results/, so that deleting the results costs no model call and no download.
CACHE = Path("cache")
DATA = Path("data")

RESULTS = Path("results")
CHECKPOINTS = RESULTS / "checkpoints"
ITEMS = RESULTS / "items"  # <dataset>/items.jsonl
AUDIT = RESULTS / "audit"  # <dataset>.csv
REPLIES = RESULTS / "replies"  # <model>/<dataset>/<subset>.jsonl
JUDGEMENTS = RESULTS / "judgements"  # <judge>/<model>/<dataset>.jsonl
SCORES = RESULTS / "scores"  # <model>/<dataset>/<subset>.jsonl
EXPORTS = RESULTS / "exports"  # <model>/<dataset>/
TABLES = RESULTS / "tables"
FIGURES = RESULTS / "figures"
LOGS = RESULTS / "logs"


def shard_file(stage: str, model: str, dataset: str, shard: int) -> Path:
    return RESULTS / "shards" / stage / model / dataset / f"{shard}.jsonl"


def run_file(stage: str, model: str, dataset: str) -> Path:
    """A stage's output that is not split into shards."""
    return RESULTS / "shards" / stage / model / f"{dataset}.jsonl"


def judgements_file(judge: str, model: str, dataset: str) -> Path:
    return JUDGEMENTS / judge / model / f"{dataset}.jsonl"


def safe_name(name: str) -> str:
    """A subset or an id as one file name, which cannot climb out of a folder or hide in it."""
    return re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|%]', lambda found: f"%{ord(found[0]):02X}", name)


def subset_file(folder: Path, subset: str) -> Path:
    return folder / f"{safe_name(subset)}.jsonl"
