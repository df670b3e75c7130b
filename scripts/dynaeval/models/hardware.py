"""Where and in which type torch models run."""

import torch


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def pick_dtype(setting: str) -> torch.dtype:
    """bfloat16 is several times faster than float32 where it is native, and several times slower elsewhere."""
    if setting != "auto":
        return getattr(torch, setting)
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32
