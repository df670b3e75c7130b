import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from cluster.runs import TOWNS
from workflows import snakemake

from dynaeval.errors import UserError
from dynaeval.models.checkpoint_download import files_to_load, require_space_for
from dynaeval.models.checkpoints import Checkpoint

MODEL = {
    "config.json": b"{}",
    "model.safetensors": b"weights" * 9,
    "pytorch_model.bin": b"old",
    "README.md": b"#",
}


@pytest.mark.parametrize(
    ("loaded", "unused"),
    [
        ("config.json model.safetensors spiece.model", "pytorch_model.bin sam.pt onnx/a.onnx original/c.pth"),
        ("config.json pytorch_model.bin", "tf_model.h5 flax_model.msgpack training_args.bin"),
        ("ViT-B-32.pt ckpt/ViT-L-14.pt", "README.md"),
        (
            "model-1.safetensors modeling.py projector.bin",
            "pytorch_model.bin.index.json consolidated.safetensors",
        ),
    ],
)
def test_one_format_of_weights(loaded, unused):
    assert files_to_load([*loaded.split(), *unused.split()]) == loaded.split()


def test_the_pin_holds_the_commit_when_the_branch_moves(hub):
    commit = hub.publish("lab/model", MODEL)
    checkpoint = Checkpoint("lab/model")
    checkpoint.fetch()
    assert sorted(path for path, _ in hub.fetched) == ["config.json", "model.safetensors"]
    hub.publish("lab/model", MODEL | {"model.safetensors": b"retrained"})
    (checkpoint.folder() / "model.safetensors").resolve().unlink()
    assert (checkpoint.folder() / "model.safetensors").read_bytes() == MODEL["model.safetensors"]
    assert checkpoint.version() == commit


def test_one_checkpoint_among_several(hub):
    hub.publish("lab/clip", {"B.pt": b"b", "ckpt/L.pt": b"l"})
    small, large = Checkpoint("lab/clip", file="B.pt"), Checkpoint("lab/clip", file="ckpt/L.pt")
    assert (large.folder() / "ckpt/L.pt").read_bytes() == b"l"
    assert hub.fetched == [("ckpt/L.pt", 0)]
    assert small.version() != large.version()
    with pytest.raises(UserError, match=r"has no file H\.pt"):
        Checkpoint("lab/clip", file="H.pt").fetch()


def test_with_no_network_only_a_whole_download_is_used(hub):
    commit = hub.publish("lab/model", MODEL)
    checkpoint = Checkpoint("lab/model")
    hub.failing["model.safetensors"] = 500
    for hub.down in (False, True):
        with pytest.raises(UserError, match="Run again where there is a network"):
            checkpoint.fetch()
        assert not checkpoint.pin.exists()
    hub.down, hub.failing = False, {}
    checkpoint.fetch()
    shutil.rmtree(Path("results"))
    hub.down = True
    assert checkpoint.version() == commit


def test_space_is_checked_before_any_download(hub, full_disk):
    hub.publish("lab/model", MODEL)
    with pytest.raises(UserError, match="HF_HOME"):
        Checkpoint("lab/model").fetch()
    assert hub.fetched == []


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [
        (Checkpoint("lab/gated"), "accept its terms"),
        (Checkpoint("lab/typo"), "no such repository"),
        (Checkpoint("lab/gated", "v9"), "no such `revision`"),
    ],
)
def test_refusals_say_what_to_do(hub, checkpoint, message):
    hub.publish("lab/gated", MODEL)
    hub.gated.add("lab/gated")
    with pytest.raises(UserError, match=message):
        checkpoint.fetch()


def test_a_pins_name_says_what_to_fetch():
    checkpoint = Checkpoint("lab/a-b.c", "refs/pr/1", "ckpt/a--b@2 c.pt")
    assert Checkpoint.from_pin(checkpoint.pin.stem) == checkpoint


def test_checkpoints_that_fit_one_by_one_are_counted_together(hub, monkeypatch):
    for name in ("lab/a", "lab/b", "lab/here"):
        hub.publish(name, MODEL)
    Checkpoint("lab/here").fetch()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100))  # each takes 65 bytes
    fitting = [
        ("lab/a", None, None),
        ("lab/a", "main", None),
        ("lab/here", None, None),
        ("lab/typo", None, None),
    ]
    require_space_for(fitting)
    with pytest.raises(UserError, match="HF_HOME"):
        require_space_for([*fitting, ("lab/b", None, None)])


def test_a_run_checks_the_space_for_all_its_checkpoints_before_it_fetches_any(hub, monkeypatch, tmp_path):
    most_of_the_disk = shutil.disk_usage(tmp_path).free * 2 // 3

    class Huge(bytes):
        def __len__(self):
            return most_of_the_disk

    for name, value in hub.environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    models = [{"name": name, "backend": "transformers", "model": f"lab/{name}"} for name in "ab"]
    for model in models:
        hub.publish(model["model"], MODEL | {"model.safetensors": Huge()})
    said = snakemake({"datasets": [TOWNS], "models": models}, target="download", fails=True)
    assert "error: this run, for 2 of its checkpoints, needs" in said
    assert hub.fetched == []
