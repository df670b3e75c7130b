"""The stand-in checkpoint's own code, with the calls of both kinds of Sa2VA."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from transformers import GenerationMixin, PretrainedConfig, PreTrainedTokenizerFast, Qwen2ForCausalLM


class Config(PretrainedConfig):
    model_type = "sa2va_chat"


class Loaded:
    config_class = Config

    @classmethod
    def register_for_auto_class(cls, auto_class=None):
        pass

    @classmethod
    def from_pretrained(cls, folder, *_, **options):
        return cls(Path(folder), options.get("torch_dtype") or options.get("dtype"))


class Processor(Loaded):
    def __init__(self, folder, _):
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)


class StandIn(Loaded, torch.nn.Module, GenerationMixin):
    def result(self, tokenizer, new_ids, image, video, text):
        pictures = video if video is not None else [image] if image else []
        numbers = [picture.getpixel((0, 0))[2] for picture in pictures]
        Path("call.json").write_text(json.dumps({"text": text, "pictures": numbers, "video": bool(video)}))
        prediction = tokenizer.decode(new_ids, skip_special_tokens=False).strip()
        count = prediction.count("[SEG]") if pictures else 0
        masks = [np.stack([np.array(picture)[..., 0] > 127 for picture in pictures]) for _ in range(count)]
        return {"prediction": prediction, "prediction_masks": masks}


class Sa2VAChatModel(StandIn):
    def __init__(self, folder, dtype):
        super().__init__()
        self.language_model = Qwen2ForCausalLM.from_pretrained(folder / "reciter").to(dtype)

    def preparing_for_generation(self, tokenizer, max_new_tokens=2048, torch_dtype=torch.bfloat16):
        self.tokenizer, self.limit = tokenizer, max_new_tokens

    def predict_forward(
        self, image=None, video=None, text=None, past_text="", mask_prompts=None, tokenizer=None
    ):
        ids = torch.tensor([self.tokenizer.encode(text.replace("<image>", ""))])
        output = self.language_model.generate(
            inputs_embeds=self.language_model.get_input_embeddings()(ids),
            attention_mask=torch.ones_like(ids, dtype=torch.bool),
            max_new_tokens=self.limit,
            return_dict_in_generate=True,
        )
        return self.result(self.tokenizer, output.sequences[0], image, video, text)


class Sa2VAChatModelQwen(StandIn):
    def __init__(self, folder, dtype):
        super().__init__()
        self.model = Qwen2ForCausalLM.from_pretrained(folder / "reciter").to(dtype)
        self.model.config.vision_config = SimpleNamespace(patch_size=14)
        generate = self.model.generate
        self.model.generate = lambda image_grid_thw=None, **inputs: generate(**inputs)

    def predict_forward(
        self, image=None, video=None, text=None, past_text="", mask_prompts=None, processor=None
    ):
        ids = torch.tensor([processor.tokenizer.encode(text.replace("<image>", ""))])
        output = self.model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            **({"image_grid_thw": torch.tensor([[1, 2, 4]])} if image or video else {}),
            max_new_tokens=2048,
            do_sample=False,
            return_dict_in_generate=True,
        )
        return self.result(processor.tokenizer, output.sequences[0, ids.shape[1] :], image, video, text)
