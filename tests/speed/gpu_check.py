"""`make test-gpu`: full-size architectures with random weights, our replies and speed beside plain code's.

It needs no network. With `--small` it runs tiny models on a CPU, as the default tests do.
"""

import argparse
import gc
import os
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tiny_models
import torch
import transformers as hf
from msgspec.structs import replace
from speed.sam2_rows import LEAST_IOU, box_request, plain_masks
from speed.transformers_rows import our_replies, plain_generate, plain_replies
from tiny_sam2 import noise, save_random_sam2, save_tiny_sam2

from dynaeval.media.masks import read_mask
from dynaeval.models.gpus import WANTED
from dynaeval.models.hardware import device
from dynaeval.models.sam2 import Sam2
from dynaeval.models.transformers import Transformers
from dynaeval.records import Clip, Picture, Request
from dynaeval.workflow.failures import stop_on_user_error

QUESTIONS = ["Where?", "Does the camera move?", "How many?", "Which is nearer?", "Why?", "What next?", "Who?"]
CHECKED_TOKENS = 8  # of each reply. The longer a random model talks, the likelier an exact tie


def full_size(tiny, text, mrope, vision):
    """The tiny model's classes and token ids, with a published checkpoint's sizes."""
    config, processor = tiny()
    rope = {"rope_type": "default", "rope_theta": mrope[0], "mrope_section": mrope[1]}
    text = tiny_models.text_config(vocab_size=151_936, num_hidden_layers=36, rope_parameters=rope, **text)
    for part in (processor.image_processor, processor.video_processor):
        part.size = type(part.size)(shortest_edge=56**2, longest_edge=2**24)
    return type(config)(text_config=text, vision_config=vision, **tiny_models.QWEN_IDS), processor


def qwen2_5_vl_3b():
    text = {
        "hidden_size": 2048,
        "intermediate_size": 11008,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
    }
    vision = {
        "depth": 32,
        "hidden_size": 1280,
        "intermediate_size": 3420,
        "num_heads": 16,
        "out_hidden_size": 2048,
    }
    return full_size(tiny_models.qwen2_5_vl, text, (1e6, [16, 24, 24]), vision)


def qwen3_vl_4b():
    text = {
        "hidden_size": 2560,
        "intermediate_size": 9728,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    }
    vision = {
        "depth": 24,
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_heads": 16,
        "out_hidden_size": 2560,
    }
    vision["deepstack_visual_indexes"] = [5, 11, 17]
    return full_size(tiny_models.qwen3_vl, text | {"head_dim": 128}, (5e6, [24, 20, 20]), vision)


def save_random(folder, family):
    config, processor = family()
    config.tie_word_embeddings = False  # or a random model only repeats its last token
    torch.manual_seed(0)
    with torch.device(device()):
        model = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    for weight in model.parameters():
        if weight.ndim > 1:
            weight.data.normal_(std=weight[0].numel() ** -0.5)
    model.save_pretrained(folder)
    processor.tokenizer = tiny_models.tokenizer(config.text_config.vocab_size, **tiny_models.MEDIA_TOKENS)
    processor.save_pretrained(folder)


def save_pictures(count, side):
    for number, image in enumerate(noise(count)):
        image.resize((side, side)).save(f"{number}.png")
    return tuple(Picture(f"{number}.png") for number in range(count))


def measure(name, unit, work):
    """Prints the rate of `work`, which counts what it made. Its first run warms the kernels."""
    gpus = range(torch.cuda.device_count())
    work()
    gc.collect()
    for gpu in gpus:
        torch.cuda.reset_peak_memory_stats(gpu)
    began = time.perf_counter()
    rate = work() / (time.perf_counter() - began)
    peak = f"{sum(map(torch.cuda.max_memory_allocated, gpus)) / 1e9:.2f} GB" if gpus else "no GPU"
    print(f"{name:24} {rate:10,.1f} {unit} a second, peak memory: {peak}", flush=True)


def free_gpus():
    gc.collect()
    torch.cuda.empty_cache()


def check_chat_model(family, requests):
    name = family.__name__
    with TemporaryDirectory(dir=".") as folder:
        save_random(folder, family)

        def load(dtype):
            free_gpus()
            return Transformers(name=name, backend="transformers", model=folder, dtype=dtype).load()

        # In 16 bits, rounding turns a random model's close calls.
        engine, short = (
            load("float32"),
            [replace(request, max_new_tokens=CHECKED_TOKENS) for request in requests],
        )
        ours, plain = our_replies(engine, short), plain_replies(engine, short)
        assert len(set(plain)) > 1, f"{name}: every reply is the same, so this would test nothing"
        assert ours == plain, f"{name}: our replies differ from generate's:\n{ours}\n{plain}"
        print(f"{name}: {len(ours)} replies equal generate's in float32")
        del engine
        engine = load("auto")

    def plain_tokens():
        outputs = (plain_generate(engine, request) for request in requests)
        return sum(output.sequences.shape[1] - length for length, output in outputs)

    measure(f"{name}, ours", "tokens", lambda: sum(r.output_tokens for _, r in engine.answer(iter(requests))))
    measure(f"{name}, generate", "tokens", plain_tokens)


def check_sam2(folder, clip):
    requests = [box_request(clip, box) for box in ((0.1, 0.2, 0.5, 0.7), (0.4, 0.1, 0.9, 0.6))]

    def our_masks(dtype):
        replies = Sam2(name="sam2", backend="sam2", model=str(folder), dtype=dtype).answer(iter(requests))
        return np.stack([[*map(read_mask, reply.masks.values())] for _, reply in replies])

    free_gpus()
    ours, plain = our_masks("float32"), np.stack([*plain_masks(folder, requests, "float32")])
    assert 0 < plain.mean() < 1, "sam2: the masks are blank, so this would test nothing"
    iou = (ours & plain).sum() / (ours | plain).sum()
    assert iou >= LEAST_IOU, f"sam2: our masks differ from transformers' loop, with IoU {iou:.3f}"
    print(f"sam2: IoU {iou:.3f} with transformers' loop in float32")
    measure("sam2, ours", "masks", lambda: sum(map(len, our_masks("auto"))))
    measure("sam2, transformers", "masks", lambda: sum(map(len, plain_masks(folder, requests))))


def check(small):
    """In the working directory."""
    frames, side, questions, tokens = (2, 64, QUESTIONS[:2], 3) if small else (8, 448, QUESTIONS, 64)
    pictures = save_pictures(frames + 2, side)
    clip = Clip(pictures[2:], tuple(range(frames)), frames, 2.0)
    requests = [
        Request(id=text, kind="text", context=context, text=text, max_new_tokens=tokens)
        for context in ((clip,), ("2010:", pictures[0], "2020:", pictures[1]))
        for text in questions
    ]
    for family in (tiny_models.qwen2_5_vl, tiny_models.qwen3_vl) if small else (qwen2_5_vl_3b, qwen3_vl_4b):
        check_chat_model(family, requests)
    folder = Path("sam2")
    check_sam2(save_tiny_sam2(folder) if small else save_random_sam2(folder, hf.Sam2VideoConfig()), clip)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    small = parser.parse_args().small
    os.environ[WANTED] = "0" if small else str(max(1, torch.cuda.device_count()))
    with stop_on_user_error(), TemporaryDirectory() as scratch, chdir(scratch):
        gpus = map(torch.cuda.get_device_name, range(torch.cuda.device_count())) if device() == "cuda" else []
        print(f"torch {torch.__version__} on {', '.join(gpus) or 'the CPU'}")
        check(small)
