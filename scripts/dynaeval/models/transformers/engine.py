"""Keeps a batch of replies going: a finished one leaves at once, and the next request takes its place."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from transformers import BatchFeature, GenerationConfig

from dynaeval.errors import Unanswered, UserError
from dynaeval.models.base import Answer
from dynaeval.models.chat import GREEDY, groups_of, prefetch
from dynaeval.models.failures import CannotTake, failed, limit_within
from dynaeval.models.hardware import dtype_name, enough_memory
from dynaeval.models.transformers.alone import write_alone
from dynaeval.models.transformers.constraint import Schemas
from dynaeval.models.transformers.draft import Draft
from dynaeval.models.transformers.inputs import Group, Inputs, Prompter
from dynaeval.models.transformers.sharing import Branch, can_share, prefill, shared_length, step
from dynaeval.records import Reply, Request

# Further media wait while the stems in memory would hold more than this for each place in the batch.
STEM_TOKENS_A_PLACE = 2048
PROCESSOR_REFUSALS = (ValueError, TemplateError)
LESS_MEDIA = "lower `frames` or `max_pixels`, or the resolution under `processor`"


class Engine:
    def __init__(
        self, name: str, model: Any, processor: Any, options: dict[str, Any], batch_size: int
    ) -> None:
        self.name, self.model, self.batch_size = name, model, batch_size
        self.prompter = Prompter(name, processor, options)
        self.tokenizer = self.prompter.tokenizer
        shipped = model.generation_config
        stops = shipped.eos_token_id if isinstance(shipped.eos_token_id, list) else [shipped.eos_token_id]
        self.stops = sorted({*stops, self.tokenizer.eos_token_id} - {None})
        # A new one, since `generate` fills every option that a call leaves out from the checkpoint's.
        model.generation_config = GenerationConfig(
            do_sample=False,
            bos_token_id=shipped.bos_token_id,
            decoder_start_token_id=shipped.decoder_start_token_id,
            eos_token_id=self.stops,
            pad_token_id=self.stops[0],
        )
        self.details = {"dtype": dtype_name(model.dtype), "decoding": GREEDY}

    @cached_property
    def schemas(self) -> Schemas:
        return Schemas(self.tokenizer, self.model.config.get_text_config().vocab_size, self.stops)

    def placed(self, inputs: Inputs) -> Inputs:
        return BatchFeature(dict(inputs)).to(self.model.device, dtype=self.model.dtype)

    def text_of(self, tokens: list[int]) -> str:
        """Special tokens stay, since they mark thoughts and boxes."""
        silent = {*self.stops, self.tokenizer.bos_token_id, self.tokenizer.pad_token_id}
        kept = [token for token in tokens if token not in silent]
        return self.tokenizer.decode(kept, clean_up_tokenization_spaces=False)

    def start(self, group: Group, request: Request, prompt: list[int]) -> Draft:
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        limit = limit_within(request, len(prompt), context)
        constraint = self.schemas.start(request.schema, limit) if request.schema else None
        return Draft(request, prompt, group.seen_size, self.stops, constraint, limit)

    def finish(self, draft: Draft) -> Answer:
        tokens = draft.tokens[: draft.limit]
        # Some chat templates open the thought. Without that tag, a cut-off one would pass for an answer.
        thinking = not draft.constraint and self.text_of(draft.prompt[-8:]).rstrip().endswith("<think>")
        is_stuck = not draft.ended and len(tokens) < draft.request.max_new_tokens
        return draft.request, Reply(
            text=("<think>" if thinking else "") + self.text_of(tokens),
            status="ok" if draft.ended else "truncated",
            finish_reason="stop" if draft.ended else "length",
            input_tokens=len(draft.prompt),
            output_tokens=len(tokens),
            seconds=draft.seconds,
            seen_size=draft.seen_size,
            details=self.details | ({"no_more_room": True} if is_stuck else {}),
        )

    @contextmanager
    def working_on(self, drafts: list[Draft]) -> Iterator[None]:
        began = time.perf_counter()
        with enough_memory(self.name, f"lower `batch_size`, or {LESS_MEDIA}"):
            yield
        for draft in drafts:
            draft.seconds += (time.perf_counter() - began) / len(drafts)

    def advance(self, batch: list[Branch]) -> Iterator[Answer]:
        stepping, batch[:] = batch[:], []  # a step that fails leaves its branches unfit to go on
        with self.working_on([branch.draft for branch in stepping]):
            step(self.model, stepping)
        batch += [branch for branch in stepping if not branch.draft.done]
        yield from (self.finish(branch.draft) for branch in stepping if branch.draft.done)

    def has_room(self, batch: list[Branch], group: Group) -> bool:
        held = sum(stem.positions.shape[-1] for stem in {branch.stem for branch in batch})
        return held + group.stem["input_ids"].shape[-1] <= STEM_TOKENS_A_PLACE * self.batch_size

    def admit(self, batch: list[Branch], group: Group) -> Iterator[Answer]:
        """Add a group to the batch, and give the replies that had to finish to make room for it."""
        drafts = []
        for request, prompt in zip(group.requests, group.tokens, strict=True):
            try:
                drafts.append(self.start(group, request, prompt))
            except CannotTake as error:
                yield from failed([request], error)
        if not drafts:
            return
        if not all(can_share(self.model, group, draft.prompt) for draft in drafts):
            for draft in drafts:
                try:
                    with self.working_on([draft]):
                        write_alone(self.model, self.placed(group.inputs_for(draft.request.text)), draft)
                    yield self.finish(draft)
                except Unanswered as error:
                    yield from failed([draft.request], error)
            return
        while batch and not self.has_room(batch, group):
            yield from self.advance(batch)
        try:
            with self.working_on(drafts):
                stem = prefill(self.model, self.placed(group.stem))
        except Unanswered as error:
            if not batch:  # these media alone are too much for the memory
                yield from failed([draft.request for draft in drafts], error)
                return
            stem = None
        if stem is None:
            while batch:
                yield from self.advance(batch)
            yield from self.admit(
                batch, replace(group, requests=[d.request for d in drafts], tokens=[d.prompt for d in drafts])
            )
            return
        # The longest first, so that they run side by side while the short ones come and go.
        for draft in sorted(drafts, key=lambda draft: -draft.limit):
            shared = shared_length(group, draft.prompt)
            batch.append(Branch(draft, stem, shared, draft.prompt[shared:]))
            while len(batch) == self.batch_size:
                yield from self.advance(batch)

    def prepare(self, requests: list[Request]) -> Group | list[Answer]:
        try:
            return self.prompter.prepare(requests)
        except UserError as error:
            if not isinstance(error.__cause__, PROCESSOR_REFUSALS):
                raise
            return failed(requests, error)

    def answer(self, requests: Iterable[Request]) -> Iterator[Answer]:
        batch: list[Branch] = []
        failure = None
        try:
            for group in prefetch(self.prepare, groups_of(requests), ahead=1):
                yield from self.admit(batch, group) if isinstance(group, Group) else group
        except UserError as error:
            failure = error  # the replies under way are finished first
        while batch:
            yield from self.advance(batch)
        if failure:
            raise failure
