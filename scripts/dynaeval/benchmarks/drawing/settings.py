"""What a dataset's `generate:` block may say."""

from pydantic import Field, NonNegativeInt, PositiveInt

from dynaeval.settings import Settings


class Generate(Settings):
    seed: NonNegativeInt = Field(0, description="The same seed draws the same data.")
    count: PositiveInt = Field(2, description="Sites, clips, or questions for each task.")
    pixels: int = Field(256, ge=64, le=8192, description="The width of each image; frames are 4:3.")
    dates: int = Field(4, ge=2, le=20, description="Images of each site.")
    frames: int = Field(16, ge=4, le=10_000, description="Frames of each clip.")
    objects: int = Field(3, ge=2, le=6, description="Moving shapes in each clip.")
