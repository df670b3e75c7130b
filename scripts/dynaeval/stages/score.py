"""Score one model's replies on one dataset."""

from dynaeval.dataset import Dataset
from dynaeval.files import read_records
from dynaeval.layout import SCORES, run_file
from dynaeval.records import Score
from dynaeval.scoring.coverage import rows_and_caveats
from dynaeval.scoring.grades import check_judge, with_grades
from dynaeval.scoring.items import score_items
from dynaeval.store import (
    Summary,
    read_imported_caveats,
    read_items,
    read_judgements,
    read_matched_replies,
    write_by_subset,
    write_summary,
)


def run(
    model: str, dataset: Dataset, judges: dict[str, bool], has_matcher: bool = False, has_masks: bool = False
) -> None:
    """`judges` holds every judge of the config in order, and whether it graded this model."""
    items, replies = list(read_items(dataset.name)), read_matched_replies(model, dataset.name, has_matcher)
    of_masks = read_records(run_file("mask_scores", model, dataset.name), Score) if has_masks else ()
    by_item = {(score.subset, score.id): score for score in of_masks}
    rest = [item for item in items if (item.subset, item.id) not in by_item]
    by_item |= {(score.subset, score.id): score for score in score_items(rest, replies)}
    scores = [score for item in items if (score := by_item.get((item.subset, item.id)))]
    judgements = {
        judge: read_judgements(judge, model, dataset.name) if graded else []
        for judge, graded in judges.items()
    }
    scores = with_grades(scores, items, judgements)
    write_by_subset(SCORES / model / dataset.name, ((score.subset, score) for score in scores), {})
    checks = [check for judge, given in judgements.items() if (check := check_judge(judge, given))]
    rows, caveats = rows_and_caveats(dataset.reader, items, replies, scores)
    write_summary(
        model, dataset.name, Summary(rows, checks, read_imported_caveats(model, dataset.name) + caveats)
    )
