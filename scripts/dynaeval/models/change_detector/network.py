"""One DINO encoder for both dates, and a DPT head on their features and the difference."""

from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from safetensors.torch import load_model
from torch import Tensor, nn
from torch.nn import functional
from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig, AutoImageProcessor, DPTConfig
from transformers.models.dpt.modeling_dpt import DPTNeck, DPTSemanticSegmentationHead

from dynaeval.errors import UserError
from dynaeval.models.change_detector.recipe import Recipe

ENCODERS = ("dinov2", "dinov2_with_registers", "dinov3_vit")
STAGES = 4  # the encoder layers that DPT reads
NO_LABEL = -100


def _encoder_config(folder: Path, layers: int | None) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type not in ENCODERS:
        raise UserError(f"model: {folder} is a {config.model_type}, not one of {', '.join(ENCODERS)}")
    layers = layers or config.num_hidden_layers
    if layers > config.num_hidden_layers:
        raise UserError(f"encoder_layers: {layers} is more than the encoder's {config.num_hidden_layers}")
    read = [layers * stage // STAGES for stage in range(1, STAGES + 1)]
    changes = {"num_hidden_layers": layers, "out_indices": read, "out_features": None}
    return type(config)(**{**config.to_dict(), **changes, "reshape_hidden_states": True})


class Network(nn.Module):
    def __init__(self, encoder: Path, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.channels = 1 + 2 * classes
        config = _encoder_config(encoder, recipe.encoder_layers)
        self.window: int = recipe.crop_pixels // config.patch_size * config.patch_size
        # Not AutoBackbone, which looks a local folder up on the Hub.
        backbone = MODEL_FOR_BACKBONE_MAPPING[type(config)]
        self.encoder = backbone.from_pretrained(encoder, config=config, dtype=torch.float32)
        self.encoder.requires_grad_(recipe.encoder_learning_rate > 0)
        processor = AutoImageProcessor.from_pretrained(encoder, trust_remote_code=False)
        self.mean = nn.Buffer(torch.tensor(processor.image_mean) * 255)
        self.std = nn.Buffer(torch.tensor(processor.image_std) * 255)
        dpt = DPTConfig(
            hidden_size=3 * config.hidden_size,
            neck_hidden_sizes=[recipe.head_channels] * STAGES,
            fusion_hidden_size=recipe.head_channels,
            readout_type="ignore",
            num_labels=self.channels,
        )
        self.neck, self.head = DPTNeck(dpt), DPTSemanticSegmentationHead(dpt)

    @classmethod
    def trained(cls, encoder: Path, recipe: Recipe, weights: Path) -> Self:
        with safe_open(weights, "pt") as file:
            network = cls(encoder, recipe, classes=len(file.get_tensor("head.head.4.bias")) // 2)
        load_model(network, weights)
        return network

    def forward(self, pairs: Tensor, labels: Tensor | None = None) -> dict[str, Tensor]:
        """`pairs` are bytes: batch x 2 dates x height x width x 3. `labels` index `change_codes`."""
        images = ((pairs - self.mean) / self.std).flatten(0, 1).permute(0, 3, 1, 2)
        stages = []
        for features in self.encoder(images).feature_maps:
            before, after = features[0::2], features[1::2]
            tokens = torch.cat([before, after, (before - after).abs()], dim=1).flatten(2).mT
            # The neck takes the first token for the class token, and drops it.
            stages.append(functional.pad(tokens, (0, 0, 1, 0)))
        logits = self.head(self.neck(stages, *features.shape[-2:]))
        logits = functional.interpolate(logits.float(), pairs.shape[2:4], mode="bilinear")
        return {"logits": logits} if labels is None else {"loss": loss(logits, labels)}


def split_outputs(logits: Tensor, dim: int) -> tuple[Tensor, ...]:
    """Whether a pixel changed, its class before, and its class after.

    Every transition then teaches the others that share a class with it, which an output for each would not.
    """
    classes = logits.shape[dim] // 2
    return logits.split((1, classes, classes), dim)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over no change and every transition, plus Dice over those in the batch."""
    changed, before, after = split_outputs(logits, dim=1)
    transitions = (before.log_softmax(1)[:, :, None] + after.log_softmax(1)[:, None]).flatten(1, 2)
    log_p = torch.cat([functional.logsigmoid(-changed), functional.logsigmoid(changed) + transitions], dim=1)
    known = labels != NO_LABEL
    p, truth = log_p.exp() * known[:, None], labels[known]
    on_truth = p.gather(1, labels.clamp(min=0)[:, None])[:, 0][known]
    overlap = p.new_zeros(p.shape[1]).index_add(0, truth, on_truth)
    pixels = truth.bincount(minlength=p.shape[1])
    dice = 2 * overlap[pixels > 0] / (p.sum((0, 2, 3)) + pixels)[pixels > 0]
    return functional.nll_loss(log_p, labels, ignore_index=NO_LABEL) + 1 - dice.mean()


def codes_of(logits: Tensor) -> Tensor:
    """One image's outputs as a change map."""
    changed, before, after = split_outputs(logits, dim=0)
    return (10 * (before.argmax(0) + 1) + after.argmax(0) + 1).to(torch.uint8) * (changed[0] > 0)
