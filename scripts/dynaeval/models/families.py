"""What differs between families of models, as one table. A new family is a new row."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dynaeval.records import BoxScale, Record
from dynaeval.storage.files import read_json

THINKING_TOKENS = 4096


class Family(Record, frozen=True):
    name: str
    pattern: str  # searched for in the model's id, in lower case
    model_types: tuple[str, ...] = ()  # as in config.json
    boxes: BoxScale = "thousandths"
    thinking_tokens: int = 0  # room for the thoughts that come before its answer


QWEN25 = Family("Qwen2.5-VL", r"qwen2[._]5-vl", ("qwen2_5_vl",), boxes="resized_pixels")
SSRL = replace(QWEN25, name="Spatial-SSRL", pattern=r"spatial-ssrl", thinking_tokens=THINKING_TOKENS)
UNKNOWN = Family("unknown", "")

# The first match wins, so a family comes before the one that it was built on.
FAMILIES = (
    Family("Sa2VA", r"sa2va", ("sa2va_chat",)),
    Family("UniPixel", r"unipixel", ("pixel_qwen2_5_vl",), boxes="resized_pixels"),
    replace(QWEN25, name="VST", pattern=r"\bvst-\d+b", thinking_tokens=THINKING_TOKENS),
    replace(SSRL, pattern=r"spatial-ssrl-qwen3", model_types=("qwen3_vl",), boxes="thousandths"),
    SSRL,
    replace(QWEN25, name="SpatialLadder", pattern=r"spatialladder"),
    replace(QWEN25, name="SpaceR", pattern=r"\bspacer\b"),
    QWEN25,
    Family("Qwen3-VL", r"qwen3-vl", ("qwen3_vl", "qwen3_vl_moe")),
    Family("Qwen2-VL", r"qwen2-vl", ("qwen2_vl",)),
    Family("InternVL", r"internvl", ("internvl", "internvl_chat")),
    Family(
        "LLaVA-OneVision",
        r"llava-one-?vision",
        ("llava_onevision", "llava_onevision1_5", "llavaonevision1_5"),
    ),
    Family("GeoChat", r"geochat", ("geochat",), boxes="percent"),
    Family("LLaVA", r"llava-v?1\.[56]", ("llava", "llava_next"), boxes="unit"),
    Family("Gemini 1 and 2.0", r"gemini-(1\.|2\.0)", boxes="thousandths_yx"),
    Family("Gemini", r"gemini", boxes="thousandths_yx", thinking_tokens=THINKING_TOKENS),
    Family("OpenAI reasoning", r"(^|/)(o\d|gpt-[5-9])\b", thinking_tokens=THINKING_TOKENS),
)


def _named(name: str, families: tuple[Family, ...] = FAMILIES) -> Family | None:
    return next((family for family in families if re.search(family.pattern, name.lower())), None)


def _of_folder(folder: Path, name: str) -> tuple[Family | None, str]:
    """The family and the checkpoint's names. These only choose among families of its architecture."""
    described = [folder / "config.json", folder / "adapter_config.json"]
    config: dict[str, Any] = next(
        (read_json(file, dict[str, Any]) for file in described if file.is_file()), {}
    )
    origin = str(config.get("_name_or_path") or config.get("base_model_name_or_path") or "")
    names = f"{origin} {name}"
    alike = tuple(family for family in FAMILIES if config.get("model_type") in family.model_types)
    if alike:
        return _named(names, alike) or alike[-1], names
    if origin and not described[0].is_file() and (Path(origin).expanduser() / "config.json").is_file():
        return family_of(origin), names  # an adapter on a local base
    return _named(origin), names


@cache
def _lookup(name: str, folder: Path | None, is_download: bool) -> Family:
    family, names = _of_folder(folder, name) if folder else (None, name)
    by_name = _named(name) if is_download or not folder else None
    # A download's name settles it, unless its config shows another architecture.
    if by_name and not (family and {*family.model_types}.isdisjoint(by_name.model_types)):
        family = by_name
    family = family or UNKNOWN
    return replace(family, thinking_tokens=THINKING_TOKENS) if "thinking" in names.lower() else family


def family_of(model: str, download: Path | None = None) -> Family:
    """By the config where there is one, since people give fine-tunes any name; else by the name."""
    if (folder := Path(model).expanduser()).is_dir():
        return _lookup(folder.resolve().name, folder.absolute(), False)
    return _lookup(model, download, True)
