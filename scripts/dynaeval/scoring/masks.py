"""Scores of masks and change maps."""

from typing import Any

import numpy as np
from pycocotools import mask as coco

from dynaeval.errors import UserError
from dynaeval.media.masks import as_coco, read_map, read_mask, read_truth
from dynaeval.records import ChangeItem, Mask, MaskItem, Reply, Rle, Video
from dynaeval.scoring.metrics import CODES, USUAL_BAND


def mask_pair(guess: Mask | None, truth: Mask) -> tuple[np.ndarray, np.ndarray, int]:
    """The guess and the truth, both off where the truth says to ignore, and how many pixels count."""
    on, ignored = read_truth(truth)
    marked = read_mask(guess, on.shape) if guess else np.zeros_like(on)
    if ignored is None:
        return marked, on, on.size
    return marked & ~ignored, on, on.size - int(np.count_nonzero(ignored))


def pixel_counts(guess: Mask | None, truth: Mask) -> tuple[int, int, int, int]:
    """Pixels in the overlap, the guess, the truth and the image."""
    if isinstance(guess, Rle) and isinstance(truth, Rle) and guess.size == truth.size and not truth.ignored:
        pair = [as_coco(guess), as_coco(truth)]
        overlap, guessed, true = map(int, coco.area([coco.merge(pair, intersect=True), *pair]))
        return overlap, guessed, true, truth.size[0] * truth.size[1]
    marked, on, pixels = mask_pair(guess, truth)
    overlap, guessed, true = (int(np.count_nonzero(mask)) for mask in (marked & on, marked, on))
    return overlap, guessed, true, pixels


def score_still(item: MaskItem, reply: Reply) -> dict[str, Any]:
    guess = (reply.masks or {}).get(0)
    overlap, guessed, true, pixels = pixel_counts(guess, item.masks[0])
    union = guessed + true - overlap
    values = {"giou": overlap / union if union else float(bool(guess)), "overlap": overlap, "union": union}
    if (code := item.transition) is None:
        return {"values": values}
    neither, wrongly_marked, missed = pixels - union, guessed - overlap, true - overlap
    cells = ((0, 0, neither), (0, code, wrongly_marked), (code, 0, missed), (code, code, overlap))
    return {"values": values | {"oa": (neither + overlap) / pixels}, "confusion": cells}


def score_video(item: MaskItem, reply: Reply, band: int) -> dict[str, Any]:
    """The mean over the frames that have truth. A frame with no predicted mask scores 0."""
    from dynaeval.scoring.frames import frame_scores

    guesses, totals = reply.masks or {}, np.zeros(3)
    for position in item.masks.keys() & guesses.keys():
        marked, on, _ = mask_pair(guesses[position], item.masks[position])
        totals += frame_scores(marked, on, band)
    j, f, f_davis = (totals / len(item.masks)).tolist()
    return {"values": {"j": j, "f": f, "jf": (j + f) / 2, "f_davis": f_davis}}


def score_mask(item: MaskItem, reply: Reply, band: int = USUAL_BAND) -> dict[str, Any]:
    fields = score_video(item, reply, band) if isinstance(item.media, Video) else score_still(item, reply)
    if reply.masks is None:
        return fields | {"outcome": "unparsed"}
    return fields | {"outcome": "partial" if item.masks.keys() <= reply.masks.keys() else "failed"}


def score_change(item: ChangeItem, reply: Reply) -> dict[str, Any]:
    truth = read_map(item.change, classes=item.classes)
    guess = read_map(reply.change, truth.shape, item.classes) if reply.change else np.zeros_like(truth)
    if 0 < guess.max() < 10 <= truth.max():
        raise UserError("its predicted map holds single classes, where a pixel must be 10 * before + after")
    changed = (truth | guess) > 0
    counts = np.bincount(truth[changed].astype(np.intp) * CODES + guess[changed], minlength=1)
    counts[0] = truth.size - np.count_nonzero(changed)
    cells = tuple((*divmod(int(cell), CODES), int(counts[cell])) for cell in np.flatnonzero(counts))
    right = sum(pixels for true, guessed, pixels in cells if true == guessed)
    outcome = "partial" if reply.change else "unparsed"
    return {"outcome": outcome, "values": {"oa": right / truth.size}, "confusion": cells}
