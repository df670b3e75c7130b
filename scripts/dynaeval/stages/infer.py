"""Get one shard's replies from a model, asking only for what the cache lacks."""

import logging

from dynaeval.aids.hints import read_hints
from dynaeval.asking import Asking, shard_of
from dynaeval.config import AnyModel, Protocol
from dynaeval.dataset import Dataset
from dynaeval.errors import no_judge_warning
from dynaeval.files import write_records
from dynaeval.layout import shard_file
from dynaeval.store import Answered, read_items


def run(model: AnyModel, dataset: Dataset, protocol: Protocol, shard: int, is_judged: bool = True) -> None:
    is_known_only_now = dataset.reader.written is None and shard == 1
    if (
        is_known_only_now
        and not is_judged
        and any(item.kind == "text" and model.attempts(item) for item in read_items(dataset.name))
    ):
        logging.getLogger(__name__).warning(no_judge_warning(dataset.name))
    hints = read_hints("hints", model, dataset.name, shard) if model.needs_hints else {}
    asking = Asking(model, dataset, protocol, hints)
    replies = asking.replies(lambda: shard_of(read_items(dataset.name), shard, model.shards))
    file = shard_file("answers", model.name, dataset.name, shard)
    write_records(file, (Answered(item.subset, reply) for item, reply in replies))
