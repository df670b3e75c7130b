import pytest
from fake_hub import MADE_UP_RELEASES, FakeHub, publish_releases
from msgspec.structs import replace

from dynaeval.errors import UserError
from dynaeval.files import write_atomically
from dynaeval.models import backend_class
from dynaeval.prompts.requests import Prompter
from dynaeval.protocol import sources
from dynaeval.protocol.requests import published_judge_prompt, published_request
from dynaeval.records import BoxItem, ChoiceItem, Clip, MaskItem, Picture, TextItem, Video

OLD, NEW, STILL = Picture("a.tif", "2010"), Picture("b.tif", "2020"), Picture("c.png")
BASE = {"id": "1", "group": "g"}
ASKED = {**BASE, "question": "Why {x} <image>?", "options": ("up", "down"), "answer": "A"}
SERIES = ChoiceItem(**ASKED, subset="BCA-QA", media=(OLD, NEW), metadata={"options_str": "A) up, B) down"})
MOTION = ChoiceItem(
    **ASKED, subset="Inter-Object", media=Video("v.mp4", 40), metadata={"options": ["A. up", "B. down"]}
)
TASK = ChoiceItem(**ASKED, subset="", media=(STILL,), metadata={"question": "Why {x} <image>?\nA.up\nB.down"})
CAPTION = TextItem(**BASE, subset="RCC", media=(OLD, NEW), reference="{truth}", criteria=("TC",))


@pytest.fixture(autouse=True)
def releases(in_scratch_folder):
    for file, text in MADE_UP_RELEASES.items():
        write_atomically(file.local, [text.encode()])


def ask(benchmark, item, model="lab/plain", backend="vllm", **settings):
    model = backend_class(backend)(name="m", backend=backend, model=model, **settings)
    limits = dict.fromkeys(("choice", "text", "box", "mask"), 7)
    prompter = Prompter(frames=model.frames, max_new_tokens=limits, makes_masks=model.makes_masks)
    return published_request(benchmark, item, model, prompter.request(item))


def test_a_series_comes_between_the_instructions_and_the_question():
    request = ask("dynamicvl", SERIES)
    assert request.context == ("SERIES ", "IN 2010=", OLD, "IN 2020=", NEW)
    assert (request.text, request.max_new_tokens) == (" Why {x} <image>? | A) up, B) down | ONE", 8192)
    assert ask("dynamicvl", replace(SERIES, several=True)).text.endswith("SEVERAL")
    assert ask("dynamicvl", SERIES, backend="azure").max_new_tokens == 4096
    assert ask("dynamicvl", CAPTION).text == " REGION"


def test_one_image_comes_before_its_question():
    request = ask("dynamicvl", replace(SERIES, subset="EA", media=(STILL,)))
    assert (request.context, request.text) == ((STILL,), "ECO Why {x} <image>? | A) up, B) down")


def test_llava_onevision_gets_a_small_video():
    request = ask("dynamicvl", SERIES, "llava-hf/llava-onevision-qwen2-7b-ov-hf")
    assert request.context == ("SERIES ", "YEARS 2010, 2020 END", Clip((OLD, NEW), (0, 1), 2))
    assert request.max_pixels == 448 * 448


def test_referring_is_reworded_only_for_models_that_make_masks():
    item = MaskItem(**BASE, subset="Referring", media=(OLD, NEW), question="New roofs", masks={})
    request = ask("dynamicvl", item, backend="sa2va")
    assert (request.context, request.text) == (("OLD ", OLD, " NEW ", NEW), " New roofs. MASK")
    assert "MASK" not in ask("dynamicvl", item).text


@pytest.mark.parametrize(("subset", "start"), [("object_presence", "OF THREE"), ("image_quality", "OF FOUR")])
def test_choice_puts_its_instruction_before_the_question(subset, start):
    request = ask("choice", replace(TASK, subset=subset))
    assert (request.text, request.max_new_tokens) == (f"{start}\n{TASK.metadata['question']}", 128)


def test_grounding_is_asked_bare():
    item = BoxItem(**BASE, subset="visual_grounding", media=(STILL,), question="Where?", corners=())
    assert ask("choice", item).text == "Where?"


@pytest.mark.parametrize(
    ("benchmark", "item"), [("dynamicvl", SERIES), ("choice", TASK), ("dynbench", MOTION)]
)
def test_rotated_options_are_shown_rotated(benchmark, item):
    text = ask(benchmark, item.rotated(1)).text
    assert text.index("down") < text.index("up")


@pytest.mark.parametrize(
    ("settings", "count"),
    [({}, 40), ({"backend": "sa2va"}, 40), ({"frames": 16}, 16), ({"frames": "all"}, 40)],
)
def test_every_frame_is_sent_unless_the_model_says_otherwise(settings, count):
    request = ask("dynbench", MOTION, **settings)
    assert len(request.context[0].frames) == count
    assert request.text == "Why {x} <image>? | A. up\nB. down | LETTER"


@pytest.mark.parametrize(
    ("model", "system", "ending", "limit"),
    [
        ("Qwen/Qwen3-VL-8B-Instruct", "", "LETTER", 512),
        ("Qwen/Qwen3-VL-8B-Thinking", "", "LETTER", 512 + 4096),
        ("rayruiyang/VST-7B-RL", "PONDER", "LETTER", 512),
        ("internlm/Spatial-SSRL-7B", "", "LETTER IN \\boxed{}", 4096),
        ("OpenGVLab/InternVL3-8B", "", "LETTER", 128),
    ],
)
def test_each_family_gets_its_own_additions(model, system, ending, limit):
    request = ask("dynbench", MOTION, model)
    assert (request.system, request.text.rpartition("| ")[2], request.max_new_tokens) == (
        system,
        ending,
        limit,
    )


def test_internvl_gets_numbered_stills():
    context = ask("dynbench", MOTION, "OpenGVLab/InternVL3-8B", frames=2).context
    assert context == ("STILL 1 ", Picture("v.mp4", index=0), "STILL 2 ", Picture("v.mp4", index=39))


def test_a_models_own_limit_holds():
    assert ask("dynamicvl", SERIES, max_new_tokens=7).max_new_tokens == 7
    assert ask("dynamicvl", SERIES, max_new_tokens={"text": 7}).max_new_tokens == 8192


def test_the_judges_prompt_keeps_text_as_text():
    assert published_judge_prompt(CAPTION, "{0}") == "GRADE RCC: {0} AGAINST {truth}"


def test_a_prompt_that_is_computed_is_refused_not_run():
    sources.CHOICE.local.write_text("SYSTEM_PROMPT_4 = str(1 / 0)")
    with pytest.raises(UserError, match="holds no prompt `SYSTEM_PROMPT_4`"):
        ask("choice", TASK)


def test_only_python_source_is_kept(monkeypatch):
    file = sources.CHOICE
    file.local.unlink()
    with FakeHub() as hub:
        monkeypatch.setenv(sources.MIRROR_VARIABLE, f"{hub.url}/raw")
        with pytest.raises(UserError, match=r"cannot fetch .*404"):
            file.fetch()
        hub.raw[file.address] = b"<html>Please log in</html>"
        with pytest.raises(UserError, match="not the release's Python source"):
            file.fetch()
        assert not file.local.exists()
        publish_releases(hub)
        file.fetch()
    assert ask("choice", TASK).text.startswith("OF FOUR")


def test_aids_reach_the_model():
    def with_aids(benchmark, item, context, *aids):
        model = backend_class("vllm")(name="m", backend="vllm", model="a/b", aids=[*aids], segmenter="a/c")
        ours = replace(Prompter().request(item), context=context, text="THINK FIRST")
        return published_request(benchmark, item, model, ours)

    drawn = (Clip((STILL,), (0,), 40), "LEGEND")
    assert with_aids("dynbench", MOTION, drawn, "masks").context == drawn
    request = with_aids("dynamicvl", SERIES, ("ours", OLD, "ours", NEW, "CAPTION"), "caption", "cot")
    assert (request.context[-3:], request.text) == (("IN 2020=", NEW, "CAPTION"), "THINK FIRST")
