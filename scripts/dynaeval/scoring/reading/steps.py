"""The places where a reply may give its choice. Each step returns the letters there, or "" to pass."""

import re

from dynaeval.scoring.reading.choices import LINE_END, UNCLEAR, WORD_NEXT, Choice, Parser
from dynaeval.scoring.reading.negation import DENIED_AFTER, SENTENCE_END, is_conditional
from dynaeval.scoring.reading.prose import LINE_LETTER, named_by_letter, named_by_text

FORMULA = re.compile(r"\{(?:[a-z] ?[-+=/^\\]|[A-Z] ?(?:\^|\\times|\\cdot))")
# What announces an answer: "the answer is", "correct option:", "choice:", their Chinese forms, or a box.
ANSWER_MARKER = re.compile(
    r"(?<!wrong )(?<!incorrect )\b(?:answers?|(?:correct|right|best|final) (?:option|choice|letter)s?)"
    r"(?: to (?:this|the|your) question)?"
    r"(?:[\"']? ?[:=]| [-–—] |(?: \w{1,9})?? (?:is|are|be)\b"
    r"(?:,? (?:therefore|thus|(?:most )?likely|probably),?)? ?:?)"
    r"|\b(?:option|choice|letter)[\"']? ?:"
    r"|(?m:^|(?<=[\"'])|selected |chosen )(?:option|choice|letter)s[\"']? ?:(?!\n)"
    r"|答:|答案(?:应该?)?[】\]是为选:]{1,3}|(?<!错误)(?<!错误的)(?<!其他)(?:选项|选择)[是为:]{1,2}|(?:故|(?<!不)应该?|所以|因此)选择?"
    r"|\\boxed(?=\{)",
    re.ASCII,
)
EXAMPLE = re.compile(r"\b(?:form|format|example|e\.g\.|such as)[ ,:]{1,3}[\"'“‘]\Z")
OPENS_WITH_LETTER = re.compile(
    r"\W{0,4}(?i:(?:both )?(?:option|choice|letter|选项)s? ?\(?)?[A-Za-z](?![A-Za-z])"
)
NUMBERED_LIST = re.compile(r"1[.)] \w")
DOUBT = re.compile(r"\b(?:no|not|false|incorrect|wrong|unlikely)\b|n't|不|没有|错")
MUSING = re.compile(r" (?:is|was|seems|looks|would|could|might|may)\b")
CONCLUDES = re.compile(
    r"\b(?:therefore|thus|hence|consequently|conclu(?:de|ded|sion)|in summary|overall,)"
    r"|final answer|\banswer(?: is|:)|(?:(?m:^)|(?<=[.,] ))so\b|\\boxed|因此|所以|综上",
    re.ASCII,
)
TENTATIVE = re.compile(r"\b(?:could|might|may|maybe|perhaps|possibly)\b|可能")
# A conclusion that answers, but with none of the options.
ANOTHER_ANSWER = re.compile(r"final answer\W{1,3}(?:\w+\W{1,3}){3}|\b(?:is|are) \d+\.?\Z")
GIVES_UP = re.compile(
    r"(?:cannot|can't|unable to|(?:not |im)possible to|hard to|difficult to) "
    r"(?:\w+ ){0,2}(?:tell|say|determine|answer)"
    r"|none of the (?:above|options|choices)|无法(?:确定|判断)"
)


def statements(reply: Parser) -> list[tuple[re.Match[str], Choice]]:
    """Each `Answer: B` or the like, but for those that are denied, supposed, or only show the format."""
    return [
        (marker, choice)
        for marker in ANSWER_MARKER.finditer(reply.lower)
        if (choice := reply.choice_at(marker.end()))
        and not FORMULA.match(reply.text, marker.end())
        and (choice.letters != "X" or "X" in reply.options)
        and not EXAMPLE.search(reply.lower, max(marker.start() - 16, 0), marker.start())
        and not DENIED_AFTER.match(reply.lower, choice.end)
        and not is_conditional(reply.lower, marker.start(), choice.end)
    ]


def with_explained_lines(reply: Parser, start: int, choice: Choice) -> str:
    """`A. Text: why` on several lines is a list of answers, or else a walk through the options."""
    lines = reply.text[start:].strip().splitlines()
    lettered = [(found[1], line.lower()) for line in lines if (found := LINE_LETTER.match(line))]
    if LINE_END.match(reply.text, choice.end) or len(lettered) < 2 or not LINE_LETTER.match(lines[0]):
        return choice.letters
    doubted = any(DOUBT.search(line.replace(reply.options.get(letter, ""), "")) for letter, line in lettered)
    return "".join(letter for letter, _ in lettered) + UNCLEAR * doubted


def last_statement(reply: Parser) -> str:
    if not (stated := statements(reply)):
        return ""
    marker, choice = stated[-1]
    return with_explained_lines(reply, marker.end(), choice)


def opening(reply: Parser) -> str:
    choice = reply.choice_at(0)
    if not choice or DENIED_AFTER.match(reply.lower, choice.end) or MUSING.match(reply.lower, choice.end):
        return ""
    # Prose may open with one option's words and go on to choose another.
    is_prose = not OPENS_WITH_LETTER.match(reply.text) and WORD_NEXT.match(reply.text, choice.end)
    if is_prose or NUMBERED_LIST.match(reply.text) or is_conditional(reply.lower, 0, choice.end):
        return ""
    return with_explained_lines(reply, 0, choice)


def closing(reply: Parser) -> str:
    """An answer alone on the last line, unless it ends a list; or a letter alone after the last sentence."""
    if letter := re.search(r"[a-z]{2}[.。] ([A-Z])\.?\Z", reply.text[-8:]):
        return letter[1]
    before, _, line = reply.text.rpartition("\n")
    if not before or (LINE_LETTER.search(before) and len(line) > 4):
        return ""
    choice = reply.choice_at(len(before) + 1)
    return choice.letters if choice and LINE_END.match(reply.text, choice.end) else ""


def conclusion(reply: Parser) -> str:
    """What follows the last `therefore` or the like. Not for several answers: each may have a `therefore`."""
    cues = list(CONCLUDES.finditer(reply.lower))
    if not cues or reply.several:
        return ""
    start = cues[-1].start()
    if letters := named_by_letter(reply, start):
        return letters
    if not TENTATIVE.search(reply.lower, start) and (letters := named_by_text(reply, start)):
        # The only letter in the reply must not say otherwise.
        earlier = set(named_by_letter(reply))
        return letters + (earlier.pop() if len(earlier) == 1 else "")
    return UNCLEAR if ANOTHER_ANSWER.search(reply.lower, start) and not named_by_letter(reply) else ""


def giving_up(reply: Parser) -> str:
    """A reply that ends by saying that it cannot tell chooses nothing, whatever it mentioned before."""
    sentence = SENTENCE_END.split(reply.lower.rstrip("。"))[-1]
    start = reply.lower.rindex(sentence)
    if not GIVES_UP.search(sentence):
        return ""
    return named_by_letter(reply, start) or named_by_text(reply, start) or UNCLEAR
