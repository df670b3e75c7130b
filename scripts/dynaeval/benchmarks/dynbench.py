"""Dyn-Bench: questions and masks about motion in videos."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dynaeval.benchmarks.base import Benchmark, Rollup
from dynaeval.benchmarks.fields import Words, find_root, read_key, records_of, without_letters
from dynaeval.benchmarks.saved import SavedFolder, text_reply
from dynaeval.benchmarks.video_masks import masks_by_object, object_key, write_frames
from dynaeval.errors import Problems, UserError
from dynaeval.files import is_litter, read_json, write_json
from dynaeval.media.video import video_from_folder
from dynaeval.records import ChoiceItem, Item, Mask, MaskItem, Reply, Video

SUFFIXES = {
    "cameraqa": "Camera-Object",
    "qa": "Inter-Object",
    "sceneqa": "Object-Scene",
    "cameramask": "Camera-Object",
    "objmask": "Inter-Object",
    "scenemask": "Object-Scene",
}
SUBSETS = tuple(dict.fromkeys(SUFFIXES.values()))
# By a piece of the source's name. The other sources do not state a rate, and we invent none.
FRAME_RATES = {"youtube": 6.0, "ytvis": 6.0, "sav": 6.0, "davis": 30.0, "dynpose": 12.0}


class Question(Struct):
    question: Words
    options: list[str]
    answer: str


class SavedAnswer(Struct):
    question: str
    model_predict: str | None
    options: list[str] = []


class MaskTask(Struct):
    question: str


class Cameras(Struct):
    fps: float | None = None


class Sampling(Struct):
    frame_indices: list[int]


def read_video(root: Path, source: str, scene: str) -> Video:
    video = video_from_folder(root / "frames" / source / scene)
    plain_source = re.sub("[^a-z]", "", source.lower())
    fps = next((rate for piece, rate in FRAME_RATES.items() if piece in plain_source), None)
    if (geometry := root / "geometry" / source / scene).is_dir():
        fps = read_json(geometry / "cameras.json", Cameras).fps or fps
        video = replace(video, geometry=str(geometry))
    key_frames: list[int] = []
    if (file := root / "multi_json" / source / f"{scene}_frame_sampling.json").exists():
        key_frames = sorted(set(read_json(file, Sampling).frame_indices))
        if not all(0 <= index < video.count for index in key_frames):
            raise UserError(f"{file}: names a frame outside the {video.count} in {video.path}")
    return replace(video, fps=fps, key_frames=tuple(key_frames))


def question_items(file: Path, problems: Problems, **fields: Any) -> Iterator[Item]:
    task = f"{file.parent.name}/{file.stem}"
    for index, record, whole in records_of(file, Question, problems):
        with problems.at(f"{file}, item {index}"):
            options = without_letters(record.options)
            yield ChoiceItem(
                **fields,
                id=f"{task}_{index}",
                question=record.question,
                options=options,
                answer=read_key(record.answer, options),
                metadata=whole | {"task": task},
            )


def mask_items(file: Path, truth: dict[str, dict[int, Mask]], **fields: Any) -> Iterator[Item]:
    task, video = f"{file.parent.name}/{file.stem}", fields["media"]
    records, wholes = read_json(file, dict[str, MaskTask]), read_json(file)
    for name, record in records.items():
        if not (masks := truth.get(key := object_key(name))):
            raise UserError(f"{file}, {name}: masks/{fields['group']} has no file that ends _obj{key}")
        if max(masks) >= video.count:
            raise UserError(f"{masks[max(masks)]}: {video.path} has only {video.count} frames")
        metadata = wholes[name] | {"task": task, "object": key, "objects": len(records)}
        yield MaskItem(
            **fields, id=f"{task}_{name}", question=record.question, masks=masks, metadata=metadata
        )


def saved_answers(file: Path, items: Sequence[Item]) -> Iterator[Reply]:
    """The form has no ids, so records are matched by their text, and repeats by their order."""
    waiting: dict[str, list[SavedAnswer]] = defaultdict(list)
    for record in read_json(file, list[SavedAnswer]):
        waiting[record.question.strip()].append(record)
    for item in items:
        assert isinstance(item, ChoiceItem)
        records = waiting[item.question.strip()]
        if same := [
            one for one in records if not one.options or without_letters(one.options) == item.options
        ]:
            records.remove(same[0])
            yield text_reply(item, same[0].model_predict, file)


def saved_masks(folder: Path, items: Sequence[Item]) -> Iterator[Reply]:
    assert isinstance(items[0].media, Video)
    found = masks_by_object(folder, items[0].media)
    for item in items:
        key = item.metadata["object"]
        if key not in found and "" in found and item.metadata["objects"] > 1:
            raise UserError(f"{folder}: the task has several objects; name the files frame_0000_obj<k>.png")
        if masks := found.get(key) or found.get(""):
            yield Reply(id=item.id, masks=masks)


class DynBench(Benchmark):
    title = "Dyn-Bench"
    subsets = SUBSETS
    saved_form = "qa_details/<source>/<task>_details.json or mask_details/<source>/<task>_output/"
    rollups = tuple(
        Rollup("Overall", metric, tuple((subset, metric) for subset in SUBSETS))
        for metric in ("accuracy", "j", "f", "jf", "f_davis", "accuracy_circular")
    )
    headlines = (("Overall", "accuracy"), ("Overall", "jf"))

    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> Iterator[Item]:
        root = find_root(path, "multi_json/*/*.json")
        scenes: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
        for file in sorted(root.glob("multi_json/*/*.json")):
            scene, _, suffix = file.stem.rpartition("_")
            if SUFFIXES.get(suffix) in (subsets or SUBSETS) and not is_litter(file.name):
                scenes[file.parent.name, scene][suffix] = file
        for (source, scene), files in scenes.items():
            with problems.at():
                video, truth = read_video(root, source, scene), None
                for suffix, file in files.items():
                    fields = {"subset": SUFFIXES[suffix], "group": f"{source}/{scene}", "media": video}
                    if suffix.endswith("qa"):
                        yield from question_items(file, problems, **fields)
                    else:
                        truth = truth or masks_by_object(root / "masks" / source / scene, video)
                        yield from mask_items(file, truth, **fields)

    def read_saved(self, saved: SavedFolder, items: Sequence[Item]) -> Iterator[Reply]:
        tasks: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            tasks[item.metadata["task"]].append(item)
        for task, own in tasks.items():
            source, name = task.split("/")
            ending, read = (
                ("_output", saved_masks) if own[0].kind == "mask" else ("_details.json", saved_answers)
            )
            if path := saved.find(name + ending, parent=source):
                yield from read(path, own)

    def write_saved(self, folder: Path, answered: Sequence[tuple[Item, Reply]]) -> None:
        lists: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for item, reply in answered:
            about = item.metadata
            if item.kind == "choice":
                record = {field: about[field] for field in ("question", "options", "answer")}
                lists[about["task"]].append(record | {"model_predict": reply.text})
            elif reply.masks:
                ending = f"_obj{about['object']}" if about["objects"] > 1 else ""
                write_frames(folder / "mask_details" / f"{about['task']}_output", reply.masks, ending)
        for task, records in lists.items():
            write_json(folder / "qa_details" / f"{task}_details.json", records)
