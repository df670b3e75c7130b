"""Where things are kept, from the working directory."""

from pathlib import Path

# Outside results/, so that deleting the results costs no model call and no download.
CACHE = Path("cache")
DATA = Path("data")

RESULTS = Path("results")
CHECKPOINTS = RESULTS / "checkpoints"
ITEMS = RESULTS / "items"  # <dataset>/items.jsonl
REPLIES = RESULTS / "replies"  # <model>/<dataset>/<subset>.jsonl
JUDGEMENTS = RESULTS / "judgements"  # <judge>/<model>/<dataset>.jsonl
SCORES = RESULTS / "scores"  # <model>/<dataset>/<subset>.jsonl
TABLES = RESULTS / "tables"
FIGURES = RESULTS / "figures"
LOGS = RESULTS / "logs"
