"""Have one judge grade one model's written answers, or import its saved judgements."""

from dynaeval.benchmarks.common.saved import SavedFolder
from dynaeval.benchmarks.common.saved_judgements import read_saved_judgements
from dynaeval.config import Protocol
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import AnyRow, ModelRow
from dynaeval.inference.judge import Judge, answer_cases, check_cases
from dynaeval.records import TextItem
from dynaeval.storage.files import write_records
from dynaeval.storage.layout import judgements_file
from dynaeval.storage.results import read_items, read_replies


def run(judge: AnyRow, row: AnyRow, dataset: Dataset, protocol: Protocol) -> None:
    replies = read_replies(row.name, dataset.name)
    items = [item for item in read_items(dataset.name) if isinstance(item, TextItem)]
    asked = [item for item in items if item.key in replies]
    if isinstance(judge, ModelRow):
        cases = [*answer_cases(asked, replies), *check_cases(items)] if asked else []
        judgements = Judge(judge, dataset, protocol).grade(cases)
    else:
        saved = SavedFolder(*row.source.local_files())
        judgements = list(read_saved_judgements(dataset.reader, saved, judge.name, asked))
    write_records(judgements_file(judge.name, row.name, dataset.name), judgements)
