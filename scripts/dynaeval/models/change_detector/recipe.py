"""The settings that decide a change detector's weights."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dynaeval.settings import Settings

# In the key of every training: raise it when the same recipe and data would give other weights.
TRAINING_VERSION = 1


class Recipe(Settings):
    seed: NonNegativeInt = Field(0, lt=2**32, description="Seeds the head's first weights and the crops.")
    steps: PositiveInt = Field(20_000, description="Training steps.")
    batch_size: int = Field(
        8, ge=1, description="Crops in a training step, and windows in a prediction step."
    )
    crop_pixels: int = Field(518, ge=32, description="The side of a crop or window, rounded down to patches.")
    learning_rate: PositiveFloat = Field(5e-4, description="The head's peak learning rate.")
    encoder_learning_rate: NonNegativeFloat = Field(1e-5, description="The encoder's; 0 freezes it.")
    encoder_layers: int | None = Field(None, ge=4, description="Use only this many of the first layers.")
    head_channels: int = Field(128, ge=8, description="The width of the DPT head.")
