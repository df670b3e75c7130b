"""The part of a reply that is its answer, without the thinking and the chat template's tokens."""

import re
import unicodedata

TAG = r"(?:\w{1,8}:)?(?:think|thinking|thought|reasoning)"
THINKING_STARTS = re.compile(
    rf"(?i:<{TAG}>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>)"
    r"|<\|channel>|<unused94>"  # Gemma
    r"|<\|channel\|>(?!final)|\Aanalysis(?=[A-Z])"  # harmony, with and without its special tokens
)
THINKING_ENDS = re.compile(
    rf"(?i:</{TAG}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>)"
    r"|<channel\|>|<unused95>"
    r"|<\|channel\|>final(?: ?<\|constrain\|>\w{1,12})?(?:<\|message\|>)?|assistantfinal"
)
TEMPLATE_TOKENS = re.compile(
    r"<\|(?:im_end|endoftext|eot_id|end|return|(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>"
    r"|<\|start\|>assistant|</s>|<end_of_(?:turn|utterance)>|<turn\|>|<eos>"
)


def after_thinking(reply: str) -> str:
    return THINKING_ENDS.split(reply.lstrip())[-1]


def is_still_thinking(reply: str) -> bool:
    return bool(THINKING_STARTS.search(after_thinking(reply)))


def has_finished_thinking(reply: str) -> bool:
    return bool(THINKING_ENDS.search(reply)) and not is_still_thinking(reply)


def final_text(reply: str) -> str:
    """What follows the thinking, or stands in `<answer>` tags. A thought that never ends is no answer."""
    text = after_thinking(unicodedata.normalize("NFKC", reply))
    before, *unfinished = THINKING_STARTS.split(text, maxsplit=1)
    _, opened, tagged = text.rpartition("<answer>")
    answer, closed, _ = tagged.partition("</answer>")
    return TEMPLATE_TOKENS.sub(" ", answer if opened and (closed or not unfinished) else before).strip()
