"""Many replies in one forward pass, over media that were prefilled once.

A stem is the keys and values of a group's media. Each question is a branch, which stores only its own.
A step lays the branches' new tokens end to end in one row, with no padding, so that they share every
matrix product. Only attention is done branch by branch, on just the keys that a lone `generate` would have.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Any

import torch
from transformers import AttentionInterface, DynamicCache
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from dynaeval.models.transformers.draft import Draft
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
    """Short of the last token, which must pass through the model to give the first logits."""
    pairs = zip(group.stem["input_ids"][0, :-1].tolist(), prompt[:-1], strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def can_share(model: Any, group: Group, prompt: list[int]) -> bool:
    text = model.config.get_text_config()
    if text.model_type not in DECODERS or model.is_remote_code() or model.config.is_encoder_decoder:
        return False
    # LongRoPE turns every key by the length of the whole sequence.
    if text.rope_parameters.get("rope_type") == "longrope":
        return False
    # A chat template may put media after the question.
    media = {getattr(model.config, f"{kind}_token_id", None) for kind in ("image", "video")}
    return media.isdisjoint(prompt[shared_length(group, prompt) :])


@dataclass(eq=False)
class Stem:
    layers: list[torch.Tensor]  # keys and values, stacked
    positions: torch.Tensor  # one row, or several where positions have time, height and width


@dataclass(eq=False)
class Branch:
    draft: Draft
    stem: Stem
    shared: int  # how many of the stem's tokens begin its prompt
    unread: list[int]  # what the next step feeds
    read: int = 0
    layers: dict[int, torch.Tensor] = field(default_factory=dict)

    def positions(self) -> torch.Tensor:
        return self.stem.positions[..., self.shared, None] + self.read + torch.arange(len(self.unread))

    def remember(self, layer: int, new: torch.Tensor) -> torch.Tensor:
        """Keep the new keys and values, and give all that this branch may attend to."""
        own = self.layers[layer] = torch.cat([self.layers[layer], new] if self.read else [new], -2)
        return torch.cat([self.stem.layers[layer][..., : self.shared, :], own], -2)


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    branches: list[Branch],
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    counts = [len(branch.unread) for branch in branches]
    sizes = [*counts, query.shape[-2] - sum(counts)]  # the last piece is a lone token's twin, or empty
    pieces = zip(branches, query.split(sizes, -2), torch.stack([key, value]).split(sizes, -2), strict=False)
    outputs = []
    for branch, queries, new in pieces:
        past, count, mask = branch.remember(module.layer_idx, new), len(branch.unread), None
        if sliding_window:
            past = past[..., -(sliding_window + count - 1) :, :]
        if count > 1:
            earlier = past.shape[-2] - count
            mask = query.new_ones((1, 1, count, earlier + count), dtype=torch.bool).tril(earlier)
            mask = mask.triu(earlier - sliding_window + 1) if sliding_window else mask
        outputs.append(sdpa_attention_forward(module, queries, past[0], past[1], mask, scaling=scaling)[0])
    return torch.cat(outputs, 1).expand(-1, query.shape[-2], -1, -1), None


AttentionInterface.register("branches", attend)


@contextmanager
def attending_by_branch(model: Any) -> Iterator[None]:
    config = model.get_decoder().config
    usual, config._attn_implementation = config._attn_implementation, "branches"
    try:
        yield
    finally:
        config._attn_implementation = usual


@torch.inference_mode()
def prefill(model: Any, inputs: Inputs) -> Stem:
    """With the model's own attention and masks, which for some look both ways within an image."""
    positions = model._prepare_position_ids_for_generation(inputs["input_ids"], dict(inputs))
    cache = DynamicCache()  # made without the config, it drops nothing outside a sliding window
    model(**inputs, position_ids=positions, cache=cache, use_cache=True, logits_to_keep=1)
    layers = []
    while cache.layers:  # one by one, so that the cache is never held twice
        layer = cache.layers.pop(0)
        layers.append(torch.stack([layer.keys, layer.values]))
    return Stem(layers, positions.cpu())


@torch.inference_mode()
def step(model: Any, branches: list[Branch]) -> None:
    """Feed every branch its unread tokens, and let each draft choose the next."""
    tokens = [token for branch in branches for token in branch.unread]
    ends = torch.tensor([*accumulate(len(branch.unread) for branch in branches)])
    positions = torch.cat([branch.positions() for branch in branches], -1)
    # A product with one row takes another kernel, which rounds otherwise than a batch's does. So a lone
    # token is fed twice, and a reply does not depend on the company that it is written in.
    if len(tokens) == 1:
        tokens, positions = tokens * 2, torch.cat([positions, positions], -1)
    if len(branches) == 1:
        ends = ends.repeat(2)
    with attending_by_branch(model):
        logits = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=positions.to(model.device),
            logits_to_keep=(ends - 1).to(model.device),
            use_cache=False,
            branches=branches,
        ).logits
    for branch, row in zip(branches, logits[0].float(), strict=False):
        branch.read += len(branch.unread)
        branch.unread = branch.draft.extend(row)
