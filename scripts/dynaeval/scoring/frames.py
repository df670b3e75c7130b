"""J, F and the DAVIS F of one frame, worked out on the masks' bounding box only."""

import math
from functools import cache

import cv2
import numpy as np

BAND_WIDTH = 2
DAVIS_TOLERANCE = 0.008  # of the image's diagonal

# Scoring runs a process on each core.
cv2.setNumThreads(1)


@cache
def diamond(radius: int) -> np.ndarray:
    steps = np.abs(np.arange(-radius, radius + 1))
    return (steps[:, None] + steps <= radius).astype(np.uint8)


@cache
def disk(radius: int) -> np.ndarray:
    squares = np.arange(-radius, radius + 1) ** 2
    return (squares[:, None] + squares <= radius**2).astype(np.uint8)


def inner_band(mask: np.ndarray) -> np.ndarray:
    return mask ^ cv2.erode(mask, diamond(BAND_WIDTH), borderType=cv2.BORDER_CONSTANT, borderValue=0)


def davis_boundary(mask: np.ndarray) -> np.ndarray:
    """Pixels that differ from their neighbour to the right, below or below right."""
    return cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8), anchor=(0, 0))


def f_measure(guess: np.ndarray, truth: np.ndarray, reach: np.ndarray) -> float:
    """How well two outlines agree, where a pixel within `reach` of the other outline is a hit."""
    sizes = np.count_nonzero(guess), np.count_nonzero(truth)
    if not all(sizes):
        return float(not any(sizes))
    precision = np.count_nonzero(guess & cv2.dilate(truth, reach)) / sizes[0]
    recall = np.count_nonzero(truth & cv2.dilate(guess, reach)) / sizes[1]
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def frame_scores(guess: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    """J, F and the DAVIS F of two boolean masks of one shape."""
    if truth.flags.f_contiguous:
        # Run-length decoding gives columns first; all three measures are the same when transposed.
        guess, truth = guess.T, truth.T
    guess, truth = np.ascontiguousarray(guess).view(np.uint8), truth.view(np.uint8)
    left, top, width, height = cv2.boundingRect(guess | truth)
    if not width:
        return 1.0, 1.0, 1.0
    radius = math.ceil(DAVIS_TOLERANCE * math.hypot(*truth.shape))
    window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    guess, truth = guess[window], truth[window]
    return (
        np.count_nonzero(guess & truth) / np.count_nonzero(guess | truth),
        f_measure(inner_band(guess), inner_band(truth), diamond(BAND_WIDTH)),
        f_measure(davis_boundary(guess), davis_boundary(truth), disk(radius)),
    )
