"""What a run must fetch, and the jobs that do it."""

import json
from collections.abc import Iterator
from pathlib import Path

from dynaeval.models.base import Model
from dynaeval.workflow.plan import Plan


def download_job(what: str, name: str, **more: str) -> str:
    """With no version of our code: an edit must not call for a network, or move a branch's pin."""
    return json.dumps({"stage": "download", "what": what, "name": name, **more, "stale_unless": {}})


def every_download(plan: Plan) -> Iterator[Path]:
    for entry, dataset in plan.config.runs():
        yield from (*dataset.needs(), *plan.config.release_files(dataset))
        judges = plan.config.judges if dataset.has_written_answers else []
        for model in (entry, *plan.helpers(entry.name), *judges):
            if isinstance(model, Model):
                yield from (one.pin for one in model.checkpoints() if not one.is_local)
