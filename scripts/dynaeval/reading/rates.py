"""The periods and percentages in a report on change."""

import re
from dataclasses import dataclass

from dynaeval.reading.text import final_text

Period = tuple[int, int]
YEAR = r"(?<![\d.])((?:19|20)\d\d)(?!\d)"
AMOUNT = r"\d{1,5}(?:\.\d{1,9})?"
PERIOD = re.compile(rf"{YEAR}\s?(?:to|and|until|through|[-–—→])\s?{YEAR}")
PERCENT = re.compile(rf"(?<![\d.])(?:({AMOUNT})\s?%?\s?(?:[-–]|to)\s?)?([-−]?{AMOUNT})\s?(?:%|per ?cent)")
SHRINKS = re.compile(r"shr[iau]nk|decreas|declin|reduc|contract|los[st]|fell|drop")
GROWS = re.compile(r"expan|gr[eo]w|increas|gain|rose")
STAYS = re.compile(r"no (?:\w+ )?change|unchanged|stable|the same")
CLAUSE_END = re.compile(r"[,;\n]|\.\s|\band\b|\bthen\b")


@dataclass(frozen=True)
class Rates:
    periods: dict[Period, float]  # the signed rate that goes with each; 0 where none is given
    percentages: list[float]  # largest first


def amount(found: re.Match[str]) -> float:
    """A range stands for its middle."""
    value = float(found[2].replace("−", "-"))
    return (float(found[1]) + value) / 2 if found[1] else value


def read_rates(report: str) -> Rates:
    """Periods and rates are paired in their order, whichever of the two a clause gives first."""
    text = final_text(report).lower()
    # Periods are masked, so that their years and their `and` are not read as anything else.
    periods = [(int(first), int(last)) for first, last in PERIOD.findall(text)]
    text = PERIOD.sub("\0", text.replace("\0", ""))
    rates: dict[Period, float] = {}
    waiting_period, waiting_rate, upcoming, sign = None, None, iter(periods), 1.0
    for clause in CLAUSE_END.split(text):
        if SHRINKS.search(clause) or GROWS.search(clause):
            sign = 1.0 if GROWS.search(clause) else -1.0
        if found := PERCENT.search(clause):
            waiting_rate = amount(found) if amount(found) < 0 else sign * amount(found)
            sign = 1.0 if sign < 0 else sign
        elif STAYS.search(clause):
            waiting_rate = 0.0
        for _ in range(clause.count("\0")):
            waiting_period = next(upcoming)
            rates.setdefault(waiting_period, 0.0)
        if waiting_period and waiting_rate is not None:
            rates[waiting_period], waiting_period, waiting_rate = waiting_rate, None, None
    return Rates(rates, sorted((abs(amount(found)) for found in PERCENT.finditer(text)), reverse=True))
