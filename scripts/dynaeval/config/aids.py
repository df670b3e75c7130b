"""A model's `aids`, and the settings that go with them."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from dynaeval.settings import Settings, one_of

Aid = Literal["cot", "caption", "masks", "masks_only", "cognitive_map"]
MapPart = Literal["time", "motion", "space"]
COT_TOKENS = 1024
MASK_AIDS = ("masks", "masks_only", "cognitive_map")
# Each setting, and the aids that it is for.
OWNERS = {
    "cot_tokens": ("cot",),
    "masks_from": MASK_AIDS,
    "map_parts": ("cognitive_map",),
    "depth_model": ("cognitive_map",),
}


def some_of(choices: object, what: str) -> BeforeValidator:
    """One name or a list of them, put in a fixed order."""

    def checked(given: object) -> list[str]:
        names = given if isinstance(given, list) else [given]
        for name in names:
            one_of(name, get_args(choices), what)
        return [name for name in get_args(choices) if name in names]

    return BeforeValidator(checked)


class AidSettings(Settings):
    aids: Annotated[list[Aid], some_of(Aid, "aid")] = Field(
        [], description="Any of `cot`, `caption`, `masks`, `masks_only` and `cognitive_map`."
    )
    cot_tokens: PositiveInt | None = Field(
        None, description=f"A fixed addition to the limit for `cot`. Ours starts at {COT_TOKENS}."
    )
    masks_from: Literal["segmenter", "truth"] = Field(
        "segmenter", description="Where the aids get masks: from the model's `segmenter`, or from the truth."
    )
    map_parts: Annotated[list[MapPart], some_of(MapPart, "part of the map")] = Field(
        ["time", "motion", "space"], min_length=1, description="What the cognitive map tells."
    )
    depth_model: str | None = Field(
        None, description="A checkpoint that estimates depth for the map, where the data has none."
    )

    @model_validator(mode="after")
    def _aids_agree(self) -> Self:
        if {"masks", "masks_only"} <= {*self.aids}:
            raise ValueError("aids: give `masks` or `masks_only`, not both")
        for setting, owners in OWNERS.items():
            if setting in self.as_dict() and not {*owners} & {*self.aids}:
                raise ValueError(f"`{setting}` does nothing without the aid {' or '.join(owners)}")
        if self.depth_model and "space" not in self.map_parts:
            raise ValueError("`depth_model` does nothing without `space` in `map_parts`")
        return self

    @property
    def uses_masks(self) -> bool:
        return any(aid in MASK_AIDS for aid in self.aids)

    @property
    def is_truth_fed(self) -> bool:
        return self.masks_from == "truth"

    @property
    def segments_for_aids(self) -> bool:
        return self.uses_masks and not self.is_truth_fed

    @property
    def looks_first(self) -> bool:
        """Whether the model is asked about each clip before its questions."""
        return "caption" in self.aids or self.segments_for_aids

    @property
    def needs_hints(self) -> bool:
        return "caption" in self.aids or self.uses_masks

    @property
    def tints_frames(self) -> bool:
        return "masks" in self.aids or "masks_only" in self.aids
