"""Semantic change detection by a network that the workflow trains."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from dynaeval.models.base import Answer, LocalModel
from dynaeval.models.change_detector.recipe import Recipe
from dynaeval.models.checkpoints import Checkpoint
from dynaeval.records import Item, MaskItem, Request
from dynaeval.settings import Name, Running
from dynaeval.storage.layout import results_path

# In the key of every reply: raise it when the same weights would give another map.
PREDICTION_VERSION = 1


class ChangeDetector(Recipe, LocalModel):
    packages = ("torch", "torchvision", "transformers", "accelerate")
    makes_masks, is_chat = True, False

    train: Name = Field(description="The dataset to train on, which must have `split: train`.")
    save_every: Running[PositiveInt] = Field(
        500, description="Steps between the checkpoints that training resumes from."
    )
    loader_workers: Running[NonNegativeInt] = Field(
        0, description="Processes that cut crops while the network trains."
    )

    @property
    def weights(self) -> Path:
        return results_path("trained", f"{self.name}.safetensors")

    @property
    def trained_on(self) -> str:
        return self.train

    def needs(self) -> list[str]:
        return [*self.pins(), str(self.weights)]

    def can_answer(self, item: Item) -> bool:
        return item.kind == "change" or (isinstance(item, MaskItem) and item.transition is not None)

    def identity(self) -> dict[str, Any]:
        return {
            **super().identity(),
            "trained": Checkpoint(str(self.weights)).version(),
            "window": self.crop_pixels,
            "version": PREDICTION_VERSION,
        }

    def answer(self, requests: Iterator[Request]) -> Iterator[Answer]:
        from dynaeval.models.change_detector.network import Network
        from dynaeval.models.change_detector.predict import answer_all

        network = Network.trained(self.checkpoint.folder(), self, self.weights)
        return answer_all(network, requests, self.dtype, self.batch_size)
