"""Asks a judge to grade answers, and a few references too, which shows whether it can judge at all."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from dynaeval.benchmarks.common.release import Release
from dynaeval.config import Protocol
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import ModelRow
from dynaeval.config.templates import TEMPLATES
from dynaeval.inference.cache import ReplyCache
from dynaeval.models.base import Model
from dynaeval.records import Judgement, Key, Reply, Request, TextItem
from dynaeval.scoring.reading.text import final_text
from dynaeval.scoring.reading.verdicts import read_judgement, schema_for
from dynaeval.settings import fill
from dynaeval.storage.files import digest

ATTEMPTS = 3
CHECKED_ITEMS = 8
MAX_NEW_TOKENS = 1024


@dataclass(frozen=True)
class Case:
    item: TextItem
    answer: str
    judgement: Judgement  # still without grades


def answer_cases(items: Sequence[TextItem], replies: Mapping[Key, Reply]) -> Iterator[Case]:
    """An empty, refused or missing answer gets the lowest grades without a call."""
    for item in items:
        reply = replies.get(item.key)
        if reply and reply.status != "refused" and (answer := final_text(reply.text)):
            yield Case(item, answer, Judgement(id=item.id, subset=item.subset))


def check_cases(items: Sequence[TextItem]) -> Iterator[Case]:
    """For a seeded few items from each subset in turn: their own reference, and another item's."""
    subsets = defaultdict(list)
    for item in sorted(items, key=lambda item: digest(item.id)):
        subsets[item.subset].append(item)
    turns = filter(None, chain.from_iterable(zip_longest(*(subsets[name] for name in sorted(subsets)))))
    for item in islice(turns, CHECKED_ITEMS):
        others = (other for other in subsets[item.subset] if other.reference != item.reference)
        if other := next(others, None):
            blank = Judgement(id=item.id, subset=item.subset)
            yield Case(item, item.reference, replace(blank, graded="reference"))
            yield Case(item, other.reference, replace(blank, graded="other_reference"))


def judge_request(judge: Model, item_id: str, text: str, schema: str, fixed_limit: int = 0) -> Request:
    return Request(
        id=item_id,
        kind="text",
        context=(),
        text=text,
        system=judge.system,
        max_new_tokens=judge.token_limit("text")
        or (fixed_limit or MAX_NEW_TOKENS) + judge.family.thinking_tokens,
        soft_limit=not fixed_limit and not judge.limit_is_set("text"),
        schema=schema,
    )


def without_tags(answer: str, grade_tags: Iterable[str]) -> str:
    """Escapes each `<` that opens a tag, or a grade's even if it is never closed. `<1%` stays as it is."""
    names = "|".join([r"[^\W\d][\w-]*[\s/]*>", *map(re.escape, grade_tags)])
    return re.sub(rf"<(?=[\s/]*(?:{names}))", "&lt;", answer, flags=re.IGNORECASE)


class Judge:
    def __init__(self, row: ModelRow, dataset: Dataset, protocol: Protocol = "default") -> None:
        self.model, self.benchmark = row.model, dataset.reader
        self.release = self.benchmark.release if protocol == "published" else Release()
        self.templates = TEMPLATES | dataset.prompts | row.prompts

    def request(self, case: Case, attempt: int = 0) -> Request:
        item, criteria = case.item, self.benchmark.criteria_of(case.item)
        # A greedy judge would only repeat itself if it were asked again in the same words.
        again = f"\n{self.templates['judge_again']}" * attempt
        # A release's grades are read from tags, so the answer may not hold any.
        answer = without_tags(case.answer, (criterion.tag for criterion in criteria.values()))
        if text := self.release.judge_prompt(item, answer):
            return judge_request(self.model, item.id, text + again, "", self.release.judge_tokens)
        # Quoted as JSON, an answer cannot close its own quotation and speak as the instructions.
        quoted = {"question": item.question, "reference": item.reference, "answer": case.answer}
        text = fill(
            self.templates["judge"],
            texts=json.dumps(
                {name: text for name, text in quoted.items() if text}, ensure_ascii=False, indent=0
            ),
            criteria="\n".join(f"{code}: {criterion.description}" for code, criterion in criteria.items()),
        )
        return judge_request(self.model, item.id, text + again, schema_for(item.criteria))

    def grade(self, cases: Sequence[Case]) -> list[Judgement]:
        """A judgement for each case. One that is still invalid after all attempts has no grades."""
        cache, judgements = ReplyCache(self.model), [case.judgement for case in cases]
        for attempt in range(ATTEMPTS):
            requests = {
                index: self.request(case, attempt)
                for index, case in enumerate(cases)
                if judgements[index].grades is None
            }
            if requests:
                cache.fill(requests.values, f"judge {self.model.name}")
            for index, request in requests.items():
                raw = replace(cases[index].judgement, text=cache[request].text)
                judgements[index] = read_judgement(
                    raw, self.benchmark.criteria_of(cases[index].item), tagged=not request.schema
                )
        return judgements
