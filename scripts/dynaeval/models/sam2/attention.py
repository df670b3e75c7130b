"""Attention for SAM 2 on a CPU, where torch's fused kernel is slow in bfloat16."""

from typing import Any

import torch
from transformers import AttentionInterface

IN_BLOCKS = "sam2_in_blocks"
BLOCK_QUERIES = 256  # few enough that their scores stay in the processor's cache


def attend_in_blocks(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scaling: float, **_: Any
) -> tuple[torch.Tensor, None]:
    """Plain products of matrices, which do use the processor's bfloat16 units. SAM 2 masks no attention."""
    keys, value = key.transpose(2, 3).contiguous(), value.contiguous()
    blocks = [(block @ keys).softmax(-1) @ value for block in (query * scaling).split(BLOCK_QUERIES, 2)]
    return torch.cat([block.transpose(1, 2) for block in blocks], 1), None


AttentionInterface.register(IN_BLOCKS, attend_in_blocks)
