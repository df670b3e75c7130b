"""Fail if this interpreter lacks what a model needs. `dynaeval check` runs it in the model's own."""

from dynaeval.config import AnyModel
from dynaeval.errors import UserError


def run(model: AnyModel) -> None:
    if problems := model.problems():
        raise UserError("; ".join(problems))
