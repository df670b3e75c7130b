"""`dynaeval check`: finds what would fail, and counts what remains, before anything is spent."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile

from dynaeval.benchmarks.common.predictions import import_replies
from dynaeval.benchmarks.common.saved import SavedFolder
from dynaeval.config import Config
from dynaeval.config.dataset import Dataset
from dynaeval.config.loading import config_from_file, missing_paths, models_in_use
from dynaeval.config.rows import ModelRow, Row, model_rows
from dynaeval.config.skipping import SkippableProblems, typed_command
from dynaeval.errors import MOST_PROBLEMS_SHOWN, UserError, no_judge_warning
from dynaeval.inference.aids.looking import Looking
from dynaeval.inference.asking import Asking
from dynaeval.inference.cache import ReplyCache
from dynaeval.inference.judge import Judge, answer_cases, check_cases
from dynaeval.models.base import Model
from dynaeval.records import Item, Request, TextItem
from dynaeval.scoring.processes import usable_cores
from dynaeval.storage.layout import WORKFLOW
from dynaeval.storage.results import Flaw
from dynaeval.workflow.jobs import Job
from dynaeval.workflow.stages.items import checked_items


def check_set_up(model: Model, problems: SkippableProblems) -> None:
    if model.python and model.python.exists():
        with NamedTemporaryFile(suffix=".json") as file:
            Path(file.name).write_bytes(Job("probe", [], {"row": model}).as_json(key=""))
            command = [str(model.python), str(WORKFLOW / "scripts/job.py"), file.name, "1", os.devnull]
            probe = subprocess.run(command, capture_output=True, text=True)
        if probe.returncode:
            last_line = probe.stderr.strip().rpartition("\n")[2].removeprefix("error: ")
            problems.add_for(model.name, f"in {model.python}: {last_line}")
    elif model.environment and model.problems():
        print(f"{model.name}: runs only with `--sdm conda`, or with `python:` set to its own interpreter")
    else:
        for problem in model.problems():
            problems.add_for(model.name, problem)


def check_servers(models: list[Model], problems: SkippableProblems) -> None:
    """All at once, so that several servers that do not answer cost one wait."""
    with ThreadPoolExecutor(len(models) or 1) as pool:
        answers = [(model, pool.submit(model.check_availability)) for model in models]
    for model, answer in answers:
        try:
            if warning := answer.result():
                print(f"warning: {model.name}: {warning}")
        except UserError as error:
            problems.add_for(model.name, error)


def open_cache(model: Model) -> ReplyCache | None:
    return ReplyCache(model) if model.has_weights else None


def requests_left(requests: Sequence[Request], cache: ReplyCache | None) -> str:
    left = sum(1 for _ in cache.missing(requests)) if cache else f"up to {len(requests)}"
    return f"{left} of {len(requests)} requests to make"


def count_requests(
    config: Config, row: Row, dataset: Dataset, items: list[Item], problems: SkippableProblems
) -> None:
    # Until the release's prompts are fetched, its requests can be counted but not looked up.
    has_prompts = all(file.exists() for file in config.release_files(dataset))
    protocol = config.protocol if has_prompts else "default"
    written, to_come = [item for item in items if isinstance(item, TextItem)], 0
    if isinstance(row, ModelRow):
        asking, cache = Asking(row, dataset, protocol), open_cache(row.model) if has_prompts else None
        requests = [*Looking(row, dataset).requests(items), *asking.requests(items)]
        print(f"{row.name} on {dataset.name}: {requests_left(requests, cache)}")
        asked = {
            item.key: cache and cache.get(asking.request(item)) for item in written if row.attempts(item)
        }
        replies = {key: reply for key, reply in asked.items() if reply}
        to_come = len(asked) - len(replies)
    else:
        replies = import_replies(
            dataset.reader, SavedFolder(*row.source.local_files()), items, row.source.boxes
        )
        saved = sum(reply.status != "failed" for reply in replies.values())
        print(f"{row.name} on {dataset.name}: saved outputs for {saved} of {len(items)} items")
    judges, cases = config.judges_of(row, dataset), list(answer_cases(written, replies))
    if to_come and not judges:
        print(no_judge_warning(dataset.name))
    for judge in model_rows(judges) if cases or to_come else ():
        requests = list(map(Judge(judge, dataset, protocol).request, [*cases, *check_cases(written)]))
        later = f", and up to {to_come} more for answers still to come" if to_come else ""
        with problems.of(judge.name):
            print(f"  judge {judge.name}: {requests_left(requests, open_cache(judge.model))}{later}")


def read_items(config: Config, dataset: Dataset) -> list[Item]:
    flaws: list[Flaw] = []
    items = list(checked_items(dataset, usable_cores(), config.needs_media(dataset.name), flaws))
    for flaw in flaws[:MOST_PROBLEMS_SHOWN]:
        print(f"warning: {dataset.name}: {': '.join(filter(None, flaw))}")
    if len(flaws) > MOST_PROBLEMS_SHOWN:
        print(f"and {len(flaws) - MOST_PROBLEMS_SHOWN} more")
    return items


def run_command(configfile: Path | None, only: str | None) -> list[str]:
    """The command for the run that is being checked."""
    program = typed_command()[: 1 - len(sys.argv)]
    arguments = ["--configfile", str(configfile)] if configfile else []
    return [*program, "run", *arguments, *(["--config", f"only={only}"] if only else [])]


def check(configfile: Path | None, only: str | None, skip: str | None) -> None:
    filters = {name: value for name, value in {"only": only, "skip": skip}.items() if value}
    config = config_from_file(configfile, **filters)
    problems, runs = missing_paths(config, run_command(configfile, only)), config.runs()
    for model in models_in_use(config):
        check_set_up(model, problems)
    check_servers(models_in_use(config), problems)
    for dataset in {dataset.name: dataset for _, dataset in runs}.values():
        if not dataset.path and not (dataset.marker or dataset.root).exists():
            print(f"{dataset.name}: will be {'drawn' if dataset.generate else 'downloaded'} first")
            continue
        with problems.of(dataset.name):
            items = read_items(config, dataset) if dataset.root.exists() else []
            for row in (row for row, scored_on in runs if scored_on is dataset and items):
                with problems.of(row.name):
                    count_requests(config, row, dataset, items, problems)
    problems.raise_any()
    print("No problems found.")
