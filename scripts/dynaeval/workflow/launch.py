"""Inside a job: the log, the thread limit, and errors as one clear message."""

import inspect
import json
import logging
import os
import sys
from importlib import import_module
from pathlib import Path

from pydantic import validate_call

from dynaeval.errors import UserError

ERROR_MARK = "error: "
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
log = logging.getLogger("dynaeval")


def start_log(file: Path) -> None:
    """Everything goes to the file; the terminal gets progress bars and warnings."""
    file.parent.mkdir(parents=True, exist_ok=True)
    terminal = logging.StreamHandler()
    terminal.addFilter(lambda record: record.levelno >= logging.WARNING and not record.exc_info)
    kept = logging.FileHandler(file, "w", encoding="utf-8")
    kept.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[terminal, kept])
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def launch(job: str, threads: str, log_file: str) -> int:
    # Before NumPy or torch is imported: they read these once.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, threads))
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    start_log(Path(log_file))
    arguments = json.loads(job)
    stage = arguments.pop("stage")
    del arguments["stale_unless"]
    try:
        run = import_module(f"dynaeval.stages.{stage}").run
        if "threads" in inspect.signature(run).parameters:
            arguments["threads"] = int(threads)
        log.info("%s with %s", stage, sys.executable)
        validate_call(run)(**arguments)
    except Exception as error:
        log.info("The job failed here:", exc_info=True)
        known = isinstance(error, UserError | OSError)
        log.error("%s%s", ERROR_MARK, error if known else f"{type(error).__name__}: {error} (see {log_file})")
        return 1
    log.info("done")
    return 0


def errors_since(started: float, logs: Path) -> str:
    """The messages of the jobs that failed, to show once more below Snakemake's own report."""
    texts = [
        file.read_text(errors="replace")
        for file in sorted(logs.rglob("*.log"))
        if file.stat().st_mtime >= started
    ]
    messages = [
        text.rpartition(f" {ERROR_MARK}")[2].strip() for text in texts if "The job failed here:" in text
    ]
    return "\n".join(ERROR_MARK + message for message in dict.fromkeys(messages))
