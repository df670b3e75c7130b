import pytest
from stand_ins.grounding import clip, last_call, reply_of, save_sa2va, stills

from dynaeval.errors import UserError
from dynaeval.models.sa2va import Sa2va


def sa2va(model, **settings):
    return Sa2va(name="tiny", backend="sa2va", model=str(model), **settings)


@pytest.fixture
def model(tmp_path):
    return sa2va(save_sa2va(tmp_path / "tuned", "Sa2VAChatModelQwen"), trust_remote_code=True)


def test_runs_no_remote_code_unless_allowed(model, tmp_path):
    (tmp_path / "tuned/modeling_sa2va.py").write_text("raise SystemExit")
    with pytest.raises(UserError, match="trust_remote_code: true"):
        reply_of(sa2va(model.model), "choice", (), "letter")


def test_the_environment_follows_the_language_model(model, tmp_path):
    assert sa2va("ByteDance/Sa2VA-InternVL3-2B").environment == "sa2va"
    assert sa2va("ByteDance/Sa2VA-Qwen3-VL-4B").environment == "sa2va-qwen"
    assert model.environment == "sa2va-qwen"
    assert sa2va(save_sa2va(tmp_path / "not-qwen", "Sa2VAChatModel")).environment == "sa2va"


def test_a_long_series_keeps_its_first_and_last_dates(model):
    context = tuple(part for number, still in enumerate(stills(6)) for part in (f"201{number}:", still))
    assert reply_of(model, "choice", context, "letter").details["pictures_seen"] == 5
    assert last_call()["pictures"] == [0, 1, 2, 3, 5]
    assert last_call()["text"].endswith("2013:\n(image 4)\n2014:\n(not shown)\n2015:\n(image 5)\nletter")


def test_a_still_goes_as_an_image_with_one_placeholder(model):
    assert reply_of(model, "box", stills(1), "No <image> letter").seen_size == (56, 28)
    assert last_call() == {"text": "<image>No <\u200bimage> letter", "pictures": [0], "video": False}


def test_only_a_mask_needs_more_than_five_frames(model):
    reply_of(model, "choice", (clip(7),), "letter")
    assert last_call()["pictures"] == [0, 1, 2, 3, 4]
    reply_of(model, "mask", (clip(7),), "swan")
    assert last_call()["pictures"] == [0, 1, 2, 3, 4, 5, 6]
