"""The model's first look at each clip, before any question: its caption, and its boxes for the objects."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import ModelRow
from dynaeval.config.templates import SCALE_WORDS
from dynaeval.inference.aids.hints import Hint, Located, hint_key, subjects
from dynaeval.inference.cache import ReplyCache
from dynaeval.inference.requests import RequestBuilder
from dynaeval.inference.segmenting import prompts_of
from dynaeval.media.images import OVERLAY_COLOURS
from dynaeval.records import Item, MaskItem, Reply, Request, TextItem, Video
from dynaeval.scoring.reading.box_scale import with_box_scale
from dynaeval.scoring.reading.boxes import read_boxes
from dynaeval.scoring.reading.text import final_text
from dynaeval.settings import fill

MOST_OBJECTS = len(OVERLAY_COLOURS)
NAME_AFTER_BOX = re.compile(r"\d\s*\][ :,\"-]*(?:label\": ?\")?([^\W\d][\w -]{0,39})?")


def as_mask_task(item: Item) -> MaskItem:
    return MaskItem(
        id=f"the objects of {item.group}", subset="", group=item.group, media=item.media, masks={}
    )


class Looking:
    def __init__(self, row: ModelRow, dataset: Dataset) -> None:
        self.row, self.model, self.builder = row, row.model, RequestBuilder(row, dataset)

    def caption_request(self, item: Item) -> Request | None:
        if "caption" not in self.row.aids:
            return None
        task = TextItem(
            id=f"the caption of {item.group}",
            subset="",
            group=item.group,
            media=item.media,
            template="ask_caption",
            reference="",
            criteria=(),
        )
        return self.builder.request(task)

    def objects_request(self, item: Item) -> Request | None:
        if not (self.row.segments_for_aids and isinstance(item.media, Video)):
            return None
        scale = SCALE_WORDS[self.builder.box_scale]
        text = fill(self.builder.templates["ask_objects"], scale=scale, most=MOST_OBJECTS)
        return replace(self.builder.request(as_mask_task(item)), text=text)

    def requests(self, items: Iterable[Item]) -> Iterator[Request]:
        for item in subjects(self.row, items):
            yield from filter(None, [self.caption_request(item), self.objects_request(item)])

    def located(self, item: Item, reply: Reply) -> tuple[Located, ...]:
        task = as_mask_task(item)
        boxes = read_boxes(with_box_scale(reply, task, self.builder.box_scale, self.model.max_pixels)) or []
        names = NAME_AFTER_BOX.findall(final_text(reply.text))
        if len(names) != len(boxes):  # then there is no telling which name is whose
            names = [""] * len(boxes)
        named = {
            prompt: name.strip()
            for name, box in zip(names, boxes, strict=True)
            for prompt in prompts_of(task, [box], self.model)
        }
        return tuple(Located(name, *prompt) for prompt, name in named.items())[:MOST_OBJECTS]

    def hints(self, items: Callable[[], Iterable[Item]]) -> Iterator[Hint]:
        cache = ReplyCache(self.model)
        cache.fill(lambda: self.requests(items()), f"first look of {self.model.name}")
        for item in subjects(self.row, items()):
            hint = Hint(hint_key(self.row, item))
            if (request := self.caption_request(item)) and (reply := cache[request]).status != "refused":
                hint = replace(hint, caption=final_text(reply.text))
            if request := self.objects_request(item):
                hint = replace(hint, located=self.located(item, cache[request]))
            yield hint
