"""Which rows of a config are the same model, asked in another way."""

from collections.abc import Collection
from typing import Any

from dynaeval.aids.settings import AidSettings
from dynaeval.config import Config
from dynaeval.models.base import Model
from dynaeval.prompts.aid_templates import AID_TEMPLATES

# These change no question's first reply.
ASIDE = {"name", "published_as", "datasets", "segmenter", "circular", "prices", "api_key_env"}
RUNNING = {"shards", "gpus", "threads", "memory_gb", "hours", "python", "batch_size", "concurrency"}
RETRYING = {"timeout", "retries"}


def settings_but(model: Model, left_out: Collection[str]) -> dict[str, Any]:
    settings = model.model_dump(exclude={*ASIDE, *RUNNING, *RETRYING, *left_out})
    if "aids" in left_out:
        settings["prompts"] = {
            name: text for name, text in model.prompts.items() if name not in AID_TEMPLATES
        }
    return settings


def models_on(config: Config, dataset: str) -> list[Model]:
    return [model for model, own in config.runs() if isinstance(model, Model) and own.name == dataset]


def plain_twin(model: Model, others: list[Model]) -> Model | None:
    """The first row with the same settings and no aids."""
    aids = AidSettings.model_fields.keys()
    twins = (one for one in others if not one.aids and settings_but(one, aids) == settings_but(model, aids))
    return next(twins, None)


def alike_but_for_checks(models: list[Model]) -> list[list[Model]]:
    """Groups of rows that differ only in `blind`, `shuffle_frames` and `circular`."""
    settings = [settings_but(model, ("blind", "shuffle_frames")) for model in models]
    groups: dict[int, list[Model]] = {}
    for model, own in zip(models, settings, strict=True):
        groups.setdefault(settings.index(own), []).append(model)
    return list(groups.values())
