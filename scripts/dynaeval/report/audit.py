"""Flaws in a dataset that move scores: repeated options and questions, skewed keys and empty masks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import NormalDist

from dynaeval.media.masks import is_blank
from dynaeval.records import ChangeItem, ChoiceItem, Item, MaskItem, Video
from dynaeval.storage.files import file_digest
from dynaeval.storage.results import Flaw

# The chance of calling a subset's keys skewed when they were drawn fairly.
FALSE_ALARM = 0.01
FEWEST_KEYS = 10


def plain(text: str) -> str:
    return " ".join(text.casefold().split())


def repeated_options(item: ChoiceItem) -> Iterator[Flaw]:
    letters = defaultdict(list)
    for letter, option in zip(item.letters, item.options, strict=True):
        letters[plain(option)].append(letter)
    for option, same in letters.items():
        if len(same) > 1:
            key = ", and one is the key" if set(same) & set(item.answer) else ""
            yield Flaw(item.subset, "repeated option", item.id, f"{' and '.join(same)} are {option!r}{key}")


def repeated_questions(items: Sequence[Item]) -> Iterator[Flaw]:
    """The same words and options on the same media, even under another file name."""
    alike = defaultdict(list)
    for item in items:
        options = sorted(map(plain, item.options)) if isinstance(item, ChoiceItem) else []
        alike[item.subset, item.kind, plain(item.question), *options].append(item)
    content = cache(lambda path: file_digest(path) if Path(path).is_file() else path)
    for same_words in alike.values():
        first_on: dict[object, Item] = {}
        for item in same_words if len(same_words) > 1 else ():
            stills = () if isinstance(item.media, Video) else item.media
            media = tuple(content(picture.path) for picture in stills) or item.media
            if (first := first_on.setdefault(media, item)) is not item:
                yield Flaw(item.subset, "repeated question", item.id, f"the same as {first.id}")


def skewed_keys(subset: str, items: Sequence[ChoiceItem]) -> Iterator[Flaw]:
    letters = sorted({letter for item in items for letter in item.letters})
    for letter in letters if len(items) >= FEWEST_KEYS else ():
        chances = [1 / len(item.options) for item in items if letter in item.letters]
        count, expected = sum(item.answer == letter for item in items), sum(chances)
        spread = math.sqrt(sum(chance * (1 - chance) for chance in chances))
        if count - 0.5 - expected > spread * NormalDist().inv_cdf(1 - FALSE_ALARM / len(letters)):
            detail = f"{letter} is the key of {count} of {len(items)} questions; chance gives {expected:.0f}"
            yield Flaw(subset, "skewed key", "", detail)


def audit(items: Sequence[Item]) -> Iterator[Flaw]:
    single: dict[str, list[ChoiceItem]] = defaultdict(list)
    for item in items:
        if isinstance(item, ChoiceItem):
            yield from repeated_options(item)
            single[item.subset] += [] if item.several else [item]
        elif isinstance(item, MaskItem | ChangeItem) and is_blank(item):
            yield Flaw(item.subset, "empty mask", item.id, "the truth marks no pixel")
    yield from repeated_questions(items)
    for subset, questions in single.items():
        yield from skewed_keys(subset, questions)
