"""A judge's grades: the JSON that it is asked for, and the tags that saved judgements hold."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from dynaeval.records import Judgement
from dynaeval.scoring.metrics import BEST_GRADE
from dynaeval.scoring.reading.text import final_text
from dynaeval.scoring.scheme import Criterion

GRADES = tuple(range(BEST_GRADE + 1))
REASON_CHARACTERS = 160


class Verdict(msgspec.Struct):
    grade: int
    reason: str = ""


def closed_object(properties: dict[str, object]) -> dict[str, object]:
    """A JSON Schema that needs all of these fields and allows no other, as strict structured output does."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def schema_for(criteria: Sequence[str]) -> str:
    """The reason comes first, so that the grade can follow from it."""
    reason = {"type": "string", "maxLength": REASON_CHARACTERS}
    verdict = closed_object({"reason": reason, "grade": {"type": "integer", "enum": GRADES}})
    return msgspec.json.encode(closed_object(dict.fromkeys(criteria, verdict))).decode()


def json_in(text: str) -> str:
    """Without the words or the code fence around it."""
    return text[text.find("{") : text.rfind("}") + 1]


def _from_json(text: str) -> dict[str, Verdict]:
    try:
        return msgspec.json.decode(json_in(text), type=dict[str, Verdict])
    except msgspec.DecodeError:
        return {}


def _from_tags(text: str, criteria: Mapping[str, Criterion]) -> dict[str, Verdict]:
    """`<tag>4</tag>`. Two different grades under one tag are no grade: one may be quoted from the answer."""
    verdicts = {}
    for code, (tag, _) in criteria.items():
        if len(grades := set(re.findall(rf"<{tag}>\s*(\d{{1,9}})\s*</{tag}>", text))) == 1:
            verdicts[code] = Verdict(int(grades.pop()))
    return verdicts


def read_judgement(judgement: Judgement, criteria: Mapping[str, Criterion], tagged: bool) -> Judgement:
    """Fill in the grades from the judge's text, if every criterion has a valid one."""
    text = final_text(judgement.text)
    verdicts = _from_tags(text, criteria) if tagged else _from_json(text)
    if not all(code in verdicts and verdicts[code].grade in GRADES for code in criteria):
        return judgement
    grades = {code: verdicts[code].grade for code in criteria}
    reasons = {code: verdicts[code].reason for code in criteria if verdicts[code].reason}
    return msgspec.structs.replace(judgement, grades=grades, reasons=reasons)


def as_tags(judgement: Judgement, criteria: Mapping[str, Criterion]) -> str:
    """The saved form. Angle brackets are removed from the reasons, so that none can pass for a grade."""
    lines = []
    for code, grade in (judgement.grades or {}).items():
        tag = criteria[code].tag
        lines += [judgement.reasons.get(code, "").replace("<", "("), f"<{tag}>{grade}</{tag}>"]
    return "\n".join(lines)
