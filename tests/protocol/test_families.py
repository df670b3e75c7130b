from pathlib import Path

import pytest

from dynaeval.models.families import family_of
from dynaeval.storage.files import write_json


@pytest.mark.parametrize(
    ("model", "name", "boxes", "thinks"),
    [
        ("Qwen/Qwen2-VL-7B-Instruct", "Qwen2-VL", "thousandths", False),
        ("Qwen/Qwen2.5-VL-7B-Instruct", "Qwen2.5-VL", "resized_pixels", False),
        ("Qwen/Qwen3-VL-8B-Thinking", "Qwen3-VL", "thousandths", True),
        ("ByteDance/Sa2VA-Qwen2_5-VL-3B", "Sa2VA", "thousandths", False),
        ("rayruiyang/VST-7B-RL", "VST", "resized_pixels", True),
        ("internlm/Spatial-SSRL-7B", "Spatial-SSRL", "resized_pixels", True),
        ("gemini-1.5-pro", "Gemini 1 and 2.0", "thousandths_yx", False),
        ("o4-mini", "OpenAI reasoning", "thousandths", True),
        ("gpt-6-luna", "OpenAI reasoning", "thousandths", True),
        ("openai/gpt-6.1-sol", "OpenAI reasoning", "thousandths", True),
        ("gpt-35-turbo", "unknown", "thousandths", False),
        ("gpt-4o-mini", "unknown", "thousandths", False),
    ],
)
def test_families_by_name(model, name, boxes, thinks):
    family = family_of(model)
    assert (family.name, family.boxes, family.thinking_tokens > 0) == (name, boxes, thinks)


@pytest.mark.parametrize(
    ("folder", "model_type", "name"),
    [
        ("run-7", "qwen2_5_vl", "Qwen2.5-VL"),
        ("beats-gemini", "qwen2_5_vl", "Qwen2.5-VL"),
        ("beats-gemini", "smolvlm", "unknown"),
        ("VST-7B-RL", "qwen2_5_vl", "VST"),
    ],
)
def test_a_folder_is_known_by_its_architecture(folder, model_type, name):
    write_json(Path(folder, "config.json"), {"model_type": model_type})
    assert family_of(folder).name == name


@pytest.mark.parametrize("base", ["Qwen/Qwen2.5-VL-3B-Instruct", "base"])
def test_an_adapter_has_its_bases_family(base):
    write_json(Path("base/config.json"), {"model_type": "qwen2_5_vl"})
    write_json(Path("lora/adapter_config.json"), {"base_model_name_or_path": base})
    assert family_of("lora").boxes == "resized_pixels"
