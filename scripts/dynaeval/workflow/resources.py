"""What a job that runs a model asks of this machine, or of a cluster's scheduler."""

import math
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from dynaeval.files import digest
from dynaeval.gpus import ON_OFFER, visible_gpus
from dynaeval.models.base import Entry, LocalModel, Model

# On a cluster, unless the model's config says otherwise. The first two are for each GPU.
THREADS = 4
MEMORY_GB = 32
HOURS = 4
MEMORY_GB_WITHOUT_WEIGHTS = 4
# On one machine, more would only keep the other jobs waiting.
MOST_THREADS_FOR_A_GPU = 8
# A cluster's job works out its resources again, and Snakemake does not tell it of `--resources gpu=N`.
MOST_GPUS = "JOB_MOST_GPUS"


def service_of(entry: Entry) -> str | None:
    """The name of a resource that all the models of one API share."""
    service = getattr(entry, "service", None)
    return f"api_{digest(service)[:8]}" if service else None


def is_light(entry: Entry) -> bool:
    """Whether it needs no queue. A cluster's nodes may not even reach an API."""
    return not isinstance(entry, LocalModel) and not any(
        getattr(entry, setting, None) for setting in ("memory_gb", "hours")
    )


def as_segmenter_of(model: Model, segmenter: Model) -> Model:
    """It has no settings of its own, so it takes its model's time, and stays off GPUs if that does."""
    return segmenter.model_copy(update={"hours": model.hours, "gpus": model.gpus and 1})


class ModelResources:
    """`workflow` is Snakemake's. It knows its executor only once the Snakefile has been read."""

    def __init__(self, workflow: Any, entries: Iterable[Entry]) -> None:
        self.workflow = workflow
        self.services = set(filter(None, map(service_of, entries)))

    @property
    def on_cluster(self) -> bool:
        return bool(self.workflow.non_local_exec or self.workflow.remote_exec)

    def gpus(self, entry: Entry) -> int:
        if not isinstance(entry, LocalModel):
            return 0
        wanted = 1 if entry.gpus is None else entry.gpus
        return wanted if self.on_cluster else min(wanted, len(visible_gpus()))

    def threads(self, entry: Entry) -> int:
        if isinstance(entry, Model) and entry.threads:
            return entry.threads
        if not isinstance(entry, LocalModel):
            return 1
        gpus = self.gpus(entry)
        if self.on_cluster:
            return THREADS * max(1, gpus)
        if not gpus:
            return int(self.workflow.cores)
        return max(1, gpus * min(MOST_THREADS_FOR_A_GPU, self.workflow.cores // len(visible_gpus())))

    def memory_mb(self, entry: Entry, attempt: int) -> int:
        usual = MEMORY_GB * max(1, self.gpus(entry))
        usual = usual if isinstance(entry, LocalModel) else MEMORY_GB_WITHOUT_WEIGHTS
        return math.ceil(1000 * (getattr(entry, "memory_gb", None) or usual) * attempt)

    def minutes(self, entry: Entry, attempt: int) -> int:
        hours = getattr(entry, "hours", None) or HOURS
        return math.ceil(60 * hours * attempt)

    def of(self, entry_of: Callable[[Any], Entry]) -> dict[str, Callable[..., int | None]]:
        """A rule's `resources:`, given the way from its wildcards to the model that it runs."""

        def turn_at(service: str) -> Callable[[Any], int | None]:
            return lambda wildcards: 1 if service_of(entry_of(wildcards)) == service else None

        return {
            "gpu": lambda wildcards: self.gpus(entry_of(wildcards)),
            "mem_mb": lambda wildcards, attempt: self.memory_mb(entry_of(wildcards), attempt),
            "runtime": lambda wildcards, attempt: self.minutes(entry_of(wildcards), attempt),
            **{service: turn_at(service) for service in sorted(self.services)},
        }

    def set_limits(self) -> None:
        """Tell Snakemake what there is to share out, before it makes its scheduler. `--resources` wins."""
        limits = dict.fromkeys(self.services, 1)
        if self.workflow.remote_exec:
            limits["gpu"] = int(os.getenv(MOST_GPUS, sys.maxsize))
        elif not self.workflow.nodes and visible_gpus():
            limits["gpu"] = len(visible_gpus())
        for name, limit in limits.items():
            if name not in self.workflow.global_resources:
                self.workflow.register_resource(name, limit)

    def start(self) -> None:
        """Call once the executor is known."""
        if self.on_cluster:
            # `--cores all` counts the login node's, and would cut every job down to those.
            self.workflow.register_resource("_cores", sys.maxsize)
            if "gpu" in self.workflow.global_resources:
                os.environ[MOST_GPUS] = str(self.workflow.global_resources["gpu"].value)
        else:
            os.environ[ON_OFFER] = ",".join(visible_gpus())
