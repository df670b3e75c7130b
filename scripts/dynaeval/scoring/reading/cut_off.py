"""Whether a reply had given its answer before the token limit ended it. In doubt, it had not."""

import re

from dynaeval.scoring.reading.choices import LINE_END, Choice, Parser
from dynaeval.scoring.reading.steps import DOUBT, OPENS_WITH_LETTER, opening, statements, with_explained_lines

# What follows a finished answer, and what shows that it was not the last word.
ANSWER_ENDS = re.compile(r"[\"')\]]{0,3}(?:[.。!}\n]|$|,? ?\(?(?:because|since|as|which|因为))")
SECOND_THOUGHTS = re.compile(
    r"\A\W*(?:or|but)\b|\b(?:wait|hmm|actually|however|alternatively|let me|let's|second thought)\b"
    r"|等等|不过|但是"
)


def answer_before_the_cut(reply: Parser, has_thought: bool) -> str:
    """A cut-off reply counts only if it opens with its answer, or states one after it has thought."""
    stated = [
        (marker, choice) for marker, choice in statements(reply) if marker[0] not in ("options:", "choices:")
    ]
    if stated and (has_thought or stated[0][0].start() <= len("The correct ")):
        marker, choice = stated[-1]
        start = marker.end()
        # A letter right beside the marker is beyond doubt. Text, or a new line, may start an explanation.
        is_certain = reply.text[start] != "\n" and bool(OPENS_WITH_LETTER.match(reply.text, start))
    elif opening(reply) and (first := reply.choice_at(0)):
        start, choice, is_certain = 0, first, False
    else:
        return ""
    rest = reply.lower[choice.end :]
    may_go_on = reply.several and len(rest) <= len(", and ") and not rest.startswith((".", "。", "}", '"]'))
    wavers = SECOND_THOUGHTS.search(rest) or (stated and stated[-1][1].letters != choice.letters)
    if may_go_on or wavers or not (is_certain or stands_alone(reply, start, choice)):
        return ""
    return with_explained_lines(reply, start, choice)


def stands_alone(reply: Parser, start: int, choice: Choice) -> bool:
    """False for prose that happens to start like an answer, and for a walk through the options."""
    opened, rest = reply.lower[start : choice.end].strip(), reply.text[choice.end :]
    if not ANSWER_ENDS.match(rest) and not (opened in ("yes", "no") and rest.startswith(",")):
        return False
    if len(opened) == 1 and LINE_END.match(rest):
        return True
    # A walk starts at A, and soon rejects it or moves on to the next letter.
    rejects_first = choice.letters[0] == "A" and (DOUBT.search(rest.lower()) or opened.startswith("option"))
    return not (rejects_first or re.search(r"(?:\n|\. )(?:- |Option )?\(?[B-Z](?:[.):]|$)", rest))
