"""The boxes in a reply, as corners from 0 to 1. The scale comes from the model, never from the numbers."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dynaeval.errors import UserError
from dynaeval.reading.text import final_text, has_finished_thinking
from dynaeval.records import Box, Reply

Corners = tuple[tuple[float, float], ...]
FULL_SCALE = {"thousandths": 1000, "thousandths_yx": 1000, "percent": 100, "unit": 1}
MOST_BOXES = 100
PREAMBLE = 100  # characters before a box in a cut-off reply, past which it may be a passing thought

NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})(?![\d_]|\.\d)")
LABEL = r"[\"']?(?:[xy]_?(?:[0-4]|min|max)?|left|top|right|bottom)[\"']? ?[:=]"
# What may stand between two numbers of one box.
BETWEEN = re.compile(rf"(?:[\s,;()\[\]{{}}<>|%]|px|to|and|{LABEL}){{1,60}}", re.IGNORECASE)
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
            if not BETWEEN.fullmatch(gap) or (opens and not (closes and joins_points)):
                yield run
                run = []
        run.append(number)
    yield run


def _gap_before(text: str, run: list[re.Match[str]]) -> str:
    """What precedes the run's last two numbers."""
    start = run[-2].start()
    return text[run[-3].end() if len(run) > 2 else max(start - 20, 0) : start]


def corners_of(numbers: list[float], reply: Reply) -> Corners:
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
    xs, ys = (values[1::2], values[::2]) if scale == "thousandths_yx" else (values[::2], values[1::2])
    points = [(x / width, y / height) for x, y in zip(xs, ys, strict=True)]
    if len(points) == 4:
        return tuple(points)
    (left, top), (right, bottom) = points
    corners = ((left, top), (right, top), (right, bottom), (left, bottom))
    if not angle:
        return corners
    centre, turn = complex(left + right, top + bottom) / 2, math.e ** (1j * math.radians(angle))
    turned = [centre + (complex(*corner) - centre) * turn for corner in corners]
    return tuple((point.real, point.imag) for point in turned)


def read_boxes(reply: Reply) -> list[Found] | None:
    """Its boxes in order: none if it says that there are none, and None if it is unreadable."""
    text = final_text(reply.text)
    boxes: list[Found] = []
    cut_off = reply.status == "truncated"
    frames = [(named.start(), int(named[1])) for named in FRAME.finditer(text)][:MOST_BOXES]
    for run in runs_of_numbers(text):
        if len(run) not in (4, 5, 8) or (cut_off and len(text) - run[-1].end() <= text.endswith(".")):
            continue
        if cut_off and not boxes and run[0].start() > PREAMBLE and not has_finished_thinking(reply.text):
            return None
        # A fifth number is GeoChat's angle; from any other model it is a confidence.
        numbers = [
            float(number[0]) for number in run[: 4 if len(run) == 5 and reply.box_scale != "percent" else 8]
        ]
        earlier = [frame for start, frame in frames if start < run[0].start()]
        frame = earlier[-1] if earlier else frames[0][1] if frames else None
        boxes.append(Found(corners_of(numbers, reply), frame))
        if len(boxes) == MOST_BOXES:
            break
    return boxes or ([] if NOTHING.match(text) else None)
