"""The processes that vLLM starts: their share of the job's threads, and their end when the job is killed.

vLLM's engine does not watch its parent, and would keep the GPU's memory. Run as a script, this file is the
watchdog that ends it.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

SECONDS_TO_SHUT_DOWN = 5


def share_threads(workers: int) -> None:
    """Each worker reads these variables as it starts, and would take all of the job's threads."""
    import torch

    share = max(1, torch.get_num_threads() // workers)
    if workers > 1:
        os.environ.update({f"{library}_NUM_THREADS": str(share) for library in ("OMP", "MKL", "OPENBLAS")})


def start_watchdog() -> subprocess.Popen[bytes]:
    """In a session of its own, so that it outlives Ctrl-C."""
    command = [sys.executable, "-P", __file__, str(os.getpid())]
    watchdog = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    assert watchdog.stdout
    with watchdog.stdout as ready:
        ready.readline()
    return watchdog


def children_of(job: int) -> set[psutil.Process]:
    try:
        return {*psutil.Process(job).children(recursive=True)} - {psutil.Process()}
    except psutil.NoSuchProcess:
        return set()


def end_children_with(job: int) -> None:
    children = children_of(job)
    print("watching", flush=True)
    # They are listed while the job lives: afterwards, nothing says whose they were.
    while os.getppid() == job:
        children |= children_of(job)
        time.sleep(0.5)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                end(child)
        psutil.wait_procs(children, SECONDS_TO_SHUT_DOWN)


if __name__ == "__main__":
    end_children_with(int(sys.argv[1]))
