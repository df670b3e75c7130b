"""One model on one dataset: its requests in media order, and its replies from the cache."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby

from msgspec.structs import replace

from dynaeval.aids.hints import Hint, hint_key, hints_so_far, takes_hint, with_hint
from dynaeval.aids.looking import Looking
from dynaeval.cache import ReplyCache
from dynaeval.config import Protocol
from dynaeval.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.models.base import Model
from dynaeval.prompts.requests import MAX_NEW_TOKENS, Prompter
from dynaeval.prompts.templates import TEMPLATES
from dynaeval.reading.box_scale import with_box_scale
from dynaeval.records import ChoiceItem, Item, Reply, Request

# Stands in while requests are only counted. No request with it is ever sent, so none is in the cache.
HINT_TO_COME = Hint("", map="(a hint that is yet to be made)")


def prompter_for(model: Model, dataset: Dataset) -> Prompter:
    family, asked = model.family, model.max_new_tokens
    limits = {kind: tokens + family.thinking_tokens for kind, tokens in MAX_NEW_TOKENS.items()}
    limits = dict.fromkeys(limits, asked) if isinstance(asked, int) else limits | (asked or {})
    templates = TEMPLATES | dataset.prompts | model.prompts
    if "cot" in model.aids:
        templates |= {"choice": templates["cot"], "several": templates["cot_several"]}
        limits["choice"] += model.cot_tokens
    return Prompter(
        templates=templates,
        frames=model.frames,
        max_pixels=model.max_pixels,
        max_new_tokens=limits,
        soft_limits=[kind for kind, limit in limits.items() if limit and not model.limit_is_set(kind)],
        most_dates=model.as_dict().get("frames") if model.frames != "all" else None,
        system=model.system,
        box_scale=model.boxes or family.boxes,
        makes_masks=model.makes_masks,
        blind=model.blind,
        shuffle_frames=model.shuffle_frames,
    )


def shard_of(items: Iterable[Item], shard: int, shards: int) -> Iterator[Item]:
    """Clips and sites are dealt out whole, in turn. Shards count from 1."""
    for number, (_, group) in enumerate(groupby(items, lambda item: item.group)):
        if number % shards == shard - 1:
            yield from group


class Asking:
    def __init__(
        self,
        model: Model,
        dataset: Dataset,
        protocol: Protocol = "default",
        hints: Mapping[str, Hint] | None = None,
    ) -> None:
        """Without `hints`, those that the workflow has made so far are used."""
        self.model, self.dataset, self.protocol = model, dataset, protocol
        self.prompter = prompter_for(model, dataset)
        self.hints = hints_so_far(model, dataset.name) if hints is None else hints

    def hint(self, item: Item) -> Hint | None:
        if not takes_hint(self.model, item):
            return None
        return self.hints.get(hint_key(self.model, item), HINT_TO_COME)

    def first_look(self, items: Iterable[Item]) -> Iterator[Request]:
        """What the model is asked in order to make the hints."""
        return Looking(self.model, self.prompter).requests(items)

    def request(self, item: Item) -> Request:
        request = self.prompter.request(item)
        if hint := self.hint(item):
            context = with_hint(request.context, item, hint, self.model, self.prompter.templates)
            request = replace(request, context=context)
        if self.protocol == "default":
            return request
        from dynaeval.protocol.requests import published_request

        return published_request(self.dataset.benchmark, item, self.model, request)

    def requests_for(self, item: Item) -> list[Request]:
        """The item as it stands, then each rotation of its options if the model is asked those too."""
        turns = len(item.options) if self.model.circular and isinstance(item, ChoiceItem) else 1
        rotated = [item.rotated(places) for places in range(1, turns) if isinstance(item, ChoiceItem)]
        return [self.request(one) for one in (item, *rotated)]

    def requests(self, items: Iterable[Item]) -> Iterator[Request]:
        """Those that share their media come side by side."""
        for _, group in groupby(filter(self.model.attempts, items), lambda item: item.group):
            by_context: dict[object, list[Request]] = {}
            for request in (request for item in group for request in self.requests_for(item)):
                by_context.setdefault((request.system, request.context), []).append(request)
            yield from (request for alike in by_context.values() for request in alike)

    def replies(self, items: Callable[[], Iterable[Item]]) -> Iterator[tuple[Item, Reply]]:
        if self.model.needs_hints and any(self.hint(item) is HINT_TO_COME for item in items()):
            raise UserError(f"{self.model.name}: its hints are out of date; delete results/shards/hints")
        cache = ReplyCache(self.model)
        cache.fill(lambda: self.requests(items()), f"{self.model.name} on {self.dataset.name}")
        for item in filter(self.model.attempts, items()):
            first, *rotations = (
                self._stamped(cache[request], request) for request in self.requests_for(item)
            )
            reply = replace(first, id=item.id, rotations=tuple(rotations))
            if self.model.aids:
                reply = replace(reply, details=reply.details | {"aids": self._aids_given(item)})
            yield item, with_box_scale(reply, item, self.prompter.box_scale, self.model.max_pixels)

    def _aids_given(self, item: Item) -> list[str]:
        hint = self.hint(item) or Hint("")
        given = {"cot": item.kind == "choice", "caption": hint.caption, "cognitive_map": hint.map}
        return [aid for aid in self.model.aids if given.get(aid, hint.tinted)]

    def _stamped(self, reply: Reply, request: Request) -> Reply:
        shown = [
            part if isinstance(part, str) else f"<{type(part).__name__.lower()}>" for part in request.context
        ]
        prompt = "\n".join(filter(None, [request.system, *shown, request.text]))
        return replace(reply, prompt=prompt, cost=self.model.cost(reply))
