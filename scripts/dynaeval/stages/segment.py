"""Add masks to one shard's replies."""

from collections.abc import Iterator

from dynaeval.asking import shard_of
from dynaeval.config import AnyModel
from dynaeval.files import read_records, write_records
from dynaeval.layout import shard_file
from dynaeval.models.sam2 import Sam2
from dynaeval.records import Item, Reply
from dynaeval.segmenting import segmented
from dynaeval.store import Answered, read_items


def run(model: AnyModel, segmenter: Sam2, dataset: str, shard: int) -> None:
    def pairs() -> Iterator[tuple[Item, Reply]]:
        items = shard_of(read_items(dataset), shard, model.shards)
        for line in read_records(shard_file("answers", model.name, dataset, shard), Answered):
            yield next(item for item in items if (item.subset, item.id) == line.key), line.reply

    replies = segmented(model, segmenter, pairs)
    write_records(
        shard_file("masks", model.name, dataset, shard),
        (Answered(item.subset, reply) for item, reply in replies),
    )
