"""The mask metrics from their definitions: a second opinion on values, and the baseline for speed."""

import math

import cv2
import numpy as np
from scipy import ndimage


def iou(guess, truth):
    either = np.count_nonzero(guess | truth)
    return np.count_nonzero(guess & truth) / either if either else 1.0


def outline_f(guess, truth, widen):
    if not guess.any() or not truth.any():
        return float(guess.any() == truth.any())
    precision, recall = widen(truth)[guess].mean(), widen(guess)[truth].mean()
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def band_f(guess, truth, width=2):
    guess, truth = (mask ^ ndimage.binary_erosion(mask, iterations=width) for mask in (guess, truth))
    return outline_f(guess, truth, lambda band: ndimage.binary_dilation(band, iterations=width))


def davis_f(guess, truth):
    def outline(mask):
        wider = np.pad(mask, ((0, 1), (0, 1)), mode="edge")
        return (mask != wider[:-1, 1:]) | (mask != wider[1:, :-1]) | (mask != wider[1:, 1:])

    radius = math.ceil(0.008 * math.hypot(*truth.shape))
    disk = (np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius).astype(np.uint8)
    return outline_f(outline(guess), outline(truth), lambda line: cv2.dilate(line.astype(np.uint8), disk) > 0)


def confusion(truth, guess):
    """Of class numbers from 0 to 25."""
    cells = truth.astype(np.intp).ravel() * 26 + guess.ravel()
    return np.bincount(cells, minlength=26 * 26).reshape(26, 26)


def change_scores(matrices):
    whole = sum(matrices).astype(float)
    same, both, right = whole[0, 0], whole[1:, 1:].sum(), whole.diagonal()[1:].sum()
    whole[0, 0] = 0
    either = whole.sum()
    by_chance = whole.sum(axis=0) @ whole.sum(axis=1) / either**2
    kappa = (right / either - by_chance) / (1 - by_chance)
    return {
        "oa": np.mean([matrix.trace() / matrix.sum() for matrix in matrices]),
        "iou_change": both / either,
        "miou": (both / either + same / (same + either - both)) / 2,
        "kappa": kappa,
        "sek": kappa * math.exp(both / either - 1),
        "precision": right / whole[:, 1:].sum(),
        "recall": right / whole[1:].sum(),
    }
