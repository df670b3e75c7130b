"""Requests that a model can never take. They are named and passed over, so that none blocks the others."""

from collections.abc import Iterable

from dynaeval.errors import Unanswered
from dynaeval.models.base import Answer
from dynaeval.records import Reply, Request


class CannotTake(Unanswered):
    """The fault lies with one request, and trying again would not help."""


def failed(requests: Iterable[Request], cause: object) -> list[Answer]:
    return [(request, Reply(status="failed", finish_reason=str(cause))) for request in requests]


def limit_within(request: Request, prompt_tokens: int, context: int | None) -> int:
    """The reply's token limit. A soft one shrinks to fit the model's context; a fixed one must fit."""
    limit = request.max_new_tokens
    if not context or prompt_tokens + limit <= context:
        return limit
    if request.soft_limit and prompt_tokens < context:
        return context - prompt_tokens
    if prompt_tokens < context:
        advice = "lower `max_new_tokens`"
    elif all(isinstance(part, str) for part in request.context):
        advice = "choose a `model` with a longer one"
    else:
        advice = "lower `frames` or `max_pixels`"
    raise CannotTake(
        f"it has {prompt_tokens:,} tokens and {limit:,} for the reply, "
        f"but the model's context is {context:,}; {advice}"
    )
