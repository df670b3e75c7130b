"""Fail if this interpreter lacks what a model needs. `dynaeval check` runs it in the model's own."""

from dynaeval.config.rows import AnyModelRow
from dynaeval.errors import UserError


def run(row: AnyModelRow) -> None:
    if problems := row.model.problems():
        raise UserError("; ".join(problems))
