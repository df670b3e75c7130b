"""The chat-completions protocol: a request's body, and what a response says."""

import json
from base64 import b64encode
from typing import Any

import msgspec
from cachetools import LRUCache
from msgspec import Raw, Struct

from dynaeval.media.encoding import encoded
from dynaeval.media.images import load_pictures, pictures_in
from dynaeval.models.chat import Message, chat_messages, stills_only
from dynaeval.records import Picture, Reply, Request

KEPT_IMAGE_BYTES = 256 * 2**20


class Bodies:
    """Builds request bodies. An image is turned into JSON once, and then only copied."""

    def __init__(
        self, model: str, options: dict[str, Any], image_format: str, reasoning: bool, reasoning_tokens: int
    ) -> None:
        self.model, self.options, self.image_format = model, options, image_format
        self.reasoning_tokens = reasoning_tokens
        # A name does not tell whether a model reasons, so the caller sets these when the server shows it.
        self.reasons, self.refused = reasoning, {"temperature"} if reasoning else set()
        self.urls: LRUCache[tuple[Picture, int | None], Raw] = LRUCache(KEPT_IMAGE_BYTES, len)
        self.last_urls: dict[tuple[Picture, int | None], Raw] = {}  # even if they overflow the cache

    def messages(self, request: Request) -> list[Message]:
        keys = [(picture, request.max_pixels) for picture in pictures_in(request.context)]
        urls = {key: url for key in keys if (url := self.urls.get(key, self.last_urls.get(key)))}
        new = [key[0] for key in dict.fromkeys(keys) if key not in urls]
        for picture, image in zip(new, load_pictures(new, request.max_pixels), strict=True):
            kind, content = encoded(picture, image, self.image_format)
            url = Raw(b'"data:image/%b;base64,%b"' % (kind.encode(), b64encode(content)))
            urls[picture, request.max_pixels] = url
            if len(url) <= KEPT_IMAGE_BYTES:
                self.urls[picture, request.max_pixels] = url
        self.last_urls = urls

        def content_of(picture: Any) -> list[dict[str, Any]]:
            return [{"type": "image_url", "image_url": {"url": urls[picture, request.max_pixels]}}]

        messages = chat_messages(
            msgspec.structs.replace(request, context=stills_only(request.context)), content_of
        )
        for message in messages:
            # Text-only servers and templates take a string, and not all of them a list.
            if [part["type"] for part in message["content"]] == ["text"]:
                message["content"] = message["content"][0]["text"]
        return messages

    def _response_format(self, schema: str) -> dict[str, Any]:
        def taken(keywords: dict[str, Any]) -> dict[str, Any]:
            return {name: rule for name, rule in keywords.items() if name not in self.refused}

        wanted = {"name": "reply", "strict": True, "schema": json.loads(schema, object_hook=taken)}
        return {"type": "json_schema", "json_schema": wanted}

    def decoding(self, request: Request) -> dict[str, Any]:
        """The fields that steer decoding, given what the server has shown so far."""
        room = self.reasoning_tokens if self.reasons else 0
        fields = {
            "temperature": None if "temperature" in self.refused else 0,
            "max_completion_tokens": request.max_new_tokens + room if request.max_new_tokens else None,
            "response_format": self._response_format(request.schema) if request.schema else None,
        }
        return {name: value for name, value in (fields | self.options).items() if value is not None}

    def body(self, messages: list[Message], decoding: dict[str, Any]) -> bytes:
        return msgspec.json.encode({"model": self.model, "messages": messages, **decoding})


class Said(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class Choice(Struct):
    message: Said | None = None
    finish_reason: str | None = None


class Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: dict[str, Any] | None = None
    completion_tokens_details: dict[str, Any] | None = None


class Completion(Struct):
    choices: tuple[Choice]
    model: str | None = None
    usage: Usage | None = None


def read_completion(content: bytes) -> Reply:
    """Raises ValueError where the server, and not the model, ended the reply."""
    completion = msgspec.json.decode(content, type=Completion)
    said, usage = completion.choices[0].message or Said(), completion.usage or Usage()
    reason = completion.choices[0].finish_reason or ""
    if reason in ("error", "abort"):
        raise ValueError(f"the reply ended with {reason!r}")
    # Some servers count reasoning only in the total.
    shown = usage.completion_tokens or 0
    hidden = (
        usage.total_tokens - usage.prompt_tokens - shown if usage.total_tokens and usage.prompt_tokens else 0
    )
    details = {
        "model": completion.model,
        "cached_tokens": (usage.prompt_tokens_details or {}).get("cached_tokens"),
        "reasoning_tokens": (usage.completion_tokens_details or {}).get("reasoning_tokens") or hidden,
        "reasoned": bool(said.reasoning or said.reasoning_content),
    }
    is_refused = said.refusal or reason.startswith("content_filter")
    return Reply(
        text=said.refusal or said.content or "",
        status="refused" if is_refused else "truncated" if reason == "length" else "ok",
        finish_reason=reason,
        input_tokens=usage.prompt_tokens,
        output_tokens=shown + hidden or usage.completion_tokens,
        details={name: value for name, value in details.items() if value},
    )


def was_cut_off_reasoning(reply: Reply) -> bool:
    has_reasoned = "reasoning_tokens" in reply.details or "reasoned" in reply.details
    return reply.status == "truncated" and (has_reasoned or not reply.text)
