"""Put a model's replies in a file for each subset: from its shards, or from its saved outputs."""

import logging
from pathlib import Path

from msgspec.structs import replace

from dynaeval.benchmarks.saved import SavedFolder
from dynaeval.config import AnyEntry
from dynaeval.dataset import Dataset
from dynaeval.errors import Problems, UserError, too_many_failed
from dynaeval.files import read_records
from dynaeval.layout import REPLIES, shard_file
from dynaeval.media.masks import packed, packed_map
from dynaeval.models.base import Model, Predictions
from dynaeval.predictions import import_caveats, import_replies
from dynaeval.records import Item, Reply
from dynaeval.store import Answered, Key, read_items, write_by_subset

log = logging.getLogger(__name__)


def imported(model: Predictions, dataset: Dataset, saved: SavedFolder, items: list[Item]) -> dict[Key, Reply]:
    replies = import_replies(dataset.reader, saved, items, model.boxes)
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


def answered(model: Model, dataset: Dataset, shards: list[Path]) -> dict[Key, Reply]:
    replies = {line.key: line.reply for shard in shards for line in read_records(shard, Answered)}
    failures = [(reply.id, reply.finish_reason) for reply in replies.values() if reply.status == "failed"]
    if len(failures) > model.max_failed:
        # Each shard was within the limit. Without their files, the next run tries these items again.
        for number, shard in enumerate(shards, 1):
            for file in (shard, shard_file("answers", model.name, dataset.name, number)):
                file.unlink(missing_ok=True)
        raise too_many_failed(f"{model.name} on {dataset.name}", failures)
    return replies


def run(model: AnyEntry, dataset: Dataset, shards: list[Path]) -> None:
    items, about = list(read_items(dataset.name)), dict[str, object](model=model.reply_settings())
    if isinstance(model, Predictions):
        saved = SavedFolder(model.path)
        replies = imported(model, dataset, saved, items)
        about["caveats"] = import_caveats(dataset.reader, saved)
    else:
        assert isinstance(model, Model)
        replies = answered(model, dataset, shards)
    # In the items' order, so that the files are the same for any number of shards.
    keys = ((item.subset, item.id) for item in items)
    records = ((key[0], replies[key]) for key in keys if key in replies)
    write_by_subset(REPLIES / model.name / dataset.name, records, about)
