"""The boxes in a reply, as corners from 0 to 1. The scale comes from the model, never from the numbers."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from dynaeval.errors import UserError
from dynaeval.records import Box, Reply
from dynaeval.scoring.reading.box_fields import HEADER, LABEL, named_points, names_beside
from dynaeval.scoring.reading.text import final_text, has_finished_thinking

T = TypeVar("T")
Corners = tuple[tuple[float, float], ...]
FULL_SCALE = {"thousandths": 1000, "thousandths_yx": 1000, "percent": 100, "unit": 1}
MOST_BOXES = 100
PREAMBLE = 100  # characters before a box in a cut-off reply, past which it may be a passing thought

QUOTES = re.compile(r"[\"'*]")
NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})(?![\d_]|\.\d)")
# What may stand between two numbers of one box.
BETWEEN = re.compile(rf"(?:[\s,;()\[\]{{}}<>|%]|(?<=\n)-|/?{LABEL} ?(?:[:=]|is|of)?|px|to|and){{1,60}}+")
FRAME = re.compile(r"\bframe\W{0,4}(\d{1,6})", re.IGNORECASE)
NOTHING = re.compile(
    r"\W{0,12}(?:none\b|no (?:such|region|object|change))|(?:```json)?\s?\[\s?\]", re.IGNORECASE
)


@dataclass(frozen=True)
class Found:
    corners: Corners
    frame: int | None  # the number of the frame that the reply names for it

    @property
    def bounds(self) -> Box:
        xs, ys = zip(*self.corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


def runs_of_numbers(text: str) -> Iterator[list[re.Match[str]]]:
    """Numbers that belong together. A bracket that opens starts a new run, unless it joins points."""
    run: list[re.Match[str]] = []
    for number in NUMBER.finditer(text):
        if run:
            gap = text[run[-1].end() : number.start()]
            opens, closes = re.search(r"[(\[{]", gap), re.search(r"[)\]}]", gap)
            joins_points = len(run) % 2 == 0 and len(run) < 8 and re.search(r"[(\[{]", _gap_before(text, run))
            names = names_beside(text, [*run, number]) if len(run) == 4 and not opens else []
            starts_again = bool(names) and names[0] == names[-1]
            if starts_again or not BETWEEN.fullmatch(gap) or (opens and not (closes and joins_points)):
                yield run
                run = []
        run.append(number)
    yield run


def _gap_before(text: str, run: list[re.Match[str]]) -> str:
    """What precedes the run's last two numbers."""
    start = run[-2].start()
    return text[run[-3].end() if len(run) > 2 else max(start - 20, 0) : start]


def corners_of(numbers: list[float], names: list[str], reply: Reply) -> Corners:
    """Empty if the names make no box. Names win over the order that the model usually writes."""
    scale, angle = reply.box_scale, numbers[4] if len(numbers) == 5 else 0.0
    values = numbers[:4] if len(numbers) == 5 else numbers
    if max(values) <= 1:
        width = height = 1
    elif scale is None:
        raise UserError("its box has values above 1; say on which scale with the setting `boxes`")
    elif scale in FULL_SCALE:
        width = height = FULL_SCALE[scale]
    else:
        assert reply.seen_size, "with_box_scale gives a size to every reply in pixels"
        width, height = reply.seen_size
    if len(names) < len(values):
        names = list("yx" if scale == "thousandths_yx" else "xy") * 4
    points = [(x / width, y / height) for x, y in named_points(names, values)]
    if len(points) != 2:
        return tuple(points)
    (left, top), (right, bottom) = points
    corners = ((left, top), (right, top), (right, bottom), (left, bottom))
    if not angle:
        return corners
    centre, turn = complex(left + right, top + bottom) / 2, math.e ** (1j * math.radians(angle))
    turned = [centre + (complex(*corner) - centre) * turn for corner in corners]
    return tuple((point.real, point.imag) for point in turned)


def in_force(marks: list[tuple[int, T]], place: int) -> T | None:
    """The last frame number or header before this place, or else the first one after it."""
    earlier = [value for start, value in marks if start < place]
    return earlier[-1] if earlier else marks[0][1] if marks else None


def read_boxes(reply: Reply) -> list[Found] | None:
    """Its boxes in order: none if it says that there are none, and None if it is unreadable."""
    text = QUOTES.sub("", final_text(reply.text).lower())
    boxes: list[Found] = []
    cut_off = reply.status == "truncated"
    frames = [(named.start(), int(named[1])) for named in FRAME.finditer(text)][:MOST_BOXES]
    headers = [(found.start(), [*filter(None, found.groups())]) for found in HEADER.finditer(text)][
        :MOST_BOXES
    ]
    for run in runs_of_numbers(text):
        if len(run) not in (4, 5, 8) or (cut_off and len(text) - run[-1].end() <= text.endswith(".")):
            continue
        if cut_off and not boxes and run[0].start() > PREAMBLE and not has_finished_thinking(reply.text):
            return None
        # A fifth number is GeoChat's angle; from any other model it is a confidence.
        numbers = [
            float(number[0]) for number in run[: 4 if len(run) == 5 and reply.box_scale != "percent" else 8]
        ]
        names = names_beside(text, run[: len(numbers) // 4 * 4]) or in_force(headers, run[0].start()) or []
        if corners := corners_of(numbers, names, reply):
            boxes.append(Found(corners, in_force(frames, run[0].start())))
        if len(boxes) == MOST_BOXES:
            break
    return boxes or ([] if NOTHING.match(text) else None)
