"""J, F and the DAVIS F of one frame, worked out on the masks' bounding box only."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dynaeval.scoring.metrics import USUAL_BAND

DAVIS_TOLERANCE = 0.008  # of the image's diagonal

# Scoring runs a process on each core.
cv2.setNumThreads(1)


# A shape, as how far it reaches sideways at each distance up or down.
Reach = Sequence[int]


def disk(radius: int) -> Reach:
    return [math.isqrt(radius**2 - rows**2) for rows in range(radius + 1)]


def inner_band(mask: np.ndarray, width: int) -> np.ndarray:
    diamond = cv2.getStructuringElement(cv2.MORPH_DIAMOND, (2 * width + 1,) * 2)
    return mask ^ cv2.erode(mask, diamond, borderType=cv2.BORDER_CONSTANT, borderValue=0)


def davis_boundary(mask: np.ndarray) -> np.ndarray:
    """Pixels that differ from their neighbour to the right, below or below right."""
    return cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8), anchor=(0, 0))


def widened(pixels: np.ndarray, row_length: int, reach: Reach) -> np.ndarray:
    """Dilates every bit of a flattened image. The cost grows with the radius; OpenCV's with its square."""
    result, wide, width = np.zeros_like(pixels), pixels.copy(), 0
    for rows in reversed(range(len(reach))):
        while width < reach[rows]:
            width += 1
            wide[width:] |= pixels[:-width]
            wide[:-width] |= pixels[width:]
        if (shift := rows * row_length) < len(pixels):
            result[shift:] |= wide[: len(pixels) - shift]
            result[: len(pixels) - shift] |= wide[shift:]
    return result


def f_measure(guess: np.ndarray, truth: np.ndarray, reach: Reach) -> float:
    """How well two outlines agree, where a pixel within `reach` of the other outline is a hit."""
    sizes = np.count_nonzero(guess), np.count_nonzero(truth)
    if not all(sizes):
        return float(not any(sizes))
    # A bit for each outline, so that one pass widens both. The margin keeps a row from reaching the next.
    both = cv2.copyMakeBorder(guess + truth + truth, 0, 0, 0, reach[0], cv2.BORDER_CONSTANT, value=0)
    near = widened(both.ravel(), both.shape[1], reach).reshape(both.shape)[:, : guess.shape[1]]
    met = (near == 3).view(np.uint8)  # an outline is near itself, so this is where it is near the other too
    precision, recall = np.count_nonzero(guess & met) / sizes[0], np.count_nonzero(truth & met) / sizes[1]
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def frame_scores(guess: np.ndarray, truth: np.ndarray, band: int = USUAL_BAND) -> tuple[float, float, float]:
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
        f_measure(inner_band(guess, band), inner_band(truth, band), range(band, -1, -1)),
        f_measure(davis_boundary(guess), davis_boundary(truth), disk(radius)),
    )
