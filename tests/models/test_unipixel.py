import shutil

import pytest
from stand_ins.grounding import CHECKOUT, clip, last_call, reply_of, save_reciter, stills

from dynaeval.errors import UserError
from dynaeval.models.unipixel import UniPixel


@pytest.fixture(scope="module")
def unipixel(tmp_path_factory):
    weights = str(save_reciter(tmp_path_factory.mktemp("unipixel")))
    return lambda **more: UniPixel(
        name="tiny", backend="unipixel", model=weights, **{"checkout": CHECKOUT} | more
    )


def test_says_where_to_get_a_missing_checkout(unipixel):
    with pytest.raises(UserError, match=r"checkout: nowhere .* clone https://github\.com/PolyU-ChenLab"):
        reply_of(unipixel(checkout="nowhere"), "choice", (), "letter")


def test_edited_code_or_other_frames_ask_again(unipixel, tmp_path):
    copy = shutil.copytree(CHECKOUT, tmp_path / "copy")
    assert unipixel(checkout=copy).identity() == unipixel().identity()
    (copy / "unipixel/utils/transforms.py").write_text("")
    assert unipixel(checkout=copy).identity() != unipixel().identity()
    assert unipixel(frames=4).identity() != unipixel().identity()


@pytest.mark.parametrize(("frames", "seen"), [(3, [0, 3, 6]), ("all", [0, 1, 2, 3, 4, 5, 6])])
def test_reads_a_sample_of_the_frames_and_masks_them_all(unipixel, frames, seen):
    reply = reply_of(unipixel(frames=frames), "mask", (clip(7),), "swan")
    assert last_call()["videos"] == [seen]
    assert len(reply.masks) == 7


def test_each_date_follows_its_label(unipixel):
    before, after = stills(2)
    assert reply_of(unipixel(), "box", ("2005:", before, "2010:", after), "letter").seen_size == (56, 28)
    assert last_call() == {"text": "2005: <video> 2010: <video> letter", "videos": [[0], [1]]}


def test_too_long_a_prompt_is_no_wrong_answer(unipixel):
    reply = reply_of(unipixel(), "choice", (), "letter " * 60)
    assert (reply.status, "the model's context is" in reply.finish_reason) == ("failed", True)


def test_reads_every_frame_where_the_release_does(unipixel):
    reply_of(unipixel(frames=3), "mask", (clip(7),), "swan", reads_every_frame=True)
    assert last_call()["videos"] == [list(range(7))]
