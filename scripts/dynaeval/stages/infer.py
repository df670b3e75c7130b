"""Get one shard's replies from a model, asking only for what the cache lacks."""

from dynaeval.aids.hints import read_hints
from dynaeval.asking import Asking, shard_of
from dynaeval.config import AnyModel, Protocol
from dynaeval.dataset import Dataset
from dynaeval.files import write_records
from dynaeval.layout import shard_file
from dynaeval.store import Answered, read_items


def run(model: AnyModel, dataset: Dataset, protocol: Protocol, shard: int) -> None:
    hints = read_hints("hints", model, dataset.name, shard) if model.needs_hints else {}
    asking = Asking(model, dataset, protocol, hints)
    replies = asking.replies(lambda: shard_of(read_items(dataset.name), shard, model.shards))
    file = shard_file("answers", model.name, dataset.name, shard)
    write_records(file, (Answered(item.subset, reply) for item, reply in replies))
