"""A stand-in with the calls of UniPixel's model and processor."""

import json
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.nn.functional import interpolate
from transformers import BatchFeature, PreTrainedTokenizerFast, Qwen2ForCausalLM


class Processor:
    def __init__(self, folder):
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        self.decode = self.tokenizer.decode

    def apply_chat_template(self, messages, add_generation_prompt):
        return " ".join(part.get("text", "<video>") for message in messages for part in message["content"])

    def __call__(self, text, return_tensors, videos=(), fps=()):
        numbers = [[frame.getpixel((0, 0))[2] for frame in video] for video in videos]
        Path("call.json").write_text(json.dumps({"text": text[0], "videos": numbers}))
        return BatchFeature(dict(self.tokenizer(text, return_token_type_ids=False)), return_tensors)


class Model:
    def __init__(self, folder, device, dtype):
        self.reciter = Qwen2ForCausalLM.from_pretrained(Path(folder, "reciter")).to(getattr(torch, dtype))
        self.config, self.device, self.sam2 = (
            self.reciter.config,
            device,
            SimpleNamespace(dtype=self.reciter.dtype),
        )
        self.config.sam2_image_size = 320
        self.seg = []

    def generate(self, frames=None, frame_size=None, **inputs):
        output = self.reciter.generate(**inputs)
        if frames is not None:
            red = interpolate(frames[0][:, :1].float(), tuple(frame_size[0])).transpose(0, 1) > 0.5
            self.seg += [red] * int((output == 2).sum())
        return output


def build_model(model_path, attn_implementation="flash_attention_2", device="auto", dtype="bfloat16"):
    return Model(model_path, device, dtype), Processor(model_path)
