"""With the real weights of the smallest SAM 2.1, on the `blackswan` sample."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_sam2 import save_frames

from dynaeval.media.masks import read_mask
from dynaeval.media.video import clip_of, video_from_folder
from dynaeval.models.sam2 import Sam2
from dynaeval.records import MaskFile, Request

pytestmark = pytest.mark.slow
SEGMENTER = "facebook/sam2.1-hiera-tiny"
SWAN = "davis/davis_blackswan"


def true_mask(samples, position):
    return read_mask(MaskFile(f"{samples}/dynbench/masks/{SWAN}/frame_{position:04}_obj1.png"))


def box_of(mask):
    (height, width), (rows, columns) = mask.shape, np.nonzero(mask)
    corners = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return tuple((corners / [width, height, width, height]).tolist())


def test_an_object_that_enters_late_is_found_before_its_box_and_not_before_it_enters(samples):
    """A window pans from empty water and bank onto the swan."""
    video, left_edges = video_from_folder(samples / "dynbench/frames" / SWAN), (530, 500, 330, 220, 130)
    images, truths = [], []
    for position, left in enumerate(left_edges):
        images.append(
            Image.fromarray(np.asarray(Image.open(video.frame(position).path))[:, left : left + 320])
        )
        truths.append(true_mask(samples, position)[:, left : left + 320])
    assert [truth.any() for truth in truths] == [False, False, True, True, True]
    clip = clip_of(video_from_folder(save_frames(Path("pan"), images)), tuple(range(5)))
    boxes = ((3, box_of(truths[3])),)
    request = Request(
        id="", kind="mask", context=(clip,), text="", boxes=boxes, mask_positions=clip.positions
    )
    [(_, reply)] = Sam2(name="sam2", backend="sam2", model=SEGMENTER).answer(iter([request]))
    for position, truth in enumerate(truths):
        mask = read_mask(reply.masks[position])
        assert (mask & truth).sum() >= 0.85 * (mask | truth).sum(), position
