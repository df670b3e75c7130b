"""A setting is honoured or refused, and never passed over; and no prompt or file gives away the key."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from PIL import Image

from dynaeval.benchmarks.common.predictions import import_replies
from dynaeval.benchmarks.common.saved import SavedFolder
from dynaeval.benchmarks.custom import Custom
from dynaeval.config import Config
from dynaeval.config.loading import parse_settings
from dynaeval.errors import Problems, UserError
from dynaeval.inference.asking import Asking
from dynaeval.inference.judge import Case, Judge
from dynaeval.media.images import pictures_in
from dynaeval.models.transformers import Transformers
from dynaeval.records import Judgement, Picture, TextItem
from dynaeval.storage.files import write_json
from dynaeval.workflow.plan import Plan

MODEL = {"name": "m", "backend": "transformers", "model": "me/ft"}
TOWNS = {"name": "towns", "benchmark": "dynamicvl"}
SERIES = tuple(Picture(f"{year}.png", date=str(year)) for year in range(2001, 2006))
REPORT = TextItem(id="1", subset="s", group="g", media=SERIES, reference="", criteria=())


def config_with(model=None, dataset=None, **more):
    blocks = {"datasets": [TOWNS | (dataset or {})], "models": [MODEL | (model or {})]}
    return parse_settings(Config, blocks | more, "my.yaml")


def request_for(item, **settings):
    config = config_with(settings)
    return Asking(config.models[0], config.datasets[0]).request(item)


@pytest.mark.parametrize(("frames", "years"), [(2, "15"), (3, "135"), (64, "12345"), (None, "12345")])
def test_frames_samples_the_dates_of_a_series(frames, years):
    assert (
        "".join(picture.date[-1] for picture in pictures_in(request_for(REPORT, frames=frames).context))
        == years
    )


def test_a_template_that_does_not_exist_is_refused():
    with pytest.raises(UserError, match="no prompt template `report`"):
        request_for(replace(REPORT, template="report"))


def test_a_datasets_judge_prompt_reaches_its_judges_unless_they_have_their_own():
    judges = [MODEL | {"name": "a"}, MODEL | {"name": "b", "prompts": {"judge": "Mine {texts}"}}]
    config = config_with(dataset={"prompts": {"judge": "Its {texts}", "DTC": "Tell."}}, judges=judges)
    jobs = [Plan(config).judge(name, "m", "towns").arguments for name in "ab"]
    case = Case(REPORT, "So.", Judgement(id="1", subset="s"))
    assert [Judge(job["judge"], job["dataset"]).request(case).text.split()[0] for job in jobs] == [
        "Its",
        "Mine",
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": {"prompts": {"judge": "{texts}"}}}, "belongs on a judge or a dataset"),
        ({"judges": [MODEL | {"prompts": {"choice": "{options}"}}]}, "`choice` does not apply to a judge"),
        ({"dataset": {"prompts": {"DTC": "Tell."}}, "protocol": "published"}, "would ignore `prompts: DTC`"),
        ({"matcher": "nobody", "judges": [MODEL]}, "unknown matcher"),
        ({"model": {"options": {"token": "s3cr3t"}}}, "`token` looks like a secret"),
        ({"model": {"options": {"a": {"b": ["hf_s3cr3t" + "x" * 20]}}}}, "looks like a secret"),
        ({"model": {"processor": {"use_auth_token": "s3cr3t"}}}, "looks like a secret"),
    ],
)
def test_what_would_be_ignored_or_leaked_is_refused(given, message):
    with pytest.raises(UserError, match=message) as raised:
        config_with(**given)
    assert "s3cr3t" not in str(raised.value)


def test_options_that_only_name_a_token_are_no_secret():
    options = {"eos_token": "</s>", "image_token": "<image>", "max_tokens": 9, "token": True}
    assert config_with({"options": options}).models[0].model.options == options


def test_a_fine_tune_on_the_hub_gets_the_family_of_its_config():
    model = Transformers(**MODEL)
    assert model.family.boxes == "thousandths"
    write_json(Path("snapshot/config.json"), {"model_type": "qwen2_5_vl"})
    write_json(model.checkpoint.pin, {"folder": str(Path("snapshot").absolute())})
    assert (model.family.name, model.family.boxes) == ("Qwen2.5-VL", "resized_pixels")


def own_items(*rows):
    Image.new("L", (4, 4), 255).save("a.png")
    lines = (json.dumps({"media": "a.png", "question": "Which?"} | row) for row in rows)
    Path("table.jsonl").write_text("\n".join(lines))
    problems = Problems()
    items = Custom().items(Path("table.jsonl"), "test", (), problems)
    problems.raise_any()
    return items


def test_a_prompts_wording_follows_the_subset_or_a_column_and_never_the_key():
    rows = [
        ("mixed", "A", ""),
        ("mixed", "A, B", ""),
        ("mixed", "A", "no"),
        ("single", "A", ""),
        ("single", "B", True),
    ]
    items = own_items(
        *({"A": "x", "B": "y", "subset": s, "answer": key, "several": said} for s, key, said in rows)
    )
    assert [item.several for item in items] == [True, True, False, False, True]
    with pytest.raises(UserError, match="row 1: `several` is no, but the answer has 2 letters"):
        own_items({"A": "x", "B": "y", "answer": "A, B", "several": "no"})


def test_a_mask_saved_for_one_subset_is_not_taken_for_anothers():
    items = own_items(
        *({"id": id, "subset": subset, "mask": "a.png"} for subset in ("roads", "water") for id in "12")
    )
    for name in ("roads/1.png", "water/2.png"):
        Path("saved", name).parent.mkdir(parents=True)
        Image.new("L", (4, 4)).save(Path("saved", name))
    replies = import_replies(Custom(), SavedFolder(Path("saved")), items, None)
    assert {key for key, reply in replies.items() if reply.status == "failed"} == {
        ("roads", "2"),
        ("water", "1"),
    }
    Path("saved/roads/1.png").rename("saved/1.png")
    with pytest.raises(UserError, match="several subsets have the id 1"):
        import_replies(Custom(), SavedFolder(Path("saved")), items, None)
