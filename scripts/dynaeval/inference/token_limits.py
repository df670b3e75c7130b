"""Our default token limits are soft: a reply that they cut off before it answers gets more room."""

from collections import Counter

from msgspec.structs import replace

from dynaeval.models.repetition import FEWEST_TOKENS_IN_A_LOOP, repeats_itself
from dynaeval.records import Reply, Request
from dynaeval.scoring.reading.options import read_options

# In steps, so that a reply which loops is caught before it has cost the largest.
RAISED_LIMITS = (2048, 8192, 32768)
FEWEST_CUT_OFF_TO_START_HIGHER = 4


def next_limit(limit: int) -> int | None:
    return next((raised for raised in RAISED_LIMITS if raised > limit), None)


def limit_for_another_try(request: Request, reply: Reply) -> int | None:
    """None if the reply stands: it is whole, it has answered, it loops, or it can get no more room."""
    if reply.status != "truncated" or not request.soft_limit or reply.details.get("no_more_room"):
        return None
    if request.options and read_options(reply.text, request.options, several=True, cut_off=True):
        return None
    if request.max_new_tokens >= FEWEST_TOKENS_IN_A_LOOP and repeats_itself(reply.text):
        return None
    # Hidden reasoning can take a reply past its limit.
    return next_limit(max(request.max_new_tokens, min(reply.output_tokens or 0, RAISED_LIMITS[-1] - 1)))


class StartingLimits:
    """Skips a limit that most replies outgrow, so that a model that always thinks is not asked twice."""

    def __init__(self) -> None:
        self.asked: Counter[tuple[str, int]] = Counter()
        self.outgrown: Counter[tuple[str, int]] = Counter()

    def record(self, request: Request, reply: Reply) -> None:
        self.asked[request.kind, request.max_new_tokens] += 1
        self.outgrown[request.kind, request.max_new_tokens] += bool(limit_for_another_try(request, reply))

    def applied_to(self, request: Request) -> Request:
        tried = request.kind, request.max_new_tokens
        is_too_low = self.outgrown[tried] >= max(FEWEST_CUT_OFF_TO_START_HIGHER, self.asked[tried] / 2)
        if request.soft_limit and is_too_low and (raised := next_limit(request.max_new_tokens)):
            return self.applied_to(replace(request, max_new_tokens=raised))
        return request
