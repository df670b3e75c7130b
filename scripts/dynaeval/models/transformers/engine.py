"""Continuous batching: a finished reply leaves the batch at once, and the next request takes its slot."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from transformers import BatchFeature, GenerationConfig

from dynaeval.errors import Unanswered, UserError
from dynaeval.models.base import Answer
from dynaeval.models.chat import generated_reply, groups_of, prefetch
from dynaeval.models.failures import CannotTake, failed, limit_within
from dynaeval.models.hardware import dtype_name, enough_memory
from dynaeval.models.transformers.constraint import Schemas
from dynaeval.models.transformers.decoding import DecodingState
from dynaeval.models.transformers.inputs import Group, InputEncoder, Inputs
from dynaeval.models.transformers.prefix_cache import Sequence, can_share, prefill, shared_length, step
from dynaeval.models.transformers.unbatched import generate_unbatched
from dynaeval.records import Request

KV_CACHE_TOKENS_PER_SLOT = 2048  # the budget for shared prefixes, in tokens per batch slot
PROCESSOR_REFUSALS = (ValueError, TemplateError)
LESS_MEDIA = "lower `frames` or `max_pixels`, or the resolution under `processor`"


class Engine:
    def __init__(
        self, name: str, model: Any, processor: Any, options: dict[str, Any], batch_size: int
    ) -> None:
        self.name, self.model, self.batch_size = name, model, batch_size
        self.encoder = InputEncoder(name, processor, options)
        self.tokenizer = self.encoder.tokenizer
        shipped = model.generation_config
        stops = shipped.eos_token_id if isinstance(shipped.eos_token_id, list) else [shipped.eos_token_id]
        self.stops = sorted({*stops, self.tokenizer.eos_token_id} - {None})
        # Replaced whole: `generate` would take sampling settings from the checkpoint's config.
        model.generation_config = GenerationConfig(
            do_sample=False,
            bos_token_id=shipped.bos_token_id,
            decoder_start_token_id=shipped.decoder_start_token_id,
            eos_token_id=self.stops,
            pad_token_id=self.stops[0],
        )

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

    def start(self, group: Group, request: Request, prompt: list[int]) -> DecodingState:
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        limit = limit_within(request, len(prompt), context)
        constraint = self.schemas.start(request.schema, limit) if request.schema else None
        return DecodingState(request, prompt, group.seen_size, self.stops, constraint, limit)

    def finish(self, state: DecodingState) -> Answer:
        tokens = state.tokens[: state.limit]
        # Some chat templates open the thought. Without that tag, a cut-off one would pass for an answer.
        thinking = not state.constraint and self.text_of(state.prompt[-8:]).rstrip().endswith("<think>")
        return state.request, generated_reply(
            state.request,
            not state.ended,
            {"dtype": dtype_name(self.model.dtype)},
            text=("<think>" if thinking else "") + self.text_of(tokens),
            input_tokens=len(state.prompt),
            output_tokens=len(tokens),
            seconds=state.seconds,
            seen_size=state.seen_size,
        )

    @contextmanager
    def working_on(self, states: list[DecodingState]) -> Iterator[None]:
        began = time.perf_counter()
        with enough_memory(self.name, f"lower `batch_size`, or {LESS_MEDIA}"):
            yield
        for state in states:
            state.seconds += (time.perf_counter() - began) / len(states)

    def advance(self, batch: list[Sequence]) -> Iterator[Answer]:
        stepping, batch[:] = batch[:], []  # a step that fails leaves its sequences unfit to go on
        with self.working_on([sequence.state for sequence in stepping]):
            step(self.model, stepping)
        batch += [sequence for sequence in stepping if not sequence.state.done]
        yield from (self.finish(sequence.state) for sequence in stepping if sequence.state.done)

    def has_room(self, batch: list[Sequence], group: Group) -> bool:
        held = sum(prefix.positions.shape[-1] for prefix in {sequence.prefix for sequence in batch})
        return held + group.prefix["input_ids"].shape[-1] <= KV_CACHE_TOKENS_PER_SLOT * self.batch_size

    def admit(self, batch: list[Sequence], group: Group) -> Iterator[Answer]:
        """Add a group to the batch. Yields the replies that finish while it waits for room."""
        states = []
        for request, prompt in zip(group.requests, group.tokens, strict=True):
            try:
                states.append(self.start(group, request, prompt))
            except CannotTake as error:
                yield from failed([request], error)
        if not states:
            return
        if not all(can_share(self.model, group, state.prompt) for state in states):
            for state in states:
                try:
                    with self.working_on([state]):
                        generate_unbatched(
                            self.model, self.placed(group.inputs_for(state.request.text)), state
                        )
                    yield self.finish(state)
                except Unanswered as error:
                    yield from failed([state.request], error)
            return
        while batch and not self.has_room(batch, group):
            yield from self.advance(batch)
        prefix = None
        while prefix is None:
            try:
                with self.working_on(states):
                    prefix = prefill(self.model, self.placed(group.prefix))
            except Unanswered as error:
                if not batch:  # these media do not fit in memory even alone
                    yield from failed([state.request for state in states], error)
                    return
            while prefix is None and batch:  # free the memory, then try again
                yield from self.advance(batch)
        # Longest first, so that no long reply is left to run alone at the end.
        for state in sorted(states, key=lambda state: -state.limit):
            shared = shared_length(group, state.prompt)
            batch.append(Sequence(state, prefix, shared, state.prompt[shared:]))
            while len(batch) == self.batch_size:
                yield from self.advance(batch)

    def prepare(self, requests: list[Request]) -> Group | list[Answer]:
        try:
            return self.encoder.prepare(requests)
        except UserError as error:
            if not isinstance(error.__cause__, PROCESSOR_REFUSALS):
                raise
            return failed(requests, error)

    def answer(self, requests: Iterable[Request]) -> Iterator[Answer]:
        batch: list[Sequence] = []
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
