"""Takes prompt strings out of Python source by its syntax tree. Nothing in it is run."""

import ast
from collections.abc import Iterator
from pathlib import Path

from dynaeval.errors import UserError
from dynaeval.storage.files import read_text


def parse(source: str | bytes, name: object) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{name}: not the release's Python source ({error})") from None


def _pieces(node: ast.expr) -> Iterator[str | ast.expr]:
    """Strings joined by + or in an f-string: their text, and the expressions between."""
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            for part in parts:
                yield from _pieces(part)
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_pieces(left), *_pieces(right))
        case _:
            yield node


def _entries(node: ast.expr) -> dict[object, ast.expr]:
    match node:
        case ast.Dict(keys, values):
            return {k.value: v for k, v in zip(keys, values, strict=True) if isinstance(k, ast.Constant)}
        case ast.Call(ast.Name("dict"), keywords=keywords):
            return {keyword.arg: keyword.value for keyword in keywords}
    return {}


class Strings:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.assigned: dict[str, list[ast.expr]] = {}
        self.f_strings: dict[str, list[ast.expr]] = {}  # by each variable that they show
        for node in ast.walk(parse(read_text(file), file)):
            match node:
                case ast.Assign([ast.Name(name)], value):
                    self.assigned.setdefault(name, []).append(value)
                case ast.AugAssign(ast.Name(name), ast.Add(), value):
                    self.assigned.setdefault(f"{name} +=", []).append(value)
                case ast.JoinedStr():
                    for shown in {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}:
                        self.f_strings.setdefault(shown, []).append(node)

    def _fill(self, what: str, nodes: list[ast.expr], values: tuple[object, ...]) -> str:
        for node in nodes:
            pieces = list(_pieces(node))
            gaps = sum(not isinstance(piece, str) for piece in pieces)
            if gaps == len(values) < len(pieces):
                waiting = iter(values)
                return "".join(piece if isinstance(piece, str) else str(next(waiting)) for piece in pieces)
        raise UserError(
            f"{self.file}: holds no prompt `{what}` of the expected form. Delete it to fetch it again"
        )

    def variable(self, name: str, *values: object) -> str:
        """The string assigned to `name`, with `values` in place of the expressions in it."""
        return self._fill(name, self.assigned.get(name, []), values)

    def entry(self, name: str, key: str) -> str:
        """One string of the dictionary assigned to `name`."""
        nodes = [entries[key] for entries in map(_entries, self.assigned.get(name, [])) if key in entries]
        return self._fill(f"{name}[{key}]", nodes, ())

    def showing(self, name: str, value: object) -> str:
        """The f-string that shows the variable `name`."""
        return self._fill(f"{{{name}}}", self.f_strings.get(name, []), (value,))
