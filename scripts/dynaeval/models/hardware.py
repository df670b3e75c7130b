"""Where and in which type torch models run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dynaeval.errors import Unanswered


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def pick_dtype(setting: str) -> torch.dtype:
    """bfloat16 is several times faster than float32 where it is native, and as much slower elsewhere."""
    if setting != "auto":
        return getattr(torch, setting)
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


@contextmanager
def enough_memory(name: str, advice: str) -> Iterator[None]:
    """Exhausted memory is no wrong answer. `advice` names the settings to change."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # On a CPU, torch has no class of its own for it.
        if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
            raise Unanswered(f"{name}: ran out of memory; {advice}") from error
        raise
