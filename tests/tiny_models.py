"""Tiny random checkpoints of real architectures, with a home-made tokenizer and chat template."""

from pathlib import Path

import tokenizers
import torch
import transformers as hf

SPECIAL_TOKENS = [
    *("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>"),
    *("<image>", "<video>", "<image_soft_token>", "<think>", "</think>", "<|box_start|>", "<|box_end|>"),
]
PAD, START, END, VISION_START, VISION_END, IMAGE, VIDEO, SOFT_IMAGE = range(8)
BOS = "<|box_start|>"  # for `with_bos`: a token that no template here writes
MERGES = [("t", "h"), ("th", "e"), ("i", "n"), ("e", "r"), (":", "W"), ("Ġ", "the"), ('"', ",")]
VOCABULARY = 320  # as in real checkpoints, more rows than the tokenizer has tokens
MEDIA_TOKENS = {"image_token": "<image>", "video_token": "<video>"}
QWEN_IDS = {
    "image_token_id": IMAGE,
    "video_token_id": VIDEO,
    "vision_start_token_id": VISION_START,
    "vision_end_token_id": VISION_END,
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
SQUARE = {"height": 32, "width": 32}


def chat_template(image="<image>", video="<video>"):
    return (
        "{% for message in messages %}<|im_start|>{{ message.role }}\n"
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        f"{{% if part.type == 'image' %}}{image}{{% elif part.type == 'video' %}}{video}"
        "{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n"
        "{% if thinking %}<think>\n{% endif %}{% endif %}"
    )


QWEN_TEMPLATE = chat_template(*(f"<|vision_start|>{token}<|vision_end|>" for token in MEDIA_TOKENS.values()))


def tokenizer(size=0, **named_tokens):
    """A token for each byte, and a few merges. One of them joins a label's colon to a question's W."""
    pieces = [*SPECIAL_TOKENS, *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
    pieces += [f"Ġw{number}" for number in range(len(pieces), size)]  # so that any id can be decoded
    core = tokenizers.Tokenizer(tokenizers.models.BPE({piece: at for at, piece in enumerate(pieces)}, MERGES))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(SPECIAL_TOKENS)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|im_end|>", pad_token="<|endoftext|>", **named_tokens
    )


def text_config(**more):
    return {
        "vocab_size": VOCABULARY,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 8192,
        "bos_token_id": None,
        "eos_token_id": END,
        "pad_token_id": PAD,
        **more,
    }


def qwen_parts(patch):
    sizes = {"patch_size": patch, "size": {"shortest_edge": 4 * patch**2, "longest_edge": 64 * patch**2}}
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    return sizes, text_config(rope_parameters=rope), vision


def qwen2_5_vl():
    sizes, text, vision = qwen_parts(14)
    config = hf.Qwen2_5_VLConfig(
        text_config=text, vision_config=vision | {"fullatt_block_indexes": [1]}, **QWEN_IDS
    )
    return config, hf.Qwen2_5_VLProcessor(
        hf.Qwen2VLImageProcessor(**sizes),
        tokenizer(**MEDIA_TOKENS),
        hf.Qwen2VLVideoProcessor(**sizes),
        QWEN_TEMPLATE,
    )


def qwen3_vl():
    sizes, text, vision = qwen_parts(16)
    vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    config = hf.Qwen3VLConfig(text_config=text | {"head_dim": 16}, vision_config=vision, **QWEN_IDS)
    # As shipped, images are normalised like videos. vLLM takes the values for both from here.
    halves = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    return config, hf.Qwen3VLProcessor(
        hf.Qwen2VLImageProcessor(**sizes, **halves),
        tokenizer(**MEDIA_TOKENS),
        hf.Qwen3VLVideoProcessor(**sizes),
        QWEN_TEMPLATE,
    )


def qwen2_vl():
    sizes, text, _ = qwen_parts(14)
    vision = {"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2}
    return hf.Qwen2VLConfig(text_config=text, vision_config=vision, **QWEN_IDS), hf.Qwen2VLProcessor(
        hf.Qwen2VLImageProcessor(**sizes),
        tokenizer(**MEDIA_TOKENS),
        hf.Qwen2VLVideoProcessor(**sizes),
        QWEN_TEMPLATE,
    )


def qwen3_vl_moe():
    dense, processor = qwen3_vl()
    text = qwen_parts(16)[1] | EXPERTS
    vision = dense.vision_config.to_diff_dict() | {"model_type": hf.Qwen3VLMoeVisionConfig.model_type}
    return hf.Qwen3VLMoeConfig(text_config=text, vision_config=vision, **QWEN_IDS), processor


def internvl():
    config = hf.InternVLConfig(
        text_config=text_config(model_type="qwen2"),
        vision_config=VISION | {"image_size": 32, "patch_size": 8},
        image_token_id=IMAGE,
        image_seq_length=4,
        tie_word_embeddings=False,
    )
    names = {"start_image_token": "<|vision_start|>", "end_image_token": "<|vision_end|>"}
    return config, hf.InternVLProcessor(
        hf.GotOcr2ImageProcessor(size=SQUARE, max_patches=2),
        tokenizer(context_image_token="<image>", video_token="<video>", **names),
        hf.InternVLVideoProcessor(size=SQUARE),
        image_seq_length=4,
        chat_template=chat_template(),
    )


def llava_onevision():
    grids = [[32, 32], [32, 64], [64, 32]]
    config = hf.LlavaOnevisionConfig(
        text_config=text_config(model_type="qwen2"),
        vision_config=VISION | {"model_type": "siglip_vision_model", "image_size": 32, "patch_size": 8},
        image_token_index=IMAGE,
        video_token_index=VIDEO,
        image_grid_pinpoints=grids,
    )
    return config, hf.LlavaOnevisionProcessor(
        hf.LlavaOnevisionImageProcessor(size=SQUARE, image_grid_pinpoints=grids),
        tokenizer(**MEDIA_TOKENS),
        hf.LlavaOnevisionVideoProcessor(size=SQUARE),
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=chat_template(),
    )


def gemma3():
    """A sliding window shorter than any prompt, and attention both ways within an image."""
    layers = ["sliding_attention", "full_attention"]
    config = hf.Gemma3Config(
        text_config=text_config(head_dim=16, sliding_window=12, layer_types=layers, query_pre_attn_scalar=16),
        vision_config=VISION | {"image_size": 32, "patch_size": 8},
        mm_tokens_per_image=4,
        boi_token_index=VISION_START,
        eoi_token_index=VISION_END,
        image_token_index=SOFT_IMAGE,
        tie_word_embeddings=False,
    )
    names = {
        "boi_token": "<|vision_start|>",
        "eoi_token": "<|vision_end|>",
        "image_token": "<image_soft_token>",
    }
    images = hf.Gemma3ImageProcessor(size=SQUARE)
    return config, hf.Gemma3Processor(images, tokenizer(**names), chat_template("<|vision_start|>"), 4)


def mllama():
    """Images enter by cross-attention."""
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_global_layers": 1}
    vision |= {"attention_heads": 2, "image_size": 32, "patch_size": 16, "vision_output_dim": 32}
    config = hf.MllamaConfig(
        text_config=text_config(cross_attention_layers=[1], bos_token_id=START),
        vision_config=vision | {"intermediate_layers_indices": [0]},
        image_token_index=IMAGE,
    )
    names = {"image_token": "<image>", "bos_token": "<|im_start|>"}
    return config, hf.MllamaProcessor(
        hf.MllamaImageProcessor(size=SQUARE), tokenizer(**names), chat_template()
    )


def llama():
    return hf.LlamaConfig(**text_config()), tokenizer(chat_template=chat_template())


def mistral():
    return hf.MistralConfig(**text_config(sliding_window=12)), tokenizer(chat_template=chat_template())


def qwen3():
    return hf.Qwen3Config(**text_config(head_dim=16)), tokenizer(chat_template=chat_template())


def qwen3_moe():
    return hf.Qwen3MoeConfig(**text_config(**EXPERTS)), tokenizer(chat_template=chat_template())


def lfm2():
    """Text only, with a recurrent state in one layer."""
    config = hf.Lfm2Config(**text_config(layer_types=["conv", "full_attention"], tie_word_embeddings=False))
    return config, tokenizer(chat_template=chat_template())


def with_bos(family, opening="", is_added=True):
    """As LLaVA-1.6 ships: the tokenizer adds a BOS token. The chat template starts with `opening`."""
    config, processor = family()
    words = getattr(processor, "tokenizer", processor)
    words.bos_token = BOS
    if is_added:
        words.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            f"{BOS} $A", special_tokens=[(BOS, words.bos_token_id)]
        )
    processor.chat_template = opening + processor.chat_template
    return config, processor


def save_checkpoint(folder, seed=0, family=qwen2_5_vl):
    """Save a checkpoint that answers in milliseconds. Each seed gives other weights, and other nonsense."""
    config, processor = family()
    sees = isinstance(processor, hf.ProcessorMixin)
    model = (hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM).from_config(config)
    generator = torch.Generator().manual_seed(seed)
    # Far larger than the usual start, so that every pixel, token and position sways the reply.
    for name, weight in model.named_parameters():
        centre = 1.0 if "norm" in name and name.endswith("weight") else 0.0
        weight.data.normal_(centre, 0.2, generator=generator)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return Path(folder)
