import pytest

from dynaeval.scoring.reading.text import final_text, has_finished_thinking, is_still_thinking

THOUGHTS = [
    ("<think>", "</think>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("<|start|>assistant<|channel|>commentary<|message|>", "<|channel|>final<|message|>", "<|end|>"),
    ("analysis", "assistantfinal", ""),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<unused94>thought\n", "<unused95>", "<end_of_turn>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>", "<|end_of_solution|>"),
]


@pytest.mark.parametrize(("start", "end", "last"), THOUGHTS)
def test_thinking_is_dropped(start, end, last):
    reply = f"{start}Roads, perhaps.{end}The town grew.{last}"
    assert final_text(reply) == "The town grew."
    assert has_finished_thinking(reply) and not is_still_thinking(reply)


@pytest.mark.parametrize("start", [start for start, _, _ in THOUGHTS] + ["<think>Hm.</think><think>"])
def test_an_unfinished_thought_is_no_answer(start):
    reply = f"{start}The answer is B."
    assert final_text(reply) == ""
    assert is_still_thinking(reply) and not has_finished_thinking(reply)


@pytest.mark.parametrize("reply", ["analysis of the town shows growth.", "Analysis: the town grew."])
def test_the_word_analysis_is_no_channel(reply):
    assert final_text(reply) == reply
