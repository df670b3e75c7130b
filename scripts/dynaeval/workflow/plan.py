"""The config as the rules see it: what each job reads, and the arguments whose change makes it stale."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.files import digest, fingerprint
from dynaeval.layout import judgements_file, shard_file
from dynaeval.models.base import Entry, Model, Predictions
from dynaeval.models.depth import Depth
from dynaeval.models.sam2 import Sam2
from dynaeval.settings import Settings
from dynaeval.store import baselines_file
from dynaeval.workflow.code import code_version

Wildcards = Any
_fingerprint = cache(fingerprint)


def job(stage: str, watch: Iterable[Path | str] = (), **arguments: Any) -> str:
    """A stage's arguments as JSON, with a version of its code and of the user's files in `watch`."""
    modules = [f"dynaeval.stages.{stage}", *_plugged_in(arguments)]
    stale_unless = {"code": code_version(*modules), "files": digest([_fingerprint(path) for path in watch])}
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


def refuse_misplaced_aids(config: Config) -> None:
    for judge in config.judges:
        if isinstance(judge, Model) and judge.altered_by():
            raise UserError(f"judges: {judge.name}: `{judge.altered_by()[0]}` does not apply to a judge")
    for model, _ in config.runs():
        if isinstance(model, Model) and model.aids and config.protocol == "published":
            raise UserError(f"models: {model.name}: no release has prompts for `aids`; drop `protocol`")


class Plan:
    def __init__(self, config: Config) -> None:
        refuse_misplaced_aids(config)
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
        self.depth_models = {
            name: Depth(name=name, backend="depth", model=model.depth_model)
            for name, model in self.models.items()
            if model.depth_model
        }

    def helpers(self, name: str) -> list[Model]:
        """The other models that an entry runs: its segmenter and its depth model."""
        return [one[name] for one in (self.segmenters, self.depth_models) if name in one]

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
        wanted = self.models[w.model].needs_hints
        return [shard_file("hints", w.model, w.dataset, w.shard)] if wanted else []

    def look_job(self, w: Wildcards) -> str:
        model = self.models[w.model]
        return job(
            "look", local_files(model), model=model, dataset=self.datasets[w.dataset], shard=int(w.shard)
        )

    def hint_makers(self, w: Wildcards) -> dict[str, Model | None]:
        segmenter = self.segmenters[w.model] if self.models[w.model].segments_for_aids else None
        return {"segmenter": segmenter, "depth": self.depth_models.get(w.model)}

    def hint_needs(self, w: Wildcards) -> list[str | Path]:
        looks = [shard_file("looks", w.model, w.dataset, w.shard)] if self.models[w.model].looks_first else []
        return [*looks, *(file for one in self.hint_makers(w).values() if one for file in one.needs())]

    def hints_job(self, w: Wildcards) -> str:
        makers = self.hint_makers(w)
        watch = [path for one in makers.values() if one for path in local_files(one)]
        arguments = {"model": self.models[w.model], "dataset": self.datasets[w.dataset], **makers}
        return job("hints", watch, **arguments, shard=int(w.shard))

    def aid_tables(self) -> list[str]:
        """Those of `ablation` and `validity` that the config calls for."""
        models = [model for model, _ in self.config.runs() if isinstance(model, Model)]
        wanted = {
            "ablation": any(model.aids for model in models),
            "validity": any(model.blind or model.shuffle_frames or model.circular for model in models),
        }
        return [name for name, is_wanted in wanted.items() if is_wanted]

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
