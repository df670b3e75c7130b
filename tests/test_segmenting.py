from pathlib import Path

import pytest
from tiny_sam2 import HEIGHT, WIDTH, noise, save_frames, save_tiny_sam2

from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import ModelRow
from dynaeval.inference.aids.hints import Located
from dynaeval.inference.aids.looking import Looking
from dynaeval.inference.segmenting import segment_request, segmented
from dynaeval.media.masks import read_mask
from dynaeval.media.video import video_from_folder
from dynaeval.models.api import OpenAI
from dynaeval.models.sam2 import Sam2
from dynaeval.records import MaskItem, Reply, Video

MODEL = OpenAI(name="m", backend="openai", model="m", frames=3)
VIDEO = Video("clip", 9, tuple(f"{at}.png" for at in range(9)))
BOX = (0.1, 0.2, 0.5, 0.6)


def task(video=VIDEO, positions=(0, 5)):
    return MaskItem(id="t", subset="s", group="g", media=video, masks=dict.fromkeys(positions))


def said(text):
    return Reply(text=text, box_scale="thousandths")


@pytest.mark.parametrize(("named", "position"), [("", 0), ("Frame 2: ", 4), ("Frame 7: ", 8)])
def test_a_box_lies_on_the_frame_that_was_shown_under_its_number(named, position):
    request = segment_request(task(), said(f"{named}[100, 200, 500, 600]"), MODEL)
    assert (request.boxes, request.mask_positions) == (((position, BOX),), (0, 5))


def test_boxes_become_masks_none_is_empty_and_prose_is_no_mask():
    save_frames(Path("clip"), noise(3))
    item = task(video_from_folder(Path("clip")), (0, 2))
    segmenter = Sam2(name="s", backend="sam2", model=str(save_tiny_sam2(Path("sam").absolute())))
    pairs = [(item, said(text)) for text in ("[100, 200, 500, 600]", "none", "It is a swan.")]
    boxed, none, prose = (reply.masks for _, reply in segmented(MODEL, segmenter, lambda: pairs))
    assert {at: mask.size for at, mask in boxed.items()} == dict.fromkeys((0, 2), (HEIGHT, WIDTH))
    assert [read_mask(mask).any() for mask in none.values()] == [False, False]
    assert prose is None


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Frame 2: [100, 200, 500, 600] red car\nFrame 1: [100, 200, 500, 600]", [("red car", 4), ("", 0)]),
        ('[{"bbox_2d": [100, 200, 500, 600], "label": "dog"}]', [("dog", 0)]),
        ("(100,200),(500,600) a dog", [("", 0)]),
        ("Frame 1: [500, 200, 500, 600] nothing", []),
        ("I see a dog.", []),
    ],
)
def test_each_box_of_the_first_look_is_an_object_of_its_own(text, found):
    located = Looking(ModelRow(source=MODEL), Dataset(name="d", benchmark="dynbench")).located(
        task(), Reply(text=text)
    )
    assert located == tuple(Located(name, position, BOX) for name, position in found)
