import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from plain_metrics import band_f, change_scores, confusion, davis_f, iou

from dynaeval.config.dataset import Dataset
from dynaeval.media.masks import change_codes, encode, encode_map, packed, read_mask
from dynaeval.records import ChangeItem, MaskFile, MaskItem, Picture, Reply, Video
from dynaeval.scoring.frames import frame_scores
from dynaeval.scoring.items import score_item, score_items
from dynaeval.scoring.scheme import Scheme
from dynaeval.scoring.summary import summarise
from dynaeval.workflow.stages import score as stage

STILL = {"subset": "s", "group": "g", "media": (Picture("unused.png"),)}


def blobs(random, shape):
    """Empty, full, noisy, or rectangles that may touch the edges."""
    style = random.integers(8)
    mask = random.random(shape) < [0, 1, 0.5, 0.02, 0, 0, 0, 0][style]
    for _ in range(max(style - 3, 0)):
        top, left = (random.integers(side) for side in shape)
        mask[top : top + random.integers(1, 99), left : left + random.integers(1, 99)] = True
    return mask


@given(st.integers(0, 2**32), st.integers(1, 140), st.integers(1, 260), st.sampled_from("CF"))
def test_fast_frame_scores_equal_the_plain_ones(seed, height, width, order):
    random = np.random.default_rng(seed)
    guess, truth = blobs(random, (height, width)), blobs(random, (height, width))
    plain = iou(guess, truth), band_f(guess, truth), davis_f(guess, truth)
    assert frame_scores(guess, np.asarray(truth, order=order)) == pytest.approx(plain, abs=1e-12)


@given(st.integers(0, 2**32), st.integers(1, 9))
def test_f_with_any_boundary_equals_the_plain_one(seed, band):
    random = np.random.default_rng(seed)
    guess, truth = blobs(random, (60, 90)), blobs(random, (60, 90))
    assert frame_scores(guess, truth, band)[1] == pytest.approx(band_f(guess, truth, band), abs=1e-12)


def score_rows(items, replies):
    scores = score_items(
        items, {(item.subset, item.id): reply for item, reply in zip(items, replies, strict=True) if reply}
    )
    return {row.metric: row for row in summarise(scores, Scheme())}


@given(st.integers(0, 2**32))
def test_change_metrics_equal_the_plain_ones(seed):
    classes = np.random.default_rng(seed).choice([0, 0, 0, 2, 7, 25], (3, 2, 9, 11))
    codes = np.array(change_codes(5))[classes]
    items = [ChangeItem(id=str(at), change=encode_map(pair[0]), **STILL) for at, pair in enumerate(codes)]
    ours = score_rows(items, [Reply(change=encode_map(pair[1])) for pair in codes])
    plain = change_scores([confusion(*pair) for pair in classes])
    assert {name: row.value for name, row in ours.items()} == pytest.approx(plain)


def square(size=4):
    mask = np.zeros((10, 10), bool)
    mask[:size, :size] = True
    return encode(mask)


def test_giou_and_ciou_with_an_empty_pair_and_a_missing_mask():
    items = [MaskItem(id=str(at), masks={0: square(size)}, **STILL) for at, size in enumerate([4, 0, 2])]
    rows = score_rows(
        items, [Reply(masks={0: square(2)}), Reply(masks={0: square(0)}), Reply(status="failed")]
    )
    assert rows["giou"].value == pytest.approx((0.25 + 1 + 0) / 3)
    assert rows["ciou"].value == pytest.approx(4 / 20)
    assert (rows["giou"].n, rows["giou"].n_failed) == (3, 1)


def clip_item(masks):
    return MaskItem(id="1", subset="s", group="g", media=Video("unused", 20), masks=masks)


def test_frames_where_an_absent_object_is_masked_score_0():
    item = clip_item({at: square(0 if 6 <= at <= 10 else 4) for at in range(20)})
    score = score_item(item, Reply(masks=dict.fromkeys(range(20), square())))
    assert score.values == dict.fromkeys(["j", "f", "jf", "f_davis"], 0.75)


def test_a_short_reply_does_not_shorten_the_clip_and_frames_without_truth_do_not_count():
    item = clip_item(dict.fromkeys([0, 5, 10, 15], square()))
    score = score_item(item, Reply(masks=dict.fromkeys(range(8), square())))
    assert (score.values["j"], score.outcome) == (0.5, "failed")


VOID = Path(__file__).parents[1] / "media/files/void.png"


@pytest.mark.parametrize("stored", [lambda mask: mask, packed], ids=["file", "packed"])
@pytest.mark.parametrize("dtype", [None, np.uint8, np.uint16], ids=["palette", "grey", "deep"])
def test_ignored_pixels_count_neither_way(stored, dtype):
    labels = np.asarray(Image.open(VOID))
    if dtype:
        Image.fromarray(labels.astype(dtype)).save("truth.png")
    truth = stored(MaskFile("truth.png" if dtype else str(VOID)))
    still, clip = MaskItem(id="1", masks={0: truth}, transition=12, **STILL), clip_item({0: truth})
    for guess in (labels == 1, labels > 0, (labels > 0).repeat(2, 0).repeat(2, 1)):
        reply = Reply(masks={0: encode(guess)})
        assert score_item(still, reply).values == {"giou": 1, "overlap": 400, "union": 400, "oa": 1}
        assert score_item(clip, reply).values == dict.fromkeys(["j", "f", "jf", "f_davis"], 1)
    everything = Reply(masks={0: encode(np.ones_like(labels))})
    share = 400 / np.count_nonzero(labels != 255)
    assert score_item(still, everything).values["oa"] == score_item(clip, everything).values["j"] == share


@pytest.mark.parametrize(
    "values", [(0, 255), (255,), (0, 1), (0, 1, 2), (0, 128, 255), (0, 3, 250, 255), range(256)]
)
def test_hard_and_soft_masks_have_nothing_to_ignore(values):
    pixels = np.uint8([list(values)] * 2)
    Image.fromarray(pixels).save("mask.png")
    assert packed(MaskFile("mask.png")) == encode(pixels)
    assert np.array_equal(read_mask(MaskFile("mask.png")), pixels > 0)


def test_no_change_anywhere_gives_numbers():
    nothing = encode_map(np.zeros((4, 4), np.uint8))
    rows = score_rows([ChangeItem(id="1", change=nothing, **STILL)], [Reply(change=nothing)])
    assert all(math.isfinite(row.value) for row in rows.values())
    assert rows["iou_change"].value == 1


def test_masks_are_scored_again_only_when_they_or_the_rule_change(monkeypatch):
    calls, dataset = [], Dataset(name="d", benchmark="dynbench")
    monkeypatch.setattr(stage, "score_items", lambda *given: calls.append(given) or score_items(*given))
    items = [MaskItem(id="1", masks={0: square(4)}, **STILL)]

    def giou(side, dataset=dataset):
        (score,) = stage.mask_scores("m", dataset, items, {("s", "1"): Reply(masks={0: square(side)})}, 1)
        return score.values["giou"], len(calls)

    assert [giou(2), giou(2), giou(4)] == [(0.25, 1), (0.25, 1), (1, 2)]
    assert giou(4, dataset.model_copy(update={"boundary_threshold": 3})) == (1, 3)
