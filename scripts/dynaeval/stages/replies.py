"""Put a model's replies in a file for each subset: from its shards, or from its saved outputs."""

import logging
from pathlib import Path

from msgspec.structs import replace

from dynaeval.benchmarks.saved import SavedFolder
from dynaeval.config import AnyEntry
from dynaeval.dataset import Dataset
from dynaeval.errors import Problems, UserError
from dynaeval.files import read_records
from dynaeval.layout import REPLIES
from dynaeval.media.masks import packed, packed_map
from dynaeval.models.base import Predictions
from dynaeval.predictions import import_replies
from dynaeval.records import Reply
from dynaeval.store import Answered, Key, read_items, write_by_subset

log = logging.getLogger(__name__)


def imported(model: Predictions, dataset: Dataset) -> dict[Key, Reply]:
    replies = import_replies(
        dataset.reader, SavedFolder(model.path), list(read_items(dataset.name)), model.boxes
    )
    if not replies:
        nothing = (
            f"{model.path}: holds no predictions for {dataset.name}; expected {dataset.reader.saved_form}"
        )
        if model.datasets and not (dataset.subsets or dataset.limit):
            raise UserError(nothing)
        log.warning(nothing)
    problems = Problems()
    for key, reply in replies.items():
        with problems.at():
            masks = reply.masks and {position: packed(mask) for position, mask in reply.masks.items()}
            replies[key] = replace(reply, masks=masks, change=reply.change and packed_map(reply.change))
    problems.raise_any()
    return replies


def run(model: AnyEntry, dataset: Dataset, shards: list[Path]) -> None:
    if isinstance(model, Predictions):
        replies = imported(model, dataset)
    else:
        replies = {line.key: line.reply for shard in shards for line in read_records(shard, Answered)}
    # In the items' order, so that the files are the same for any number of shards.
    keys = ((item.subset, item.id) for item in read_items(dataset.name))
    records = ((key[0], replies[key]) for key in keys if key in replies)
    write_by_subset(REPLIES / model.name / dataset.name, records, {"model": model.as_dict()})
