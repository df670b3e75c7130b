"""The config as jobs. Each method is one rule, and takes that rule's wildcards."""

import os
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.layout import (
    AUDIT,
    EXPORTS,
    FIGURES,
    ITEMS,
    REPLIES,
    RESULTS,
    SCORES,
    TABLES,
    judgements_file,
    run_file,
    shard_file,
)
from dynaeval.models.base import Entry, Model, Predictions
from dynaeval.models.change_detector import ChangeDetector
from dynaeval.models.depth import Depth
from dynaeval.models.sam2 import Sam2
from dynaeval.prompts.templates import JUDGE_TEMPLATES
from dynaeval.protocol.papers import published_runs
from dynaeval.store import baselines_file
from dynaeval.workflow.jobs import Job
from dynaeval.workflow.resources import as_segmenter_of

FORMATS = (".csv", ".md", ".tex")
MAIN_TABLES = ("main.csv", "main.md", "main.tex", "scores.csv", "judges.csv", "comparisons.csv", "paper")


def local_files(*entries: Entry | None) -> list[Path]:
    """The user's own weights or saved outputs."""
    checkpoints = [
        checkpoint for entry in entries if isinstance(entry, Model) for checkpoint in entry.checkpoints()
    ]
    saved = [entry.path for entry in entries if isinstance(entry, Predictions)]
    return saved + [Path(checkpoint.name).expanduser() for checkpoint in checkpoints if checkpoint.is_local]


def state_of(model: Model) -> object:
    """What a model's replies depend on outside its settings and files."""
    folder = model.set_aside_folder
    return model.outside_state(), sorted(os.listdir(folder)) if folder.exists() else []  # noqa: PTH208


def without_prompts(dataset: Dataset) -> Dataset:
    return dataset.model_copy(update={"prompts": {}})


def as_models_see(dataset: Dataset) -> Dataset:
    prompts = {name: text for name, text in dataset.prompts.items() if name not in JUDGE_TEMPLATES}
    return dataset.model_copy(update={"prompts": prompts})


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.datasets = {dataset.name: dataset for dataset in config.datasets}
        self.entries = {entry.name: entry for entry in config.models}
        self.models = {entry.name: entry for entry in config.models if isinstance(entry, Model)}
        self.judges = {judge.name: judge for judge in config.judges}
        self.matcher = next(
            (judge for judge in config.judges if judge.name == config.matcher and isinstance(judge, Model)),
            None,
        )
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
        self.runs = [(model.name, dataset.name) for model, dataset in config.runs()]
        self.used_datasets = list(dict.fromkeys(dataset for _, dataset in self.runs))

    def helpers(self, name: str) -> list[Model]:
        """The other models that an entry runs: its segmenter and its depth model."""
        return [helpers[name] for helpers in (self.segmenters, self.depth_models) if name in helpers]

    def every_job(self) -> set[Job]:
        """Those of the rows that `only` leaves out too, since their results still hold."""
        whole = self.config.model_copy(update={"only": []}).runs()
        waiting = [self.report_page(), self.reproduction(), *map(self.aid_table, self.aid_tables())]
        for model, dataset in whole:
            waiting += [self.score(model.name, dataset.name), self.export(model.name, dataset.name)]
            waiting += [self.audit(dataset.name), self.thumbnails(dataset.name)]
        found: set[Job] = set()
        while waiting:
            if (job := waiting.pop()) not in found:
                found.add(job)
                waiting += job.after
        return found

    def users_paths(self) -> Iterator[Path]:
        yield from (dataset.path for dataset in self.config.datasets if dataset.path)
        yield from local_files(*self.config.models, *self.config.judges)

    # Datasets.

    @cache
    def demo(self, dataset: str) -> Job:
        whole = self.datasets[dataset].model_copy(update={"subsets": [], "limit": None, "prompts": {}})
        return Job("demo", [whole.root], {"dataset": whole})

    @cache
    def items(self, dataset: str) -> Job:
        data = without_prompts(self.datasets[dataset])
        after, downloads = ([self.demo(dataset)], []) if data.generate else ([], data.needs())
        return Job("items", [ITEMS / dataset], {"dataset": data}, after, downloads, data.watched)

    @cache
    def audit(self, dataset: str) -> Job:
        outputs = [AUDIT / f"{dataset}.csv", baselines_file(dataset)]
        return Job(
            "audit", outputs, {"dataset": without_prompts(self.datasets[dataset])}, [self.items(dataset)]
        )

    @cache
    def thumbnails(self, dataset: str) -> Job:
        return Job(
            "thumbnails", [RESULTS / "report/items" / dataset], {"dataset": dataset}, [self.items(dataset)]
        )

    # Jobs that run a model.

    def _running(self, job: Job, *models: Model | None, on: Model | None = None) -> Job:
        """Make the job depend on these models' weights. It gets the resources of `on`, or of the first."""
        present = [model for model in models if model]
        trainings = [self.train(model.name) for model in present if isinstance(model, ChangeDetector)]
        job.after = [*job.after, *trainings]
        job.downloads = [*job.downloads, *(pin for model in present for pin in model.pins())]
        job.watched, job.state = partial(local_files, *present), list(map(state_of, present))
        job.model = on or next(iter(present), None)
        return job

    @cache
    def train(self, model: str) -> Job:
        detector = self.models[model]
        assert isinstance(detector, ChangeDetector)
        after, watched = [self.items(detector.train)], partial(local_files, detector)
        return Job(
            "train", [detector.weights], {"model": detector}, after, detector.pins(), watched, model=detector
        )

    def _on_shard(
        self, stage: str, folder: str, model: str, dataset: str, shard: str, *after: Job, **more: object
    ) -> Job:
        arguments = {
            "model": self.models[model],
            "dataset": as_models_see(self.datasets[dataset]),
            "shard": int(shard),
        }
        output = shard_file(folder, model, dataset, int(shard))
        return Job(stage, [output], arguments | more, [self.items(dataset), *after])

    @cache
    def look(self, model: str, dataset: str, shard: str) -> Job:
        return self._running(self._on_shard("look", "looks", model, dataset, shard), self.models[model])

    @cache
    def hints(self, model: str, dataset: str, shard: str) -> Job:
        settings, depth = self.models[model], self.depth_models.get(model)
        segmenter = self.segmenters[model] if settings.segments_for_aids else None
        after = [self.look(model, dataset, shard)] if settings.looks_first else []
        job = self._on_shard(
            "hints", "hints", model, dataset, shard, *after, segmenter=segmenter, depth=depth
        )
        # The segmenter and the depth model run one after the other.
        first = segmenter or depth
        return self._running(job, segmenter, depth, on=first and as_segmenter_of(settings, first))

    @cache
    def infer(self, model: str, dataset: str, shard: str) -> Job:
        after = [self.hints(model, dataset, shard)] if self.models[model].needs_hints else []
        job = self._on_shard("infer", "answers", model, dataset, shard, *after, protocol=self.config.protocol)
        job.downloads = self.config.release_files(self.datasets[dataset])
        job.unkeyed = {"is_judged": any(self._graded_by(model, dataset).values())}
        return self._running(job, self.models[model])

    @cache
    def segment(self, model: str, dataset: str, shard: str) -> Job:
        segmenter, answers = self.segmenters[model], self.infer(model, dataset, shard)
        job = self._on_shard("segment", "masks", model, dataset, shard, answers, segmenter=segmenter)
        job.arguments["dataset"] = dataset
        return self._running(job, segmenter, on=as_segmenter_of(self.models[model], segmenter))

    @cache
    def judge(self, judge: str, model: str, dataset: str) -> Job:
        settings = self.config.judge_on(self.judges[judge], self.datasets[dataset])
        prompts = self.config.release_files(self.datasets[dataset])
        arguments = {
            "judge": settings,
            "model": self.entries[model],
            "dataset": dataset,
            "published": bool(prompts),
        }
        after = [self.items(dataset), self.replies(model, dataset)]
        job = Job("judge", [judgements_file(judge, model, dataset)], arguments, after)
        if not isinstance(settings, Model):
            return job
        job.downloads = prompts
        return self._running(job, settings)

    @cache
    def match(self, model: str, dataset: str) -> Job:
        assert self.matcher
        matcher = self.config.judge_on(self.matcher, self.datasets[dataset])
        arguments = {"matcher": matcher, "model": model, "dataset": dataset}
        after = [self.items(dataset), self.replies(model, dataset)]
        return self._running(
            Job("match", [run_file("matches", model, dataset)], arguments, after), self.matcher
        )

    # One row's replies and scores on one dataset.

    @cache
    def replies(self, model: str, dataset: str) -> Job:
        entry, last_stage = self.entries[model], self.segment if model in self.segmenters else self.infer
        count = entry.shards if isinstance(entry, Model) else 0
        shards = [last_stage(model, dataset, str(shard)) for shard in range(1, count + 1)]
        files = [shard.outputs[0] for shard in shards]
        arguments = {"model": entry, "dataset": without_prompts(self.datasets[dataset]), "shards": files}
        job = Job("replies", [REPLIES / model / dataset], arguments, [self.items(dataset), *shards])
        if isinstance(entry, Model):
            job.state = entry.max_failed
        else:
            job.watched = partial(local_files, entry)
        return job

    def _graded_by(self, model: str, dataset: str) -> dict[str, bool]:
        """Every judge, and whether it grades this model on this dataset."""
        entry, written = self.entries[model], self.datasets[dataset].has_written_answers
        return {
            name: written and judge.covers(dataset) and judge.can_judge(entry)
            for name, judge in self.judges.items()
        }

    def _on_graded_replies(
        self, stage: str, folder: Path, model: str, dataset: str, *after: Job, **more: object
    ) -> Job:
        judges = self._graded_by(model, dataset)
        grading = [self.judge(judge, model, dataset) for judge in filter(judges.get, judges)]
        matching = [self.match(model, dataset)] if self.matcher and self.matcher.covers(dataset) else []
        arguments = {"model": model, "dataset": without_prompts(self.datasets[dataset]), "judges": judges}
        arguments |= {"has_matcher": bool(matching), **more}
        before = [self.items(dataset), self.replies(model, dataset), *grading, *matching, *after]
        # The judges' order decides their metrics' names, and a key sorts dictionaries.
        return Job(stage, [folder / model / dataset], arguments, before, state=list(judges))

    @cache
    def score_masks(self, model: str, dataset: str) -> Job:
        after = [self.items(dataset), self.replies(model, dataset)]
        return Job(
            "score_masks",
            [run_file("mask_scores", model, dataset)],
            {"model": model, "dataset": dataset},
            after,
        )

    @cache
    def score(self, model: str, dataset: str) -> Job:
        entry = self.entries[model]
        has_masks = not isinstance(entry, Model) or entry.makes_masks or model in self.segmenters
        masks = [self.score_masks(model, dataset)] if has_masks else []
        return self._on_graded_replies("score", SCORES, model, dataset, *masks, has_masks=has_masks)

    @cache
    def export(self, model: str, dataset: str) -> Job:
        caveats = self.config.caveats_on(self.datasets[dataset]) + self.entries[model].caveats()
        return self._on_graded_replies("export", EXPORTS, model, dataset, caveats=caveats)

    # What is made of all the scores.

    def _on_scores(
        self, stage: str, outputs: list[Path], *after: Job, runs: list[tuple[str, str]] | None = None
    ) -> Job:
        runs = self.runs if runs is None else runs
        before = [make(*run) for run in runs for make in (self.replies, self.score)]
        before += [
            make(dataset)
            for dataset in dict.fromkeys(run[1] for run in runs)
            for make in (self.items, self.audit)
        ]
        notes = [entry.notes() for entry in (*self.config.models, *self.config.judges)]
        return Job(stage, outputs, {"config": self.config}, [*before, *after], state=notes)

    @cache
    def tables(self) -> Job:
        return self._on_scores("tables", [TABLES / name for name in MAIN_TABLES])

    def aid_tables(self) -> list[str]:
        """Those of `ablation` and `validity` that the config calls for."""
        models = [model for model, _ in self.config.runs() if isinstance(model, Model)]
        wanted = {
            "ablation": any(model.aids for model in models),
            "validity": any(model.blind or model.shuffle_frames or model.circular for model in models),
        }
        return [name for name, is_wanted in wanted.items() if is_wanted]

    @cache
    def aid_table(self, name: str) -> Job:
        return self._on_scores(name, [TABLES / f"{name}{suffix}" for suffix in FORMATS])

    @cache
    def reproduction(self) -> Job:
        runs = [(entry.name, dataset.name) for entry, dataset in published_runs(self.config)]
        return self._on_scores("reproduction", [TABLES / "reproduction.csv"], runs=runs)

    @cache
    def figures(self) -> Job:
        return self._on_scores("figures", [FIGURES])

    @cache
    def provenance(self) -> Job:
        return self._on_scores("provenance", [RESULTS / "provenance.json"])

    @cache
    def report_page(self) -> Job:
        after = [*map(self.thumbnails, self.used_datasets), self.figures(), self.tables(), self.provenance()]
        return self._on_scores("report", [RESULTS / "report.html", RESULTS / "report/answers"], *after)
