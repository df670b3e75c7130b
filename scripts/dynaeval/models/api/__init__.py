"""OpenAI's API, and any server that speaks its chat-completions protocol."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from dynaeval.models.base import Answer, Model
from dynaeval.records import Reply, Request
from dynaeval.settings import Settings


class Prices(Settings):
    input: NonNegativeFloat = Field(description="The price of a million prompt tokens.")
    output: NonNegativeFloat = Field(description="The price of a million reply and reasoning tokens.")
    cached_input: NonNegativeFloat | None = Field(
        None, description="The price of a million prompt tokens that the server had cached."
    )


class OpenAI(Model):
    packages = ("openai", "cachetools")

    base_url: str | None = Field(None, description="The server, such as `http://localhost:8000/v1`.")
    api_key_env: str | None = Field(
        None,
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The environment variable that holds the key; a third-party server gets no other.",
    )
    concurrency: PositiveInt = Field(16, description="Calls in flight at once.")
    timeout: PositiveFloat = Field(600, description="Seconds to wait for one call.")
    retries: NonNegativeInt = Field(6, description="Further tries after a rate limit, timeout or outage.")
    reasoning: bool = Field(
        False, description="Treat it as a reasoning model at once, without waiting for the server to show it."
    )
    reasoning_tokens: NonNegativeInt = Field(
        16384, description="Added to the reply's limit for a reasoning model."
    )
    image_format: Literal["png", "jpeg"] = Field(
        "png", description="`png` keeps every pixel; `jpeg` (quality 95) makes requests smaller."
    )
    options: dict[str, Any] = Field(
        {}, description="Fields to add to each request, such as `reasoning_effort`; null removes one."
    )
    prices: Prices | None = Field(None, description="Prices, to work out what each reply cost.")

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("must start with http:// or https://")
            if "@" in parts.netloc or parts.query:
                raise ValueError("must hold no password or query; name the key's variable in `api_key_env`")
        return url

    @field_validator("options")
    @classmethod
    def _keeps_the_request(cls, options: dict[str, Any]) -> dict[str, Any]:
        if taken := options.keys() & {"model", "messages", "stream"}:
            raise ValueError(f"cannot set {', '.join(sorted(taken))}")
        return options

    @property
    def url(self) -> str:
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/")

    @property
    def service(self) -> str:
        """Names the endpoint, whose rate limit all its models share."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def _is_within(self, *domains: str) -> bool:
        """Whether the environment's credentials are meant for this server."""
        parts = urlsplit(self.url)
        is_theirs = parts.scheme == "https" and (parts.hostname or "").endswith(domains)
        return is_theirs or not self.base_url

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or ("OPENAI_API_KEY" if self._is_within(".openai.com") else None)

    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""

    def problems(self) -> list[str]:
        problems = super().problems()
        if self.key_variable and not self.key():
            problems.append(f"the environment variable {self.key_variable} is not set")
        elif not (self.key().isascii() and self.key().isprintable()):
            problems.append(f"the environment variable {self.key_variable} holds characters that no key has")
        return problems

    def identity(self) -> dict[str, Any]:
        fields = {"backend", "model", "reasoning", "reasoning_tokens", "image_format", "options"}
        return self.model_dump(include=fields) | {"server": self.service + urlsplit(self.url).path}

    def cost(self, reply: Reply) -> float | None:
        prices = self.prices
        if prices is None or reply.input_tokens is None or reply.output_tokens is None:
            return None
        cost = reply.input_tokens * prices.input + reply.output_tokens * prices.output
        if prices.cached_input is not None:
            cost -= reply.details.get("cached_tokens", 0) * (prices.input - prices.cached_input)
        return cost / 1e6

    def _withheld_headers(self) -> dict[str, Any]:
        """The SDK fills these from the environment, whichever server it calls."""
        from openai import omit

        custom = [
            line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        ]
        return dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)], omit)

    def client(self, **common: Any) -> Any:
        from openai import AsyncOpenAI

        key = self.key() or "none"
        headers = {} if self._is_within(".openai.com") else self._withheld_headers()
        headers["Authorization"] = f"Bearer {key}"
        return AsyncOpenAI(base_url=self.url, api_key=key, default_headers=headers, **common)

    def answer(self, requests: Iterator[Request]) -> Iterator[Answer]:
        from dynaeval.models.api.calls import Caller
        from dynaeval.models.api.completions import Bodies

        bodies = Bodies(self.model, self.options, self.image_format, self.reasoning, self.reasoning_tokens)
        connect = partial(self.client, timeout=self.timeout, max_retries=self.retries)
        caller = Caller(f"{self.name} at {self.service}", connect, bodies, self.key(), self.key_variable)
        return caller.answer(requests, self.concurrency)
