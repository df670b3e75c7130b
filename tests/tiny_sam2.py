"""A SAM 2 with random weights on 64-pixel frames, and clips for it."""

import av
import numpy as np
import torch
from PIL import Image
from transformers import (
    Sam2ImageProcessor,
    Sam2VideoConfig,
    Sam2VideoModel,
    Sam2VideoProcessor,
    Sam2VideoVideoProcessor,
)

SIDE = 64
WIDTH, HEIGHT = 80, 48


def save_tiny_sam2(folder):
    backbone = {
        "model_type": "sam2_hiera_det_model",
        "hidden_size": 8,
        "embed_dim_per_stage": [8, 16, 32, 64],
        "blocks_per_stage": [1, 1, 1, 1],
        "window_size_per_stage": [4, 4, 2, 2],
        "global_attention_blocks": [],
        "image_size": [SIDE, SIDE],
    }
    config = Sam2VideoConfig(
        image_size=SIDE,
        vision_config={
            "backbone_config": backbone,
            "backbone_channel_list": [64, 32, 16, 8],
            "backbone_feature_sizes": [[16, 16], [8, 8], [4, 4]],
        },
        prompt_encoder_config={"image_size": SIDE},
        mask_decoder_config={"mlp_dim": 32, "num_hidden_layers": 1},
        memory_attention_num_layers=1,
        memory_attention_feed_forward_hidden_size=32,
        memory_attention_rope_feat_sizes=[4, 4],
        memory_fuser_num_layers=1,
        memory_fuser_intermediate_dim=32,
    )
    return save_random_sam2(folder, config)


def save_random_sam2(folder, config):
    torch.manual_seed(0)
    model = Sam2VideoModel(config)
    with torch.no_grad():
        # Large enough that the masks depend on every memory.
        for weight in model.parameters():
            if weight.ndim > 1:
                weight.normal_(std=1.5 * weight[0].numel() ** -0.5)
        model.mask_decoder.pred_obj_score_head.proj_out.bias.fill_(100)
    model.save_pretrained(folder)
    size = {"height": config.image_size, "width": config.image_size}
    Sam2VideoProcessor(Sam2ImageProcessor(size=size), Sam2VideoVideoProcessor(size=size)).save_pretrained(
        folder
    )
    return folder


def noise(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        yield Image.fromarray(random.integers(0, 256, (6, 10, 3), np.uint8)).resize((WIDTH, HEIGHT))


def save_frames(folder, images):
    folder.mkdir()
    for position, image in enumerate(images):
        image.save(folder / f"{position}.png")
    return folder


def save_lossless_video(path, images):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=WIDTH, height=HEIGHT, pix_fmt="bgr0")
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path
