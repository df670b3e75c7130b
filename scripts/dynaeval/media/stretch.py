"""Deep values to 8 bits, and the range to stretch: of one image, and of a series."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from dynaeval.records import Range

CLIPPED = 0.02  # the share of the values that is cut off at each end
FILL_TOLERANCE = 0.05  # a fill value is left out if it moves an end of the range by this share of its width
CLOUD_DISTANCE = 5  # above the median, in units of the median's distance from the low end


def stretched(values: np.ndarray, valid: np.ndarray, limits: Range) -> np.ndarray:
    """One range serves all bands, which keeps the colours."""
    low, high = np.array(limits)
    scaled = (np.where(valid, values, low).astype(np.float32) - low) * (255 / (float(high - low) or 1))
    return scaled.clip(0, 255).round().astype(np.uint8)


class Percentiles:
    """The exact range of up to `most` values that arrive in parts. Only the two clipped ends are kept."""

    def __init__(self, most: int, dtype: DTypeLike) -> None:
        self.end_size = int(CLIPPED * most) + 2
        self.kept = np.empty(3 * self.end_size, dtype)
        self.seen = self.filled = 0
        self.middle: Range | None = None  # a value in this range is at neither end

    def add(self, values: np.ndarray) -> None:
        self.seen += values.size
        while values.size:
            if self.filled == len(self.kept):
                self._drop_middle()
            if self.middle:
                values = values[(values < self.middle[0]) | (values > self.middle[1])]
            taken, values = np.split(values, [len(self.kept) - self.filled])
            self.kept[self.filled : self.filled + len(taken)] = taken
            self.filled += len(taken)

    def _drop_middle(self) -> None:
        size = self.end_size
        self.kept.partition([size - 1, -size])
        self.middle = self.kept[size - 1], self.kept[-size]
        self.kept[size : 2 * size], self.filled = self.kept[-size:], 2 * size

    def range(self) -> Range:
        """As `np.percentile` gives it; from the least to the greatest value if that is empty."""
        if not self.seen:
            return 0.0, 0.0
        kept, ends = self.kept[: self.filled], []
        for share, dropped_below in ((CLIPPED, 0), (1 - CLIPPED, self.seen - self.filled)):
            rank, fraction = divmod((self.seen - 1) * share, 1)
            neighbours = np.minimum(int(rank) - dropped_below + np.arange(2), self.filled - 1)
            kept.partition(neighbours)
            ends.append(float(np.quantile(kept[neighbours], [fraction])[0]))
        return (ends[0], ends[1]) if ends[0] < ends[1] else (float(kept.min()), float(kept.max()))


def range_of(values: np.ndarray) -> Range:
    percentiles = Percentiles(values.size, values.dtype)
    percentiles.add(values)
    return percentiles.range()


@dataclass(frozen=True)
class Levels:
    """How bright a deep image is."""

    unit: Hashable  # images of different units never share a range
    whole: Range  # of every value that is not nodata
    ground: Range  # without an empty border; an image on its own is shown in this
    clear: Range  # without cloud either
    darkest_fifth: float  # the 20th percentile


def _is_fill(pixels: np.ndarray) -> np.ndarray:
    """Where every band holds a value that programs pad a scene with, often without tagging it."""
    extremes = np.finfo(pixels.dtype) if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype)
    return np.isin(pixels[0], [0, -9999, extremes.min, extremes.max]) & (pixels == pixels[0]).all(axis=0)


def levels_of(whole: Range, pixels: np.ndarray, valid: np.ndarray, masked: np.ndarray) -> Levels:
    """From a sample of an image, as bands x pixels. `masked` is where its mask or alpha band is 0."""
    ground = whole
    if masked.any() and (unmasked := valid & ~masked).any():
        valid, ground = unmasked, range_of(pixels[unmasked])
    if (fill := _is_fill(pixels)).any():
        low, high = range_of(pixels[valid & ~fill])
        if max(abs(low - ground[0]), abs(high - ground[1])) > FILL_TOLERANCE * (high - low) > 0:
            valid, ground = valid & ~fill, (low, high)
    values, (low, high) = pixels[valid], ground
    darkest_fifth, median = map(float, np.percentile(values, [20, 50])) if values.size else (low, low)
    cloud = median + CLOUD_DISTANCE * (median - low)
    clear = (low, range_of(values[values <= cloud])[1]) if median < cloud < high else ground
    return Levels((len(pixels), pixels.dtype.kind == "f"), whole, ground, clear, darkest_fifth)


def _joined(shared: Range, image: Levels) -> Range | None:
    """The range of a series once a brighter image has joined it. None if the image is of another kind."""
    (low, high), (image_low, image_high) = shared, image.clear
    width, both = high - low, (min(low, image_low), max(high, image_high))
    if low - width <= image.darkest_fifth <= high:
        # It shows the same ground, so whatever is far brighter than that is cloud.
        is_cloudy = image_high - high > width > 0
        return max(both[0], low - width), high if is_cloudy else both[1]
    both_keep_contrast = both[1] - both[0] <= 4 * min(width, image_high - image_low)
    is_brighter_date = both[0] >= 0 and image_high <= 2.1 * high
    if both_keep_contrast or is_brighter_date:
        return both
    is_overcast = image.darkest_fifth > 0.9 * image_high and image_high <= 10 * high
    return shared if is_overcast else None


def shared_ranges(images: Mapping[str, Levels]) -> dict[str, Range]:
    """One range for all images of a kind, so that a difference in brightness is a difference in the data."""
    series: list[tuple[Range, list[str]]] = []
    for path, image in sorted(images.items(), key=lambda pair: (*pair[1].clear[::-1], pair[1].darkest_fifth)):
        for index, (shared, paths) in enumerate(series):
            if images[paths[0]].unit == image.unit and (joined := _joined(shared, image)):
                paths.append(path)
                series[index] = joined, paths
                break
        else:
            series.append((image.clear, [path]))
    return {path: shared if paths[1:] else images[path].ground for shared, paths in series for path in paths}
