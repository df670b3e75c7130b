"""Get a model's captions, and its boxes for the objects, for one shard's clips."""

from dynaeval.aids.looking import Looking
from dynaeval.asking import prompter_for, shard_of
from dynaeval.config import AnyModel
from dynaeval.dataset import Dataset
from dynaeval.files import write_records
from dynaeval.layout import shard_file
from dynaeval.store import read_items


def run(model: AnyModel, dataset: Dataset, shard: int) -> None:
    looking = Looking(model, prompter_for(model, dataset))
    hints = looking.hints(lambda: shard_of(read_items(dataset.name), shard, model.shards))
    write_records(shard_file("looks", model.name, dataset.name, shard), hints)
