"""Work that is spread over several cores."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def process_pool(size: int) -> ProcessPoolExecutor:
    """Forked, so that nothing is imported again. Its workers do not outlive a `kill -9` of this process."""
    return ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _end_with_parent)
