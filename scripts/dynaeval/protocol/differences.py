"""Where a run's protocol departs from its benchmark's release, in words."""

from collections.abc import Sequence

from dynaeval.dataset import Dataset
from dynaeval.models.base import Entry, Model
from dynaeval.protocol.requests import sends_every_frame
from dynaeval.records import Kind

PAPER_JUDGE = "gpt-4.1-mini"
# Any other setting that is not at its default is reported, so a new one cannot go unmentioned.
SAME_PROTOCOL = {
    *("name", "backend", "model", "datasets", "published_as", "boxes", "revision", "weights", "architecture"),
    *("shards", "gpus", "threads", "memory_gb", "hours", "python", "batch_size", "trust_remote_code"),
    *(
        "base_url",
        "base_url_env",
        "max_failed",
        "api_key_env",
        "api_version",
        "concurrency",
        "timeout",
        "retries",
        "prices",
        "reasoning",
    ),
    *("checkout", "image_format", "prompts", "frames"),
}


def _of_data(dataset: Dataset) -> list[str]:
    facts = {
        "generated demo data": dataset.generate,
        "data from `path`, not the download": dataset.path,
        f"the {dataset.split} split": dataset.split != "test",
        f"a sample of {dataset.limit} of each subset": dataset.limit,
    }
    return [fact for fact, holds in facts.items() if holds]


def _of_asking(model: Model, benchmark: str, is_published: bool) -> list[str]:
    found = [] if is_published else ["our prompts and token limits"]
    if model.backend == "clip":
        found = ["our statements; the release has no code for CLIP models"]
    if benchmark == "dynbench" and not (sends_every_frame(model) if is_published else model.frames == "all"):
        found.append(f"at most {model.frames or 16} frames, where the release sends all")
    if benchmark == "dynamicvl":
        found.append("the release samples its replies at random")
    changed = model.model_dump(mode="json", exclude_defaults=True, exclude=SAME_PROTOCOL)
    # Only numbers are shown: a text may be long, and options may hold what a table should not.
    return found + [
        f"sets {key}" + (f" to {one}" if type(one) is int else "") for key, one in changed.items()
    ]


def differences(
    entry: Entry, dataset: Dataset, kind: Kind, is_published: bool, judges: Sequence[Entry]
) -> list[str]:
    found = _of_data(dataset)
    if isinstance(entry, Model):
        found += _of_asking(entry, dataset.benchmark, is_published)
    else:
        found.append("imported predictions, whose prompts are unknown")
    if kind == "text":
        judge = judges[0].model if judges and isinstance(judges[0], Model) else ""
        if not judge.startswith(PAPER_JUDGE):
            found.append(f"not judged by {PAPER_JUDGE} in this run")
        elif not is_published:
            found.append("our judge's prompt")
    if kind == "mask":
        found.append("the published figure does not say whether it is gIoU or cIoU")
    return found
