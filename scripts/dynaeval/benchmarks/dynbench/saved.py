"""From Dyn-Bench's saved outputs to replies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from dynaeval.benchmarks.common.fields import without_letters
from dynaeval.benchmarks.common.saved import text_reply
from dynaeval.benchmarks.common.video_masks import masks_by_object
from dynaeval.errors import UserError
from dynaeval.records import ChoiceItem, Item, Reply, Video
from dynaeval.storage.files import read_json


class SavedAnswer(Struct):
    question: str
    model_predict: str | None
    options: list[str] = []


def saved_answers(file: Path, items: Sequence[Item]) -> Iterator[Reply]:
    """The form has no ids, so records are matched by their text, and repeats by their order."""
    waiting: dict[str, list[SavedAnswer]] = defaultdict(list)
    for record in read_json(file, list[SavedAnswer]):
        waiting[record.question.strip()].append(record)
    for item in items:
        assert isinstance(item, ChoiceItem)
        records = waiting[item.question.strip()]
        if same := [
            saved for saved in records if not saved.options or without_letters(saved.options) == item.options
        ]:
            records.remove(same[0])
            yield text_reply(item, same[0].model_predict, file)


def saved_masks(folder: Path, items: Sequence[Item]) -> Iterator[Reply]:
    assert isinstance(items[0].media, Video)
    found = masks_by_object(folder, items[0].media)
    for item in items:
        key = item.metadata["object"]
        if key not in found and "" in found and item.metadata["objects"] > 1:
            raise UserError(f"{folder}: the task has several objects; name the files frame_0000_obj<k>.png")
        if masks := found.get(key) or found.get(""):
            yield Reply(id=item.id, masks=masks)
