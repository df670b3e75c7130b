"""Write one model's replies, masks and judgements in the benchmark's saved-output form."""

from typing import Any

from msgspec import convert

from dynaeval.benchmarks.common.predictions import export_replies
from dynaeval.benchmarks.common.saved_judgements import write_saved_judgements
from dynaeval.config.dataset import Dataset
from dynaeval.records import Caveat
from dynaeval.storage.layout import results_path
from dynaeval.storage.results import (
    data_caveats,
    read_imported_caveats,
    read_items,
    read_judgements,
    read_matched_replies,
)


def run(
    model: str, dataset: Dataset, judges: dict[str, bool], has_matcher: bool, caveats: list[dict[str, Any]]
) -> None:
    folder, items = results_path("exports", model, dataset.name), list(read_items(dataset.name))
    marks = [*convert(caveats, list[Caveat]), *data_caveats(dataset.name)]
    marks += read_imported_caveats(model, dataset.name)
    replies = read_matched_replies(model, dataset.name, has_matcher)
    export_replies(dataset.reader, folder, items, replies, list(dict.fromkeys(marks)))
    for judge in filter(judges.get, judges):
        write_saved_judgements(dataset.reader, folder, judge, read_judgements(judge, model, dataset.name))
