"""Image pairs as arrays, and the crops that training sees."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dynaeval.errors import UserError
from dynaeval.media.images import load_pictures, pictures_in
from dynaeval.media.masks import change_codes, read_map
from dynaeval.models.change_detector.network import NO_LABEL
from dynaeval.records import ChangeItem, Picture

PAIRS_IN_MEMORY = 128  # under 1 GB at 1024 pixels


def read_pair(pictures: Sequence[Picture], max_pixels: int | None) -> np.ndarray:
    """2 dates x height x width x 3."""
    before, after = load_pictures(pictures, max_pixels)
    if before.size != after.size:
        paths = " and ".join(picture.path for picture in pictures)
        raise UserError(f"{paths}: a pair must have one size, not {before.size} and {after.size}")
    return np.stack([np.asarray(before), np.asarray(after)])


def padding(shape: Sequence[int], side: int) -> list[tuple[int, int]]:
    """What to add below and to the right of an image, for it to fill a window."""
    return [(0, max(0, side - length)) for length in shape]


def padded(pair: np.ndarray, side: int) -> np.ndarray:
    return np.pad(pair, [(0, 0), *padding(pair.shape[1:3], side), (0, 0)], mode="symmetric")


class Crops:
    """Crop number n depends on the seed and n alone, so a resumed training sees what it would have seen."""

    def __init__(
        self, items: list[ChangeItem], side: int, count: int, seed: int, max_pixels: int | None
    ) -> None:
        self.items, self.side, self.count, self.seed, self.max_pixels = items, side, count, seed, max_pixels

    def __len__(self) -> int:
        return self.count

    @lru_cache(PAIRS_IN_MEMORY)  # noqa: B019  # one instance, which lives as long as its process
    def _example(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        item = self.items[index]
        pair = read_pair(pictures_in(item.media), self.max_pixels)  # type: ignore[arg-type]
        codes = read_map(item.change, pair.shape[1:3])
        known = change_codes(len(item.classes))  # a change to or from unlabelled ground teaches nothing
        labels = np.where(np.isin(codes, known), np.searchsorted(known, codes), NO_LABEL).astype(np.int8)
        return padded(pair, self.side), np.pad(
            labels, padding(codes.shape, self.side), constant_values=NO_LABEL
        )

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([self.seed, number])
        pair, labels = self._example(int(rng.integers(len(self.items))))
        top, left = rng.integers(np.subtract(labels.shape, self.side), endpoint=True)
        rows, columns = slice(top, top + self.side), slice(left, left + self.side)
        turns, flip = int(rng.integers(4)), rng.choice((1, -1))
        return {
            "pairs": np.rot90(pair[:, rows, columns], turns, axes=(1, 2))[:, ::flip].copy(),
            "labels": np.rot90(labels[rows, columns], turns)[::flip].astype(np.int64),
        }
