"""What every block of the config has in common."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, model_validator

from dynaeval.prompts.templates import PLACEHOLDER, TEMPLATES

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


def _checked_prompts(prompts: dict[str, str]) -> dict[str, str]:
    for name, template in prompts.items():
        one_of(name, TEMPLATES, "template")
        for placeholder in PLACEHOLDER.findall(template):
            one_of(
                placeholder, {"question", *PLACEHOLDER.findall(TEMPLATES[name])}, f"placeholder in {name}:"
            )
    return prompts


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


# Marks a field that changes how a job runs, or what a row is called, and never a reply.
RUN_ONLY: Any = {"run_only": True}

# Names become folder names and Snakemake wildcards.
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$", max_length=100)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Prompts = Annotated[dict[str, str], AfterValidator(_checked_prompts)]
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

    def reply_settings(self) -> dict[str, Any]:
        """`as_dict`, without the fields that are marked `RUN_ONLY`."""
        fields = type(self).model_fields
        return {
            key: value for key, value in self.as_dict().items() if fields[key].json_schema_extra != RUN_ONLY
        }
