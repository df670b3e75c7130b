"""Tiny stand-ins for Sa2VA and UniPixel: a real language model that recites, behind their calls.

The prompt's last word picks the reply. The mask of a mask token is whatever is red.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit
from transformers import PreTrainedTokenizerFast, Qwen2Config, Qwen2ForCausalLM

from dynaeval.media.video import clip_of, video_from_folder
from dynaeval.records import Picture, Request

HERE = Path(__file__).parent
CHECKOUT = HERE / "unipixel_checkout"
END = "<|im_end|>"
WORDS = ["<unk>", END, "[SEG]", "swan", "Sure", "letter", "B", "forever"]
NEXT_WORD = {"swan": "Sure", "Sure": "[SEG]", "letter": "B", "forever": "forever"}
WIDTH, HEIGHT = 64, 40


def save_reciter(folder):
    words = Tokenizer(WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = WhitespaceSplit()
    special = {"unk_token": "<unk>", "eos_token": END, "additional_special_tokens": ["[SEG]"]}
    tokenizer, size = PreTrainedTokenizerFast(tokenizer_object=words, **special), len(WORDS)
    shape = {
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "intermediate_size": 1,
    }
    model = Qwen2ForCausalLM(
        Qwen2Config(vocab_size=size, hidden_size=size, eos_token_id=1, max_position_embeddings=64, **shape)
    )
    with torch.no_grad():
        for weight in [*model.model.layers.parameters(), model.lm_head.weight]:
            weight.zero_()
        model.model.embed_tokens.weight.copy_(torch.eye(size))
        for number, word in enumerate(WORDS):
            model.lm_head.weight[WORDS.index(NEXT_WORD.get(word, END)), number] = 1
    model.lm_head.weight.data += 1
    # Unless every one of these is overridden, the replies are noise.
    model.generation_config.update(do_sample=True, temperature=100.0, repetition_penalty=5.0)
    model.save_pretrained(folder / "reciter")
    tokenizer.save_pretrained(folder)
    # Named in full, as no slow tokenizer reads these files.
    saved = folder / "tokenizer_config.json"
    saved.write_text(
        json.dumps(json.loads(saved.read_text()) | {"tokenizer_class": "PreTrainedTokenizerFast"})
    )
    return folder


def save_sa2va(folder, architecture):
    save_reciter(folder)
    shutil.copy(HERE / "modeling_sa2va.py", folder)
    classes = {"AutoConfig": "Config", "AutoModel": architecture, "AutoProcessor": "Processor"}
    auto_map = {auto: f"modeling_sa2va.{name}" for auto, name in classes.items()}
    config = {"model_type": "sa2va_chat", "architectures": [architecture], "auto_map": auto_map}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "processor_config.json").write_text(json.dumps({"auto_map": auto_map}))
    return folder


def square(position):
    on = np.zeros((HEIGHT, WIDTH), bool)
    on[8:16, 2 * position : 2 * position + 8] = True
    return on


def stills(count):
    """A red square that moves right. Each picture's blue is its number."""
    Path("frames").mkdir(exist_ok=True)
    for position in range(count):
        pixels = np.full((HEIGHT, WIDTH, 3), (0, 0, position), np.uint8)
        pixels[square(position), 0] = 255
        Image.fromarray(pixels).save(f"frames/{position}.png")
    return tuple(Picture(f"frames/{position}.png") for position in range(count))


def clip(count):
    stills(count)
    return clip_of(video_from_folder(Path("frames")), tuple(range(count)))


def reply_of(model, kind, context, text, **more):
    request = Request(id="one", kind=kind, context=context, text=text, **{"max_new_tokens": 8} | more)
    [(_, reply)] = model.answer(iter([request]))
    return reply


def last_call():
    """What the stand-in was given."""
    return json.loads(Path("call.json").read_text())
