"""The segmenter beside transformers' own loop, a session for each request; and its memory on a long video."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from tiny_sam2 import noise, save_lossless_video, save_tiny_sam2
from transformers import Sam2VideoModel, Sam2VideoProcessor

from dynaeval.media.images import load_pictures, pictures_in
from dynaeval.media.masks import read_mask
from dynaeval.media.video import clip_of, video_from_file
from dynaeval.models.hardware import device, pick_dtype
from dynaeval.models.sam2 import Sam2
from dynaeval.records import Request

LEAST_IOU = 0.97  # rounding moves a few pixels of the outline


def box_request(clip, box, start=0):
    return Request(
        id="", kind="mask", context=(clip,), text="", boxes=((start, box),), mask_positions=clip.positions
    )


def plain_masks(folder, requests, setting="auto"):
    dtype = pick_dtype(setting)
    model = Sam2VideoModel.from_pretrained(folder, dtype=dtype).to(device())
    processor = Sam2VideoProcessor.from_pretrained(folder)
    for request in requests:
        frames, [(start, box)] = load_pictures(pictures_in(request.context)), request.boxes
        session = processor.init_video_session(frames, inference_device=device(), dtype=dtype)
        corners = (np.array(box) * (frames[0].size * 2)).tolist()
        processor.add_inputs_to_inference_session(session, start, 1, input_boxes=[[corners]])
        logits = [step.pred_masks for step in model.propagate_in_video_iterator(session, start)]
        masks = processor.post_process_masks(logits, [frames[0].size[::-1]] * len(logits))
        yield np.stack([mask[0, 0].cpu().numpy() for mask in masks])


def compare(requests, segmenter="facebook/sam2.1-hiera-tiny"):
    """Seconds for the baseline and for ours, with loading, for `box_request`s on a clip's first frame."""
    model = Sam2(name="sam2", backend="sam2", model=segmenter)
    folder = model.checkpoint.folder()
    began = time.perf_counter()
    replies = [reply for _, reply in model.answer(iter(requests))]
    between = time.perf_counter()
    plain = list(plain_masks(folder, requests))
    ended = time.perf_counter()
    for theirs, reply in zip(plain, replies, strict=True):
        ours = np.stack([read_mask(mask) for mask in reply.masks.values()])
        assert (ours & theirs).sum() >= LEAST_IOU * (ours | theirs).sum()
    return ended - between, between - began


def peak_megabytes(folder, count):
    """This process's peak, after a tiny SAM 2 has tracked both ways from the middle of a video file."""
    video = video_from_file(save_lossless_video(folder / f"{count}.mkv", noise(count)))
    request = box_request(clip_of(video, tuple(range(count))), (0.1, 0.2, 0.5, 0.7), count // 2)
    model = Sam2(name="tiny", backend="sam2", model=str(folder / "tiny"), dtype="float32")
    [(_, reply)] = model.answer(iter([request]))
    assert len(reply.masks) == count
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        save_tiny_sam2(Path(scratch, "tiny"))
        for frames in (200, 3199):
            print(f"{frames} frames: {peak_megabytes(Path(scratch), frames):.0f} MB")
