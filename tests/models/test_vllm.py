"""What needs no engine. test_vllm_engine.py runs the real one."""

import json
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from safetensors.numpy import save_file

from dynaeval.errors import UserError
from dynaeval.models.vllm import Vllm


def vllm(**settings):
    Path("base").mkdir(exist_ok=True)
    return Vllm(name="m", backend="vllm", model="base", **settings)


def adapter(module="language_model.layers.0.q_proj", weight=0.0, **config):
    Path("lora").mkdir(exist_ok=True)
    Path("lora/adapter_config.json").write_text(json.dumps({"r": 4} | config))
    save_file(
        {f"base_model.model.{module}.lora_A.weight": np.full(4, weight)}, "lora/adapter_model.safetensors"
    )
    return "lora"


def test_settings_become_the_engines_arguments():
    options = {"max_model_len": 4096, "limit_mm_per_prompt": {"image": 2000}}
    arguments = vllm(gpus=4, batch_size=8, dtype="float16", options=options).engine_arguments()
    assert arguments["tensor_parallel_size"] == 4
    assert (arguments["max_num_seqs"], arguments["dtype"], arguments["max_model_len"]) == (8, "float16", 4096)
    assert arguments["limit_mm_per_prompt"] == {"image": 2000, "video": 1}
    assert vllm(gpus=0).engine_arguments()["tensor_parallel_size"] == 1


def test_only_what_can_change_a_reply_asks_again():
    plain = vllm().identity()
    assert vllm(gpus=2, batch_size=3, options={"max_model_len": 99999}).identity() == plain
    assert vllm(options={"quantization": "fp8"}).identity() != plain
    assert vllm(processor={"max_pixels": 1000}).identity() != plain
    assert plain != vllm(adapter=adapter()).identity() != vllm(adapter=adapter(weight=1.0)).identity()


@pytest.mark.parametrize(
    ("config", "rank"), [({}, 8), ({"r": 64}, 64), ({"rank_pattern": {"q_proj": 100}}, 128)]
)
def test_the_engine_makes_room_for_the_adapters_rank(config, rank):
    assert vllm(adapter=adapter(**config)).engine_arguments()["max_lora_rank"] == rank


def test_an_adapter_that_the_engine_would_half_apply_is_refused():
    with pytest.raises(UserError, match="vision encoder"):
        vllm(adapter=adapter("visual.blocks.0.attn.qkv")).engine_arguments()
    assert vllm(adapter="lora", options={"enable_tower_connector_lora": True}).engine_arguments()[
        "enable_lora"
    ]


def test_an_option_that_has_a_setting_is_refused():
    with pytest.raises(ValidationError, match="`processor`"):
        vllm(options={"mm_processor_kwargs": {}})
