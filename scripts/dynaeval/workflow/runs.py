"""One run at a time in a folder, and no job left over from an earlier one.

Snakemake's own lock is a file that outlives `kill -9`. This one is the system's, and ends with its process.
"""

import os
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

from dynaeval.errors import UserError

LOCK = Path(".snakemake/dynaeval.lock")
LATEST_RUN = Path(".snakemake/dynaeval.run")
RUN = "JOB_RUN"  # the run that a job belongs to
PARENT = "JOB_PARENT"  # the Snakemake process that started it


@cache  # which keeps the lock
def take_folder() -> Any:
    from filelock import FileLock, Timeout

    lock = FileLock(LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"another run is working in {Path.cwd()}; wait for it, or give this one its own --directory"
        ) from None
    os.environ[RUN] = os.urandom(8).hex()
    LATEST_RUN.write_text(os.environ[RUN])
    return lock


def is_superseded() -> bool:
    """Whether a later run has taken the folder. A cluster's jobs outlive the run that submitted them."""
    try:
        return RUN in os.environ and LATEST_RUN.read_text() not in ("", os.environ[RUN])
    except OSError:  # a shared file system's hiccup must not end hours of work
        return False


def end_with_the_run() -> None:
    """A job that went on alone would make the same calls as the next run's, and write the same files."""

    def watch(parent: int) -> None:
        while os.getppid() == parent and not is_superseded():
            time.sleep(0.25)
        os._exit(1)

    if PARENT in os.environ:
        threading.Thread(target=watch, args=[int(os.environ[PARENT])], daemon=True).start()
