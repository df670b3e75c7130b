"""Get one shard's replies from a model, asking only for what the cache lacks."""

import logging

from dynaeval.config import Protocol
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import AnyModelRow
from dynaeval.errors import no_judge_warning
from dynaeval.inference.aids.hints import read_hints
from dynaeval.inference.asking import Asking, shard_of
from dynaeval.storage.layout import shard_file
from dynaeval.storage.results import read_items, write_answered


def run(
    row: AnyModelRow, dataset: Dataset, protocol: Protocol, shard: int, warn_of_text: bool = False
) -> None:
    if warn_of_text and any(item.kind == "text" and row.attempts(item) for item in read_items(dataset.name)):
        logging.getLogger(__name__).warning(no_judge_warning(dataset.name))
    hints = read_hints("hints", row, dataset.name, shard) if row.needs_hints else {}
    asking = Asking(row, dataset, protocol, hints)
    replies = asking.replies(lambda: shard_of(read_items(dataset.name), shard, row.model.shards))
    write_answered(shard_file("answers", row.name, dataset.name, shard), replies)
