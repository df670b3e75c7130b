import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dynaeval.errors import UserError
from dynaeval.records import BoxItem, Picture, Reply
from dynaeval.scoring.reading.box_scale import with_box_scale
from dynaeval.scoring.reading.boxes import read_boxes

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
        "Top-left: (100, 200), bottom-right: (300, 400)",
        "The top left and bottom right corners are (100, 200), (300, 400).",
        "(x1, y1), (x2, y2) = (100, 200), (300, 400)",
        "(x=100, y=200), (x=300, y=200), (x=300, y=400), (x=100, y=400)",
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


@pytest.mark.parametrize("scale", ["thousandths", "thousandths_yx"])
@pytest.mark.parametrize(
    "text",
    [
        '{"top": 100, "left": 600, "bottom": 200, "right": 900}',
        '{\n    "bottom": 200,\n    "left": 600,\n    "right": 900,\n    "top": 100\n}',
        '{"xmin": 600, "xmax": 900, "ymin": 100, "ymax": 200}',
        '{"minX": 600, "maxX": 900, "minY": 100, "maxY": 200, "score": 0.9}',
        '{"x": 600, "y": 100, "width": 300, "height": 100}',
        '{"x": "600", "y": "100", "w": "300", "h": "100"}',
        "{'height': 100, 'left': 600, 'top': 100, 'width': 300}",
        "right=900, bottom=200, width=300, height=100",
        "x1=600, x2=900, y1=100, y2=200",
        "y0: 100, x0: 600, y1: 200, x1: 900",
        "cx=750, cy=150, w=300, h=100",
        '{"x_center": 750, "y_center": 150, "width": 300, "height": 100}',
        '{"center": [750, 150], "size": [300, 100]}',
        '{"top_left": {"y": 100, "x": 600}, "bottom_right": {"y": 200, "x": 900}}',
        "- Top: 100\n- Left: 600\n- Bottom: 200\n- Right: 900",
        "- **Top**: 100px\n- **Left**: 600px\n- **Width**: 300px\n- **Height**: 100px",
        "top 100, left 600, bottom 200 and right 900",
        "<xmin>600</xmin><xmax>900</xmax><ymin>100</ymin><ymax>200</ymax>",
        "xmin, xmax, ymin, ymax: 600, 900, 100, 200",
        "[ymin, xmin, ymax, xmax] = [100, 600, 200, 900]",
        "As (x, y, width, height), the ship is at (600, 100, 300, 100).",
        "[600, 100, 300, 100] (x, y, w, h)",
        '{"bbox_xywh": [600, 100, 300, 100]}',
        "cxcywh: [750, 150, 300, 100]",
        "| x | y | w | h |\n| --- | --- | --- | --- |\n| 600 | 100 | 300 | 100 |",
        "x=0.6, y=0.1, w=0.3, h=0.1",
    ],
)
def test_names_decide_what_the_numbers_are(text, scale):
    assert bounds(text, scale) == [(0.6, 0.1, 0.9, 0.2)]


def test_names_serve_each_of_several_boxes():
    both = [BOX, (0, 0, 0.5, 0.5)]
    assert bounds("x, y, w, h\n[100, 200, 200, 200]\n[0, 0, 500, 500]") == both
    assert bounds("x=100 y=200 w=200 h=200\nx=0 y=0 w=500 h=500") == both


def test_names_that_make_no_box_are_unreadable():
    assert bounds("x1=1, x2=2, x3=3, y1=4") is bounds("w=1, h=2, w=3, h=4") is None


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


PIECES = [*"0123456789.,()[] -<>|", "x1=", "w=", "top:", "xywh", "frame ", "1e999", "9" * 400]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(["ok", "truncated"]))
def test_any_reply_gives_finite_corners_or_nothing(text, status):
    for box in read_boxes(Reply(text=text, box_scale="percent", status=status)) or []:
        assert len(box.corners) == 4
        assert all(abs(value) < 1e9 for value in box.bounds)
