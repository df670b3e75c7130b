"""The part of a reply that is its answer."""

import re
import unicodedata

THINKING_ENDS = re.compile(r"</(?:think|thinking|thought|reasoning)>|\[/think\]|◁/think▷", re.IGNORECASE)
THINKING_STARTS = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[think\]|◁think▷", re.IGNORECASE)
END_TOKENS = re.compile(r"<\|(?:im_end|endoftext|eot_id|end)\|>|</s>|<end_of_(?:turn|utterance)>|<eos>")


def has_finished_thinking(reply: str) -> bool:
    return bool(THINKING_ENDS.search(reply))


def final_text(reply: str) -> str:
    """What follows the thinking, or stands in `<answer>` tags. A thought that never ends is no answer."""
    text = THINKING_ENDS.split(unicodedata.normalize("NFKC", reply))[-1]
    before, *unfinished = THINKING_STARTS.split(text, maxsplit=1)
    _, opened, tagged = text.rpartition("<answer>")
    answer, closed, _ = tagged.partition("</answer>")
    return END_TOKENS.sub(" ", answer if opened and (closed or not unfinished) else before).strip()
