"""Score one model's masks and change maps. They are slow, so a new judge does not redo them."""

from dynaeval.scoring.items import score_items
from dynaeval.storage.files import write_records
from dynaeval.storage.layout import run_file
from dynaeval.storage.results import read_items, read_replies


def run(model: str, dataset: str, threads: int = 1) -> None:
    items = [item for item in read_items(dataset) if item.kind in ("mask", "change")]
    scores = score_items(items, read_replies(model, dataset), threads) if items else []
    write_records(run_file("mask_scores", model, dataset), scores)
