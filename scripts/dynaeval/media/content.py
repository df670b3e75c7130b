"""What stands for a request's media in a cache key: their bytes, and not their paths."""

from collections.abc import Callable

from msgspec.structs import replace

from dynaeval.records import Clip, Display, Part, Picture


def keyed_display(picture: Picture) -> Display | None:
    """A plain display follows from the file's bytes, so it stays out of keys."""
    return None if picture.display and picture.display.is_plain else picture.display


def content_of(part: Part, file_digest: Callable[[str], str]) -> object:
    if isinstance(part, str):
        return part
    if isinstance(part, Clip):
        frames = [content_of(frame, file_digest) for frame in part.frames]
        times = [[part.milliseconds[position] for position in part.positions]] if part.milliseconds else []
        return [frames, part.positions, part.count, part.fps, *times]
    return replace(part, path=file_digest(part.path), display=keyed_display(part))
