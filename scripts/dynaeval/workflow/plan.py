"""The config as the rules see it: what each job reads, and the arguments whose change makes it stale."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.files import fingerprint
from dynaeval.layout import judgements_file, shard_file
from dynaeval.models.base import Entry, Model, Predictions
from dynaeval.models.sam2 import Sam2
from dynaeval.settings import Settings
from dynaeval.store import baselines_file
from dynaeval.workflow.code import code_version

Wildcards = Any
_fingerprint = cache(fingerprint)


def job(stage: str, watch: Iterable[Path | str] = (), **arguments: Any) -> str:
    """A stage's arguments as JSON, with a version of its code and of the user's files in `watch`."""
    modules = [f"dynaeval.stages.{stage}", *_plugged_in(arguments)]
    stale_unless = {"code": code_version(*modules), "files": [_fingerprint(path) for path in watch]}
    return json.dumps({"stage": stage, **arguments, "stale_unless": stale_unless}, default=_as_json)


def _plugged_in(arguments: dict[str, Any]) -> Iterator[str]:
    """Back ends and benchmarks are found by name, so no import line leads to them."""
    for value in arguments.values():
        if isinstance(value, Entry):
            yield type(value).__module__
        for dataset in value.datasets if isinstance(value, Config) else [value]:
            if isinstance(dataset, Dataset):
                yield type(dataset.reader).__module__


def _as_json(value: object) -> object:
    return value.as_dict() if isinstance(value, Settings) else str(value)


def any_of(names: Iterable[str]) -> str:
    """A wildcard constraint."""
    return "|".join(map(re.escape, names)) or "(?!)"


def local_files(entry: Entry) -> list[Path]:
    if isinstance(entry, Predictions):
        return [entry.path]
    checkpoints = entry.checkpoints() if isinstance(entry, Model) else []
    return [Path(one.name).expanduser() for one in checkpoints if one.is_local]


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.datasets = {dataset.name: dataset for dataset in config.datasets}
        self.entries = {entry.name: entry for entry in config.models}
        self.models = {entry.name: entry for entry in config.models if isinstance(entry, Model)}
        self.judges = {judge.name: judge for judge in config.judges}
        self.segmenters = {
            name: Sam2(name=name, backend="sam2", model=model.segmenter)
            for name, model in self.models.items()
            if model.segmenter and not model.makes_masks
        }

    def each_run(self, folder: Path) -> list[str]:
        return [str(folder / model.name / dataset.name) for model, dataset in self.config.runs()]

    def data(self, w: Wildcards) -> list[Path]:
        return self.datasets[w.dataset].needs()

    def demo_job(self, w: Wildcards) -> str:
        dataset = self.datasets[w.dataset]
        return job("demo", dataset=dataset.model_copy(update={"subsets": [], "limit": None, "prompts": {}}))

    def items_job(self, w: Wildcards) -> str:
        dataset = self.datasets[w.dataset]
        return job("items", dataset.watched(), dataset=dataset.model_copy(update={"prompts": {}}))

    def release_files(self, w: Wildcards) -> list[Path]:
        return self.config.release_files(self.datasets[w.dataset])

    def hints(self, w: Wildcards) -> list[Path]:
        return []

    def baselines(self) -> list[Path]:
        return list(dict.fromkeys(baselines_file(dataset.name) for _, dataset in self.config.runs()))

    def infer_job(self, w: Wildcards) -> str:
        model, dataset = self.models[w.model], self.datasets[w.dataset]
        arguments = {"model": model, "dataset": dataset, "protocol": self.config.protocol}
        return job("infer", local_files(model), **arguments, shard=int(w.shard))

    def segment_job(self, w: Wildcards) -> str:
        model, segmenter = self.models[w.model], self.segmenters[w.model]
        arguments = {"model": model, "segmenter": segmenter, "dataset": w.dataset}
        return job("segment", local_files(segmenter), **arguments, shard=int(w.shard))

    def shards(self, w: Wildcards) -> list[Path]:
        count = self.models[w.model].shards if w.model in self.models else 0
        stage = "masks" if w.model in self.segmenters else "answers"
        return [shard_file(stage, w.model, w.dataset, shard) for shard in range(1, count + 1)]

    def replies_job(self, w: Wildcards) -> str:
        entry, dataset = self.entries[w.model], self.datasets[w.dataset]
        watch = [entry.path] if isinstance(entry, Predictions) else []
        return job("replies", watch, model=entry, dataset=dataset, shards=self.shards(w))

    def graded_by(self, w: Wildcards) -> dict[str, bool]:
        """Every judge, and whether it grades this model on this dataset."""
        entry, written = self.entries[w.model], self.datasets[w.dataset].has_written_answers
        return {
            name: written and one.covers(w.dataset) and one.can_judge(entry)
            for name, one in self.judges.items()
        }

    def judgements(self, w: Wildcards) -> list[Path]:
        return [judgements_file(judge, w.model, w.dataset) for judge, on in self.graded_by(w).items() if on]

    def judge_needs(self, w: Wildcards) -> list[str | Path]:
        judge = self.judges[w.judge]
        return [*judge.needs(), *self.release_files(w)] if isinstance(judge, Model) else []

    def judge_job(self, w: Wildcards) -> str:
        judge, published = self.judges[w.judge], bool(self.release_files(w))
        watch = local_files(judge) if isinstance(judge, Model) else []
        return job(
            "judge", watch, judge=judge, model=self.entries[w.model], dataset=w.dataset, published=published
        )

    def scoring_job(self, stage: str, w: Wildcards) -> str:
        return job(stage, model=w.model, dataset=self.datasets[w.dataset], judges=self.graded_by(w))
