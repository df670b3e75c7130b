"""What every block of the config has in common."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, model_validator
from pydantic.fields import FieldInfo

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._+-]*"
SECRET_NAME = re.compile(
    r"(^|(auth|access|api|hf|hub|bearer|session|private|refresh|secret|user)[_-]?)(token|key)$"
    r"|secret|passw|authoriz|^auth$|credential|headers|cookie",
    re.IGNORECASE,
)
SECRET_VALUE = re.compile(r"\b(sk-|hf_|gsk_|ghp_|AIza)[\w-]{16,}|^Bearer \S|://[^/\s]*:[^/\s]*@")
KEYS_FROM_THE_ENVIRONMENT = "give it in the environment, as HF_TOKEN or through `api_key_env`"


def one_of(value: object, known: Iterable[str], what: str) -> None:
    """Refuse an unknown name, and point to the nearest right one."""
    names = {name.lower(): name for name in known}
    if value not in names.values():
        near = get_close_matches(str(value).lower(), names, n=1, cutoff=0.5)
        hint = f"did you mean `{names[near[0]]}`?" if near else f"choose from {', '.join(names.values())}"
        raise ValueError(f"unknown {what} `{value}`; {hint}")


def fill(template: str, **values: object) -> str:
    """In one pass, so that braces in a question, and JSON in a template, stay as they are."""
    return PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), template).strip()


def _without_secrets(options: Any) -> Any:
    """Settings are written to the cache, the results and exports, so no secret may be among them."""
    if isinstance(options, dict):
        for key, value in options.items():
            if SECRET_NAME.search(str(key)) and value and not isinstance(value, bool | int | float):
                raise ValueError(f"`{key}` looks like a secret; {KEYS_FROM_THE_ENVIRONMENT}")
            _without_secrets(value)
    elif isinstance(options, list):
        for value in options:
            _without_secrets(value)
    elif isinstance(options, str) and SECRET_VALUE.search(options):
        raise ValueError(f"a value looks like a secret; {KEYS_FROM_THE_ENVIRONMENT}")
    return options


class Effect(Enum):
    """What a setting changes. One that is not marked changes how the model is asked, and so its replies."""

    MODEL = "which model it is"
    EXTRA_TASKS = "what else it is asked, but no other reply"
    RUNNING = "how a job runs, or how its row is shown, but no reply"


T = TypeVar("T")
Identifying = Annotated[T, Effect.MODEL]
Extra = Annotated[T, Effect.EXTRA_TASKS]
Running = Annotated[T, Effect.RUNNING]

# Names become folder names and Snakemake wildcards.
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$", max_length=100)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Options = Annotated[dict[str, Any], AfterValidator(_without_secrets)]  # passed on to a library or a server


class Settings(BaseModel):
    # defer_build: every run imports these classes, and most use few of them.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, block: Any) -> Any:
        if not isinstance(block, dict):
            return block
        for key in block.keys() - cls.model_fields.keys():
            one_of(key, cls.model_fields, "key")
        # YAML reads a key with nothing after it as null, which means "not set".
        return {key: value for key, value in block.items() if value is not None}

    def as_dict(self) -> dict[str, Any]:
        """What differs from the defaults, as JSON."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def declared_fields(self) -> dict[str, FieldInfo]:
        return type(self).model_fields

    def without(self, *effects: Effect) -> dict[str, Any]:
        """`as_dict`, less the settings that are marked with one of these effects."""
        fields = self.declared_fields()
        return {
            key: value
            for key, value in self.as_dict().items()
            if not any(effect in fields[key].metadata for effect in effects)
        }
