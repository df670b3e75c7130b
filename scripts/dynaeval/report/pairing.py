"""Which rows of a config are the same model, asked in another way."""

import math
from collections.abc import Collection

from dynaeval.config import Config
from dynaeval.config.aid_templates import AID_TEMPLATES
from dynaeval.config.aids import AidSettings
from dynaeval.config.dataset import Dataset
from dynaeval.config.rows import ModelRow, model_rows
from dynaeval.scoring.paired import Difference
from dynaeval.settings import Effect


def rows_on(config: Config, dataset: Dataset) -> list[ModelRow]:
    return model_rows(row for row, scored_on in config.runs() if scored_on.name == dataset.name)


def are_alike(first: ModelRow, second: ModelRow, apart_from: Collection[str]) -> bool:
    """Whether the two would give the same first replies, if it were not for these settings."""

    def settings(row: ModelRow) -> dict[str, object]:
        ignored = AID_TEMPLATES if "aids" in apart_from else {}
        prompts = {name: text for name, text in row.prompts.items() if name not in ignored}
        given = row.without(Effect.RUNNING, Effect.EXTRA_TASKS) | {"prompts": prompts}
        return {name: value for name, value in given.items() if name not in apart_from}

    return settings(first) == settings(second)


def plain_twin(row: ModelRow, others: list[ModelRow]) -> ModelRow | None:
    """The first row with the same settings and no aids."""
    plain = (other for other in others if not other.aids)
    return next((other for other in plain if are_alike(other, row, AidSettings.model_fields)), None)


def with_interval(difference: Difference | None) -> tuple[float, ...]:
    return (difference.difference, difference.ci_low, difference.ci_high) if difference else (math.nan,) * 3
