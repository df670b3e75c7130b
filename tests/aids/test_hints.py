"""The stages that make hints, and the requests that come of them."""

from pathlib import Path

import numpy as np
import pytest
from fake_api import FakeApi, parts_of, text_of
from shortcuts import row_with
from tiny_sam2 import save_tiny_sam2

from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.benchmarks.dynbench.generator import write_dynbench
from dynaeval.config.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.inference.asking import Asking
from dynaeval.media.images import load_pictures
from dynaeval.media.masks import read_mask
from dynaeval.records import MaskFile
from dynaeval.storage.results import read_items
from dynaeval.workflow.stages import hints, items, look

MASKS = Path("data/masks/shapes/shapes_0000")


@pytest.fixture(autouse=True)
def clip(in_scratch_folder):
    write_dynbench(Path("data"), Generate(count=1, frames=12, pixels=96, objects=2), "test")


def prepared(narrowed=None, **settings):
    dataset = Dataset(name="d", benchmark="dynbench", path=Path("data"), **narrowed or {})
    model = row_with(frames=3, **settings)
    items.run(dataset)
    if model.looks_first:
        look.run(model, dataset, 1)
    hints.run(model, dataset, 1)
    return Asking(model, dataset)


def shared_context(asking):
    (context,) = {request.context for request in asking.requests(read_items("d")) if request.kind == "choice"}
    return context


def keep_masks(keep):
    for file in MASKS.iterdir():
        if not keep(int(file.name[6:10])):
            file.unlink()


def test_masks_adds_tinted_frames_and_masks_only_keeps_just_those():
    fused, legend = shared_context(prepared(aids="masks", masks_from="truth"))
    alone, _ = shared_context(prepared(aids="masks_only", masks_from="truth"))
    assert fused.positions == (0, 0, 5, 5, 11, 11)
    assert alone.frames == fused.frames[1::2]
    assert "object 1 (" in legend and ") in red, object 2 (" in legend
    plain, tinted = map(np.asarray, load_pictures(fused.frames[2:4]))
    truth = np.logical_or(*(read_mask(MaskFile(f"{MASKS}/frame_0005_obj{k}.png")) for k in (1, 2)))
    assert np.array_equal((plain != tinted).any(axis=2), truth)


def test_where_the_truth_skips_frames_the_nearest_with_masks_are_tinted(caplog):
    keep_masks(lambda at: at % 5 == 0)
    fused, _ = shared_context(prepared(aids="masks", masks_from="truth"))
    shown = [(at, bool(frame.overlay)) for at, frame in zip(fused.positions, fused.frames, strict=True)]
    assert shown == [(0, False), (0, True), (5, False), (5, True), (10, True), (11, False)]
    assert fused.frames[4].path.endswith("frame_0010.jpg")
    assert "in 1 of 1 clips, the truth skips frames" in caplog.text


def test_the_truth_does_not_change_with_subsets_or_limit():
    settings = {"aids": ["masks", "cognitive_map"], "masks_from": "truth"}
    whole = shared_context(prepared(**settings))
    assert shared_context(prepared({"subsets": ["Camera-Object"], "limit": 1}, **settings)) == whole
    assert "object 2" in whole[-1]


def test_a_mask_tasks_own_words_stay_out_of_the_prompt():
    texts = " ".join(shared_context(prepared(aids=["masks", "cognitive_map"], masks_from="truth"))[1:])
    captions = [item.metadata["crop_caption"] for item in read_items("d") if item.kind == "mask"]
    assert captions and not any(caption.removeprefix("the ") in texts for caption in captions)


def test_truth_is_refused_for_data_that_has_none():
    for file in Path("data/multi_json").rglob("*mask.json"):
        file.unlink()
    with pytest.raises(UserError, match="no video of d has masks"):
        prepared(aids="masks", masks_from="truth")


def test_a_shuffled_model_captions_the_shuffled_frames_once():
    with FakeApi(lambda body: "<think>Hm.</think>Two shapes slide.") as api:
        asking = prepared(aids="caption", shuffle_frames=True, base_url=api.url)
        assert len(api.calls) == 1
        list(asking.replies(lambda: read_items("d")))
    caption, question = api.calls[0].body, api.calls[-1].body
    assert parts_of(caption, "image_url") == parts_of(question, "image_url")
    assert "A description of the above: Two shapes slide.\n" in text_of(question)


def test_a_segmenter_follows_the_models_own_boxes_and_needs_no_truth():
    for file in Path("data/multi_json").rglob("*mask.json"):
        file.unlink()
    boxes = "Frame 2: [100, 200, 500, 600] ball\nFrame 2: [100, 200, 500, 601] ball again"
    with FakeApi(lambda body: boxes) as api:
        sam = str(save_tiny_sam2(Path("sam").absolute()))
        asking = prepared(aids=["masks_only", "cognitive_map"], segmenter=sam, base_url=api.url)
    clip, legend, drawn = shared_context(asking)
    assert legend == "Objects are tinted in the frames: object 1 (ball) in red.\n"
    assert [len(frame.overlay) for frame in clip.frames] == [1, 1, 1]
    assert "object 1 (ball) is in view" in drawn


def test_with_no_object_found_the_question_is_plain_and_marked_so(caplog):
    with FakeApi(lambda body: "A") as api:
        sam = str(save_tiny_sam2(Path("sam").absolute()))
        asking = prepared(aids="masks", segmenter=sam, base_url=api.url)
        replies = list(asking.replies(lambda: read_items("d")))
    (clip,) = shared_context(asking)
    assert clip.positions == (0, 5, 11)
    assert {item.kind for item, _ in replies} == {"choice", "mask"}
    assert not any(reply.details["aids"] for _, reply in replies)
    assert "in 1 of 1 clips, no object was found" in caplog.text
