"""One `generate` call for one reply: the way for any architecture whose prefix cannot be shared."""

from typing import Any

import torch

from dynaeval.models.transformers.draft import Draft
from dynaeval.models.transformers.inputs import Inputs


def write_alone(model: Any, inputs: Inputs, draft: Draft) -> None:
    """The draft chooses each token, as it does in a batch; `generate` is steered to the same one."""
    chosen: list[int] = []

    def steer(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        if not chosen:
            chosen.extend(draft.extend(logits[0]))
        only = torch.full_like(logits, -torch.inf)
        only[0, chosen.pop(0)] = 0
        return only

    model.generate(
        **inputs,
        max_new_tokens=draft.limit,
        logits_processor=[steer],
        stopping_criteria=[lambda tokens, _, **__: torch.tensor([draft.done], device=tokens.device)],
    )
