import base64
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from shortcuts import builder_for, row_with

from dynaeval.media.images import load_pictures, pictures_in
from dynaeval.models.api.completions import Bodies
from dynaeval.records import ChoiceItem, Picture, Video

QWEN3, QWEN25 = "Qwen/Qwen3-VL-8B-Instruct", "Qwen/Qwen2.5-VL-7B-Instruct"
ASKED = {"id": "1", "group": "g", "options": ("up", "down"), "answer": "A"}


def request_for(model, count, protocol="published", **settings):
    video = Video(".", count, ("frame.png",) * count, fps=6.0)
    item = ChoiceItem(**ASKED, subset="Inter-Object", media=video, metadata={"options": []})
    return builder_for("dynbench", protocol, model=model, backend="vllm", **settings).request(item)


def shown_size(model, size, count, **settings):
    Image.new("RGB", size).save("frame.png")
    request = request_for(model, count, **settings)
    return load_pictures(pictures_in(request.context)[-1:], request.max_pixels)[0].size


@pytest.mark.parametrize(("count", "kept"), [(3, 3), (9, 4), (50, 4), (60, 5), (300, 25), (9300, 768)])
def test_qwen3_gets_the_frames_that_its_processor_keeps_at_24_a_second(count, kept):
    from transformers import Qwen3VLVideoProcessor

    [clip] = request_for(QWEN3, count).context
    theirs = Qwen3VLVideoProcessor().sample_frames(SimpleNamespace(total_num_frames=count, fps=24.0))
    assert (len(clip.frames), clip.positions, clip.fps) == (kept, tuple(theirs), 24)


@pytest.mark.parametrize(
    ("model", "settings", "frames", "rate"),
    [
        (QWEN25, {}, 50, 2),
        ("lab/plain", {}, 50, 6),
        (QWEN3, {"frames": 8}, 8, 24),
        (QWEN3, {"frames": "all"}, 50, 24),
        (QWEN3, {"aids": "cognitive_map", "masks_from": "truth"}, 4, 6),
        (QWEN3, {"protocol": "default"}, 16, 6),
    ],
)
def test_frames_and_their_stated_rate(model, settings, frames, rate):
    [clip] = request_for(model, 50, **settings).context
    assert (len(clip.frames), clip.fps) == (frames, rate)


# What `process_vision_info` of qwen_vl_utils 0.0.14 makes of such a list of frames.
@pytest.mark.parametrize(
    ("size", "count", "shown"),
    [
        ((1920, 1080), 50, (1036, 560)),
        ((854, 480), 50, (840, 504)),
        ((160, 120), 9, (392, 280)),
        ((1280, 720), 301, (1008, 560)),
        ((854, 480), 3199, (392, 224)),
    ],
)
def test_frames_have_the_size_that_qwen_vl_utils_gives_them(size, count, shown):
    assert shown_size(QWEN25, size, count) == shown


@pytest.mark.parametrize(
    "model",
    ["lmms-lab/LLaVA-OneVision-1.5-8B", "VST-7B-RL", "Spatial-SSRL-7B", "SpatialLadder-3B", "SpaceR-SFT-7B"],
)
def test_each_family_that_used_qwen_vl_utils_is_capped(model):
    assert shown_size(model, (1920, 1080), 50) == (1036, 560)


@pytest.mark.parametrize("size", [(1920, 1080), (2000, 300), (60, 100)])
def test_internvl_gets_one_tile_a_frame(size):
    assert shown_size("OpenGVLab/InternVL3-8B", size, 9) == (448, 448)


def test_other_frames_keep_their_size_and_max_pixels_still_holds():
    assert shown_size(QWEN3, (1920, 1080), 9) == (1920, 1080)
    assert shown_size(QWEN25, (1920, 1080), 9, protocol="default") == (1920, 1080)
    assert shown_size(QWEN25, (854, 480), 9, max_pixels=420 * 252) == (420, 252)


@pytest.mark.parametrize("name", ["site.tif", "site.jpg"])
def test_an_api_gets_dynamicvls_images_as_pillows_default_jpeg(name):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)).save(name)
    item, bodies = ChoiceItem(**ASKED, subset="EA", media=(Picture(name),)), Bodies(row_with().model)

    def sent(protocol):
        body = bodies.body(bodies.messages(builder_for("dynamicvl", protocol).request(item)), {})
        url = json.loads(body)["messages"][0]["content"][0]["image_url"]["url"]
        return base64.b64decode(url.partition(",")[2])

    with Image.open(name) as image:
        image.save(theirs := io.BytesIO(), "JPEG")
    assert sent("default") != sent("published") == theirs.getvalue()
    assert builder_for("dynamicvl", "published", backend="vllm").request(item).jpeg_quality is None
