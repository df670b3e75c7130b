import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dynaeval.errors import UserError
from dynaeval.reading.box_scale import with_box_scale
from dynaeval.reading.boxes import read_boxes
from dynaeval.records import BoxItem, Picture, Reply

BOX = (0.1, 0.2, 0.3, 0.4)


def bounds(text, scale="thousandths", **fields):
    boxes = read_boxes(Reply(text=text, box_scale=scale, **fields))
    return boxes and [pytest.approx(box.bounds) for box in boxes]


@pytest.mark.parametrize(
    "text",
    [
        "(100, 200, 300, 400)",
        "[[100,200,300,400]]",
        "100 200 300 400",
        "<|box_start|>(100,200),(300,400)<|box_end|>",
        "<ref>ship 2</ref><box>[[100, 200, 300, 400]]</box>",
        '```json\n[{"bbox_2d": [100, 200, 300, 400], "label": "Boeing 747"}]\n```',
        "x1=100, y1=200, x2=300, y2=400",
        '{"x_min": 100, "y_min": 200, "x_max": 300, "y_max": 400}',
        "In the format (x1, y1, x2, y2): (100, 200, 300, 400).",
        "From (100, 200) to (300, 400).",
        "In 2018 (100, 200, 300, 400)",
        "1. [100, 200, 300, 400]",
        "(300, 400, 100, 200)",
        "(0.1, 0.2, 0.3, 0.4)",
        "[100, 200, 300, 400, 0.93]",
        "[(100, 200), (300, 200), (300, 400), (100, 400)]",
        "<think>maybe (1, 2, 3, 4)</think>（100，200，300，400）",
    ],
)
def test_forms_of_one_box(text):
    assert bounds(text) == [BOX]


def test_scales():
    assert bounds("[200, 100, 400, 300]", "thousandths_yx") == [BOX]
    assert bounds("{<10><20><30><40>|<0>}", "percent") == [BOX]
    assert bounds("{<10><20><50><40>|<90>}", "percent") == [(0.2, 0.1, 0.4, 0.5)]
    assert bounds("(10, 20, 30, 40)") == [(0.01, 0.02, 0.03, 0.04)]  # small numbers are not percent


def test_several_boxes_and_their_frames():
    assert bounds("[[100, 200, 300, 400], [0, 0, 500, 500]]") == [BOX, (0, 0, 0.5, 0.5)]
    boxes = read_boxes(Reply(text="Frame 3: [1, 2, 3, 4]\nFrame 5 [5, 6, 7, 8]", box_scale="thousandths"))
    assert [box.frame for box in boxes] == [3, 5]


def test_none_is_an_answer_but_prose_is_not():
    assert bounds("None.") == bounds("[]") == []
    assert bounds("I cannot see 3 ships.") is bounds("(1, 2, 3)") is bounds("") is None


def test_a_number_that_the_limit_cut_is_not_trusted():
    assert bounds("(100, 200, 300, 40", status="truncated") is None
    assert bounds("(100, 200, 300, 400) is where the", status="truncated") == [BOX]


@pytest.mark.parametrize(("scale", "x"), [("resized_pixels", 2000), ("thousandths", 2240), ("pixels", 560)])
def test_a_resized_image(scale, x):
    Image.new("L", (4000, 3000)).save("large.png")
    item = BoxItem(id="1", subset="s", group="g", media=(Picture("large.png"),), corners=())
    reply = with_box_scale(Reply(text="(560, 10, 600, 20)", seen_size=(1120, 840)), item, scale)
    assert read_boxes(reply)[0].bounds[0] * 4000 == pytest.approx(x)


def test_a_scale_is_never_guessed():
    assert bounds("(0.1, 0.2, 0.3, 0.4)", None) == [BOX]
    with pytest.raises(UserError, match="`boxes`"):
        bounds("(100, 200, 300, 400)", None)


PIECES = [*"0123456789.,()[] -<>|", "x1=", "frame ", "1e999", "9" * 400]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(["ok", "truncated"]))
def test_any_reply_gives_finite_corners_or_nothing(text, status):
    for box in read_boxes(Reply(text=text, box_scale="percent", status=status)) or []:
        assert len(box.corners) == 4
        assert all(abs(value) < 1e9 for value in box.bounds)
