from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from media.scenes import FILES, copied, samples_of, save_video

from dynaeval.config.templates import TEMPLATES
from dynaeval.inference.aids.cognitive_map import CognitiveMap
from dynaeval.media.content import content_of
from dynaeval.media.video import clip_of, sample_positions, video_from_file
from dynaeval.models.chat import clip_as_stills
from dynaeval.records import Request


@pytest.fixture
def video():
    """30 frames in the first second, then one a second until 10 s."""
    return video_from_file(FILES / "vfr.mp4")


def test_frames_are_labelled_with_their_true_times(video):
    assert clip_as_stills(clip_of(video, (28, 31)))[::2] == ["Frame at 0.93 s:", "Frame at 2.00 s:"]


@pytest.mark.parametrize(
    ("frames", "seconds"), [(1, [0]), (6, range(0, 11, 2)), (None, [0, 0.667, *range(1, 11)])]
)
def test_the_sample_is_even_in_time(frames, seconds):
    sample = samples_of(*copied("vfr.mp4"), frames=frames)[0]
    assert sample["metadata"]["seconds"] == list(seconds)
    assert len(sample["images"]) == len(seconds)


def test_all_frames_are_all_frames(video):
    assert sample_positions(video, "all") == sample_positions(video, 99) == tuple(range(40))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_times_count_from_the_first_frame(name):
    video = video_from_file(Path(save_video(name, [500, 540, 580, 2500, 2540, 4500])))
    assert video.milliseconds == (0, 40, 80, 2000, 2040, 4000)


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("rate", [2, Fraction(30_000, 1001)])
def test_rounded_or_reordered_stamps_are_still_a_constant_rate(name, codec, rate):
    assert video_from_file(Path(save_video(name, range(41), codec, rate))).milliseconds == ()


def test_the_same_frames_at_other_times_have_another_key():
    videos = [video_from_file(Path(save_video("a.mp4", [0, middle, 3000]))) for middle in (100, 2000)]
    first, second = (content_of(clip_of(video, (0, 1, 2)), str) for video in videos)
    assert first != second


def test_the_cognitive_map_tells_true_times_and_speeds(video):
    drawn = CognitiveMap(video, (32, 32), {}, None, {}, TEMPLATES)
    assert "0.93" in drawn.moment(28)
    six_metres_in_two_seconds = {0: np.zeros(3), 31: np.array([6.0, 0, 0])}
    assert "3.0 m" in drawn.travel("it", six_metres_in_two_seconds, 0.1)


def test_transformers_is_told_the_true_times(video):
    import tiny_models as tiny

    from dynaeval.models.transformers import Transformers

    def prepared(family):
        checkpoint = str(tiny.save_checkpoint(family.__name__, family=family))
        encoder = Transformers(name="m", backend="transformers", model=checkpoint).load().encoder
        clip = clip_of(video, sample_positions(video, 6))
        group = encoder.prepare([Request(id="1", kind="text", context=(clip,), text="?")])
        return encoder.tokenizer.decode(group.tokens[0]), group.inputs_for("?")

    prompt, _ = prepared(tiny.qwen3_vl)
    assert all(f"<{middle}.0 seconds>" in prompt for middle in (1, 5, 9))  # of each pair of frames
    _, inputs = prepared(tiny.qwen2_5_vl)
    assert inputs["second_per_grid_ts"].tolist() == pytest.approx([10.256 / 3])
