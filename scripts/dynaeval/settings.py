"""What every block of the config has in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._+-]*"
# Names become folder names and Snakemake wildcards.
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$", max_length=100)]


class Settings(BaseModel):
    # defer_build: every run imports these classes, and most use few of them.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)
