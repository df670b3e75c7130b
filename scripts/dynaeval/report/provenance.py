"""What stands behind the tables: versions, revisions, settings and hashes."""

import hashlib
import platform
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from msgspec import Struct

from dynaeval.config import Config
from dynaeval.dataset import Dataset
from dynaeval.files import digest, file_digest, read_json, walk
from dynaeval.layout import REPLIES
from dynaeval.models.base import Entry, Model
from dynaeval.prompts.templates import TEMPLATES
from dynaeval.store import items_file, read_by_subset

PACKAGE = Path(__file__).parents[1]
LIBRARIES = (
    *("dynaeval", "snakemake", "numpy", "pillow", "av", "rasterio", "opencv-python-headless", "pycocotools"),
    *("shapely", "matplotlib", "openai", "torch", "transformers", "peft", "open-clip-torch", "vllm"),
)
MOST_DETAILS = 8


class Asked(Struct):
    """The part of a reply that says how it was made."""

    prompt: str = ""
    details: dict[str, Any] = {}


def software() -> dict[str, Any]:
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "source": folder_digest(PACKAGE),
        "libraries": {name: found.version for name, found in installed.items() if found},
    }


def folder_digest(folder: Path) -> str:
    return digest({str(Path(file).relative_to(folder)): file_digest(file.path) for file in walk(folder)})


def weights_of(model: Model) -> dict[str, str | None]:
    """A commit on the Hub, or a digest of local files. None for weights that no job has needed."""
    checkpoints = model.checkpoints()
    versions = {one.name: one.version() if one.is_local or one.pin.exists() else None for one in checkpoints}
    made = set(model.needs()) - {str(one.pin) for one in checkpoints}
    return versions | {path: file_digest(path) for path in sorted(made) if Path(path).is_file()}


def about_entry(entry: Entry, helpers: Sequence[Model] = ()) -> dict[str, Any]:
    models = [one for one in (entry, *helpers) if isinstance(one, Model)]
    return {
        "settings": entry.model_dump(mode="json"),
        "notes": entry.notes(),
        "weights": {name: version for model in models for name, version in weights_of(model).items()},
    }


def about_dataset(config: Config, dataset: Dataset) -> dict[str, Any]:
    markers = [] if dataset.generate else [file for file in dataset.needs() if file.exists()]
    return {
        "settings": dataset.model_dump(mode="json"),
        "download": read_json(markers[0]) if markers else None,
        "items": file_digest(items_file(dataset.name)),
        "release_files": {
            str(file): file_digest(file) for file in config.release_files(dataset) if file.exists()
        },
    }


def about_run(entry: Entry, dataset: Dataset) -> dict[str, Any]:
    folder = REPLIES / entry.name / dataset.name
    prompts: dict[str, Any] = defaultdict(hashlib.sha256)
    details: dict[str, list[Any]] = defaultdict(list)
    for subset, reply in read_by_subset(folder, Asked) if isinstance(entry, Model) else ():
        prompts[subset].update(f"{reply.prompt}\0".encode())
        for name, value in reply.details.items():
            seen = details[name]
            if isinstance(value, str | dict) and len(seen) <= MOST_DETAILS and value not in seen:
                seen.append(value)
    return {
        "model": entry.name,
        "dataset": dataset.name,
        "replies": folder_digest(folder),
        "prompts": {subset: state.hexdigest()[:32] for subset, state in prompts.items()},
        # What has more values than a few tells of the item, not of the run.
        "details": {name: seen for name, seen in details.items() if 0 < len(seen) <= MOST_DETAILS},
    }


def provenance(config: Config, helpers: Callable[[str], Sequence[Model]]) -> dict[str, Any]:
    """`helpers` gives the other models that a row runs, such as its segmenter."""
    runs = config.runs()
    return {
        "software": software(),
        "protocol": config.protocol,
        "templates": {name: digest(template) for name, template in TEMPLATES.items()},
        "datasets": {
            name: about_dataset(config, one) for name, one in {one.name: one for _, one in runs}.items()
        },
        "models": {
            name: about_entry(one, helpers(name)) for name, one in {one.name: one for one, _ in runs}.items()
        },
        "judges": {judge.name: about_entry(judge) for judge in config.judges},
        "runs": [about_run(*run) for run in runs],
    }
