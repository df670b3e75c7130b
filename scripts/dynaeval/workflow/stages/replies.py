"""Put a model's replies in a file for each subset: from its shards, or from its saved outputs."""

import logging
from pathlib import Path

from msgspec.structs import replace

from dynaeval.benchmarks.common.predictions import import_caveats, import_replies
from dynaeval.benchmarks.common.saved import SavedFolder
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import AnyRow, Row
from dynaeval.errors import Problems, UserError, too_many_failed
from dynaeval.media.masks import packed, packed_map
from dynaeval.models.base import Model
from dynaeval.models.predictions import Predictions
from dynaeval.records import ChangeItem, Item, Key, Reply
from dynaeval.settings import Effect
from dynaeval.storage.files import read_records
from dynaeval.storage.layout import results_path, shard_file
from dynaeval.storage.results import Answered, read_items, write_by_subset

log = logging.getLogger(__name__)


def imported(row: Row, dataset: Dataset, saved: SavedFolder, items: list[Item]) -> dict[Key, Reply]:
    replies = import_replies(dataset.reader, saved, items, row.source.boxes)
    if not replies:
        nothing = (
            f"{saved.root}: holds no predictions for {dataset.name}; expected {dataset.reader.saved_form}"
        )
        if row.datasets and not (dataset.subsets or dataset.limit):
            raise UserError(nothing)
        log.warning(nothing)
    problems, classes = Problems(), {item.key: item.classes for item in items if isinstance(item, ChangeItem)}
    for key, reply in replies.items():
        with problems.at():
            masks = reply.masks and {position: packed(mask) for position, mask in reply.masks.items()}
            replies[key] = replace(
                reply, masks=masks, change=reply.change and packed_map(reply.change, classes.get(key, ()))
            )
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
    return {key: with_cost(reply, model) for key, reply in replies.items()}


def with_cost(reply: Reply, model: Model) -> Reply:
    return replace(
        reply, cost=model.cost(reply), rotations=tuple(with_cost(turn, model) for turn in reply.rotations)
    )


def run(row: AnyRow, dataset: Dataset, shards: list[Path]) -> None:
    model, items = row.source, list(read_items(dataset.name))
    about: dict[str, object] = {"model": {"name": row.name} | row.without(Effect.RUNNING)}
    if isinstance(model, Predictions):
        saved = SavedFolder(model.path)
        replies = imported(row, dataset, saved, items)
        about["caveats"] = import_caveats(dataset.reader, saved)
    else:
        assert isinstance(model, Model)
        replies = answered(model, dataset, shards)
    # In the items' order, so that the files are the same for any number of shards.
    keys = (item.key for item in items)
    records = ((key[0], replies[key]) for key in keys if key in replies)
    write_by_subset(results_path("replies", row.name, dataset.name), records, about)
