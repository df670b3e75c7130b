import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynaeval.reading.options import read_options

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()]
LAND = ["Farmland", "A harbour", "Forest", "None"]
CORNERS = ["Top", "Top Left", "Top Right", "Left"]
NUMBERS = ["48.1", "8.1", "-8.1", "4", "14"]
YES_NO = ["can't judge", "Yes", "No"]
EVENTS = ["Roads grew", "A lake appeared", "Trees were cleared", "Roofs changed", "Nothing changed"]
NINE = [f"{year}" for year in range(2001, 2010)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"][:40])
def test_collected_replies(case):
    read = read_options(case["reply"], case["options"], case["several"], case.get("cut_off", False))
    assert read == case["reads_as"]


@pytest.mark.parametrize(
    ("reply", "options", "letter"),
    [
        ("The answer is a harbour.", LAND, "B"),
        ("The answer is A because of the fields.", LAND, "A"),
        ("Answer: A large port", LAND, None),
        ("answer: c", LAND, "C"),
        ("**Answer:** B", LAND, "B"),
        ("**Final Answer**\n\nC", LAND, "C"),
        ("The best answer is: **(B) A harbour**", LAND, "B"),
        ("The correct answer is option C.", LAND, "C"),
        ("The answer would be D", LAND, "D"),
        ("The answer is not A.", LAND, None),
        ("The answer is either A or B.", LAND, None),
        ("Answer: A or B", LAND, None),
        ("Answer: A/B", LAND, None),
        ("Answer: B, A is wrong.", LAND, "B"),
        ("Answer: B. Option A is wrong.", LAND, "B"),
        ("Answer: B\nA is wrong since there are no fields.", LAND, "B"),
        ("Answer: Forest", LAND, "C"),
        ("Answer: C. A dense canopy covers it.", LAND, "C"),
        ("B. Wait, those are trees. The answer is C.", LAND, "C"),
        ("B\n\nA. Farmland has no ships.\nC. Forest has none either.", LAND, "B"),
        ("A. Farmland: no fields.\nB. A harbour: yes.\nC. Forest: no.", LAND, None),
        ("A. Farmland: no.\nB. A harbour: yes.\n\nSo the answer is B.", LAND, "B"),
        ("There are ships and a quay.\n\nB", LAND, "B"),
        ("There are ships and a quay.\n\n**B. A harbour**", LAND, "B"),
        ("I think it's B.", LAND, "B"),
        ("I would choose C, given the canopy.", LAND, "C"),
        ("B is correct.", LAND, "B"),
        ("A is correct.", LAND, "A"),
        ("A is wrong.", LAND, None),
        ("A is wrong; C is correct.", LAND, "C"),
        ("Option A is wrong, so option C fits.", LAND, "C"),
        ("Not A", LAND, None),
        ("The scene matches (C) best.", LAND, "C"),
        ("The scene shows C. Forest.", LAND, "C"),
        ("It is not farmland, it is forest.", LAND, "C"),
        ("Forest is not visible.", LAND, None),
        ("I cannot tell whether it is forest.", LAND, None),
        ("None of the images loaded.", LAND, None),
        ("N/A", LAND, None),
        ("D.C. from above", LAND, None),
        ("C-band radar image", LAND, None),
        ("<|begin_of_box|>B<|end_of_box|>", LAND, "B"),
        ("<answer> b </answer>", LAND, "B"),
        ("$\\boxed{\\textbf{(C)}}$", LAND, "C"),
        ("{'answer': 'B', 'reason': 'A quay'}", LAND, "B"),
        ("答案是B。", LAND, "B"),
        ("B<|im_end|>\n<|endoftext|>", LAND, "B"),
        ("<think>B</think>", LAND, None),
        ("Top Right", CORNERS, "C"),
        ("It is in the top left corner.", CORNERS, "B"),
        ("Top", CORNERS, "A"),
        ("Top-left", CORNERS, "B"),
        ("Bottom left", CORNERS, None),
        ("8.1", NUMBERS, "B"),
        ("-8.1", NUMBERS, "C"),
        ("It changed by 48.1 points.", NUMBERS, "A"),
        ("Answer: -8.1", NUMBERS, "C"),
        ("C. -8.1", NUMBERS, "C"),
        ("D.4", NUMBERS, "D"),
        ("About 4.5", NUMBERS, None),
        ("-4", NUMBERS, None),
        ("Yes, there is a ship.", YES_NO, "B"),
        ("No.", YES_NO, "C"),
        ("No, it is not the same.", YES_NO, "C"),
        ("No image was given.", YES_NO, None),
        ("I can't judge.", YES_NO, "A"),
        ("I", NINE, "I"),
        ("I cannot tell.", NINE, None),
        ("Answer: I think it is 2003.", NINE, "C"),
        ("storage tanks", ["bridge", "storage_tanks"], "B"),
    ],
)
def test_one_option(reply, options, letter):
    assert read_options(reply, options) == letter


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        ("A C", "AC"),
        ("a, c", "AC"),
        ("A; C; D", "ACD"),
        ("(A) and (C)", "AC"),
        ("A\nC", "AC"),
        ("- A\n- D", "AD"),
        ("A & B", "AB"),
        ("A and C are correct.", "AC"),
        ("Both A and C", "AC"),
        ("The correct options are A and D.", "AD"),
        ("Options B and C", "BC"),
        ("\\boxed{A, C}", "AC"),
        ('{"answer": ["B", "D"]}', "BD"),
        ("A. Roads grew, C. Trees were cleared", "AC"),
        ("A, C\n\nB. A lake is not visible.", "AC"),
        ("A. Roads grew: two new ones.\nD. Roofs changed: now red.", "AD"),
        ("A. Roads grew: yes.\nB. A lake appeared: no.", None),
        ("Roads grew and trees were cleared.", "AC"),
        ("\n".join(f"{letter}. {text}" for letter, text in zip("ABCDE", EVENTS, strict=True)), None),
        ("A or C", None),
        ("BAD", "ABD"),
        ("Bad", None),
    ],
)
def test_several_options(reply, letters):
    assert read_options(reply, EVENTS, several=True) == letters


@pytest.mark.parametrize(
    ("reply", "several", "letters"),
    [
        ("Answer: C. The canopy covers", False, "C"),
        ("<think>Trees.</think> The trees mean that the answer is C, since the", False, "C"),
        ("Forest seems possible, although the", False, None),
        ("A is tempting, and the fields in the", False, None),
        ("B, but looking again at the", False, None),
        ("A, C,", True, None),
        ("A, C. Both are seen in the", True, "AC"),
    ],
)
def test_cut_off(reply, several, letters):
    assert read_options(reply, LAND, several, cut_off=True) == letters


PIECES = [
    *"ABCE \n,.:(*{",
    "answer is ",
    "\\boxed{",
    "<think>",
    "</think>",
    "<answer>",
    "or ",
    "not ",
    *LAND,
    "İ",
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join),
    st.just(LAND) | st.lists(st.text(max_size=4), min_size=2, max_size=9),
    st.booleans(),
    st.booleans(),
)
def test_any_reply_reads_as_valid_letters_or_as_nothing(reply, options, several, cut_off):
    read = read_options(reply, options, several, cut_off)
    assert read is None or (set(read) <= set("ABCDEFGHI"[: len(options)]) and (several or len(read) == 1))


def calls_made(action):
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("piece", [*PIECES, "A, ", "(A) ", "A. x\n", "answer: A? ", "option B is not "])
def test_work_grows_in_step_with_the_reply(piece):
    small, large = (calls_made(lambda n=n: read_options(piece * n, LAND, True)) for n in (200, 2000))
    assert large <= 15 * small
