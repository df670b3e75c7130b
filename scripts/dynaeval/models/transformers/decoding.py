"""The state of one reply during greedy decoding."""

from dataclasses import dataclass, field

import torch

from dynaeval.errors import Unanswered
from dynaeval.models.repetition import FEWEST_TOKENS_IN_A_LOOP, repeats_itself
from dynaeval.models.transformers.constraint import Constraint
from dynaeval.records import Request


@dataclass(eq=False)
class DecodingState:
    request: Request
    prompt: list[int]
    seen_size: tuple[int, int] | None
    stops: list[int]
    constraint: Constraint | None
    limit: int  # the request's, or less where the context ends first
    tokens: list[int] = field(default_factory=list)
    seconds: float = 0

    @property
    def room(self) -> int:
        return self.limit - len(self.tokens)

    @property
    def ended(self) -> bool:
        """True if the model or its schema ended the reply, and not the token limit."""
        if self.room < 0 or not self.tokens:
            return False
        return self.tokens[-1] in self.stops or bool(self.constraint and self.constraint.complete)

    @property
    def loops(self) -> bool:
        """Checked at intervals, and never under a limit that the user set."""
        is_due = self.tokens and len(self.tokens) % FEWEST_TOKENS_IN_A_LOOP == 0
        return bool(is_due and self.request.soft_limit and repeats_itself("".join(map(chr, self.tokens))))

    @property
    def done(self) -> bool:
        return self.ended or self.room <= 0 or self.loops

    def extend(self, logits: torch.Tensor) -> list[int]:
        """One greedy step. A schema can make it several tokens long."""
        best, token = logits.max(0)
        if not best.isfinite():
            raise Unanswered(f"{self.request.id}: the model's numbers overflowed; set `dtype: float32`")
        new = self.constraint.choose(logits, self.room) if self.constraint else [int(token)]
        self.tokens += new
        return new
