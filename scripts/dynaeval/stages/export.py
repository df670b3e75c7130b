"""Write one model's replies, masks and judgements in the benchmark's saved-output form."""

from dynaeval.dataset import Dataset
from dynaeval.judging.saved import write_saved_judgements
from dynaeval.layout import EXPORTS
from dynaeval.predictions import export_replies
from dynaeval.store import read_items, read_judgements, read_replies


def run(model: str, dataset: Dataset, judges: dict[str, bool]) -> None:
    folder, items = EXPORTS / model / dataset.name, list(read_items(dataset.name))
    export_replies(dataset.reader, folder, items, read_replies(model, dataset.name))
    for judge in filter(judges.get, judges):
        write_saved_judgements(folder, judge, read_judgements(judge, model, dataset.name))
