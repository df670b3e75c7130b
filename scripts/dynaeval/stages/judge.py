"""Have one judge grade one model's written answers, or import its saved judgements."""

from dynaeval.benchmarks.saved import SavedFolder
from dynaeval.config import AnyEntry
from dynaeval.files import write_records
from dynaeval.judging.judge import answer_cases, check_cases, judge_cases
from dynaeval.judging.saved import read_saved_judgements
from dynaeval.layout import judgements_file
from dynaeval.models.base import Model, Predictions
from dynaeval.records import Judgement, TextItem
from dynaeval.store import read_items, read_replies


def run(judge: AnyEntry, model: AnyEntry, dataset: str, published: bool) -> None:
    replies = read_replies(model.name, dataset)
    items = [item for item in read_items(dataset) if isinstance(item, TextItem)]
    own = [item for item in items if (item.subset, item.id) in replies]
    judgements: list[Judgement] = []
    if own and isinstance(judge, Model):
        cases = [*answer_cases(own, replies), *check_cases(items)]
        judgements = judge_cases(judge, cases, published)
    elif isinstance(model, Predictions):
        judgements = list(read_saved_judgements(SavedFolder(model.path), judge.name, own))
    write_records(judgements_file(judge.name, model.name, dataset), judgements)
