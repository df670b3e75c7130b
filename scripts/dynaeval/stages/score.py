"""Score one model's replies on one dataset."""

from dynaeval.dataset import Dataset
from dynaeval.layout import SCORES
from dynaeval.scoring.grades import check_judge, with_grades
from dynaeval.scoring.items import score_items
from dynaeval.scoring.summary import summarise
from dynaeval.store import Summary, read_items, read_judgements, read_replies, write_by_subset, write_summary


def run(model: str, dataset: Dataset, judges: dict[str, bool], threads: int = 1) -> None:
    """`judges` holds every judge of the config in order, and whether it graded this model."""
    items, form = list(read_items(dataset.name)), dataset.reader
    judgements = {
        judge: read_judgements(judge, model, dataset.name) if graded else []
        for judge, graded in judges.items()
    }
    scores = with_grades(score_items(items, read_replies(model, dataset.name), threads), items, judgements)
    write_by_subset(SCORES / model / dataset.name, ((score.subset, score) for score in scores), {})
    checks = [check for judge, own in judgements.items() if (check := check_judge(judge, own))]
    write_summary(model, dataset.name, Summary(summarise(scores, form.rollups, form.subsets), checks))
