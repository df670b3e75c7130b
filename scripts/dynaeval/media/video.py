"""Videos, as folders of frames or as files, and the frames sampled from them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dynaeval.errors import UserError
from dynaeval.media.limits import MAX_FRAMES, MAX_IMAGE_PIXELS
from dynaeval.records import Clip, Video
from dynaeval.storage.files import is_litter

if TYPE_CHECKING:
    from av import VideoFrame
    from PIL.Image import Image

DEFAULT_FRAMES = 16
RATE_TOLERANCE = 0.015  # seconds off a constant rate; containers round times to as much as 0.01 s
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".m4v")


def natural_order(name: str) -> list[str | int]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))]


def refuse_long(path: object, count: int) -> None:
    if count > MAX_FRAMES:
        raise UserError(f"{path}: over the limit of {MAX_FRAMES:,} frames")


def video_from_folder(folder: Path) -> Video:
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder of frames")
    names = [file.name for file in folder.iterdir()]
    names = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and not is_litter(name)]
    if not names:
        raise UserError(f"{folder}: holds no frames")
    refuse_long(folder, len(names))
    return Video(str(folder), len(names), tuple(sorted(names, key=natural_order)))


def _decoded(path: str) -> Iterator["VideoFrame"]:
    """The frames that decode. A file that was cut short ends early."""
    import av

    decoded_any = False
    try:
        # The whitelist keeps a playlist that is named like a video from opening other files or addresses.
        with av.open(path, options={"format_whitelist": "mov,matroska,avi"}) as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_IMAGE_PIXELS:
                raise UserError(f"{path}: frames are over the limit of {MAX_IMAGE_PIXELS:,} pixels")
            refuse_long(path, stream.frames)
            for frame in container.decode(stream):
                decoded_any = True
                yield frame
    except (av.FFmpegError, IndexError) as error:
        if not decoded_any:
            raise UserError(f"{path}: not a readable video ({error})") from None


def _uneven_milliseconds(times: Sequence[float]) -> tuple[int, ...]:
    """Each frame's time since the first, or nothing if the rate is constant."""
    ordered = sorted(times)  # AVI stamps frames in the order of decoding, not of play
    since = [time - ordered[0] for time in ordered]
    step = since[-1] / (len(since) - 1)
    is_constant = all(abs(time - position * step) <= RATE_TOLERANCE for position, time in enumerate(since))
    return () if is_constant else tuple(round(1000 * time) for time in since)


def video_from_file(path: Path) -> Video:
    """Frames are counted by decoding them, since a header can overstate."""
    times = []
    for frame in _decoded(str(path)):
        times.append(frame.time)
        refuse_long(path, len(times))
    if not times:
        raise UserError(f"{path}: holds no frames")
    span = times[-1] - times[0] if None not in (times[0], times[-1]) else 0
    if span <= 0:
        return Video(str(path), len(times))
    milliseconds = () if None in times else _uneven_milliseconds(times)
    return Video(str(path), len(times), fps=(len(times) - 1) / span, milliseconds=milliseconds)


def decode_frames(path: str, positions: Collection[int]) -> Iterator[tuple[int, "Image"]]:
    last = max(positions)
    for position, frame in enumerate(_decoded(path)):
        if position in positions:
            yield position, frame.to_image().rotate(frame.rotation, expand=True)
        if position == last:
            return
    raise UserError(f"{path}: frame {last} does not decode")


def _nearest(times: Sequence[int], time: float) -> int:
    after = bisect_left(times, time)
    return after - 1 if after and time - times[after - 1] <= times[after] - time else after


def sample_positions(video: Video, frames: int | Literal["all"] | None) -> tuple[int, ...]:
    """The benchmark's own sample unless another count is asked for; else evenly in time, first to last."""
    if video.key_frames and frames in (None, len(video.key_frames)):
        return video.key_frames
    count = video.count if frames == "all" else min(frames or DEFAULT_FRAMES, video.count)
    gaps = max(count - 1, 1)
    if (times := video.milliseconds) and count < video.count:
        # A frame that is nearest to several of the moments is shown once.
        return tuple(sorted({_nearest(times, step * times[-1] / gaps) for step in range(count)}))
    return tuple(step * (video.count - 1) // gaps for step in range(count))


def clip_of(video: Video, positions: tuple[int, ...]) -> Clip:
    return Clip(tuple(map(video.frame, positions)), positions, video.count, video.fps, video.milliseconds)


@dataclass(frozen=True)
class Timeline:
    """A video on a clock of constant rate, which is all that processors can be told.

    A tick is a frame, or a millisecond if the frame rate varies.
    """

    ticks: Sequence[int]  # by position in the video
    length: int  # in ticks
    rate: float | None  # ticks a second; None where the source does not say

    @property
    def duration(self) -> float | None:
        return self.length / self.rate if self.rate else None

    def seconds(self, position: int) -> float | None:
        return self.ticks[position] / self.rate if self.rate else None


def timeline_of(video: Video | Clip) -> Timeline:
    if video.milliseconds and video.fps:
        return Timeline(video.milliseconds, video.milliseconds[-1] + round(1000 / video.fps), 1000.0)
    return Timeline(range(video.count), video.count, video.fps)


def evenly(count: int, most: int) -> tuple[int, ...]:
    """At most `most` positions among `count`, from the first to the last."""
    return sample_positions(Video("", count), most)
