"""Boxes whose numbers have names: `"top": 100`, `<xmin>600</xmin>`, or a header like `(x, y, w, h)`."""

import re
from collections.abc import Sequence

CORNER = r"(?:top|upper|bottom|lower)[ _-]?(?:left|right)"
ROLE = r"(?:min|max|cent(?:er|re)|mid|start|end|left|top|right|bottom|c)"
COORDINATE = rf"(?:(?:{CORNER}|{ROLE})[ _-]?)?[xy](?:[_-]?(?:[0-4]|{ROLE}))?"
NAME = rf"(?:{COORDINATE}|left|top|right|bottom|width|height|[wh])"
# Whatever may name a number or a point, and so stand between the numbers of one box.
LABEL = rf"(?<![a-z])(?:{CORNER}(?: corner)?|{NAME}|cent(?:er|re)|size)(?![a-z\d])"
NAME_BEFORE = re.compile(rf"(?<![\w/-])(?<!top )(?<!bottom )({NAME})(?: ?[:=>]| is| of)?\s?\Z")
HEADER = re.compile(
    rf"\b({NAME})" + rf" ?[,|] ?(?:and )?({NAME})" * 3 + r"(?!\w| ?[:=] ?\d+ ?, ?[a-z])"
    r"|(?<![a-z])(c?[xy])(c?[xy])([xyw])([xyh])\b"
)
CENTRE_AND_SIZE = re.compile(r"cent(?:er|re)\W{1,6}[\d., ]{3,50}\W{1,6}size\b")


def names_beside(text: str, numbers: Sequence[re.Match[str]]) -> list[str]:
    """The name before each number, or nothing unless all have one. `text` is lower case, unquoted."""
    start = numbers[0].start()
    if CENTRE_AND_SIZE.search(text, max(start - 14, 0), numbers[-1].end()):
        return ["cx", "cy", "w", "h"]
    found = [NAME_BEFORE.search(text, max(number.start() - 24, 0), number.start()) for number in numbers]
    names = [name[1] for name in found if name]
    return names if len(names) == len(numbers) else []


def is_horizontal(name: str) -> bool:
    return "x" in name.replace("max", "") or name in ("left", "right", "width", "w")


def edges(fields: list[tuple[str, float]]) -> list[float]:
    """Along one axis: the edges as they are given, or those of a position and a size."""
    sizes = [value for name, value in fields if name[0] in "wh"]
    positions = [(name, value) for name, value in fields if name[0] not in "wh"]
    if len(sizes) != 1 or len(positions) != 1:
        return [] if sizes else [value for _, value in positions]
    name, value = positions[0]
    before = 0.5 if re.search("c|mid", name) else 1 if re.search("max|right|bottom|end", name) else 0
    return [value - before * sizes[0], value + (1 - before) * sizes[0]]


def named_points(names: Sequence[str], values: Sequence[float]) -> list[tuple[float, float]]:
    """Two opposite corners, or all four. Empty if the names make no box."""
    fields = list(zip(names, values, strict=False))
    xs = edges([field for field in fields if is_horizontal(field[0])])
    ys = edges([field for field in fields if not is_horizontal(field[0])])
    return list(zip(xs, ys, strict=True)) if len(xs) == len(ys) else []
