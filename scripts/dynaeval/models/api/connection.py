"""One call to a chat-completions server: its time limit, its retries, and what its failure means."""

import asyncio
import logging
from typing import TYPE_CHECKING, Any, Self

import httpx2
import openai

from dynaeval.models.api.completions import read_completion

if TYPE_CHECKING:
    from dynaeval.models.api import OpenAI

REJECTED = (400, 413, 422)  # the server is up, and will not take this request
SHORTEST_REAL_SECRET = 12  # a shorter one, such as EMPTY, may be a word of a reply
CONNECT_SECONDS = 5

# Its line for each call would bury the job's log.
logging.getLogger("httpx2").setLevel(logging.WARNING)


def status_of(error: openai.APIError) -> int | None:
    return error.status_code if isinstance(error, openai.APIStatusError) else None


def will_never_pass(response: httpx2.Response) -> bool:
    is_quota_spent = response.status_code == 429 and b"insufficient_quota" in response.content
    return is_quota_spent or response.status_code in (401, 402, 403, 404)


class HttpClient(openai.DefaultAsyncHttpxClient):
    """Lies under the SDK, so that the SDK's retries cover the failures that it would not see."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.stopped = False
        self.has_answered = self.was_lost = self.came_back = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            # The SDK's own timeout starts anew with every byte.
            async with asyncio.timeout(self.seconds):
                response = await super().send(request, **options)
                await response.aread()
        except TimeoutError:
            raise httpx2.ReadTimeout("no complete reply in time", request=request) from None
        except httpx2.TransportError:
            self.was_lost = True
            raise
        self.was_lost |= response.status_code in (502, 503)  # a proxy's words for the same
        if response.is_success:
            self.has_answered = True
            self.came_back |= self.was_lost
            try:
                read_completion(response.content)
            except ValueError as error:
                response.status_code = 502
                response.extensions = {**response.extensions, "fault": str(error)}
        if self.stopped or will_never_pass(response):
            response.headers["x-should-retry"] = "false"
        return response


class Connection:
    def __init__(self, model: "OpenAI", seconds: float, retries: int) -> None:
        self.key_variable = model.key_variable
        self.secrets = sorted(model.secrets(), key=len, reverse=True)
        self.http, self.runner = HttpClient(seconds), asyncio.Runner()
        timeout = httpx2.Timeout(None, connect=seconds if retries else min(seconds, CONNECT_SECONDS))
        self.client = model.client(http_client=self.http, timeout=timeout, max_retries=retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.runner:
            self.runner.run(self.client.close())

    async def post(self, body: bytes) -> bytes:
        content = await self.client.post(
            "/chat/completions", content=body, cast_to=bytes, options={"security": {"bearer_auth": True}}
        )
        for secret in self.secrets:
            if len(secret) >= SHORTEST_REAL_SECRET:
                content = content.replace(secret.encode(), b"[key]")
        return content

    def _shortened(self, said: str) -> str:
        for secret in self.secrets:
            said = said.replace(secret, "[key]")
        return " ".join(said.split())[:300].encode(errors="replace").decode()

    def cause(self, error: openai.APIError) -> str:
        """What went wrong and what to do, with no secret in it."""
        if isinstance(error, openai.APITimeoutError):
            return "timed out: raise `timeout`, or lower `concurrency`"
        if not isinstance(error, openai.APIStatusError):
            return "no connection: check `base_url`, and that the server is up"
        if fault := error.response.extensions.get("fault"):
            return self._shortened(fault)
        if error.status_code == 401:
            # Not in the server's words, which may quote part of the key.
            fix = f"check {self.key_variable}" if self.key_variable else "name its variable in `api_key_env`"
            return f"the server wants a valid key (401): {fix}"
        message = error.body.get("message") if isinstance(error.body, dict) else None
        said = f"{error.status_code}: {self._shortened(str(message or error.body or error))}"
        if will_never_pass(error.response):
            return f"{said}; check `model`, `base_url`, and the account's access and quota"
        if error.status_code == 429:
            return "the rate limit held (429): lower `concurrency`, or raise `retries`"
        return said
