"""What a server's `finish_reason` means for the reply."""

import re
from typing import Literal

from msgspec.structs import replace

from dynaeval.records import Reply

# Each server has its own finish reasons, so these look for the words that they are made of.
REFUSED = re.compile(
    r"filter|sensitive|safety|refus|recitation|prohibited|blocklist|spii|moderat|guardrail|policy_violation"
    r"|invalid_prompt|inspection|censor",
    re.IGNORECASE,
)
BROKEN = re.compile(
    r"error|abort|fail|insufficient|resource|time.?out|cancel|interrupt|overload|unavailable|busy|exception",
    re.IGNORECASE,
)
OUT_OF_ROOM = re.compile(r"context|model_length|repetition", re.IGNORECASE)  # a higher limit cannot help
TRUNCATED = re.compile(r"length|max.*token|token.*limit|truncat", re.IGNORECASE)
FINISHED = re.compile(r"^$|stop|eos|end|^complete|finish|normal|_call", re.IGNORECASE)


def status_for(reason: str, text: str) -> Literal["ok", "truncated", "refused"] | None:
    """None for an outage. An unknown reason is taken for one only if nothing was said."""
    if BROKEN.search(reason):
        return None
    if REFUSED.search(reason):
        return "refused"
    if OUT_OF_ROOM.search(reason) or TRUNCATED.search(reason):
        return "truncated"
    return "ok" if text or FINISHED.search(reason) else None


def reread(reply: Reply) -> Reply | None:
    """A cached reply by today's rules, or None if it must be asked again. 0.1.0 took more for `ok`."""
    if reply.status != "ok" or reply.masks or reply.change:
        return reply
    status = status_for(reply.finish_reason, reply.text)
    lost_its_text = not reply.text.strip() and ("reasoned" in reply.details or not reply.finish_reason)
    if status is None or (status == "ok" and lost_its_text):
        return None
    return replace(reply, status=status)
