"""Decodes many replies in one forward pass, sharing the KV cache of their media.

A group's media are prefilled once, as a prefix. Each question is a sequence that stores only its own keys and
values. A step packs all new tokens into one row without padding, so that they share every matrix product.
Attention runs per sequence, on exactly the keys that `generate` would have for that request alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Any

import torch
from transformers import AttentionInterface, DynamicCache
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from dynaeval.models.transformers.decoding import DecodingState
from dynaeval.models.transformers.inputs import Group, Inputs

# Language models in which tokens meet only in causal softmax attention, with or without a sliding window.
DECODERS = {
    "gemma3_text",
    "llama",
    "mistral",
    "qwen2",
    "qwen2_5_vl_text",
    "qwen2_vl_text",
    "qwen3",
    "qwen3_moe",
    "qwen3_vl_moe_text",
    "qwen3_vl_text",
}


def shared_length(group: Group, prompt: list[int]) -> int:
    """How many tokens of the prefix begin this prompt. Never its last, which must give the first logits."""
    pairs = zip(group.prefix["input_ids"][0, :-1].tolist(), prompt[:-1], strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def can_share(model: Any, group: Group, prompt: list[int]) -> bool:
    text = model.config.get_text_config()
    if text.model_type not in DECODERS or model.is_remote_code() or model.config.is_encoder_decoder:
        return False
    # LongRoPE rotates keys by an angle that depends on the whole prompt's length.
    if text.rope_parameters.get("rope_type") == "longrope":
        return False
    # A chat template may put media after the question.
    media = {getattr(model.config, f"{kind}_token_id", None) for kind in ("image", "video")}
    return media.isdisjoint(prompt[shared_length(group, prompt) :])


@dataclass(eq=False)
class Prefix:
    layers: list[torch.Tensor]  # keys and values, stacked
    positions: torch.Tensor  # one row, or several where positions have time, height and width


@dataclass(eq=False)
class Sequence:
    state: DecodingState
    prefix: Prefix
    shared: int  # how many tokens of the prefix begin its prompt
    pending: list[int]  # what the next step feeds
    cached: int = 0  # tokens after the prefix that are in its KV cache
    layers: dict[int, torch.Tensor] = field(default_factory=dict)

    def positions(self) -> torch.Tensor:
        return self.prefix.positions[..., self.shared, None] + self.cached + torch.arange(len(self.pending))

    def update(self, layer: int, new: torch.Tensor) -> torch.Tensor:
        """Append to the KV cache, and return all that this sequence attends to."""
        suffix = self.layers[layer] = torch.cat([self.layers[layer], new] if self.cached else [new], -2)
        return torch.cat([self.prefix.layers[layer][..., : self.shared, :], suffix], -2)


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    sequences: list[Sequence],
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    counts = [len(sequence.pending) for sequence in sequences]
    sizes = [*counts, query.shape[-2] - sum(counts)]  # the last piece is the duplicate from `step`, or empty
    pieces = zip(sequences, query.split(sizes, -2), torch.stack([key, value]).split(sizes, -2), strict=False)
    outputs = []
    for sequence, queries, new in pieces:
        past, count, mask = sequence.update(module.layer_idx, new), len(sequence.pending), None
        if sliding_window:
            past = past[..., -(sliding_window + count - 1) :, :]
        if count > 1:
            earlier = past.shape[-2] - count
            mask = query.new_ones((1, 1, count, earlier + count), dtype=torch.bool).tril(earlier)
            mask = mask.triu(earlier - sliding_window + 1) if sliding_window else mask
        outputs.append(sdpa_attention_forward(module, queries, past[0], past[1], mask, scaling=scaling)[0])
    return torch.cat(outputs, 1).expand(-1, query.shape[-2], -1, -1), None


AttentionInterface.register("sequences", attend)


@contextmanager
def per_sequence_attention(model: Any) -> Iterator[None]:
    config = model.get_decoder().config
    usual, config._attn_implementation = config._attn_implementation, "sequences"
    try:
        yield
    finally:
        config._attn_implementation = usual


@torch.inference_mode()
def prefill(model: Any, inputs: Inputs) -> Prefix:
    """Uses the model's own attention masks, since some are bidirectional within an image."""
    positions = model._prepare_position_ids_for_generation(inputs["input_ids"], dict(inputs))
    cache = DynamicCache()  # made without the config, it drops nothing outside a sliding window
    model(**inputs, position_ids=positions, cache=cache, use_cache=True, logits_to_keep=1)
    layers = []
    while cache.layers:  # one by one, so that the cache is never held twice
        layer = cache.layers.pop(0)
        layers.append(torch.stack([layer.keys, layer.values]))
    return Prefix(layers, positions.cpu())


@torch.inference_mode()
def step(model: Any, sequences: list[Sequence]) -> None:
    """One forward pass over every sequence's pending tokens; each then chooses its next token."""
    tokens = [token for sequence in sequences for token in sequence.pending]
    # A list: accelerate would move a tensor to the first GPU, and the hidden states end on the last.
    last = [end - 1 for end in accumulate(len(sequence.pending) for sequence in sequences)]
    positions = torch.cat([sequence.positions() for sequence in sequences], -1)
    # A one-row product uses another kernel, which rounds differently. Feeding a lone token twice keeps a
    # reply independent of the batch size.
    if len(tokens) == 1:
        tokens, positions = tokens * 2, torch.cat([positions, positions], -1)
    if len(sequences) == 1:
        last *= 2
    with per_sequence_attention(model):
        logits = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=positions.to(model.device),
            logits_to_keep=last,
            use_cache=False,
            sequences=sequences,
        ).logits
    for sequence, row in zip(sequences, logits[0].float(), strict=False):
        sequence.cached += len(sequence.pending)
        sequence.pending = sequence.state.extend(row)
