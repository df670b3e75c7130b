"""One DINO encoder for both dates, and a DPT head on their features and the difference."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_model
from torch import Tensor, nn
from torch.nn import functional
from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig, AutoImageProcessor, DPTConfig
from transformers.models.dpt.modeling_dpt import DPTNeck, DPTSemanticSegmentationHead

from dynaeval.errors import UserError
from dynaeval.models.change_detector.recipe import Recipe
from dynaeval.records import COVERS

ENCODERS = ("dinov2", "dinov2_with_registers", "dinov3_vit")
STAGES = 4  # the encoder layers that DPT reads
# The outputs: whether a pixel changed, its cover before, and its cover after. Every transition teaches
# the others that share a cover with it, which an output for each of the 25 would not.
OUTPUTS = (1, len(COVERS), len(COVERS))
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
    def __init__(self, encoder: Path, recipe: Recipe, trained: Path | None = None) -> None:
        super().__init__()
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
            num_labels=sum(OUTPUTS),
        )
        self.neck, self.head = DPTNeck(dpt), DPTSemanticSegmentationHead(dpt)
        if trained:
            load_model(self, trained)

    def forward(self, pairs: Tensor, labels: Tensor | None = None) -> dict[str, Tensor]:
        """`pairs` are bytes: batch x 2 dates x height x width x 3. `labels` are places in CHANGE_CODES."""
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


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over no change and the 25 transitions, plus Dice over those in the batch."""
    changed, before, after = logits.split(OUTPUTS, dim=1)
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
    changed, before, after = logits.split(OUTPUTS)
    return (10 * (before.argmax(0) + 1) + after.argmax(0) + 1).to(torch.uint8) * (changed[0] > 0)
