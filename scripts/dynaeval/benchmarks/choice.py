"""CHOICE: questions on satellite images, in 23 tasks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from dynaeval.benchmarks.base import Benchmark, Figure, Rollup
from dynaeval.benchmarks.fields import find_root, inside, read_key, records_of
from dynaeval.benchmarks.saved import SavedFolder, SavedReply, matched_by_id, write_image_reply
from dynaeval.errors import Problems, UserError
from dynaeval.files import read_json, write_json
from dynaeval.records import BoxItem, ChoiceItem, Item, MaskFile, MaskItem, Picture, Reply

DIMENSIONS = {
    "ILC": "perception/image_level_comprehension",
    "SII": "perception/single_instance_identification",
    "CID": "perception/cross_instance_discerment",  # so spelled in the data
    "AttR": "reasoning/attribute_reasoning",
    "AssR": "reasoning/assessment_reasoning",
    "CSR": "reasoning/common_sense_reasoning",
}


@dataclass(frozen=True)
class Task:
    name: str
    code: str  # the paper's column
    dimension: str

    @property
    def folder(self) -> str:
        return f"{DIMENSIONS[self.dimension]}/{self.name}"


TASKS = {
    task.name: task
    for task in (
        Task("image_modality", "IM", "ILC"),
        Task("image_quality", "IQ", "ILC"),
        Task("map_recognition", "MR", "ILC"),
        Task("scene_classification", "SC", "ILC"),
        Task("image_caption", "IC", "ILC"),
        Task("landmark_recognition", "LR", "SII"),
        Task("object_counting", "OC", "SII"),
        Task("object_localization", "OL", "SII"),
        Task("object_presence", "OP", "SII"),
        Task("attribute_recognition", "AR", "SII"),
        Task("visual_grounding", "VG", "SII"),
        Task("hallucination_detection", "HD", "SII"),
        Task("attribute_comparison", "AC", "CID"),
        Task("spatial_relationship", "SR", "CID"),
        Task("change_detection", "CD", "CID"),
        Task("referring_expression_segmentation", "RES", "CID"),
        Task("time_property", "TP", "AttR"),
        Task("physical_property", "PP", "AttR"),
        Task("environmental_assessment", "EA", "AssR"),
        Task("resource_assessment", "RA", "AssR"),
        Task("disaster_discrimination", "DD", "CSR"),
        Task("geospatial_determination", "GD", "CSR"),
        Task("situation_inference", "SI", "CSR"),
    )
}
# Some corners lie a little outside the image.
Coordinate = Annotated[float, Meta(ge=-1, le=2)]


class Question(Struct):
    id: str | int
    image_path: str
    question: str
    answer: str | Annotated[list[tuple[Coordinate, Coordinate]], Meta(min_length=4, max_length=4)] = ""
    mask_path: str = ""


def split_options(text: str) -> tuple[str, tuple[str, ...]]:
    """The question, and the options that follow it on lines `A.text`, `B.text`."""
    pieces = [text]
    for letter in "ABCDEFGH":
        rest = re.split(rf"[\r\n]\s*{letter}\.", pieces[-1], maxsplit=1)
        if len(rest) == 1:
            break
        pieces[-1:] = rest
    return pieces[0].strip(), tuple(piece.strip() for piece in pieces[1:])


def item_of(root: Path, task: Task, record: Question, whole: dict[str, Any]) -> Item:
    image = inside(root, record.image_path)
    fields: dict[str, Any] = {
        "id": str(record.id),
        "subset": task.name,
        "group": image.removeprefix(f"{root}/"),
        "media": (Picture(image),),
        "metadata": whole,
    }
    if task.code == "RES":
        if not record.mask_path:
            raise UserError("has no `mask_path`")
        return MaskItem(
            **fields, question=record.question, masks={0: MaskFile(inside(root, record.mask_path))}
        )
    if (task.code == "VG") == isinstance(record.answer, str):
        raise UserError(f"`answer` must be {'four corners' if task.code == 'VG' else 'a letter'}")
    if not isinstance(record.answer, str):
        return BoxItem(**fields, question=record.question, corners=tuple(record.answer))
    question, options = split_options(record.question)
    return ChoiceItem(**fields, question=question, options=options, answer=read_key(record.answer, options))


def accuracies(*dimensions: str, without: str = "RES") -> tuple[Figure, ...]:
    tasks = [task for task in TASKS.values() if task.dimension in dimensions and task.code != without]
    return tuple((task.name, "accuracy") for task in tasks)


class Choice(Benchmark):
    title = "CHOICE"
    subsets = tuple(TASKS)
    saved_form = "<level 1>/<level 2>/<task>.json, or masks as <id>.png"
    rollups = (
        *(Rollup(dimension, "accuracy", accuracies(dimension), pooled=True) for dimension in DIMENSIONS),
        # The paper gives SII without VG for models that cannot draw a box.
        Rollup(
            "SII", "accuracy_without_vg", accuracies("SII", without="VG"), pooled=True, instead_of="accuracy"
        ),
        Rollup("Overall", "accuracy", accuracies(*DIMENSIONS), pooled=True),
    )
    headlines = (
        *((subset, "accuracy") for subset in ("Overall", *DIMENSIONS)),
        ("SII", "accuracy_without_vg"),
        ("referring_expression_segmentation", "giou"),
    )

    def file_of(self, subset: str) -> str:
        return f"{TASKS[subset].folder}/{subset}.json"

    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> Iterator[Item]:
        files = {TASKS[subset]: self.file_of(subset) for subset in subsets or TASKS}
        root = find_root(path, *files.values())
        for task, name in files.items():
            if not subsets and not (root / task.folder).exists():
                continue
            for index, record, whole in records_of(root / name, Question, problems):
                with problems.at(f"{root / name}, item {index} ({record.id})"):
                    yield item_of(root, task, record, whole)

    def read_saved(self, saved: SavedFolder, items: Sequence[Item]) -> Iterator[Reply]:
        for task in TASKS.values():
            own = [item for item in items if item.subset == task.name]
            if task.code == "RES":
                yield from filter(None, map(saved.image_reply, own))
            elif own and (file := saved.find(f"{task.name}.json")):
                yield from matched_by_id(read_json(file, list[SavedReply]), own, file)

    def write_saved(self, folder: Path, answered: Sequence[tuple[Item, Reply]]) -> None:
        lists: dict[str, list[dict[str, Any]]] = {}
        for item, reply in answered:
            if item.kind == "mask":
                write_image_reply(folder / TASKS[item.subset].folder, item, reply)
            else:
                query, label = reply.prompt or item.metadata["question"], item.metadata["answer"]
                record = {"id": item.metadata["id"], "query": query, "response": reply.text, "label": label}
                lists.setdefault(item.subset, []).append(record)
        for name, records in lists.items():
            write_json(folder / f"{TASKS[name].folder}.json", records)
