"""Score one model's replies on one dataset."""

from dynaeval.config.dataset import Dataset
from dynaeval.records import Score
from dynaeval.scoring.coverage import rows_and_caveats
from dynaeval.scoring.grades import check_judge, with_grades
from dynaeval.scoring.items import score_items
from dynaeval.storage import results as stored
from dynaeval.storage.files import read_records, write_json
from dynaeval.storage.layout import results_path, run_file


def run(
    model: str, dataset: Dataset, judges: dict[str, bool], has_matcher: bool = False, has_masks: bool = False
) -> None:
    """`judges` holds every judge of the config in order, and whether it graded this model."""
    items, replies = (
        list(stored.read_items(dataset.name)),
        stored.read_matched_replies(model, dataset.name, has_matcher),
    )
    of_masks = read_records(run_file("mask_scores", model, dataset.name), Score) if has_masks else ()
    by_item = {score.key: score for score in of_masks}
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
