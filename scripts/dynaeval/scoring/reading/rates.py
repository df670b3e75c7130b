"""The periods and percentages in a report on change."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from dynaeval.scoring.reading.text import final_text

Period = tuple[int, int]
Clause = tuple[list[Period], list[float]]
YEAR = r"(?<![\d.])((?:19|20)\d\d)(?!\d)"
AMOUNT = r"\d{1,5}(?:\.\d{1,9})?"
PERIOD = re.compile(rf"{YEAR}\s?(?:to|and|until|through|[-–—→])\s?{YEAR}")
PERCENT = re.compile(rf"(?<![\d.])(?:({AMOUNT})\s?%?\s?(?:[-–]|to)\s?)?([-−+]?{AMOUNT})\s?(?:%|per ?cent)")
SHRINKS = re.compile(
    r"\b(?:shr[iau]nk|decreas|declin|reduc|contract|los[esti]|fell|fall|drop|diminish|dwindl|dip|reced|down\b)"
)
GROWS = re.compile(
    r"expan|gr[eo]w|increas|\b(?:(?:re)?gain|rose|ris(?:e|ing)|rebound|recover"
    r"|climb|jump|surg|enlarg|add(?:ed|ing)|(?:went|was|back) up\b)"
)
STAYS = re.compile(r"no (?:\w+ )?change|unchanged|stable|the same")
CONTINUES = re.compile(r"^\W*by\b|\b(?:another|further|again|did so)\b")
LIST_ITEM = re.compile(r"\s*[-*•\0]")
SENTENCE_END = re.compile(r"\.\s|\n")
CLAUSE_END = re.compile(r"[,;]|\b(?:and|then|but|while|whereas|before|after|followed)\b")


@dataclass(frozen=True)
class Rates:
    periods: dict[Period, float]  # the signed rate that goes with each; 0 where none is given
    percentages: list[float]  # largest first


def amount(found: re.Match[str]) -> float:
    """A range stands for its middle."""
    value = float(found[2].replace("−", "-"))
    return (float(found[1]) + value) / 2 if found[1] else value


def signed_rates(clause: str, sign: float) -> list[float]:
    """A sign that is written wins over the verb's."""
    rates = [amount(found) * (1 if found[2][0] in "+-−" else sign) for found in PERCENT.finditer(clause)]
    return rates or ([0.0] if STAYS.search(clause) else [])


def sentences_of(text: str) -> Iterator[list[Clause]]:
    """Each sentence's clauses. A verb governs the rest of its sentence, or the list under it."""
    # Periods are masked, so that their years and their `and` are not read as anything else.
    periods = ((int(first), int(last)) for first, last in PERIOD.findall(text))
    sign = last_sign = list_sign = 1.0
    for sentence in SENTENCE_END.split(PERIOD.sub("\0", text)):
        clauses: list[Clause] = []
        if LIST_ITEM.match(sentence) and list_sign < 0:
            sign = list_sign
        for clause in CLAUSE_END.split(sentence):
            if SHRINKS.search(clause) or GROWS.search(clause):
                sign = last_sign = 1.0 if GROWS.search(clause) else -1.0
            elif CONTINUES.search(clause):
                sign = last_sign
            clauses.append((list(islice(periods, clause.count("\0"))), signed_rates(clause, sign)))
        yield clauses
        if PERCENT.search(sentence):
            sign = 1.0
        if sentence.rstrip("* ").endswith(":") and not LIST_ITEM.match(sentence):
            list_sign = sign if SHRINKS.search(sentence) else 1.0


def read_rates(report: str) -> Rates:
    """Periods and rates are paired in their order, whichever of the two a clause gives first."""
    text = final_text(report).lower().replace("\0", "")
    rates: dict[Period, float] = {}
    waiting_period, waiting_rate = None, None
    for clauses in sentences_of(text):
        periods = [period for named, _ in clauses for period in named]
        said = [rate for _, given in clauses for rate in given]
        # "By 2% and 3% in these two periods": as many of each pair up in order.
        if len(periods) == len(said) > 1:
            clauses = [([period], [rate]) for period, rate in zip(periods, said, strict=True)]
        for named, given in clauses:
            waiting_rate = given[0] if given else waiting_rate
            for waiting_period in named:
                rates.setdefault(waiting_period, 0.0)
            if waiting_period and waiting_rate is not None:
                rates[waiting_period], waiting_period, waiting_rate = waiting_rate, None, None
    return Rates(rates, sorted((abs(amount(found)) for found in PERCENT.finditer(text)), reverse=True))
