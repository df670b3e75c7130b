"""A reply while it is being written."""

from dataclasses import dataclass, field

import torch

from dynaeval.errors import Unanswered
from dynaeval.models.transformers.constraint import Constraint
from dynaeval.records import Request


@dataclass(eq=False)
class Draft:
    request: Request
    prompt: list[int]
    seen_size: tuple[int, int] | None
    stops: list[int]
    constraint: Constraint | None
    tokens: list[int] = field(default_factory=list)
    seconds: float = 0

    @property
    def room(self) -> int:
        return self.request.max_new_tokens - len(self.tokens)

    @property
    def ended(self) -> bool:
        """By the model or its schema, and not by the limit."""
        if self.room < 0 or not self.tokens:
            return False
        return self.tokens[-1] in self.stops or bool(self.constraint and self.constraint.complete)

    @property
    def done(self) -> bool:
        return self.ended or self.room <= 0

    def extend(self, logits: torch.Tensor) -> list[int]:
        """One greedy step. A schema can make it several tokens long."""
        best, token = logits.max(0)
        if not best.isfinite():
            raise Unanswered(f"{self.request.id}: the model's numbers overflowed; set `dtype: float32`")
        new = self.constraint.choose(logits, self.room) if self.constraint else [int(token)]
        self.tokens += new
        return new
