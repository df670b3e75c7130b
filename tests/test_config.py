from pathlib import Path

import pytest

from dynaeval.config.loading import load_config, missing_paths, models_in_use
from dynaeval.errors import UserError

DATASET = {"name": "d", "benchmark": "choice"}
MODEL = {"name": "m", "backend": "transformers", "model": "org/name"}


def config(dataset=(), model=(), **more):
    given = {"datasets": [DATASET | dict(dataset)], "models": [MODEL | dict(model)]}
    return load_config(given | more, [Path("my.yaml")])


def test_nothing_of_the_demo_reaches_a_users_config():
    assert load_config({}, []).judges
    assert config().judges == config(judges=None).judges == []
    with pytest.raises(UserError, match=r"my\.yaml: models"):
        load_config({"datasets": [DATASET]}, [Path("my.yaml")])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"judge": []}, "unknown key `judge`; did you mean `judges`"),
        ({"model": {"max_tokens": 5}}, "models: m: unknown key `max_tokens`; did you mean `max_new_tokens`"),
        ({"model": {"backend": "vLLM"}}, "did you mean `vllm`"),
        ({"model": {"datasets": ["e"]}}, "unknown dataset for m: `e`"),
        ({"model": {"name": "org/name"}}, "a name may hold"),
        ({"model": {"frames": 0}}, "models: m: frames"),
        ({"model": {"prompts": {"choice": "{questoin}"}}}, "did you mean `question`"),
        ({"dataset": {"subsets": ["object_count"]}}, "datasets: d: .*did you mean `object_counting`"),
        ({"dataset": {"split": "train"}}, "unknown split"),
        ({"dataset": {"benchmark": "custom"}}, "needs a `path`"),
        ({"models": [MODEL, MODEL | {"name": "M"}]}, "2 models are named"),
        ({"only": "n"}, "`only`"),
        ({"skip": "n"}, "unknown name in `skip`"),
        ({"skip": "m"}, "no model is left"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(UserError, match=rf"my\.yaml: .*{message}"):
        config(**changes)


@pytest.mark.parametrize(
    ("only", "runs"),
    [("m", ["m d", "m e"]), ("dynbench", ["m e", "n e"]), ("n, d", ["n d"]), (["e", "m"], ["m e"])],
)
def test_only_picks_models_and_datasets(only, runs):
    datasets = [DATASET, {"name": "e", "benchmark": "dynbench"}]
    picked = config(datasets=datasets, models=[MODEL, MODEL | {"name": "n"}], only=only)
    assert [f"{model.name} {dataset.name}" for model, dataset in picked.runs()] == runs


@pytest.mark.parametrize(
    ("filters", "runs"),
    [
        ({"skip": "m"}, ["n d", "n e"]),
        ({"skip": "dynbench"}, ["m d", "n d"]),
        ({"skip": "n, d"}, ["m e"]),
        ({"only": "m,n,e", "skip": ["m"]}, ["n e"]),
    ],
)
def test_skip_leaves_out_models_and_datasets(filters, runs):
    datasets = [DATASET, {"name": "e", "benchmark": "dynbench"}]
    picked = config(datasets=datasets, models=[MODEL, MODEL | {"name": "n"}], **filters)
    assert [f"{model.name} {dataset.name}" for model, dataset in picked.runs()] == runs


def test_what_is_skipped_needs_no_path_and_no_weights():
    gone = MODEL | {"name": "gone", "model": "/no/such/folder"}
    train = {"name": "train", "benchmark": "dynamicvl", "split": "train", "path": "nowhere"}
    detector = {"name": "detector", "backend": "change_detector", "model": "org/encoder", "train": "train"}
    picked = config(
        datasets=[DATASET, train],
        models=[MODEL, gone, detector],
        judges=[gone | {"name": "judge"}],
        skip="gone,judge,train",
    )
    assert not missing_paths(picked).found
    assert [model.name for model in models_in_use(picked)] == ["m"]


def test_a_key_that_stands_twice_is_refused():
    Path("my.yaml").write_text("models: [a]\ndatasets: []\nmodels: [b]\n")
    with pytest.raises(UserError, match=r"my\.yaml, line 3: `models` stands twice"):
        config()


def test_the_settings_page_is_current():
    import settings_reference

    page = (Path(__file__).parents[1] / "config/README.md").read_text()
    assert page == "\n".join(settings_reference.page()) + "\n", "run `make docs`"
