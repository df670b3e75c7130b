"""How each release decides that a reply is right, faults included. Only reproduction.csv uses these."""

import math
import re
from string import ascii_lowercase

from dynaeval.models.families import Family
from dynaeval.records import Box, ChoiceItem

CHOICE_LETTERS = ("A", "B", "C", "D")
CHOICE_CUE = re.compile("[Aa]nswer|[cw]ould be|Correct option")
# Not part of a word or a fraction, and not a length in meters. Only a decimal keeps its sign.
CHOICE_NUMBER = re.compile(r"(?<![A-Za-z/])(?:[+-]?\d*\.\d+|\d+)(?![A-Za-z/\d]|\s?meter)")


def dynamicvl_is_right(item: ChoiceItem, text: str, family: Family) -> bool:
    """The whole reply must be the letters. Full stops go before spaces do, so "B.\\n" is wrong."""
    said = text.strip(".").strip().lower()
    if not item.several:
        return said == item.answer.lower()
    pieces = (piece.strip().strip(".") for piece in said.split(","))
    # Any run of the alphabet counts as a choice, and so does the nothing after a last comma.
    return sorted(piece for piece in pieces if piece in ascii_lowercase) == list(item.answer.lower())


def choice_is_right(item: ChoiceItem, text: str, family: Family) -> bool:
    for start in (text.strip(), text.partition(" ")[0], text.partition(".")[0]):
        if start in CHOICE_LETTERS:
            return start == item.answer
    if cue := CHOICE_CUE.search(text):
        return next((letter for letter in text[cue.end() :] if letter in CHOICE_LETTERS), "") == item.answer
    # This looks at the key: an empty reply is right, and so is one with the right option's first word.
    key = item.options[item.letters.index(item.answer)].partition(".")[0].replace("_", " ").lower()
    return text.lower() in key or key.partition(" ")[0] in text.lower()


def choice_box(text: str) -> Box | None:
    """The first four numbers, divided by 10 until all fit, whatever scale the model meant."""
    numbers = [float(number) for number in CHOICE_NUMBER.findall(text)[:4]]
    if len(numbers) < 4 or not all(map(math.isfinite, numbers)):
        return None
    while max(numbers) > 1:
        numbers = [number / 10 for number in numbers]
    (left, right), (top, bottom) = sorted(numbers[0::2]), sorted(numbers[1::2])
    return left, top, right, bottom


def dynbench_is_right(item: ChoiceItem, text: str, family: Family) -> bool:
    if "boxed" in family.unwrap and (boxed := re.search(r"\\boxed\{([^}]+)\}", text)):
        text = boxed[1]
    elif "thinking" in family.unwrap:
        text = text.rpartition("</think>")[2]
    first_word = next(iter(text.split()), "")
    return first_word.rstrip(".,;:!?").upper() == item.answer


RULES = {"dynamicvl": dynamicvl_is_right, "choice": choice_is_right, "dynbench": dynbench_is_right}
