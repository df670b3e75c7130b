"""Adds masks and the cognitive map to the hints of the model's first look."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import convert
from msgspec.structs import replace

from dynaeval.aids.cognitive_map import CognitiveMap
from dynaeval.aids.geometry import geometry_of
from dynaeval.aids.hints import Hint
from dynaeval.aids.objects import Thing, nearest_with_masks, track_requests, tracked_things, true_things
from dynaeval.aids.tracks import tracks_of
from dynaeval.cache import ReplyCache
from dynaeval.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.media.images import picture_size
from dynaeval.media.masks import read_mask
from dynaeval.media.video import sample_positions
from dynaeval.models.base import Model
from dynaeval.models.depth import Estimate
from dynaeval.prompts.templates import fill
from dynaeval.records import Request, Video

log = logging.getLogger(__name__)
Clips = Sequence[tuple[Video, Hint]]


def map_positions(video: Video, things: Sequence[Thing]) -> list[int]:
    return nearest_with_masks(sample_positions(video, None), things)


def depth_requests(video: Video, thing: Thing, things: Sequence[Thing]) -> list[Request]:
    """Its first and last sight, which are all that the map tells. Objects in one frame share a request."""
    seen = [at for at in map_positions(video, things) if read_mask(thing.mask_at(at)).any()]
    frames = [
        replace(video.frame(at), overlay=tuple(one.mask_at(at) for one in things))
        for at in seen[:1] + seen[-1:]
    ]
    return [Request(id=video.path, kind="mask", context=(frame,), text="") for frame in frames]


class Mapper:
    def __init__(
        self, model: Model, templates: Mapping[str, str], segmenter: Model | None, depth: Model | None
    ) -> None:
        self.model, self.templates, self.segmenter = model, templates, segmenter
        self.depths = ReplyCache(depth) if depth else None

    def things(self, clips: Clips, dataset: Dataset) -> list[list[Thing]]:
        if self.segmenter is None:
            truth = true_things(dataset)
            if not truth:
                raise UserError(
                    f"{self.model.name}: `masks_from: truth`, but no video of {dataset.name} has masks; "
                    "name a `segmenter`, or leave the dataset out with `datasets`"
                )
            return [truth.get(video.path, []) for video, _ in clips]
        cache, model = ReplyCache(self.segmenter), self.model
        cache.fill(
            lambda: (one for video, hint in clips for one in track_requests(video, hint.located, model)),
            f"objects of {model.name}",
        )
        return [tracked_things(video, hint.located, model, cache) for video, hint in clips]

    def label(self, number: int, thing: Thing) -> str:
        return fill(
            self.templates["named_object" if thing.name else "object"], number=number, name=thing.name
        )

    def estimate_depths(self, found: Sequence[tuple[Video, Sequence[Thing]]]) -> None:
        def requests() -> Iterator[Request]:
            for video, things in found:
                for thing in () if video.geometry else things:
                    yield from depth_requests(video, thing, things)

        if self.depths:
            self.depths.fill(requests, f"depth for {self.model.name}")

    def estimates(self, video: Video, things: Sequence[Thing], number: int) -> list[Estimate]:
        if self.depths is None or video.geometry:
            return []
        replies = [self.depths[request] for request in depth_requests(video, things[number], things)]
        return [convert(reply.details["objects"][number], Estimate) for reply in replies]

    def map(self, video: Video, things: Sequence[Thing], labels: Sequence[str]) -> str:
        shape, geometry = picture_size(video.frame(0))[::-1], geometry_of(video)
        tracks = tracks_of(things, map_positions(video, things), shape, geometry)
        seen = {label: track for label, track in zip(labels, tracks, strict=True) if track.in_frame}
        estimates = {one: own for at, one in enumerate(labels) if (own := self.estimates(video, things, at))}
        drawn = CognitiveMap(video, shape, seen, geometry, estimates, self.templates)
        return drawn.text(self.model.map_parts) if seen else ""

    def hint(self, video: Video, hint: Hint, things: Sequence[Thing]) -> Hint:
        if not things:
            return hint
        hint = replace(hint, objects=tuple(self.label(*numbered) for numbered in enumerate(things, 1)))
        if {"masks", "masks_only"} & {*self.model.aids}:
            positions = nearest_with_masks(sample_positions(video, self.model.frames), things)
            hint = replace(hint, tinted={at: tuple(one.mask_at(at) for one in things) for at in positions})
        if "cognitive_map" in self.model.aids:
            hint = replace(hint, map=self.map(video, things, hint.objects))
        return hint

    def hints(self, clips: Clips, dataset: Dataset) -> Iterator[Hint]:
        found = list(zip(clips, self.things(clips, dataset), strict=True))
        self.estimate_depths([(video, things) for (video, _), things in found])
        warn = partial(log.warning, "%s on %s: in %d of %d clips, %s", self.model.name, dataset.name)
        if bare := sum(not things for _, things in found):
            warn(bare, len(clips), "no object was found, so their questions get no masks and no map")
        moved = 0
        for (video, look), things in found:
            yield (hint := self.hint(video, look, things))
            moved += bool(hint.tinted) and tuple(hint.tinted) != sample_positions(video, self.model.frames)
        if moved:
            warn(moved, len(clips), "the truth skips frames, so the nearest that have masks are tinted")
