import pytest

from dynaeval.config import Config
from dynaeval.config.loading import parse_settings
from dynaeval.errors import UserError
from dynaeval.models.sam2 import Sam2
from dynaeval.models.transformers import Transformers
from dynaeval.report.pairing import plain_twin
from dynaeval.workflow.plan import Plan

TRUTH = {"masks_from": "truth"}


def plan_of(*models, **more):
    rows = [
        {"name": f"m{at}", "backend": "transformers", "model": "a/b"} | one for at, one in enumerate(models)
    ]
    datasets = [{"name": "d", "benchmark": "dynbench"}]
    return Plan(parse_settings(Config, {"datasets": datasets, "models": rows, **more}, "my.yaml"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"aids": ["mask"]}, "unknown aid `mask`; did you mean `masks`"),
        ({"aids": {"cot": True}}, "unknown aid"),
        ({"aids": "cot", "backend": "clip"}, "`aids` needs a chat model"),
        ({"shuffle_frames": True, "backend": "clip"}, "`shuffle_frames` needs a chat model"),
        ({"blind": True, "backend": "change_detector", "train": "d"}, "`blind` needs a chat model"),
        ({"aids": "caption", "blind": True}, "`blind` shows no media"),
        ({"aids": "masks", "blind": True, **TRUTH}, "`blind` shows no media"),
        ({"shuffle_frames": True, "blind": True}, "`blind` shows no media"),
        ({"aids": "cognitive_map", "shuffle_frames": True, **TRUTH}, "they follow the true order"),
        ({"aids": ["masks", "masks_only"], **TRUTH}, "not both"),
        ({"aids": "masks"}, "name a `segmenter`, or set `masks_from: truth`"),
        ({"aids": "masks_only", "backend": "sa2va"}, "need masks: set `masks_from: truth`"),
        ({"aids": "masks", "backend": "sa2va", **TRUTH}, "it reads 5"),
        ({"aids": "cot", **TRUTH}, "`masks_from` does nothing"),
        ({"depth_model": "a/b"}, "`depth_model` does nothing"),
        ({"aids": "cognitive_map", "map_parts": [], **TRUTH}, "map_parts"),
    ],
)
def test_what_makes_no_sense_is_refused(settings, message):
    with pytest.raises(UserError, match=f"my.yaml: models: m0: .*{message}"):
        plan_of(settings)


def test_aids_are_not_for_judges():
    with pytest.raises(UserError, match="does not apply to a judge"):
        plan_of({}, judges=[{"name": "j", "backend": "openai", "model": "j", "aids": "cot"}])


def test_tables_are_made_only_when_called_for():
    assert plan_of({}).aid_tables() == []
    assert plan_of({}, {"aids": "cot"}).aid_tables() == ["ablation"]
    assert plan_of({}, {"circular": True}).aid_tables() == ["validity"]


def test_the_plain_twin_differs_in_nothing_that_changes_a_reply():
    aided = {"aids": "masks", "segmenter": "a/sam", "prompts": {"masks": "Look: {legend}"}, "shards": 2}
    others = [{"frames": 4}, {"blind": True}, {"prompts": {"choice": "{question}"}}, {"circular": True}]
    model, *rows = plan_of(aided, *others).config.models
    assert plain_twin(model, rows).name == "m4"
    assert plain_twin(model, rows[:-1]) is None


def test_only_a_row_has_the_aids_settings():
    assert "aids" not in Sam2.model_fields.keys() | Transformers.model_fields.keys()
    with pytest.raises(UserError, match="unknown key `aids`"):
        Plan(
            parse_settings(
                Config,
                {
                    "datasets": [],
                    "models": [{"name": "p", "backend": "predictions", "path": "p", "aids": "cot"}],
                },
                "",
            )
        )
