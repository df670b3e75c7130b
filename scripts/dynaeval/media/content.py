"""What stands for a request's media in a cache key: their bytes, and not their paths."""

from collections.abc import Callable

from msgspec.structs import replace

from dynaeval.records import Clip, Part


def content_of(part: Part, file_digest: Callable[[str], str]) -> object:
    if isinstance(part, str):
        return part
    if isinstance(part, Clip):
        frames = [content_of(frame, file_digest) for frame in part.frames]
        return [frames, part.positions, part.count, part.fps]
    return replace(part, path=file_digest(part.path))
