"""What the user sees of a failed run: each cause once, at the very end."""

import atexit
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dynaeval.errors import UserError
from dynaeval.storage.layout import results_path
from dynaeval.workflow.launch import DONE, ERROR_MARK, FAILED, INTERRUPTED

NEARLY_NO_SPACE = 2**20
MESSAGE = re.compile(rf"^[\d:, -]+ {ERROR_MARK}(.*)", re.MULTILINE | re.DOTALL)  # after the log's time


@contextmanager
def stop_on_user_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        print(f"{ERROR_MARK}{error}", file=sys.stderr)
        sys.exit(2)


def cause_in(log: Path) -> str | None:
    text = log.read_text(encoding="utf-8", errors="replace")
    if not text:
        return "a job could not start; the cause is above, or in the scheduler's log that is named there"
    if DONE in text:
        return None
    if INTERRUPTED in text:
        return "interrupted; the same command goes on from here"
    if message := MESSAGE.search(text.partition(FAILED)[2]):
        return message[1].strip()
    if "Fatal Python error" in text:
        return f"a job crashed inside a library; see {log}"
    return f"a job was cancelled or killed, perhaps for lack of `memory_gb` or `hours`; see {log}"


def report(folder: Path, started: float) -> None:
    os.chdir(folder)  # Snakemake has left a `--directory` by now
    logs = [log for log in sorted(results_path("logs").rglob("*.log")) if log.stat().st_mtime >= started]
    causes = list(dict.fromkeys(filter(None, map(cause_in, logs))))
    if shutil.disk_usage(folder).free < NEARLY_NO_SPACE:  # then the logs could not be written either
        causes = [f"the disk that holds {folder} is full; make room, and the same command goes on"]
    if causes:
        print(*(f"\n{ERROR_MARK}{cause}" for cause in causes), sep="", file=sys.stderr)


def report_at_exit(started: float) -> None:
    """Snakemake has more to print after its `onerror`, and skips that hook when it fails itself."""
    atexit.register(report, Path.cwd(), started)


def cancel_report() -> None:
    atexit.unregister(report)
