"""From Dyn-Bench's files to items."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dynaeval.benchmarks.common.fields import Words, read_key, records_of, without_letters
from dynaeval.benchmarks.common.video_masks import object_key
from dynaeval.errors import Problems, UserError
from dynaeval.media.video import video_from_folder
from dynaeval.records import ChoiceItem, Item, Mask, MaskItem, Video
from dynaeval.storage.files import read_json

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
