"""Change maps of whole images, from windows that overlap by half."""

import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np
import torch

from dynaeval.errors import UserError
from dynaeval.media.images import pictures_in
from dynaeval.media.masks import encode, encode_map
from dynaeval.models.base import Answer
from dynaeval.models.change_detector.crops import padded, read_pair
from dynaeval.models.change_detector.network import Network, codes_of
from dynaeval.models.hardware import device, dtype_name, enough_memory, pick_dtype
from dynaeval.records import Picture, Reply, Request, RleMap

MAPS_IN_MEMORY = 1024  # they are small, and all the requests about a site arrive together


def window_starts(length: int, window: int) -> list[int]:
    return [*range(0, length - window, window // 2), length - window]


@torch.inference_mode()
def predict(network: Network, pair: np.ndarray, dtype: torch.dtype, batch_size: int) -> np.ndarray:
    side, (height, width) = network.window, pair.shape[1:3]
    pixels = torch.from_numpy(padded(pair, side)).to(device())
    corners = product(*(window_starts(length, side) for length in pixels.shape[1:3]))
    windows = [np.s_[:, top : top + side, left : left + side] for top, left in corners]
    # A sum is enough: dividing it by the number of windows would change no sign and no largest value.
    total = torch.zeros(network.channels, *pixels.shape[1:3], device=device())
    for start in range(0, len(windows), batch_size):
        batch = windows[start : start + batch_size]
        with torch.autocast(device(), dtype, enabled=dtype != torch.float32):
            outputs = network(torch.stack([pixels[window] for window in batch]))["logits"]
        for window, logits in zip(batch, outputs, strict=True):
            total[window] += logits
    return codes_of(total[:, :height, :width]).cpu().numpy()


def answer_all(
    network: Network, requests: Iterator[Request], setting: str, batch_size: int
) -> Iterator[Answer]:
    network, dtype = network.to(device()).eval(), pick_dtype(setting)
    details = {"dtype": dtype_name(dtype), "window": network.window}

    @lru_cache(MAPS_IN_MEMORY)
    def change_of(pictures: tuple[Picture, ...], max_pixels: int | None) -> RleMap:
        with enough_memory(pictures[0].path, "lower `batch_size` or `max_pixels`"):
            return encode_map(predict(network, read_pair(pictures, max_pixels), dtype, batch_size))

    for request in requests:
        started, pictures = time.perf_counter(), tuple(pictures_in(request.context))
        if len(pictures) != 2:
            raise UserError(
                f"{request.id}: a change detector needs two images, and was shown {len(pictures)}"
            )
        change = change_of(pictures, request.max_pixels)
        seconds = time.perf_counter() - started
        if request.transition is None:
            yield request, Reply(change=change, seconds=seconds, details=details)
        else:
            mask = change.codes.get(request.transition) or encode(np.zeros(change.size, bool))
            yield request, Reply(masks={0: mask}, seconds=seconds, details=details)
