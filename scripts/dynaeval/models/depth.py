"""Depth from a single frame, for the cognitive map of a video that comes with none."""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import to_builtins
from msgspec.structs import replace

from dynaeval.errors import UserError
from dynaeval.models.base import Answer, LocalModel
from dynaeval.records import Picture, Record, Reply, Request
from dynaeval.storage.files import read_json


class Estimate(Record, frozen=True):
    nearer_than: float  # this share of the frame's pixels
    metres: float | None  # None from a model of relative depth


def is_metric(name: str, config: dict[str, Any]) -> bool:
    """Metric models give distances. The others give inverse depth, on a scale that changes every frame."""
    if (kind := config.get("model_type")) == "depth_anything":
        return config.get("depth_estimation_type") == "metric"
    if kind not in ("zoedepth", "glpn"):
        raise UserError(f"depth_model: {name} is a {kind} model; use Depth Anything, ZoeDepth or GLPN")
    return True


def estimate(depth: Any, on: Any, metric: bool) -> Estimate | None:
    import numpy as np

    if not on.any():
        return None
    median = float(np.median(depth[on]))
    return Estimate(float((depth > median if metric else depth < median).mean()), median if metric else None)


class Depth(LocalModel):
    """Answers requests of one picture, with an `Estimate` for each mask of its overlay."""

    packages: ClassVar[tuple[str, ...]] = ("torch", "torchvision", "transformers")

    def answer(self, requests: Iterator[Request]) -> Iterator[Answer]:
        from transformers import pipeline

        from dynaeval.media.images import load_pictures
        from dynaeval.media.masks import read_mask
        from dynaeval.models.hardware import device, enough_memory

        folder = self.checkpoint.folder()
        metric = is_metric(self.model, read_json(folder / "config.json", dict[str, Any]))

        with enough_memory(self.model, "choose a smaller `depth_model`"):
            estimator = pipeline("depth-estimation", str(folder), device=device(), dtype="float32")
            for request in requests:
                (picture,) = request.context
                assert isinstance(picture, Picture)
                (image,) = load_pictures([replace(picture, overlay=())])
                depth = estimator(image)["predicted_depth"].cpu().numpy()
                estimates = [
                    estimate(depth, read_mask(mask, depth.shape), metric) for mask in picture.overlay
                ]
                yield request, Reply(details={"objects": to_builtins(estimates)})
