"""How Dyn-Bench's release asks and reads replies."""

import re
from itertools import count
from pathlib import Path

from dynaeval.benchmarks.common.release import ModelTraits, Prompt, Release, options_as_released
from dynaeval.benchmarks.common.source_files import SourceFile
from dynaeval.media.images import labelled
from dynaeval.records import ChoiceItem, Clip, Item, Part, Picture

SOURCE = SourceFile(
    "Dynamics-X/Thinking-in-Dynamics", "ed2704d5e1b84e995357cf011535e599eb292247", "utils/run_qa_task.py"
)
# By family.
TOKENS = {"Sa2VA": 2048, "InternVL": 128, "LLaVA-OneVision": 1024, "Spatial-SSRL": 4096}
USUAL_TOKENS = 512
THINKING_FAMILIES = ("VST", "Spatial-SSRL")  # it tells these to think, and its limit allows for that


def numbered_stills(clip: Clip) -> tuple[Part, ...]:
    labels = (SOURCE.strings.showing("i", number).partition("<image>")[0] for number in count(1))
    return labelled(labels, clip.frames)


class DynBenchRelease(Release):
    files = (SOURCE,)
    sends_every_frame = True
    paper = "arXiv 2603.12746, second-hand"
    published_file = Path(__file__).with_name("published.csv")
    columns = {"Overall accuracy": ("Overall", "accuracy")}

    def prompt(self, item: Item, media: tuple[Picture | Clip, ...], model: ModelTraits) -> Prompt | None:
        limit = TOKENS.get(model.family, USUAL_TOKENS)
        if not isinstance(item, ChoiceItem):
            return Prompt(max_new_tokens=limit) if model.makes_masks else None
        strings, options = SOURCE.strings, options_as_released(item, "\n".join(item.metadata["options"]))
        ending = strings.variable("format_prompt") if model.family == "Spatial-SSRL" else ""
        clips = [part for part in media if isinstance(part, Clip)]
        return Prompt(
            numbered_stills(clips[0]) if clips and model.family == "InternVL" else media,
            strings.variable("base_question", item.question, options) + ending,
            limit if model.family in THINKING_FAMILIES else limit + model.thinking_tokens,
            system=strings.variable("THINK_SYSTEM_PROMPT") if model.family == "VST" else "",
        )

    def is_right(self, item: Item, text: str, family: str) -> bool | None:
        if not isinstance(item, ChoiceItem):
            return None
        if family == "Spatial-SSRL" and (boxed := re.search(r"\\boxed\{([^}]+)\}", text)):
            text = boxed[1]
        elif family in THINKING_FAMILIES:
            text = text.rpartition("</think>")[2]
        first_word = next(iter(text.split()), "")
        return first_word.rstrip(".,;:!?").upper() == item.answer
