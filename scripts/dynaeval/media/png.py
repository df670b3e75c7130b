"""Decodes one-band PNGs. With Pillow alone, scoring saved masks takes 1.4 times as long.

Pillow inflates row by row, which is slow on the long runs of a mask. Here the whole image is inflated in
one call, and Pillow only undoes the rows' filters.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from zlib_ng import zlib_ng

SIGNATURE_BYTES = 8
# In the header: 8 bits; grey or palette; the one compression and filter method; not interlaced.
PLAIN_HEADERS = (b"\x08\x00\x00\x00\x00", b"\x08\x03\x00\x00\x00")


def image_chunks(data: bytes) -> Iterator[bytes]:
    at = SIGNATURE_BYTES
    while at + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        if name == b"IDAT":
            yield data[at + 8 : at + 8 + length]
        at += length + 12


def values_of(image: Image.Image, path: str) -> np.ndarray:
    """As `np.asarray(image)`, for an image that was just opened from `path`."""
    if image.format != "PNG" or (data := Path(path).read_bytes())[24:29] not in PLAIN_HEADERS:
        return np.asarray(image)
    try:
        # One byte more than the rows hold, so that the stream's checksum is reached and checked.
        rows = zlib_ng.decompressobj().decompress(
            b"".join(image_chunks(data)), (image.width + 1) * image.height + 1
        )
    except zlib_ng.error as error:  # type: ignore[misc]
        raise OSError(str(error)) from None
    return np.asarray(Image.frombytes("L", image.size, zlib_ng.compress(rows, 0), "zip", "L"))
