"""Exhausted memory is no answer from the model."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dynaeval.errors import Unanswered


@contextmanager
def unanswered_if_out_of_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch's CPU allocator raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise Unanswered(f"Out of memory in {advice}") from None
        raise
