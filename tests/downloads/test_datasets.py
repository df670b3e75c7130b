import stat
import zipfile
from pathlib import Path

import pytest
from fake_hub import files_of, zipped
from shortcuts import marker

from dynaeval.config.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.storage import archives
from dynaeval.storage.files import read_json, walk
from dynaeval.workflow.stages import download

SPLIT = {"eco_assessment.json": b"[]", "images/city/a.tif": b"pixels" * 500}
CHOICE = {"perception/a/b/b.json": b"[]", "perception/a/b/images/1.png": b"1", "reasoning/c/d/d.json": b"[]"}
QUESTIONS = {"davis/swan_qa.json": b"[]"}
LOOSE = {
    "frames/davis/swan/0.jpg": b"0",
    "frames/davis/swan/1.jpg": b"1",
    "masks/davis/swan/0_obj1.png": b"m",
}


def fetch_dataset(benchmark, split, task="all"):
    dataset = Dataset.model_construct(name="d", benchmark=benchmark, split=split, task=task)
    download.run("dataset", str(dataset.marker.parent.relative_to("data")))
    assert dataset.marker.exists()


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def arrived(folder):
    return {Path(f.path).relative_to(folder).as_posix(): Path(f.path).read_bytes() for f in walk(folder)}


def publish_dynamicvl(hub, test_zip=None):
    files = {"test.zip": test_zip or zipped(under("test", SPLIT)), "train.zip": zipped(under("train", SPLIT))}
    return hub.publish("weihao1115/dvl_suite", files, "38066bd0")


def publish_dynbench(hub, loose=LOOSE):
    others = {"multi_json.zip": zipped(under("multi_json", QUESTIONS)), "videos/davis/swan.mp4": b"video"}
    return hub.publish("yu2hi13/Dyn-Bench", loose | others)


def test_only_the_split_is_fetched_at_the_pinned_revision(hub):
    commit = publish_dynamicvl(hub)
    hub.publish("weihao1115/dvl_suite", {"test.zip": zipped({"test/newer.json": b"[]"})})
    fetch_dataset("dynamicvl", "test")
    assert arrived("data/dynamicvl") == under("test", SPLIT)
    assert hub.fetched == [("test.zip", 0)]
    assert read_json(marker("dynamicvl", "test"))["commit"] == commit
    assert not list(Path("data").rglob("*.zip"))


@pytest.mark.parametrize("wrapper", ["", "test/", "DVL-Bench/", "release/test/"])
def test_wrapping_folders_and_litter_are_dropped(hub, wrapper):
    files = {wrapper + name: content for name, content in SPLIT.items()}
    publish_dynamicvl(hub, zipped(files | {"__MACOSX/test/._a.json": b"", f"{wrapper}.DS_Store": b""}))
    fetch_dataset("dynamicvl", "test")
    assert files_of("data/dynamicvl/test").keys() == {*SPLIT, ".downloaded.json"}


@pytest.mark.parametrize(
    "files",
    [
        CHOICE,
        under("CHOICE", CHOICE),
        {"CHOICE.zip": zipped(under("CHOICE", CHOICE))},
        {"all.zip": zipped(CHOICE)},
    ],
)
def test_choice_however_it_is_packed(hub, files):
    hub.publish("An-Xiao/CHOICE", files | {"README.md": b"#"})
    fetch_dataset("choice", "test")
    assert arrived("data/choice") == CHOICE


def test_an_unknown_layout_is_described(hub):
    hub.publish("An-Xiao/CHOICE", {"rows/0.parquet": b""})
    with pytest.raises(UserError, match=r"no perception/ or perception\.zip, only rows"):
        fetch_dataset("choice", "test")


def test_a_rerun_needs_no_network(hub):
    commit = publish_dynbench(hub)
    fetch_dataset("dynbench", "test")
    marker("dynbench", "test").unlink()
    hub.down = True
    fetch_dataset("dynbench", "test")
    assert arrived("data/dynbench") == LOOSE | under("multi_json", QUESTIONS)
    assert read_json(marker("dynbench", "test"))["commit"] == commit


def test_questions_alone_fetch_no_masks_and_a_later_run_fetches_only_those(hub):
    publish_dynbench(hub)
    fetch_dataset("dynbench", "test", task="qa")
    assert not [path for path, _ in hub.fetched if path.startswith("masks")]
    assert not marker("dynbench", "test").exists()
    hub.fetched.clear()
    fetch_dataset("dynbench", "test")
    assert hub.fetched == [("masks/davis/swan/0_obj1.png", 0)]


@pytest.mark.parametrize("dropped", ["", "{kind}/", "{kind}/davis/"])
def test_an_archive_for_each_source_is_unpacked(hub, dropped):
    archives = {}
    for kind in ("frames", "masks"):
        files = {path.removeprefix(dropped.format(kind=kind)): LOOSE[path] for path in LOOSE if kind in path}
        archives[f"{kind}/davis.zip"] = zipped(files)
    publish_dynbench(hub, archives)
    fetch_dataset("dynbench", "test")
    assert arrived("data/dynbench") == LOOSE | under("multi_json", QUESTIONS)


def test_an_archive_goes_on_from_where_it_stopped(hub):
    publish_dynamicvl(hub)
    hub.cut["test.zip"] = 1000
    with pytest.raises(UserError, match="what has arrived is kept"):
        fetch_dataset("dynamicvl", "test")
    assert arrived("data/dynamicvl") == {}
    assert not marker("dynamicvl", "test").exists()
    fetch_dataset("dynamicvl", "test")
    assert hub.fetched == [("test.zip", 0), ("test.zip", 1000)]
    assert arrived("data/dynamicvl/test") == SPLIT


def test_loose_files_go_on_at_the_same_commit(hub):
    commit = publish_dynbench(hub)
    hub.failing["masks/davis/swan/0_obj1.png"] = 500
    with pytest.raises(UserError, match="Run again"):
        fetch_dataset("dynbench", "test")
    assert not marker("dynbench", "test").exists()
    assert not Path("data/dynbench/masks").exists()
    hub.failing.clear()
    publish_dynbench(hub, dict.fromkeys(LOOSE, b"newer"))
    fetch_dataset("dynbench", "test")
    assert sorted(path for path, _ in hub.fetched) == sorted([*LOOSE, "multi_json.zip"])
    assert arrived("data/dynbench").items() >= LOOSE.items()
    assert read_json(marker("dynbench", "test"))["commit"] == commit


def test_a_damaged_archive_is_fetched_again(hub):
    publish_dynamicvl(hub)
    hub.damaged.add("test.zip")
    with pytest.raises(UserError, match="arrived damaged"):
        fetch_dataset("dynamicvl", "test")
    hub.damaged.clear()
    fetch_dataset("dynamicvl", "test")
    assert arrived("data/dynamicvl/test") == SPLIT


def test_space_is_checked_before_any_download(hub, full_disk):
    publish_dynbench(hub)
    with pytest.raises(UserError, match="GB are free"):
        fetch_dataset("dynbench", "test")
    assert hub.fetched == []


def test_a_users_own_folder_is_left_alone(hub):
    hub.publish("An-Xiao/CHOICE", CHOICE)
    Path("data/choice/perception").mkdir(parents=True)
    Path("data/choice/perception/mine.json").write_text("mine")
    with pytest.raises(UserError, match="path: data/choice"):
        fetch_dataset("choice", "test")
    assert files_of("data/choice") == {"perception/mine.json": b"mine"}


def test_refusals_say_what_to_do(hub):
    with pytest.raises(UserError, match="no such repository"):
        fetch_dataset("dynamicvl", "test")
    hub.publish("weihao1115/dvl_suite", {})
    with pytest.raises(UserError, match="no longer has revision"):
        fetch_dataset("dynamicvl", "test")
    publish_dynamicvl(hub)
    hub.gated.add("weihao1115/dvl_suite")
    with pytest.raises(UserError, match=r"gated.*HF_TOKEN"):
        fetch_dataset("dynamicvl", "test")
    with pytest.raises(UserError, match="split: "):
        fetch_dataset("dynamicvl", "val")


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize("entry", ["../out.json", "a/../../out.json", "..\\out.json", "ABSOLUTE", link("a")])
def test_no_entry_leads_outside(entry, tmp_path):
    entry = str(tmp_path / "out.json") if entry == "ABSOLUTE" else entry
    Path("a.zip").write_bytes(zipped({"fine.json": b"", entry: b".."}))
    with pytest.raises(UserError, match=r"leads outside|is a link"):
        archives.unpack(Path("a.zip"), Path("out"))
    assert list(files_of(tmp_path)) == ["a.zip"]


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_ARCHIVE_FILES"])
def test_archives_past_the_limits_are_refused(limit, monkeypatch):
    monkeypatch.setattr(archives, limit, 1)
    Path("a.zip").write_bytes(zipped(SPLIT))
    with pytest.raises(UserError, match="over the limit"):
        archives.unpack(Path("a.zip"), Path("out"))
