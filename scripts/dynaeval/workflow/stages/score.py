"""Score one model's replies on one dataset."""

import shutil
from hashlib import sha256
from pathlib import Path

import msgspec

from dynaeval.config.dataset import Dataset
from dynaeval.records import Item, Key, Reply, Score
from dynaeval.scoring.coverage import rows_and_caveats
from dynaeval.scoring.grades import check_judge, with_grades
from dynaeval.scoring.items import score_items
from dynaeval.storage import results as stored
from dynaeval.storage.files import read_records, write_json, write_records
from dynaeval.storage.layout import results_path
from dynaeval.workflow.code import code_version

MASK_SCORES = Path(".snakemake/dynaeval/mask-scores")


def mask_scores(
    model: str, dataset: Dataset, items: list[Item], replies: dict[Key, Reply], threads: int
) -> list[Score]:
    """They are slow, so the last ones are kept by content: a new judge or matcher does not redo them."""
    if not (masks := [item for item in items if item.kind in ("mask", "change") and item.key in replies]):
        return []
    inputs = [code_version("dynaeval.scoring.items"), dataset.boundary_threshold, masks]
    key = sha256(msgspec.json.encode([inputs, [replies[item.key] for item in masks]])).hexdigest()
    file = MASK_SCORES / model / dataset.name / f"{key}.jsonl"
    if file.exists():
        return list(read_records(file, Score))
    shutil.rmtree(file.parent, ignore_errors=True)
    write_records(file, scores := score_items(masks, replies, threads, dataset.boundary_threshold))
    return scores


def run(
    model: str, dataset: Dataset, judges: dict[str, bool], has_matcher: bool = False, threads: int = 1
) -> None:
    """`judges` holds every judge of the config in order, and whether it graded this model."""
    items = list(stored.read_items(dataset.name))
    replies = stored.read_matched_replies(model, dataset.name, has_matcher)
    by_item = {score.key: score for score in mask_scores(model, dataset, items, replies, threads)}
    rest = [item for item in items if item.key not in by_item]
    by_item |= {score.key: score for score in score_items(rest, replies)}
    scores = [score for item in items if (score := by_item.get(item.key))]
    judgements = {
        judge: stored.read_judgements(judge, model, dataset.name) if graded else []
        for judge, graded in judges.items()
    }
    scores = with_grades(scores, items, judgements)
    folder = results_path("scores", model, dataset.name)
    stored.write_by_subset(folder, ((score.subset, score) for score in scores), {})
    checks = [check for judge, given in judgements.items() if (check := check_judge(judge, given))]
    rows, caveats = rows_and_caveats(dataset.reader, items, replies, scores)
    caveats = stored.read_imported_caveats(model, dataset.name) + caveats
    write_json(folder / stored.SUMMARY, stored.Summary(rows, checks, caveats))
