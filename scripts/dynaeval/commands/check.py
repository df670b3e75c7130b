"""`dynaeval check`: finds what would fail, and counts what remains, before anything is spent."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

from dynaeval.asking import Asking
from dynaeval.benchmarks.saved import SavedFolder
from dynaeval.cache import ReplyCache
from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.errors import Problems, no_judge_warning
from dynaeval.judging.judge import answer_cases, check_cases, request_for
from dynaeval.layout import WORKFLOW
from dynaeval.models.base import Entry, Model, Predictions
from dynaeval.predictions import import_replies
from dynaeval.processes import usable_cores
from dynaeval.records import Item, Reply, Request, TextItem
from dynaeval.stages.items import checked_items
from dynaeval.store import Key
from dynaeval.workflow.jobs import Job
from dynaeval.workflow.plan import Plan
from dynaeval.workflow.start import load_config, missing_paths, read_config_file


def check_set_up(model: Model, problems: Problems) -> None:
    if model.python and model.python.exists():
        with NamedTemporaryFile(suffix=".json") as file:
            Path(file.name).write_bytes(Job("probe", [], {"model": model}).as_json(key=""))
            command = [str(model.python), str(WORKFLOW / "scripts/job.py"), file.name, "1", os.devnull]
            probe = subprocess.run(command, capture_output=True, text=True)
        if probe.returncode:
            last_line = probe.stderr.strip().rpartition("\n")[2].removeprefix("error: ")
            problems.add(f"{model.name}: in {model.python}: {last_line}")
    elif model.environment and model.problems():
        print(f"{model.name}: runs only with `--sdm conda`, or with `python:` set to its own interpreter")
    else:
        for problem in model.problems():
            problems.add(f"{model.name}: {problem}")


def open_cache(model: Model) -> ReplyCache | None:
    """None if its weights have yet to be fetched or trained: their version is part of every key."""
    return ReplyCache(model) if model.has_weights else None


def left_of(requests: Sequence[Request], cache: ReplyCache | None) -> str:
    if cache is None:
        return f"up to {len(requests)} of {len(requests)} requests to make"
    return f"{sum(1 for _ in cache.missing(requests))} of {len(requests)} requests to make"


def known_replies(
    config: Config, entry: Entry, dataset: Dataset, items: list[Item]
) -> tuple[dict[Key, Reply], int]:
    """Print what remains. Gives the replies in hand, and how many written answers are still to come."""
    if isinstance(entry, Predictions):
        replies = import_replies(dataset.reader, SavedFolder(entry.path), items, entry.boxes)
        saved = sum(reply.status != "failed" for reply in replies.values())
        print(f"{entry.name} on {dataset.name}: saved outputs for {saved} of {len(items)} items")
        return replies, 0
    assert isinstance(entry, Model)
    asking, cache = Asking(entry, dataset, config.protocol), open_cache(entry)
    if not all(file.exists() for file in config.release_files(dataset)):
        asking, cache = Asking(entry, dataset), None
    requests = [*asking.first_look(items), *asking.requests(items)]
    print(f"{entry.name} on {dataset.name}: {left_of(requests, cache)}")
    written = {
        (one.subset, one.id): asking.request(one)
        for one in items
        if one.kind == "text" and entry.attempts(one)
    }
    replies = {key: reply for key, request in written.items() if cache and (reply := cache.get(request))}
    return replies, len(written) - len(replies)


def count_requests(config: Config, entry: Entry, dataset: Dataset, items: list[Item]) -> None:
    replies, to_come = known_replies(config, entry, dataset, items)
    written = [item for item in items if isinstance(item, TextItem)]
    cases = list(answer_cases(written, replies))
    judges = [config.judge_on(judge, dataset) for judge in config.judges]
    if to_come and not any(judge.covers(dataset.name) and judge.can_judge(entry) for judge in judges):
        print(no_judge_warning(dataset.name))
    for judge in judges:
        if isinstance(judge, Model) and judge.covers(dataset.name) and (cases or to_come):
            published = any(file.exists() for file in config.release_files(dataset))
            requests = [request_for(judge, case, published) for case in [*cases, *check_cases(written)]]
            later = f", and up to {to_come} more for answers still to come" if to_come else ""
            print(f"  judge {judge.name}: {left_of(requests, open_cache(judge))}{later}")


def check(configfile: Path | None, only: str | None) -> None:
    given = (read_config_file(configfile) if configfile else {}) | ({"only": only} if only else {})
    config = load_config(given, [configfile] if configfile else [])
    plan = Plan(config)
    problems, runs = missing_paths(plan), config.runs()
    running = {entry.name: entry for entry, _ in runs}
    helpers = [helper for name in running for helper in plan.helpers(name)]
    for model in (*running.values(), *helpers, *config.judges):
        if isinstance(model, Model):
            check_set_up(model, problems)
    for dataset in {dataset.name: dataset for _, dataset in runs}.values():
        if not dataset.path and not all(file.exists() for file in dataset.needs()):
            print(f"{dataset.name}: will be {'drawn' if dataset.generate else 'downloaded'} first")
            continue
        with problems.at():
            items = list(checked_items(dataset, usable_cores())) if dataset.root.exists() else []
            for entry in (entry for entry, own in runs if own is dataset and items):
                with problems.at():
                    count_requests(config, entry, dataset, items)
    problems.raise_any()
    print("No problems found.")
