"""CHOICE: questions on satellite images, in 23 tasks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dynaeval.benchmarks.base import Benchmark
from dynaeval.benchmarks.choice.reader import Question, item_of
from dynaeval.benchmarks.choice.release import ChoiceRelease
from dynaeval.benchmarks.choice.tasks import DIMENSIONS, LEVELS, RES, TASKS, paper_tables
from dynaeval.benchmarks.common.download import Download
from dynaeval.benchmarks.common.fields import find_root, records_of
from dynaeval.benchmarks.common.saved import SavedFolder, SavedReply, matched_by_id, write_image_reply
from dynaeval.benchmarks.common.tables import TableLayout
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.errors import Problems
from dynaeval.records import Item, MetricKey, Reply
from dynaeval.scoring.metrics import Metric
from dynaeval.scoring.scheme import Rollup
from dynaeval.storage.files import read_json, write_json


def accuracies(*dimensions: str, without: str = "RES") -> tuple[MetricKey, ...]:
    tasks = [task for task in TASKS.values() if task.dimension in dimensions and task.code != without]
    return tuple((task.name, "accuracy") for task in tasks)


class Choice(Benchmark):
    title = "CHOICE"
    subsets = tuple(TASKS)
    saved_form = "<level 1>/<level 2>/<task>.json, or masks as <id>.png"
    download = Download(
        "An-Xiao/CHOICE", {"perception": "*/*/*.json", "reasoning": "*/*/*.json"}, bundle="*.zip"
    )
    known_counts = {("", "choice"): 9407, ("", "box"): 600, ("", "mask"): 500}
    release = ChoiceRelease()
    metrics = (Metric("accuracy_without_vg", "accuracy_without_vg", "accuracy"),)
    rollups = (
        *(Rollup(dimension, "accuracy", accuracies(dimension), pooled=True) for dimension in DIMENSIONS),
        # The paper gives SII without VG for models that cannot draw a box.
        Rollup(
            "SII",
            "accuracy_without_vg",
            accuracies("SII", without="VG"),
            pooled=True,
            instead_of="accuracy",
            note="SII† is without VG, since the model drew no boxes",
        ),
        *(Rollup(level, "accuracy", accuracies(*codes), pooled=True) for level, codes in LEVELS.items()),
        Rollup("Overall", "accuracy", accuracies(*DIMENSIONS), pooled=True),
    )
    headlines = (
        *((subset, "accuracy") for subset in ("Overall", *DIMENSIONS, *LEVELS)),
        ("SII", "accuracy_without_vg"),
        (RES, "giou"),
    )

    def file_of(self, subset: str) -> str:
        return f"{TASKS[subset].folder}/{subset}.json"

    def read(self, path: Path, split: str, subsets: Sequence[str], problems: Problems) -> Iterator[Item]:
        files = {TASKS[subset]: self.file_of(subset) for subset in subsets or TASKS}
        root = find_root(path, *files.values())
        for task, name in files.items():
            if not self.wants(task.name == RES) or not (subsets or (root / task.folder).exists()):
                continue
            for index, record, whole in records_of(root / name, Question, problems):
                with problems.at(f"{root / name}, item {index} ({record.id})"):
                    yield item_of(root, task, record, whole)

    def read_saved(self, saved: SavedFolder, items: Sequence[Item]) -> Iterator[Reply]:
        for task in TASKS.values():
            members = [item for item in items if item.subset == task.name]
            if task.code == "RES":
                yield from filter(None, map(saved.image_reply, members))
            elif members and (file := saved.find(f"{task.name}.json")):
                yield from matched_by_id(read_json(file, list[SavedReply]), members, file)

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

    def tables(self, found: Sequence[MetricKey]) -> TableLayout:
        return paper_tables()

    def generate(self, folder: Path, size: Generate, split: str) -> None:
        from dynaeval.benchmarks.choice.generator import write_choice

        write_choice(folder, size, split)
