"""Follows boxes through a video with SAM 2, a frame at a time, in memory that its length does not change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from PIL.Image import Image
from torch.nn.functional import interpolate
from transformers import Sam2VideoInferenceSession, Sam2VideoModel, Sam2VideoVideoProcessor

from dynaeval.errors import UserError
from dynaeval.media.images import load_pictures
from dynaeval.media.masks import encode
from dynaeval.media.video import decode_frames
from dynaeval.models.checkpoints import Checkpoint
from dynaeval.models.hardware import device, pick_dtype
from dynaeval.models.sam2.attention import IN_BLOCKS
from dynaeval.records import Box, Picture, Rle
from dynaeval.storage.files import read_json

Prompt = tuple[int, Box]  # a position in the video, and a box on that frame
Wanted = Mapping[Prompt, set[int]]  # the positions at which each prompt needs a mask

KEPT_FRAMES = 32  # encoded frames that wait for the forward sweep: 8 MB each in 16 bits
REWIND_FRAMES = 64  # a video file decodes forwards only, so it is played backwards in pieces this long
BOX_CORNER_LABELS = (2, 3)


@dataclass(frozen=True)
class EncodedFrame:
    size: tuple[int, int]  # height, width
    features: list[torch.Tensor]
    positional: torch.Tensor  # of the coarsest features

    def mask(self, logits: torch.Tensor) -> Rle:
        scaled = interpolate(logits.reshape(1, 1, *logits.shape[-2:]).float(), self.size, mode="bilinear")
        return encode((scaled[0, 0] > 0).cpu().numpy())


class Track(Sam2VideoInferenceSession):
    """One object in one direction. In a shared session, objects would disturb each other's memories."""

    num_frames = 0  # in the library, the count of frames held; a track holds none

    def __init__(self, model: Sam2VideoModel, prompt: Prompt, count: int) -> None:
        super().__init__(
            inference_device=model.device, inference_state_device=model.device, dtype=model.dtype
        )
        self.model, self.num_frames = model, count
        start, box = prompt
        corners = torch.tensor(box).view(1, 1, 2, 2) * model.image_size
        labels = torch.tensor([[BOX_CORNER_LABELS]], dtype=torch.int32)
        self.add_point_inputs(self.obj_id_to_idx(0), start, {"point_coords": corners, "point_labels": labels})
        self.obj_with_new_inputs = [0]

    def step(self, position: int, frame: EncodedFrame, reverse: bool, is_last: bool) -> torch.Tensor:
        shown = {"vision_feats": frame.features, "vision_pos_embeds": [frame.positional]}
        self.cache.cache_vision_features(position, shown)
        logits = self.model(self, position, reverse=reverse, run_mem_encoder=not is_last).pred_masks
        self.cache.clear_all()
        self._forget(position)
        return logits

    def _forget(self, position: int) -> None:
        """Keep what the next frame attends to: the box's frame, the last few, and some more pointers."""
        self.frames_tracked_per_obj[0].clear()
        bank = self.output_dict_per_obj[0]["non_cond_frame_outputs"]
        for remembered in list(bank):
            age, kept = abs(position - remembered) + 1, []
            if age < self.model.config.max_object_pointers_in_encoder:
                kept += ["object_pointer"]
            if age < self.model.num_maskmem:
                kept += ["maskmem_features", "maskmem_pos_enc"]
            bank[remembered] = {name: value for name, value in bank[remembered].items() if name in kept}
            if not kept:
                del bank[remembered]


def stream(frames: Sequence[Picture], positions: Sequence[int], reverse: bool) -> Iterator[Image]:
    """The frames at `positions`, which are in the order of play."""
    if frames[0].index is None:
        for position in positions:
            yield from load_pictures([frames[position]])
    elif reverse:
        for first in range(0, len(positions), REWIND_FRAMES):
            yield from load_pictures([frames[place] for place in positions[first : first + REWIND_FRAMES]])
    else:
        indices = {frames[place].index or 0 for place in positions}
        yield from (image for _, image in decode_frames(frames[0].path, indices))


class Tracker:
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        folder = checkpoint.folder()
        if (kind := read_json(folder / "config.json").get("model_type")) != "sam2_video":
            raise UserError(
                f"segmenter: {checkpoint.name} is a {kind} model, not a SAM 2 that tracks, "
                "such as facebook/sam2.1-hiera-tiny"
            )
        picked = pick_dtype(dtype)
        attention = IN_BLOCKS if (device(), picked) == ("cpu", torch.bfloat16) else "sdpa"
        self.model = Sam2VideoModel.from_pretrained(folder, dtype=picked, attn_implementation=attention)
        self.model.to(device())
        self.processor = Sam2VideoVideoProcessor.from_pretrained(folder)

    @torch.inference_mode()
    def masks(self, frames: Sequence[Picture], wanted: Wanted) -> dict[tuple[Prompt, int], Rle]:
        """Each box is tracked backward, then forward from its frame, as far as its masks are wanted."""
        if len(frames) == 1 and wanted:
            still = self.encode(load_pictures(frames)[0])
            return {(prompt, 0): still.mask(self._segment_still(still, prompt[1])) for prompt in wanted}
        ends = [(prompt, prompt[0], min(needed), max(needed)) for prompt, needed in wanted.items() if needed]
        backward = {prompt: range(start, first - 1, -1) for prompt, start, first, _ in ends if first < start}
        forward = {prompt: range(start, last + 1) for prompt, start, _, last in ends if last >= start}
        shared = sorted(set().union(*backward.values()) & set().union(*forward.values()))
        kept: dict[int, EncodedFrame] = {}
        found = {}
        for spans, reverse in ((backward, True), (forward, False)):
            tracks = {prompt: Track(self.model, prompt, len(frames)) for prompt in spans}
            positions = sorted(set().union(*spans.values()), reverse=reverse)
            images = stream(frames, [place for place in positions if place not in kept], reverse)
            for position in positions:
                frame = kept.pop(position) if position in kept else self.encode(next(images))
                if reverse and position in shared[:KEPT_FRAMES]:
                    kept[position] = frame
                for prompt, span in spans.items():
                    if position in span:
                        logits = tracks[prompt].step(position, frame, reverse, position == span[-1])
                        if position in wanted[prompt]:
                            found[prompt, position] = frame.mask(logits)
        return found

    def encode(self, image: Image) -> EncodedFrame:
        pixels = self.processor(videos=[[image]], return_tensors="pt").pixel_values_videos[0]
        encoded = self.model.get_image_features(pixels.to(self.model.device, self.model.dtype))
        return EncodedFrame(
            (image.height, image.width), encoded.fpn_hidden_states, encoded.fpn_position_encoding[-1]
        )

    def _segment_still(self, still: EncodedFrame, box: Box) -> torch.Tensor:
        """As SAM 2 does for images: unlike on a frame, it may not decide that the object is hidden."""
        model = self.model
        levels = [*still.features[:-1], still.features[-1] + model.no_memory_embedding]
        *fine, coarse = (
            level.permute(1, 2, 0).view(1, -1, *size)
            for level, size in zip(levels, model.backbone_feature_sizes, strict=True)
        )
        boxes = torch.tensor([[box]], device=model.device) * model.image_size
        sparse, dense = model.get_prompt_embeddings(input_boxes=boxes)
        return model.mask_decoder(
            image_embeddings=coarse,
            image_positional_embeddings=model.get_image_wide_positional_embeddings(),
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=False,
            high_resolution_features=fine,
        )[0]
