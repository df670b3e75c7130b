"""Which options a reply chooses. It never sees the key, and a hedge or an echo chooses nothing.

In order of trust: the last stated answer, a line that is only an answer, letters that open the reply,
and last an option that the prose names by letter or by text.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from dynaeval.reading.text import final_text, has_finished_thinking

UNCLEAR = "?"  # among the chosen letters, it makes the reply unreadable
CLAUSE = 80  # characters searched for a negation
MOST_LISTED = 2 * len(LETTERS)

MARKUP = re.compile(
    r"<\|\w{1,30}\|>|</?\w{1,12}>|```\w{0,12}|\\(?:text\w{0,4}|math\w{1,4})(?=\{)|\\[][()]|[*`$#]"
)
BOLD_LETTER = re.compile(r"\*\*([A-Z])\*\*")
WORD_JOINT = re.compile(r"_|(?<=[a-z]{2})-(?=[A-Za-z])")
STATED = re.compile(
    r"(?<!wrong )(?<!incorrect )(?:\b(?:answers?|(?:correct|right|best|final) (?:option|choice|letter)s?)"
    r"(?: to (?:this|the|your) question)?(?:[\"']? ?[:=]|(?: \w{1,9})?? (?:is|are|be)\b ?:?)"
    r"|\b(?:option|choice|letter)s?[\"']? ?:|(?:答案|选项|选择)[是为:]{1,2}|\\boxed(?=\{))",
    re.IGNORECASE,
)
OPENERS = re.compile(r"[\s\"'“‘(\[{<•-]{0,12}")
LETTER = re.compile(
    r"(?i:(?:both )?(?:(?:option|choice|letter)s? \(?)?)([A-Za-z])(?![A-Za-z0-9]|['’&-]\w|\.[A-Za-z]\.)"
)
RUN_OF_LETTERS = re.compile(r"[A-Z]{2,9}(?=[\]}\"'.)]{0,3}(?:\n|$))")
CLOSERS = re.compile(r"[\"'”’)\]}>]{0,4}(?: ?[.:)–—-](?!\d))? ?[\"(]?")
JOINER = re.compile(r"[.\"')]{0,2} ?(?:[,;、&+和] ?)?(?:(or\b|/|或)|and\b)? ?", re.IGNORECASE)
WORD_NEXT = re.compile(r" (?!and\b|or\b|are\b|because\b|since\b|[A-Z]\b)[A-Za-z0-9]")
# "A" and "I" are also words; before one of these they are letters.
NOT_A_NOUN = re.compile(r" (?:is|as|which|given|based|for|with|due|but|so|the|it|this|seems|best)\b")
LINE_END = re.compile(r"[\"')\]}.。! ]{0,6}(?:\n|$)")
LINE_LETTER = re.compile(r"^(?:- |(?i:option) )?\(?([A-Z])[.):](?![A-Z]\.)", re.MULTILINE)
NAMED = re.compile(
    r"\((?=[A-Z]\))|\b(?=[A-Z] (?:is|are|seems) (?:the )?(?:most )?(?:correct|right|best|answer|likely)\b)"
    r"|(?i:\b(?:options?|choices?|answer|choose|select|pick|say|go with|(?:it|that)(?: is|'s| must be)|"
    r"therefore,?|thus,?|so,?) |: )(?=\(?[A-Z]\b)"
)
DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|no|cannot|neither|nor|never|without|than|instead of|whether|if)|n't) [^,.;:\n]*$"
)
DENIED_AFTER = re.compile(
    r"[\"') ]{0,3}(?:\?|(?:is|are|was|does|can|seems)(?: ?not|n't| wrong| incorrect| unlikely))"
)
DOUBT = re.compile(r"\b(?:no|not|false|incorrect|wrong|unlikely)\b|n't")
MUSING = re.compile(r" (?:is|was|seems|looks|would|could|might|may)\b")
# Beside one of these, an option's words mean something else: "bottom left" is not "left".
QUALIFIER = "(?:top|bottom|upper|lower|left|right|very|north|south|east|west)"
QUALIFIED_BEFORE = re.compile(rf"(?:\b{QUALIFIER} |[a-z0-9-]|\d[.,])\Z")
QUALIFIED_AFTER = re.compile(r"[a-z0-9]|[.,]\d|-\w| (?:left|right|east|west)\b")
EVERYDAY_WORDS = ("yes", "no", "none")


def tidy(text: str) -> str:
    """Without markup, and with single spaces. Its lower case has the same length."""
    plain = WORD_JOINT.sub(" ", MARKUP.sub("", BOLD_LETTER.sub(r"(\1)", text))).replace("İ", "I")
    return "\n".join(filter(None, (" ".join(line.split()) for line in plain.splitlines())))


@dataclass
class Chosen:
    letters: str
    end: int


class Reader:
    def __init__(self, text: str, options: Sequence[str], several: bool) -> None:
        self.text, self.lower, self.several = text, text.lower(), several
        texts = [tidy(unicodedata.normalize("NFKC", option)).lower().rstrip(".") for option in options]
        self.options = dict(zip(LETTERS, texts, strict=False))
        self.longest_first = sorted(self.options, key=lambda letter: -len(self.options[letter]))

    def text_end(self, letter: str, start: int) -> int | None:
        """Where the option's text ends, if it stands whole at `start`: 4 is not in 4.5, -4 or 14."""
        option = self.options.get(letter)
        if not option or not self.lower.startswith(option, start):
            return None
        end = start + len(option)
        before, after = self.lower[max(start - 9, 0) : start], self.lower[end : end + 9]
        if QUALIFIED_BEFORE.search(before) or QUALIFIED_AFTER.match(after):
            return None
        return None if option in EVERYDAY_WORDS and re.match(r" \w", after) else end

    def one_at(self, start: int, strict: bool) -> Chosen | None:
        """A letter with perhaps its text after it, or an option's text. `strict`: no prose may follow."""
        if opening := OPENERS.match(self.text, start):
            # An option's own sign or bracket is part of it.
            starts = (opening.end() - 1, opening.end()) if opening.end() > start else (start,)
        found = LETTER.match(self.text, starts[-1])
        if found and (closing := CLOSERS.match(self.text, found.end())):
            letter = found[1].upper()
            for at in (found.end() + 1, closing.end() - 1, closing.end()):
                if end := self.text_end(letter, at):
                    return Chosen(letter, end)
            if not WORD_NEXT.match(self.text, found.end()):
                return Chosen(letter, found.end())
        for letter in self.longest_first:
            for at in starts:
                if end := self.text_end(letter, at):
                    return None if strict and WORD_NEXT.match(self.text, end) else Chosen(letter, end)
        if found and not strict and found[1].isupper():
            is_word = found[0] in "AI" and not NOT_A_NOUN.match(self.text, found.end())
            return None if is_word else Chosen(found[1], found.end())
        return None

    def list_at(self, start: int) -> Chosen | None:
        """One choice, or several joined by commas, `and` or `or`."""
        chosen = self.one_at(start, strict=False)
        if not chosen and self.several and (opening := OPENERS.match(self.text, start)):
            run = RUN_OF_LETTERS.match(self.text, opening.end())
            return Chosen(run[0], run.end()) if run and len(set(run[0])) == len(run[0]) else None
        while chosen and (joiner := JOINER.match(self.text, chosen.end)):
            new_line = self.text.startswith("\n", joiner.end())
            new_sentence = joiner[0].startswith(".") and not joiner[0].strip(". ") and not new_line
            following = None if new_sentence else self.one_at(joiner.end(), strict=not joiner[1])
            if not following or (new_line and not LINE_END.match(self.text, following.end)):
                break
            if len(chosen.letters) > MOST_LISTED:
                return Chosen(UNCLEAR, following.end)
            chosen = Chosen(chosen.letters + following.letters + UNCLEAR * bool(joiner[1]), following.end)
        return chosen

    def is_denied(self, start: int, end: int) -> bool:
        before = self.lower[max(start - CLAUSE, 0) : start]
        return bool(DENIED_BEFORE.search(before) or DENIED_AFTER.match(self.lower, end))

    def stated(self) -> str:
        for marker in reversed(list(STATED.finditer(self.text))):
            if (chosen := self.list_at(marker.end())) and not DENIED_AFTER.match(self.lower, chosen.end):
                return self.with_explained_lines(marker.end(), chosen)
        return ""

    def with_explained_lines(self, start: int, chosen: Chosen) -> str:
        """`A. Text: why` on several lines is a list of answers, or else a walk through the options."""
        lines = self.text[start:].strip().splitlines()
        lettered = [(found[1], line) for line in lines if (found := LINE_LETTER.match(line))]
        if LINE_END.match(self.text, chosen.end) or len(lettered) < 2 or not LINE_LETTER.match(lines[0]):
            return chosen.letters
        doubted = any(DOUBT.search(line.lower().replace(self.options.get(x, ""), "")) for x, line in lettered)
        return "".join(letter for letter, _ in lettered) + UNCLEAR * doubted

    def opening(self) -> str:
        chosen = self.list_at(0)
        if not chosen or DENIED_AFTER.match(self.lower, chosen.end) or MUSING.match(self.lower, chosen.end):
            return ""
        by_letter = re.match(r"\W{0,4}(?i:(?:both )?(?:option|choice)s? \(?)?[A-Za-z]\b", self.text)
        # Prose may open with one option's words and go on to choose another.
        if not by_letter and WORD_NEXT.match(self.text, chosen.end):
            return ""
        return self.with_explained_lines(0, chosen)

    def last_line(self) -> str:
        """A closing answer on a line of its own, unless it ends a list."""
        before, _, line = self.text.rpartition("\n")
        if not before or (LINE_LETTER.search(before) and len(line) > 4):
            return ""
        chosen = self.list_at(len(before) + 1)
        return chosen.letters if chosen and LINE_END.match(self.text, chosen.end) else ""

    def named_by_letter(self) -> str:
        starts = [found.end() for found in NAMED.finditer(self.text)]
        starts += [found.start() for found in LINE_LETTER.finditer(self.text)]
        lists = [(start, chosen) for start in starts if (chosen := self.list_at(start))]
        return "".join(chosen.letters for start, chosen in lists if not self.is_denied(start, chosen.end))

    def places_of(self, letter: str) -> Iterator[tuple[int, int]]:
        start = -1
        while self.options[letter] and (start := self.lower.find(self.options[letter], start + 1)) >= 0:
            if end := self.text_end(letter, start):
                yield start, end

    def named_by_text(self) -> str:
        """Longer options first, so that `Top left` is not also `Top` and `Left`."""
        taken, letters = bytearray(len(self.text)), ""
        for letter in self.longest_first:
            for start, end in self.places_of(letter):
                if 0 in taken[start:end] and not (taken[start] or taken[end - 1]):
                    taken[start:end] = b"\1" * (end - start)
                    hedged = self.lower.startswith((" or ", ", or "), end)
                    letters += "" if self.is_denied(start, end) else letter + UNCLEAR * hedged
        return letters

    def before_the_cut(self) -> str:
        """A cut-off reply counts only if it opens with its answer: the rest may have been second thoughts."""
        marker = STATED.search(self.text, 0, 40)
        start = marker.end() if marker and marker.start() <= len("The correct ") else 0
        chosen = self.list_at(start)
        if not chosen or not (start or self.opening()):
            return ""
        rest = self.lower[chosen.end :]
        may_go_on = self.several and len(rest) <= len(", and ") and not rest.startswith(".")
        if (
            may_go_on
            or re.match(r"\W*(?:or|but)\b|\?", rest)
            or re.search(r"\b(?:wait|hmm|actually)\b", rest)
        ):
            return ""
        return self.stated() or self.opening()


def read_options(
    reply: str, options: Sequence[str], several: bool = False, cut_off: bool = False
) -> str | None:
    """The chosen letters, sorted; None if the reply is unreadable."""
    valid = LETTERS[: len(options)]
    if len(reply) == 1 and reply in valid and not (several and cut_off):
        return reply
    reader = Reader(tidy(final_text(reply)), options, several)
    if cut_off and not has_finished_thinking(reply):
        letters = reader.before_the_cut()
    else:
        steps = (
            reader.stated,
            reader.opening,
            reader.last_line,
            reader.named_by_letter,
            reader.named_by_text,
        )
        letters = next(filter(None, (step() for step in steps)), "")
    chosen = set(letters)
    if not chosen or not chosen <= set(valid) or (len(chosen) > 1 and not several):
        return None
    echoes = len(chosen) == len(valid) > 2 and all(
        option in reader.lower for option in reader.options.values()
    )
    return None if echoes else "".join(sorted(chosen))
