"""Asks a judge to grade answers, and a few references too, which shows whether it can judge at all."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from dynaeval.cache import ReplyCache
from dynaeval.files import digest
from dynaeval.judging.criteria import CRITERIA, read_judgement, schema_for
from dynaeval.models.base import Model
from dynaeval.prompts.templates import TEMPLATES, fill
from dynaeval.protocol.requests import JUDGE_TOKENS, published_judge_prompt
from dynaeval.reading.text import final_text
from dynaeval.records import Judgement, Reply, Request, TextItem

ATTEMPTS = 3
CHECKED_ITEMS = 8
MAX_NEW_TOKENS = 1024


@dataclass(frozen=True)
class Case:
    item: TextItem
    answer: str
    judgement: Judgement  # still without grades


def answer_cases(items: Sequence[TextItem], replies: Mapping[tuple[str, str], Reply]) -> Iterator[Case]:
    """An empty, refused or missing answer gets the lowest grades without a call."""
    for item in items:
        reply = replies.get((item.subset, item.id))
        if reply and reply.status != "refused" and (answer := final_text(reply.text)):
            yield Case(item, answer, Judgement(id=item.id, subset=item.subset))


def check_cases(items: Sequence[TextItem]) -> Iterator[Case]:
    """For a seeded few items from each subset in turn: their own reference, and another item's."""
    subsets = defaultdict(list)
    for item in sorted(items, key=lambda item: digest(item.id)):
        subsets[item.subset].append(item)
    turns = filter(None, chain.from_iterable(zip_longest(*(subsets[name] for name in sorted(subsets)))))
    for item in islice(turns, CHECKED_ITEMS):
        if other := next((one for one in subsets[item.subset] if one.reference != item.reference), None):
            blank = Judgement(id=item.id, subset=item.subset)
            yield Case(item, item.reference, replace(blank, graded="reference"))
            yield Case(item, other.reference, replace(blank, graded="other_reference"))


def request_for(judge: Model, case: Case, published: bool, attempt: int = 0) -> Request:
    item, templates = case.item, TEMPLATES | judge.prompts
    if published:
        # Its grades are read from tags, so the answer may not hold any.
        text = published_judge_prompt(item, case.answer.replace("<", "&lt;"))
    else:
        # Quoted as JSON, an answer cannot close its own quotation and speak as the instructions.
        quoted = {"question": item.question, "reference": item.reference, "answer": case.answer}
        text = fill(
            templates["judge"],
            texts=json.dumps(
                {name: one for name, one in quoted.items() if one}, ensure_ascii=False, indent=0
            ),
            criteria="\n".join(f"{code}: {CRITERIA[code].weighs}" for code in item.criteria),
        )
    # A greedy judge would only repeat itself if it were asked again in the same words.
    text = "\n".join([text, *[templates["judge_again"]] * attempt])
    if published:
        return judge_request(judge, item.id, text, schema="", fixed_limit=JUDGE_TOKENS)
    return judge_request(judge, item.id, text, schema_for(item.criteria))


def judge_request(judge: Model, item_id: str, text: str, schema: str, fixed_limit: int = 0) -> Request:
    limits = judge.max_new_tokens
    users_limit = limits.get("text") if isinstance(limits, dict) else limits
    return Request(
        id=item_id,
        kind="text",
        context=(),
        text=text,
        system=judge.system,
        max_new_tokens=users_limit or (fixed_limit or MAX_NEW_TOKENS) + judge.family.thinking_tokens,
        soft_limit=not fixed_limit and not judge.limit_is_set("text"),
        schema=schema,
    )


def judge_cases(judge: Model, cases: Sequence[Case], published: bool = False) -> list[Judgement]:
    """A judgement for each case. One that is still invalid after all attempts has no grades."""
    cache, judgements = ReplyCache(judge), [case.judgement for case in cases]
    for attempt in range(ATTEMPTS):
        open_cases = [at for at, judgement in enumerate(judgements) if judgement.grades is None]
        requests = {at: request_for(judge, cases[at], published, attempt) for at in open_cases}
        if requests:
            cache.fill(requests.values, f"judge {judge.name}")
        for at, request in requests.items():
            raw = replace(cases[at].judgement, text=cache[request].text)
            judgements[at] = read_judgement(raw, cases[at].item.criteria, tagged=published)
    return judgements
