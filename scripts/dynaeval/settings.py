"""What every block of the config has in common."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, model_validator

from dynaeval.prompts.templates import PLACEHOLDER, TEMPLATES

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._+-]*"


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


# Names become folder names and Snakemake wildcards.
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$", max_length=100)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Prompts = Annotated[dict[str, str], AfterValidator(_checked_prompts)]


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
