"""The clip back end beside one processor call and one forward pass for each question."""

import time

import torch
import transformers

from dynaeval.media.images import load_pictures, pictures_in
from dynaeval.models.clip import Clip

SIGLIP = "google/siglip-base-patch16-224"
# Cosines move by this much when the same numbers are added in another order.
ROUNDING = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 5e-3}


@torch.inference_mode()
def plain_similarities(network, processor, request, statements):
    images = load_pictures(pictures_in(request.context), request.max_pixels)
    inputs = processor(
        text=statements, images=images, padding="max_length", truncation=True, return_tensors="pt"
    )
    output = network(**inputs.to(network.device, dtype=network.dtype))
    return torch.cosine_similarity(output.text_embeds.float(), output.image_embeds.float()).tolist()


def compare(requests, **settings):
    """Seconds for the baseline and for ours, on one loaded model in one dtype, for choice requests."""
    model = Clip(**{"name": "siglip", "backend": "clip", "model": SIGLIP} | settings)
    matcher = model.load()
    network = matcher.towers.model
    processor = transformers.AutoProcessor.from_pretrained(model.checkpoint.folder())
    plain_similarities(network, processor, requests[0], ["warm", "up"])
    began = time.perf_counter()
    ours = [reply.details for _, reply in matcher.answer(requests)]
    between = time.perf_counter()
    plain = [
        plain_similarities(network, processor, *pair)
        for pair in zip(requests, (one["statements"] for one in ours), strict=True)
    ]
    ended = time.perf_counter()
    for theirs, one in zip(plain, ours, strict=True):
        torch.testing.assert_close(one["similarities"], theirs, rtol=0, atol=ROUNDING[network.dtype])
    return ended - between, between - began
