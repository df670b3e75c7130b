from pathlib import Path

import pytest
from fake_api import FakeApi
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from shortcuts import row_with

from dynaeval.config.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.inference.aids.looking import Looking
from dynaeval.inference.asking import Asking, shard_of
from dynaeval.media.images import pictures_in
from dynaeval.media.series import shuffled
from dynaeval.models.chat import stills_only
from dynaeval.records import BoxItem, ChoiceItem, MaskItem, Picture, Video
from dynaeval.scoring.items import score_item

DATASET = Dataset(name="d", benchmark="dynbench", path=Path("data"))
VIDEO = Video("clip", 9, tuple(f"{at}.png" for at in range(9)), fps=2.0)
SERIES = tuple(Picture(f"{year}.png", date=str(year)) for year in (2001, 2005, 2009))
STILL = (Picture("still.png"),)


def question(media=VIDEO, **fields):
    defaults = {"id": "q", "subset": "s", "group": "g", "options": ("up", "down", "left"), "answer": "B"}
    return ChoiceItem(media=media, question="Which way?", **defaults | fields)


def asking(**settings):
    return Asking(row_with(**settings), DATASET)


def test_shards_deal_out_whole_groups():
    items = [question(group=group) for group in "aabccc"]
    assert ["".join(one.group for one in shard_of(items, shard, 2)) for shard in (1, 2)] == ["aaccc", "b"]


@pytest.mark.parametrize("settings", [{}, {"aids": "cot"}, {"blind": True}, {"shuffle_frames": True}])
def test_a_request_does_not_depend_on_the_key(settings):
    assert asking(**settings).request(question(answer="A")) == asking(**settings).request(question())


def test_rotations_share_their_media():
    requests = list(asking(circular=True).requests([question()]))
    assert [request.options[0] for request in requests] == ["up", "down", "left"]
    assert len({request.context for request in requests}) == 1


@pytest.mark.parametrize("media", [VIDEO, SERIES, STILL])
def test_blind_shows_nothing(media):
    assert asking(blind=True).request(question(media)) == replace(
        asking().request(question(media)), context=()
    )


@given(st.integers(2, 6), st.text())
def test_a_shuffle_is_seeded_and_never_the_identity(count, seed):
    pictures = tuple(Picture(str(at)) for at in range(count))
    assert pictures != shuffled(pictures, seed) == shuffled(pictures, seed)
    assert set(shuffled(pictures, seed)) == set(pictures)


@pytest.mark.parametrize("media", [VIDEO, SERIES])
def test_labels_do_not_give_the_true_order_away(media):
    plain, mixed = (
        asking(frames=3, shuffle_frames=on).request(question(media)).context for on in (False, True)
    )

    def labels(context):
        return [part if isinstance(part, str) else part.date for part in stills_only(context)]

    true_order, order = ([picture.path for picture in pictures_in(one)] for one in (plain, mixed))
    assert labels(mixed) == labels(plain)
    assert order != true_order == sorted(order)


def test_stills_without_dates_have_no_order_to_break():
    item = question((Picture("a.png"), Picture("b.png")))
    assert asking(shuffle_frames=True).request(item) == asking().request(item)


@pytest.mark.parametrize(
    ("settings", "attempted"),
    [
        ({}, ["clip mask", "series mask", "still mask", "series box", "still box"]),
        ({"blind": True}, ["series box", "still box"]),
        ({"shuffle_frames": True}, ["still mask", "still box"]),
        ({"aids": "masks", "masks_from": "truth"}, ["series box", "still box"]),
    ],
)
def test_regions_are_attempted_only_where_they_can_be_scored(settings, attempted):
    media = {"clip": VIDEO, "series": SERIES, "still": STILL}
    items = [
        MaskItem(id=f"{name} mask", subset="s", group=name, media=media[name], masks={}) for name in media
    ]
    items += [
        BoxItem(id=f"{name} box", subset="s", group=name, media=media[name], corners=())
        for name in ("series", "still")
    ]
    assert [request.id for request in asking(segmenter="sam", **settings).requests(items)] == attempted


def test_cot_has_room_beyond_a_short_limit_and_its_ending_is_read():
    thoughts = "A. up cannot be right, as it sinks. C. left? No.\nAnswer: B"
    with FakeApi(lambda body: thoughts) as api:
        cot = asking(aids="cot", blind=True, max_new_tokens=8, base_url=api.url)
        ((item, reply),) = cot.replies(lambda: [question()])
    assert api.calls[0].body["max_completion_tokens"] == 8 + 1024
    assert "'Answer: X'" in reply.prompt
    assert score_item(item, reply).outcome == "right"


def test_cot_asks_for_all_right_options_in_the_users_words():
    cot = asking(aids="cot", prompts={"cot_several": "Ponder all: {question}"})
    assert cot.request(question(several=True)).text == "Ponder all: Which way?"


def test_requests_are_counted_but_not_sent_before_their_hints_exist():
    aided, items = asking(aids="caption"), [question(), question(id="r")]
    assert len(list(aided.requests(items))) == 2
    assert len(list(Looking(aided.row, DATASET).requests(items))) == 1
    assert aided.request(items[0]) != asking().request(items[0])
    with pytest.raises(UserError, match="hints are out of date"):
        list(aided.replies(lambda: items))
