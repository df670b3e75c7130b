"""Whether a reply asserts what it names, or only denies or supposes it. All text here is in lower case."""

import re

# Searches stop this many characters away, so that time stays linear in the reply's length.
CLAUSE, SENTENCE = 80, 300

SENTENCE_END = re.compile(r"[.!?](?=\s)|[\n。]")
CLAUSE_END = re.compile(
    r"[,.;:\n。]|\b(?:but|because|so|therefore|leaving|and (?:is|it|the))\b|而是|但|故|所以"
)
DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|no|cannot|neither|nor|never|than|instead of|whether|if|none of|rul\w+ out"
    r"|eliminat\w+|exclud\w+)|n['’]t) |不(?![同过少仅难])|没|无(?![人疑])|非(?!常)|未|排除|是否"
    r"|\b(?:without|unlike) (?:\w+ ){0,2}\Z"
)
DENIED_AFTER = re.compile(
    r"[\"') ]{0,3}(?:\?|(?:is|are|was|were|do|does|can|seems)"
    r"(?: ?not|n?['’]t| wrong| incorrect| unlikely| absent| (?:be )?(?:ruled out|eliminated|excluded))"
    r"|项?[是,:]?(?:不对|不正确|不符|不存在|错))"
)
# "If I had to choose" still chooses, and "if we look closely" supposes nothing.
NO_CONDITION = (
    r"anything|(?:[\w']+ ){0,4}(?:choose|guess|pick|select|mistaken|look|consider|observe|compare)\b"
)
CONDITION = re.compile(
    r"(?:^|[,;:(] ?|\b(?:but|and|so) )\W{0,3}(?:if|unless|otherwise|assuming|supposing)\b"
    rf"(?! (?:{NO_CONDITION}))|如果|假如|否则|若(?!干)"
)
CONDITION_AFTER = re.compile(rf"[\"'), ]{{0,4}}(?:only )?(?:if|unless)\b(?! (?:{NO_CONDITION}))")
ASKED = re.compile(r"[^.,:;!?\n。]{0,60}\?")


def is_denied(text: str, start: int, end: int) -> bool:
    clause = CLAUSE_END.split(text[max(start - CLAUSE, 0) : start])[-1]
    return bool(DENIED_BEFORE.search(clause) or DENIED_AFTER.match(text, end))


def is_conditional(text: str, start: int, end: int) -> bool:
    sentence = SENTENCE_END.split(text[max(start - SENTENCE, 0) : start])[-1].rpartition(";")[2]
    return bool(CONDITION.search(sentence) or CONDITION_AFTER.match(text, end))


def is_asserted(text: str, start: int, end: int) -> bool:
    return not (is_denied(text, start, end) or is_conditional(text, start, end) or ASKED.match(text, end))
