"""What a run must fetch, and the jobs that do it."""

from collections.abc import Collection
from dataclasses import astuple
from pathlib import Path

from dynaeval.config import Config
from dynaeval.config.loading import models_in_use
from dynaeval.workflow.jobs import Job


class DownloadJob(Job):
    """Never out of date: an edit of our code must not call for a network, or move a branch's pin."""

    key, is_current = "", True


def download_job(what: str, name: str) -> Job:
    """Its rule knows where the download goes, so the output here only names the job."""
    return DownloadJob("download", [Path(what, name)], {"what": what, "name": name})


def require_space_for_checkpoints(config: Config, to_be_made: Collection[str]) -> None:
    """Before the first download, so that a run does not find the disk full after hours of them."""
    checkpoints = {checkpoint for model in models_in_use(config) for checkpoint in model.checkpoints()}
    if to_fetch := [astuple(checkpoint) for checkpoint in checkpoints if str(checkpoint.pin) in to_be_made]:
        from dynaeval.models.checkpoint_download import require_space_for

        require_space_for(to_fetch)


def every_download(config: Config) -> list[Path | str]:
    files: list[Path | str] = [pin for model in models_in_use(config) for pin in model.pins()]
    for _, dataset in config.runs():
        files += filter(None, [dataset.marker, *config.release_files(dataset)])
    return list(dict.fromkeys(files))
