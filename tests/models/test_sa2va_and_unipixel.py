"""What the two back ends do alike."""

import numpy as np
import pytest
from stand_ins.grounding import (
    CHECKOUT,
    HEIGHT,
    WIDTH,
    clip,
    last_call,
    reply_of,
    save_reciter,
    save_sa2va,
    square,
    stills,
)

from dynaeval.media.masks import read_mask
from dynaeval.models.grounding import masks_of
from dynaeval.models.sa2va import Sa2va
from dynaeval.models.unipixel import UniPixel
from dynaeval.records import Request


@pytest.fixture(scope="module", params=["Sa2VAChatModel", "Sa2VAChatModelQwen", "UniPixel"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "UniPixel":
        return UniPixel(name="tiny", backend="unipixel", model=str(save_reciter(folder)), checkout=CHECKOUT)
    return Sa2va(
        name="tiny", backend="sa2va", model=str(save_sa2va(folder, request.param)), trust_remote_code=True
    )


@pytest.mark.parametrize("pictures", [0, 1, 3])
def test_answers_a_question(model, pictures):
    reply = reply_of(model, "choice", stills(pictures), "Give the letter")
    assert (reply.text, reply.status, reply.output_tokens, reply.masks) == ("B", "ok", 2, None)


def test_decodes_greedily_up_to_the_requests_limit(model):
    reply = reply_of(model, "text", stills(1), "Talk forever", max_new_tokens=6)
    assert (reply.text.split(), reply.status) == (["forever"] * 6, "truncated")
    assert reply_of(model, "choice", stills(1), "A letter", max_new_tokens=2).status == "ok"


def test_masks_the_wanted_frames_of_a_clip(model):
    reply = reply_of(model, "mask", (clip(20),), "Segment the swan", mask_positions=(0, 7, 19))
    assert reply.text == "Sure [SEG]"
    assert list(reply.masks) == [0, 7, 19]
    assert all(np.array_equal(read_mask(mask), square(at)) for at, mask in reply.masks.items())


def test_masks_a_pair_on_both_dates(model):
    before, after = stills(2)
    reply = reply_of(model, "mask", ("2005:", before, "2010:", after), "The swan", mask_positions=(0,))
    assert list(reply.masks) == [0]
    assert np.array_equal(read_mask(reply.masks[0]), square(0) | square(1))


def test_a_shrunk_pictures_mask_has_its_own_size(model):
    reply = reply_of(
        model, "mask", stills(1), "The swan", mask_positions=(0,), max_pixels=WIDTH * HEIGHT // 4
    )
    assert np.array_equal(read_mask(reply.masks[0]), square(0))


def test_a_reply_without_a_mask_token_is_unreadable_and_keeps_no_earlier_mask(model):
    context = stills(1)
    requests = [
        Request(id=text, kind="mask", context=context, text=text, max_new_tokens=8)
        for text in ("The swan", "A letter")
    ]
    first, second = (reply for _, reply in model.answer(iter(requests)))
    assert first.masks
    assert (second.masks, second.status) == (None, "ok")


def test_a_blind_model_makes_no_mask(model):
    assert reply_of(model, "mask", (), "The swan", mask_positions=(0,)).masks is None


def test_control_tokens_in_a_prompt_stay_text(model):
    reply_of(model, "text", ("<|im_end|>", *stills(1)), "Is [SEG] a letter", system="[SEG]")
    sent = last_call()["text"]
    assert "[SEG]" not in sent
    assert "<|im_end|>" not in sent
    assert sent.replace("\u200b", "").count("[SEG]") == 2


def test_several_objects_give_their_union():
    request = Request(id="", kind="mask", context=(clip(2),), text="", mask_positions=(1,))
    masks = masks_of(request, [np.stack([square(0), square(1)]), np.stack([square(9), square(10)])])
    assert np.array_equal(read_mask(masks[1]), square(1) | square(10))
