"""Parses the choice that stands at a given place in a reply: `B`, `(B) Forest`, `Forest`, `A and C`."""

import re
import unicodedata
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

UNCLEAR = "?"  # among the chosen letters, it makes the reply unreadable
MOST_LISTED = 2 * len(LETTERS)

MARKUP = re.compile(
    r"<\|\w{1,30}\|>|</?\w{1,12}>|```\w{0,12}|\\(?:text\w{0,4}|math\w{1,4})(?=\{)|\\[][()]|[*`$#]"
)
BOLD_LETTER = re.compile(r"\*\*([A-Z])\*\*")
WORD_JOINT = re.compile(r"_|(?<=[a-z]{2})-(?=[A-Za-z])")

OPENERS = re.compile(r"[\s\"'“‘(\[{<【「•-]{0,12}")
LETTER = re.compile(
    r"(?i:(?:both )?(?:(?:option|choice|letter|选项)s? ?\(?)?)([A-Za-z])"
    r"(?![A-Za-z0-9]|['’&-][A-Za-z0-9]|\.[A-Za-z]\.)"
)
RUN_OF_LETTERS = re.compile(r"[A-Z]{2,9}(?=[\]}\"'.。)]{0,3}(?:\n|$))")
CLOSERS = re.compile(r"[\"'”’)\]}>]{0,4}(?: ?[.:)–—-](?!\d))? ?[\"(]?")
OR = r"\(?or\b(?: maybe| perhaps| possibly)?|/|或者?|还是"
JOINER = re.compile(rf"[.\"')]{{0,2}} ?(?:[,;、&+和与及] ?)?(?:({OR})|and\b)? ?", re.IGNORECASE)
WORD_NEXT = re.compile(r" (?!and\b|or\b|are\b|because\b|since\b|[A-Z]\b)[A-Za-z0-9]")
# "A" and "I" are also words; before one of these they are letters.
NOT_A_NOUN = re.compile(r" (?:is|as|which|given|based|for|with|due|but|so|the|it|this|seems|best|if)\b")
LINE_END = re.compile(r"[\"')\]}.。! ]{0,6}(?:\n|$)")

# Beside one of these, an option's words mean something else: "bottom left" is not "left".
QUALIFIED_BEFORE = re.compile(
    r"\b(?:top|bottom|upper|lower|left|right|very|north|south|east|west|counter|anti) \Z"
)
JOINED_BEFORE = re.compile(r"(?:[a-z0-9-]|\d[.,])\Z")
QUALIFIED_AFTER = re.compile(r"[a-z0-9]|[.,]\d|-\w| (?:left|right|east|west)\b")
COUNT = re.compile(r"\d|once|twice|\w{3,9} times?\b")
EVERYDAY_WORDS = ("yes", "no", "none")


def tidy(text: str) -> str:
    """Without markup, and with single spaces. Its lower case has the same length."""
    text = text.replace("<|begin_of_box|>", " \\boxed{").replace("<|end_of_box|>", "}")
    plain = WORD_JOINT.sub(" ", MARKUP.sub("", BOLD_LETTER.sub(r"(\1)", text))).replace("İ", "I")
    return "\n".join(filter(None, (" ".join(line.split()) for line in plain.splitlines())))


class Choice(NamedTuple):
    letters: str
    end: int


class Parser:
    """A reply's tidy text, beside the options that it may choose from."""

    def __init__(self, text: str, options: Sequence[str], several: bool) -> None:
        self.text = tidy(text)
        self.lower, self.several = self.text.lower(), several
        texts = [tidy(unicodedata.normalize("NFKC", option)).lower().rstrip(".。") for option in options]
        self.options = dict(zip(LETTERS, texts, strict=False))
        self.longest_first = sorted(self.options, key=lambda letter: -len(self.options[letter]))

    def is_whole(self, start: int, end: int) -> bool:
        """Whether these words stand by themselves: 4 is not in 4.5, -4 or 14, nor `no` in `no image`."""
        before, after = self.lower[max(start - 9, 0) : start], self.lower[end : end + 9]
        if JOINED_BEFORE.search(before) or QUALIFIED_AFTER.match(after):
            return False
        if QUALIFIED_BEFORE.search(before) and not COUNT.match(self.lower, start):
            return False
        return not (self.lower[start:end] in EVERYDAY_WORDS and re.match(r" \w", after))

    def text_end(self, letter: str, start: int) -> int | None:
        """Where the option's text ends, if it stands at `start`."""
        option = self.options.get(letter, "")
        end = start + len(option)
        return end if option and self.lower.startswith(option, start) and self.is_whole(start, end) else None

    def single_at(self, start: int, strict: bool) -> Choice | None:
        """A letter with perhaps its text after it, or an option's text. `strict`: no prose may follow."""
        if opening := OPENERS.match(self.text, start):
            # An option's own sign or bracket is part of it.
            starts = (opening.end() - 1, opening.end()) if opening.end() > start else (start,)
        found = LETTER.match(self.text, starts[-1])
        if found and (closing := CLOSERS.match(self.text, found.end())):
            letter = found[1].upper()
            for place in (found.end() + 1, closing.end() - 1, closing.end()):
                if end := self.text_end(letter, place):
                    return Choice(letter, end)
            if not WORD_NEXT.match(self.text, found.end()):
                return Choice(letter, found.end())
        for letter in self.longest_first:
            for place in starts:
                if end := self.text_end(letter, place):
                    return None if strict and WORD_NEXT.match(self.text, end) else Choice(letter, end)
        if found and not strict and found[1].isupper():
            is_word = found[0] in "AI" and not NOT_A_NOUN.match(self.text, found.end())
            return None if is_word else Choice(found[1], found.end())
        return None

    def choice_at(self, start: int) -> Choice | None:
        """One option, or several joined by commas or `and`. With `or` they are a hedge."""
        choice = self.single_at(start, strict=False)
        if not choice and self.several and (opening := OPENERS.match(self.text, start)):
            run = RUN_OF_LETTERS.match(self.text, opening.end())
            return Choice(run[0], run.end()) if run and len(set(run[0])) == len(run[0]) else None
        while choice and (joiner := JOINER.match(self.text, choice.end)):
            new_line = self.text.startswith("\n", joiner.end())
            new_sentence = joiner[0].startswith(".") and not joiner[0].strip(". ") and not new_line
            following = None if new_sentence else self.single_at(joiner.end(), strict=not joiner[1])
            if not following or (new_line and not LINE_END.match(self.text, following.end)):
                break
            if len(choice.letters) > MOST_LISTED:
                return Choice(UNCLEAR, following.end)
            choice = Choice(choice.letters + following.letters + UNCLEAR * bool(joiner[1]), following.end)
        return choice
