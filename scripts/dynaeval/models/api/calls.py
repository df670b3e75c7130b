"""Concurrent calls to a chat-completions server, and what to do when they fail."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from copy import copy

import openai
from msgspec.structs import replace

from dynaeval.errors import Unanswered
from dynaeval.models.api.completions import (
    Bodies,
    limit_in,
    read_completion,
    text_messages,
    was_cut_off_reasoning,
)
from dynaeval.models.api.connection import REJECTED, Connection, message_of, status_of, will_never_pass
from dynaeval.models.api.finish_reasons import REFUSED
from dynaeval.models.base import Answer
from dynaeval.models.chat import Message, prefetch
from dynaeval.records import Reply, Request

FAILURES_IN_A_ROW = 10  # then one minimal call tells bad items from a bad server
NAMED_ITEMS = 5
ABOUT_THE_LIMIT = re.compile(r"tokens|context|max_model_len", re.IGNORECASE)
TOO_LARGE = (
    "if it is too large, lower `frames`, `max_pixels` or `max_new_tokens`, or set `image_format: jpeg`"
)

Job = tuple[Request, list[Message]]


def is_rejection(error: openai.APIError) -> bool:
    """Whether the fault lies in the request. Some servers give a 400 for a retired model too."""
    if not isinstance(error, openai.APIStatusError):
        return False
    return error.status_code in REJECTED and not will_never_pass(error.response)


class Caller:
    """Asks one request, and adapts the bodies to what the server shows that it takes."""

    def __init__(self, connection: Connection, bodies: Bodies) -> None:
        self.connection, self.bodies = connection, bodies

    async def ask(self, request: Request, messages: list[Message]) -> Reply:
        bodies, started = self.bodies, time.perf_counter()
        decoding = bodies.decoding(request)
        try:
            reply = read_completion(await self.connection.post(bodies.body(messages, decoding)))
        except openai.APIStatusError as error:
            if not is_rejection(error):
                raise
            if REFUSED.search(code := str(error.code)):
                return Reply(status="refused", finish_reason=code)
            said = message_of(error)
            if "maxLength" in said:  # Azure's structured output lacks it
                bodies.refused.add("maxLength")
            if bodies.decoding(request) != decoding:
                return await self.ask(request, messages)
            is_ours = "temperature" in decoding and "temperature" not in bodies.model.options
            if is_ours and "temperature" in str(error.param or said).lower():
                return await self._ask_without_temperature(request, messages)
            limit = limit_in(decoding)
            if limit and bodies.may_drop_limit(request) and ABOUT_THE_LIMIT.search(said):
                return await self._ask_without_limit(request, messages, limit)
            raise
        if was_cut_off_reasoning(reply):
            bodies.reasons = True
            if bodies.decoding(request) != decoding:
                return await self.ask(request, messages)
        decoding.pop("response_format", None)
        details = reply.details | {"decoding": decoding}
        if reply.status == "truncated" and not limit_in(decoding):
            details["no_more_room"] = True
        return replace(reply, seconds=time.perf_counter() - started, details=details)

    async def _ask_without_temperature(self, request: Request, messages: list[Message]) -> Reply:
        """Later calls drop it only if this one passes, since an error may merely quote the request."""
        trial = copy(self.bodies)
        trial.refused, trial.reasons = trial.refused | {"temperature"}, True
        reply = await Caller(self.connection, trial).ask(request, messages)
        self.bodies.refused |= trial.refused
        self.bodies.reasons = True
        return reply

    async def _ask_without_limit(self, request: Request, messages: list[Message], limit: int) -> Reply:
        reply = await self.ask(replace(request, max_new_tokens=0), messages)
        # If a long prompt filled the context, a short one with no limit could run on for all of it.
        prompt_was_short = (reply.input_tokens or 0) <= limit
        if prompt_was_short and reply.status != "refused":
            self.bodies.refused_limit = min(limit, self.bodies.refused_limit)
        return reply


class Round:
    """Asks many requests at once. An item counts as failed only once the server has answered another call."""

    def __init__(self, label: str, caller: Caller) -> None:
        self.label, self.caller, self.connection = label, caller, caller.connection
        self.turn, self.answers = asyncio.Lock(), asyncio.Queue[Answer | None]()
        self.rejected: list[tuple[Job, openai.APIError]] = []  # with a 4xx: the item's fault, or a setting's
        self.crashed: list[tuple[Job, openai.APIError]] = []  # with a 500: the item's fault, or an outage
        self.unanswered: defaultdict[str, list[str]] = defaultdict(list)  # items, by cause
        self.last_failed: Request | None = None
        self.in_a_row = 0
        self.stopped_by = ""

    def _stop(self, error: openai.APIError) -> None:
        advice = "; check `options` and `max_new_tokens`" if is_rejection(error) else ""
        self.stopped_by = self.stopped_by or self.connection.cause(error) + advice
        self.connection.http.stopped = True

    def _fail(self, request: Request, error: openai.APIError) -> None:
        advice = TOO_LARGE if is_rejection(error) else "see the server's log"
        cause = f"{self.connection.cause(error)}; {advice}"
        self.answers.put_nowait((request, Reply(status="failed", finish_reason=cause)))

    def _server_answered(self) -> None:
        self.in_a_row = 0
        while self.rejected:
            job, error = self.rejected.pop(0)
            self._fail(job[0], error)

    async def _try(self, job: Job, is_last_try: bool = False) -> None:
        try:
            self.answers.put_nowait((job[0], await self.caller.ask(*job)))
        except openai.APIError as error:
            if status_of(error) == 500 and is_last_try:
                self._fail(job[0], error)
                return
            self.in_a_row, self.last_failed = self.in_a_row + 1, job[0]
            if is_rejection(error):
                self.rejected.append((job, error))
            elif status_of(error) == 500:
                self.crashed.append((job, error))
            else:
                self.unanswered[self.connection.cause(error)].append(job[0].id)
            if isinstance(error, openai.APIStatusError) and will_never_pass(error.response):
                self._stop(error)
        else:
            self._server_answered()

    async def _test_the_server(self) -> None:
        """Make a minimal call with the same settings. If that passes, the failures were the items' own."""
        assert self.last_failed
        minimal = replace(self.last_failed, context=(), text="Say OK.")
        try:
            await self.caller.ask(minimal, text_messages(minimal))
        except openai.APIError as error:
            self._stop(error)
            return
        self._server_answered()
        crashed, self.crashed = self.crashed, []
        await asyncio.gather(*(self._try(job, is_last_try=True) for job, _ in crashed))

    async def _work(self, jobs: Iterator[Job]) -> None:
        while True:
            async with self.turn:
                if max(self.in_a_row, len(self.crashed)) >= FAILURES_IN_A_ROW and not self.stopped_by:
                    await self._test_the_server()
                job = None if self.stopped_by else await asyncio.to_thread(next, jobs, None)
            if job is None or self.stopped_by:
                return
            await self._try(job)

    async def _work_through(self, jobs: Iterator[Job], concurrency: int) -> None:
        try:
            ends = await asyncio.gather(
                *(self._work(jobs) for _ in range(concurrency)), return_exceptions=True
            )
            for error in filter(None, ends):
                raise error  # no failure of a call, but such as an unreadable image
            while (self.rejected or self.crashed) and not self.stopped_by:
                await self._test_the_server()
        finally:
            self.answers.put_nowait(None)

    def _outage(self) -> Unanswered:
        ending = f"{sum(map(len, self.unanswered.values()))} calls failed"
        if self.stopped_by:
            ending = f"stopped early ({self.stopped_by})"
        lines = [f"{self.label}: {ending}. The next run asks for the rest."]
        for cause, items in sorted(self.unanswered.items(), key=lambda pair: -len(pair[1]))[:3]:
            named = ", ".join(items[:NAMED_ITEMS]) + (", ..." if len(items) > NAMED_ITEMS else "")
            lines.append(f"- {len(items)} x {cause} (items {named})")
        return Unanswered("\n".join(lines))

    def answer(self, requests: Iterator[Request], concurrency: int) -> Iterator[Answer]:
        """After a failure that stops the run, the calls in flight still finish: they are paid for."""
        runner, bodies = self.connection.runner, self.caller.bodies
        jobs = prefetch(lambda request: (request, bodies.messages(request)), requests, concurrency)
        work = runner.get_loop().create_task(self._work_through(jobs, concurrency))
        try:
            yield from iter(lambda: runner.run(self.answers.get()), None)
        finally:
            work.cancel()
        work.result()
        for job, error in self.rejected + self.crashed:
            self.unanswered[self.connection.cause(error)].append(job[0].id)
        if self.unanswered or self.stopped_by:
            raise self._outage()
