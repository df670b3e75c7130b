"""Deals one machine's GPUs out to jobs. On a cluster the scheduler does that, and this does nothing."""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote

WANTED = "JOB_GPUS"  # how many, set by the rule
ON_OFFER = "JOB_GPU_LIST"  # which, set by a run that starts its jobs on its own machine
log = logging.getLogger(__name__)


@cache
def visible_gpus() -> list[str]:
    """The GPUs that the user lets this run see, as CUDA names them."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        if not shutil.which("nvidia-smi"):
            return []
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        listed = subprocess.run(query, capture_output=True, text=True)
        return [] if listed.returncode else listed.stdout.split()
    # CUDA stops at the first entry that names no device, such as -1.
    names = (name.strip() for name in chosen.split(","))
    return list(takewhile(lambda name: name.isdigit() or name.startswith(("GPU-", "MIG-")), names))


def granted_gpus() -> int | None:
    """How many this job was given, which can be fewer than its model asked for. None outside a job."""
    return int(os.environ[WANTED]) if WANTED in os.environ else None


def how_to_get_more_gpus() -> str:
    """Advice for a model that does not fit. Raising `gpus` cannot help a job that has all there are."""
    granted, offered = granted_gpus(), os.getenv(ON_OFFER)
    if offered is not None and granted == len(offered.replace(",", " ").split()):
        return f"run it where there are more GPUs than the {granted} here"
    return f"give it more `gpus` than the {granted} that it got" if granted else "give it more `gpus`"


def _try_to_lock(gpus: list[str], count: int) -> dict[str, Any]:
    """All that are wanted or none, so that two jobs never wait for each other's."""
    from filelock import FileLock, Timeout

    # Slurm numbers the GPUs of each allocation from 0.
    folder = Path(tempfile.gettempdir(), f"dynaeval-gpus-{os.getuid()}", os.getenv("SLURM_JOB_ID", ""))
    folder.mkdir(parents=True, exist_ok=True)
    held = {}
    with FileLock(folder / "choosing.lock"):
        for gpu in gpus:
            lock = FileLock(folder / f"{quote(gpu, safe='')}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            held[gpu] = lock
            if len(held) == count:
                return held
        for lock in held.values():
            lock.release()
    return {}


@cache  # which also keeps the locks until the process ends, however it ends
def claim_gpus() -> dict[str, Any]:
    """Call before a model loads: waits for this job's own GPUs, and hides the others from CUDA."""
    if not os.getenv(ON_OFFER) or WANTED not in os.environ:
        return {}
    gpus = os.environ[ON_OFFER].split(",")
    count = min(int(os.environ[WANTED]), len(gpus))
    held = _try_to_lock(gpus, count) if count else {}
    if len(held) < count:
        log.warning("Waiting for %d of the GPUs %s, which another run is using", count, ",".join(gpus))
    while len(held) < count:
        time.sleep(0.5)
        held = _try_to_lock(gpus, count)
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(held)
    log.info("GPUs: %s", ",".join(held) or "none")
    return held
