"""Concurrent calls to a chat-completions server, and what to do when they fail."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import openai
from msgspec.structs import replace

from dynaeval.errors import Unanswered
from dynaeval.models.api.completions import Bodies, read_completion, was_cut_off_reasoning
from dynaeval.models.base import Answer
from dynaeval.models.chat import Message, prefetch
from dynaeval.records import Reply, Request

FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
FAILURES_IN_A_ROW = 10  # the server is down, or refuses the settings
SHORTEST_REAL_KEY = 12  # a shorter one, such as EMPTY, may be a word of a reply
TOO_LARGE = (
    "if it is too large, lower `frames`, `max_pixels` or `max_new_tokens`, or set `image_format: jpeg`"
)

# Its line for each call would bury the job's log.
logging.getLogger("httpx2").setLevel(logging.WARNING)


def will_never_pass(response: Any) -> bool:
    is_quota_spent = response.status_code == 429 and b"insufficient_quota" in response.content
    return is_quota_spent or response.status_code in (401, 402, 403, 404)


class Caller:
    def __init__(
        self, label: str, connect: Callable[..., Any], bodies: Bodies, key: str, key_variable: str | None
    ) -> None:
        self.label, self.bodies, self.key, self.key_variable = label, bodies, key, key_variable
        self.client = connect(
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [self._veto]})
        )
        self.failures: Counter[str] = Counter()
        self.in_a_row = 0
        self.stop = False

    async def _veto(self, response: Any) -> None:
        """The SDK would retry every 429."""
        await response.aread()
        if self.stop or will_never_pass(response):
            response.headers["x-should-retry"] = "false"

    def _without_key(self, text: str) -> str:
        return text.replace(self.key, "[key]") if self.key else text

    async def _ask(self, request: Request, messages: list[Message]) -> Reply:
        bodies, started = self.bodies, time.perf_counter()
        decoding = bodies.decoding(request)
        try:
            content = await self.client.post(
                "/chat/completions",
                content=bodies.body(messages, decoding),
                cast_to=bytes,
                options={"security": {"bearer_auth": True}},
            )
        except openai.BadRequestError as error:
            if error.code in FILTER_CODES:
                return Reply(status="refused", finish_reason=error.code)
            if error.param == "temperature":
                bodies.refused.add("temperature")
                bodies.reasons = True
            elif "maxLength" in str(error):  # Azure's structured output lacks it
                bodies.refused.add("maxLength")
            if bodies.decoding(request) != decoding:
                return await self._ask(request, messages)
            raise
        if len(self.key) >= SHORTEST_REAL_KEY:
            content = content.replace(self.key.encode(), b"[key]")
        reply = read_completion(content)
        if was_cut_off_reasoning(reply):
            bodies.reasons = True
            if bodies.decoding(request) != decoding:
                return await self._ask(request, messages)
        decoding.pop("response_format", None)
        details = reply.details | {"decoding": decoding}
        return replace(reply, seconds=time.perf_counter() - started, details=details)

    def _note(self, error: Exception) -> None:
        status = getattr(error, "status_code", None)
        said = self._without_key(str(error))[:400]
        is_final = isinstance(error, openai.APIStatusError) and will_never_pass(error.response)
        if status == 401:
            # Not in the server's words, which may quote part of the key.
            fix = f"check {self.key_variable}" if self.key_variable else "name its variable in `api_key_env`"
            said = f"the server wants a valid key (401): {fix}"
        elif is_final:
            said = f"{said}; check `model`, `base_url`, and the account's access and quota"
        elif status == 429:
            said = "the rate limit held (429): lower `concurrency`, or raise `retries`"
        elif status in (400, 413, 422):
            said = f"{said}; {TOO_LARGE}"
        elif isinstance(error, openai.APITimeoutError):
            said = "timed out: raise `timeout`, or lower `concurrency`"
        elif isinstance(error, openai.APIConnectionError):
            said = "no connection: check `base_url`, and that the server is up"
        elif isinstance(error, ValueError):
            said = f"not a chat completion ({said})"
        self.failures[said] += 1
        self.in_a_row += 1
        self.stop |= is_final or self.in_a_row >= FAILURES_IN_A_ROW

    async def _work(self, prepared: Iterator[Any], turn: asyncio.Lock, answers: asyncio.Queue[Any]) -> None:
        try:
            while True:
                async with turn:
                    job = None if self.stop else await asyncio.to_thread(next, prepared, None)
                if job is None or self.stop:
                    return
                try:
                    answers.put_nowait((job[0], await self._ask(*job)))
                    self.in_a_row = 0
                except (openai.APIError, ValueError) as error:
                    self._note(error)
        finally:
            answers.put_nowait(None)

    def answer(self, requests: Iterator[Request], concurrency: int) -> Iterator[Answer]:
        """After a failure that stops the run, the calls in flight still finish: they are paid for."""
        prepared = prefetch(lambda request: (request, self.bodies.messages(request)), requests, concurrency)
        turn, answers = asyncio.Lock(), asyncio.Queue[Answer | None]()
        with asyncio.Runner() as runner:
            workers = [
                runner.get_loop().create_task(self._work(prepared, turn, answers)) for _ in range(concurrency)
            ]
            try:
                for _ in workers:  # each ends with a None
                    yield from iter(lambda: runner.run(answers.get()), None)
            finally:
                for worker in workers:
                    worker.cancel()
                runner.run(self.client.close())
        for worker in workers:
            worker.result()  # raises what was no failure of a call, such as an unreadable image
        if self.failures:
            causes = [f"- {count} x {cause}" for cause, count in self.failures.most_common(3)]
            ending = "stopped early" if self.stop else f"{self.failures.total()} calls failed"
            raise Unanswered("\n".join([f"{self.label}: {ending}. The next run asks for the rest.", *causes]))
