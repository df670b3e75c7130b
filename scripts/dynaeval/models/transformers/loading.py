"""From a checkpoint's files to a model and its processor."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError

from dynaeval.errors import UserError
from dynaeval.models.checkpoints import Checkpoint
from dynaeval.models.hardware import device, enough_memory, pick_dtype

LOADING_ERRORS = (
    OSError,
    ValueError,
    TypeError,
    ImportError,
    RuntimeError,
    SafetensorError,
    StrictDataclassError,
)


@contextmanager
def reading(checkpoint: Checkpoint) -> Iterator[str]:
    """The checkpoint's folder. What transformers finds wrong with it is the user's to fix."""
    try:
        with enough_memory(checkpoint.name, "give it more `gpus`, or a 16-bit `dtype`"):
            yield str(checkpoint.folder())
    except LOADING_ERRORS as error:
        cause = str(error).strip()
        if "trust_remote_code" in cause:
            cause = "it runs Python code of its own; if you trust that, set `trust_remote_code: true`"
        raise UserError(f"{checkpoint.name}: cannot be loaded: {cause}") from error


def refuse_unloaded(checkpoint: Checkpoint, weights: Collection[str]) -> None:
    """transformers only warns of these, and goes on with a model that nobody trained."""
    if weights:
        raise UserError(
            f"{checkpoint.name}: its files do not match the model in {len(weights)} weights, "
            f"such as {min(weights)}"
        )


def model_class(config: Any) -> Any:
    remote = getattr(config, "auto_map", {})
    if (
        type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        or "AutoModelForImageTextToText" in remote
    ):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def load_model(
    checkpoint: Checkpoint, adapter: Checkpoint | None, dtype: str, trusted: bool, options: dict[str, Any]
) -> Any:
    transformers.logging.disable_progress_bar()
    with reading(checkpoint) as folder:
        if (checkpoint.folder() / "adapter_config.json").exists():
            raise UserError(
                f"{checkpoint.name}: is an adapter; name it as `adapter`, and its base as `model`"
            )
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
        model, report = model_class(config).from_pretrained(
            folder,
            dtype=pick_dtype(dtype),
            trust_remote_code=trusted,
            output_loading_info=True,
            **{"device_map": "auto" if device() == "cuda" else None} | options,
        )
    refuse_unloaded(checkpoint, report["missing_keys"])
    if adapter:
        with reading(adapter) as folder:
            # Not merged: in 16 bits, adding a small update to a weight rounds much of it away.
            report = model.load_adapter(folder)
        refuse_unloaded(adapter, {*report.missing_keys, *report.unexpected_keys})
    return model.eval()


def load_processor(checkpoint: Checkpoint, trusted: bool) -> Any:
    """For a model without vision, this is its tokenizer."""
    with reading(checkpoint) as folder:
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=trusted)
    if not getattr(processor, "chat_template", None):
        raise UserError(f"{checkpoint.name}: has no chat template; add its chat_template.jinja")
    return processor
