"""Make the hints for one shard's clips: the model's captions, with masks and the cognitive map."""

from itertools import chain

from dynaeval.aids.hints import Hint, hint_key, read_hints, subjects
from dynaeval.aids.mapping import Mapper
from dynaeval.asking import prompter_for, shard_of
from dynaeval.config import AnyModel
from dynaeval.dataset import Dataset
from dynaeval.files import write_records
from dynaeval.layout import shard_file
from dynaeval.models.depth import Depth
from dynaeval.models.sam2 import Sam2
from dynaeval.records import Video
from dynaeval.store import read_items


def run(model: AnyModel, dataset: Dataset, shard: int, segmenter: Sam2 | None, depth: Depth | None) -> None:
    looks = read_hints("looks", model, dataset.name, shard) if model.looks_first else {}
    clips, finished = [], []
    for item in subjects(model, shard_of(read_items(dataset.name), shard, model.shards)):
        key = hint_key(model, item)
        look = looks[key] if model.looks_first else Hint(key)
        if model.uses_masks and isinstance(item.media, Video):
            clips.append((item.media, look))
        else:
            finished.append(look)
    mapper = Mapper(model, prompter_for(model, dataset).templates, segmenter, depth)
    mapped = mapper.hints(clips, dataset) if clips else ()
    write_records(shard_file("hints", model.name, dataset.name, shard), chain(finished, mapped))
