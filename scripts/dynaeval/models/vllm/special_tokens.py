"""The BOS token, which some chat templates leave to the tokenizer, as LLaVA-1.6's does."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from dynaeval.storage.files import read_json


def with_special_tokens(tokenizer: Any, tokens: list[int]) -> list[int]:
    """The prompt after the tokens that the tokenizer puts before any text, unless it begins with them."""
    bare, whole = (tokenizer.encode("a", add_special_tokens=adds) for adds in (False, True))
    opening = whole[: whole.index(bare[0])]
    return tokens if tokens[: len(opening)] == opening else [*opening, *tokens]


@cache
def template_lacks_bos(folder: Path, chosen_template: str | None) -> bool:
    """Whether a prompt gains a BOS token. It is told from the files, since the cache loads no tokenizer."""

    def fields(name: str) -> dict[str, Any]:
        return read_json(folder / name, dict[str, Any]) if (folder / name).is_file() else {}

    config, settings = fields("config.json"), fields("tokenizer_config.json")
    sees = "vision_config" in config or fields("preprocessor_config.json") or fields("processor_config.json")
    if not sees or config.get("model_type") == "phi3_v":  # vLLM itself adds Phi-3's beside an image
        return False
    file = chosen_template or folder / "chat_template.jinja"
    if os.path.isfile(file):  # noqa: PTH113 (`is_file` raises if a template's text is too long for a name)
        template = Path(file).read_text(encoding="utf-8")
    else:
        template = chosen_template or str((fields("chat_template.json") or settings).get("chat_template", ""))
    bos = settings.get("bos_token") or fields("special_tokens_map.json").get("bos_token")
    bos = bos["content"] if isinstance(bos, dict) else bos
    if not (bos and template) or "bos_token" in template or bos in template:
        return False
    if not (tokenizer := fields("tokenizer.json")):
        return bool(settings.get("add_bos_token"))
    last_step = tokenizer.get("post_processor") or {}
    layouts = [step["single"] for step in last_step.get("processors", [last_step]) if "single" in step]
    return any("SpecialToken" in layout[0] for layout in layouts)
