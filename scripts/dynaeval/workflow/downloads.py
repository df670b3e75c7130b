"""What a run must fetch, and the jobs that do it."""

from collections.abc import Iterator
from pathlib import Path

from dynaeval.models.base import Model
from dynaeval.workflow.jobs import Job
from dynaeval.workflow.plan import Plan


class Download(Job):
    """Never out of date: an edit of our code must not call for a network, or move a branch's pin."""

    key, is_current = "", True


def download_job(what: str, name: str) -> Job:
    """Its rule knows where the download goes, so the output here only names the job."""
    return Download("download", [Path(what, name)], {"what": what, "name": name})


def every_download(plan: Plan) -> Iterator[Path | str]:
    for entry, dataset in plan.config.runs():
        yield from (*dataset.needs(), *plan.config.release_files(dataset))
        judges = plan.config.judges if dataset.has_written_answers else [plan.matcher]
        for model in (entry, *plan.helpers(entry.name), *judges):
            if isinstance(model, Model):
                yield from model.pins()
