"""Sa2VA, through the `predict_forward` of its checkpoints' own code."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from dynaeval.errors import UserError
from dynaeval.media.video import evenly
from dynaeval.models.chat import defuser
from dynaeval.models.grounding import GREEDY_OPTIONS, Generate, Generation, GroundingModel, control_tokens
from dynaeval.records import Clip, Picture, Request
from dynaeval.storage.files import read_json

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PICTURES = 5  # `predict_forward` shows its language model the first five, and drops the rest unsaid
PLACEHOLDER = "<image>"
MASK_TOKEN = "[SEG]"


class Sa2va(GroundingModel):
    packages: ClassVar[tuple[str, ...]] = ("torch", "torchvision", "transformers")

    most_pictures = MOST_PICTURES

    frames: PositiveInt | Literal["all"] | None = Field(
        MOST_PICTURES, description="Frames shown of a video for a question; Sa2VA reads only the first 5."
    )

    @property
    def environment(self) -> str:  # type: ignore[override]
        """Known before any download: from a folder's config, or else from the name."""
        folder = Path(self.model).expanduser()
        on_qwen = is_on_qwen(folder) if (folder / "config.json").is_file() else "qwen" in self.model.lower()
        return "sa2va-qwen" if on_qwen else "sa2va"

    def problems(self) -> list[str]:
        refusal = f"{self.model} runs Python code of its own; set `trust_remote_code: true` to allow that"
        return super().problems() + ([] if self.trust_remote_code else [refusal])

    def load(self) -> Generate:
        if problems := self.problems():
            raise UserError(f"{self.name}: {'; '.join(problems)}")
        return Predictor(self.checkpoint.folder(), self.dtype_name)


def is_on_qwen(folder: Path) -> bool:
    return "Sa2VAChatModelQwen" in read_json(folder / "config.json", dict[str, Any]).get("architectures", [])


class Predictor:
    def __init__(self, folder: Path, dtype_name: str) -> None:
        import torch
        from transformers import AutoModel, AutoProcessor, AutoTokenizer

        from dynaeval.models.hardware import device

        if (kind := read_json(folder / "config.json", dict[str, Any]).get("model_type")) != "sa2va_chat":
            raise UserError(f"{folder}: holds a {kind} model, not Sa2VA; choose another `backend`")
        dtype, place = getattr(torch, dtype_name), device()
        model = AutoModel.from_pretrained(folder, torch_dtype=dtype, trust_remote_code=True)
        self.model = model.eval().to(place)
        if is_on_qwen(folder):
            processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
            tokenizer, language_model = processor.tokenizer, model.model
            self.reader, model.torch_dtype = {"processor": processor}, dtype
        else:
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True, use_fast=False)
            self.reader, language_model = {"tokenizer": tokenizer}, model.language_model
            model.preparing_for_generation(tokenizer, torch_dtype=dtype)
        self.defuse = defuser([*control_tokens(tokenizer), PLACEHOLDER, MASK_TOKEN])
        self.decoding = Decoding(language_model)

    def __call__(self, request: Request, images: list["Image"]) -> Generation:
        is_video = any(isinstance(part, Clip) for part in request.context)
        if not is_video:
            shown = evenly(len(images), MOST_PICTURES)
        else:
            # Later frames reach only the mask decoder, which a question does not need.
            shown = tuple(range(len(images)))[: None if request.kind == "mask" else MOST_PICTURES]
        chosen = [images[index] for index in shown]
        media = {"video": chosen} if is_video or len(chosen) > 1 else {"image": next(iter(chosen), None)}
        self.decoding.limit = request.max_new_tokens
        text = PLACEHOLDER + self.defuse(prompt_of(request, shown))
        made = self.model.predict_forward(**media, text=text, past_text="", mask_prompts=None, **self.reader)
        return Generation(
            made["prediction"],
            made["prediction_masks"],
            self.decoding.input_tokens,
            self.decoding.output_tokens,
            self.decoding.seen_size,
            min(len(chosen), MOST_PICTURES),
            request.max_new_tokens,
        )


def prompt_of(request: Request, shown: tuple[int, ...]) -> str:
    """Sa2VA takes its pictures first and one text after, so the text says where each still belonged."""
    is_series = sum(isinstance(part, Picture) for part in request.context) > 1
    marks = {index: f"(image {number})" for number, index in enumerate(shown, 1)}
    lines, index = [request.system], 0
    for part in request.context:
        if isinstance(part, str):
            lines.append(part)
        elif is_series:
            lines.append(marks.get(index, "(not shown)"))
            index += 1
    return "\n".join(line for line in (*lines, request.text) if line)


class Decoding:
    """Wraps the language model's `generate`: `predict_forward` takes no options and counts no tokens."""

    limit = input_tokens = output_tokens = 0
    seen_size: tuple[int, int] | None = None

    def __init__(self, language_model: Any) -> None:
        self.config, self.generate = language_model.config, language_model.generate
        language_model.generate = self

    def __call__(self, **inputs: Any) -> Any:
        output = self.generate(**inputs | GREEDY_OPTIONS | {"max_new_tokens": self.limit})
        self.input_tokens = inputs["attention_mask"].shape[1]
        # Given embeddings and no ids, `generate` returns only the new tokens.
        self.output_tokens = output.sequences.shape[1] - (self.input_tokens if "input_ids" in inputs else 0)
        self.seen_size = None
        if "image_grid_thw" in inputs:
            _, height, width = (inputs["image_grid_thw"][0] * self.config.vision_config.patch_size).tolist()
            self.seen_size = (width, height)
        return output
