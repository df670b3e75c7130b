"""TIFFs and 16-bit PNGs, read through GDAL a strip at a time, so that a large scene is never held whole.

Pillow misreads deep images of several bands, and takes near infrared for alpha.

A file's "plain reading" is what a cache key means when it holds no display: the first three bands, stretched
over all values but nodata. It must never change, or cached replies would stand for other pixels.
"""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dynaeval.errors import UserError
from dynaeval.media.bands import Bands, choose_bands, first_bands
from dynaeval.media.opening import opened, refuse_huge
from dynaeval.media.stretch import Levels, Percentiles, levels_of, stretched
from dynaeval.records import Display

STRIP_PIXELS = 2**19
SAMPLE_PIXELS = 2**18
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

warnings.filterwarnings("ignore", "Dataset has no geotransform")
# In megabytes. By default GDAL keeps decoded blocks up to 5% of the machine's memory; we read each once.
os.environ.setdefault("GDAL_CACHEMAX", "32")


def is_tiff(path: str) -> bool:
    return path.lower().endswith((".tif", ".tiff"))


def _header(path: str) -> bytes:
    with suppress(OSError), Path(path).open("rb") as file:
        return file.read(25)
    return b""


def raster_driver(path: str) -> str | None:
    """GDAL's name for the file's format, or None if Pillow reads it."""
    if is_tiff(path) or (header := _header(path)).startswith(TIFF_SIGNATURES):
        return "GTiff"
    return "PNG" if header.startswith(b"\x89PNG") and header[24:] == b"\x10" else None


class Raster:
    def __init__(self, path: str, source: Any) -> None:
        self.path, self.source = path, source
        self.tags = [tag.name for tag in source.colorinterp]
        self.is_deep = source.dtypes[0] != "uint8" and self.tags[0] != "palette"

    def bands(self, setting: Bands = ()) -> Bands:
        setting = setting if self.source.driver == "GTiff" else ()  # a PNG's bands are fixed
        return choose_bands(self.path, self.tags, self.source.descriptions, setting)

    @cached_property
    def orientation(self) -> int:
        """GDAL ignores the tag. Cameras set it, and Pillow can open what cameras write."""
        with suppress(UserError), opened(self.path) as image:
            return image.getexif().get(ExifTags.Base.Orientation, 1)
        return 1

    def size(self) -> tuple[int, int]:
        """Width and height when upright."""
        return self.source.shape if self.orientation > 4 else self.source.shape[::-1]

    def strips(self, bands: Bands) -> Iterator[tuple[int, np.ndarray]]:
        """Each strip's top row, and its values as bands x rows x columns."""
        height, width = self.source.shape
        rows, block_rows = max(1, STRIP_PIXELS // width), self.source.block_shapes[0][0]
        step = math.ceil(rows / block_rows) * block_rows  # whole blocks, so that none is decoded twice
        for top in range(0, height, step):
            values = self.source.read(list(bands), window=((top, min(top + step, height)), (0, width)))
            for row in range(0, values.shape[1], rows):
                yield top + row, values[:, row : row + rows]

    def _valid(self, values: np.ndarray) -> np.ndarray:
        nodata = self.source.nodata
        return np.isfinite(values) if nodata is None else np.isfinite(values) & (values != nodata)

    def _has_mask_band(self) -> bool:
        # GDAL would open a mask beside the file in any format, and some can name other files or addresses.
        for sidecar in (f"{self.path}.msk", f"{self.path}.MSK"):
            if (header := _header(sidecar)) and not header.startswith(TIFF_SIGNATURES):
                raise UserError(f"{sidecar}: a mask band must be a TIFF")
        return [flag.name for flag in self.source.mask_flag_enums[0]] == ["per_dataset"]

    def levels(self, bands: Bands) -> Levels:
        height, width = self.source.shape
        alpha = [band for band, tag in enumerate(self.tags, 1) if tag == "alpha" and band not in bands][:1]
        has_mask_band, stride = self._has_mask_band(), math.ceil(height * width / SAMPLE_PIXELS)
        # The plain reading of a grey TIFF counts each value three times, which moves a percentile a little.
        copies = 3 if len(bands) == 1 and is_tiff(self.path) else 1
        percentiles = Percentiles(copies * len(bands) * height * width, self.source.dtypes[0])
        samples, masks = [], []
        for top, strip in self.strips((*bands, *alpha)):
            values, alphas = np.split(strip.reshape(len(strip), -1), [len(bands)])
            percentiles.add(np.tile(values[self._valid(values)], copies))
            samples.append(values[:, ::stride].copy())
            masked = (alphas[:, ::stride] == 0).any(axis=0)
            if has_mask_band:
                window = ((top, top + strip.shape[1]), (0, width))
                masked |= self.source.read_masks(1, window=window).ravel()[::stride] == 0
            masks.append(masked)
        pixels = np.concatenate(samples, axis=1)
        return levels_of(percentiles.range(), pixels, self._valid(pixels), np.concatenate(masks))

    def reads_plainly(self, bands: Bands) -> bool:
        """Whether these bands, if stretched over their whole range, are the file's plain reading."""
        is_bare_grey = self.source.count == 1 and self.source.nodata is None
        # In the plain reading of other deep files, Pillow keeps the upper 8 bits and knows no nodata.
        is_stretched = is_tiff(self.path) or is_bare_grey
        return bands == first_bands(self.source.count) and (is_stretched or not self.is_deep)

    def image(self, display: Display | None, shown_width: int) -> Image.Image:
        """Upright 8-bit RGB, of full height. Unless it must be turned, it is narrowed to `shown_width`."""
        if self.tags[0] == "palette":
            with opened(self.path) as image:
                return image.convert("RGB")
        if display is None:
            bands = self.bands()
            display = Display(bands, self.levels(bands).ground if self.is_deep else None)
        height, width = self.source.shape
        # Pillow resizes rows first and columns second, so narrowing strip by strip gives the same pixels.
        narrow = shown_width if self.orientation == 1 else width
        rgb = Image.new("RGB", (narrow, height))
        for top, values in self.strips(display.bands):
            if display.stretch:
                values = stretched(values, self._valid(values), display.stretch)
            strip = Image.merge("RGB", [*map(Image.fromarray, values)] * (3 // len(values)))
            rgb.paste(strip.resize((narrow, strip.height), Image.Resampling.BICUBIC), (0, top))
        rgb.getexif()[ExifTags.Base.Orientation] = self.orientation
        ImageOps.exif_transpose(rgb, in_place=True)
        return rgb


@contextmanager
def opened_raster(path: str) -> Iterator[Raster]:
    import rasterio

    driver = raster_driver(path)
    try:
        with rasterio.open(Path(path).absolute(), driver=driver) as source:
            refuse_huge(path, source.width, source.height)
            if source.dtypes[0].startswith("complex"):
                raise UserError(f"{path}: holds complex numbers; save their amplitude instead")
            yield Raster(path, source)
    except rasterio.errors.RasterioError as error:
        kind = "image" if driver == "PNG" else "TIFF"
        raise UserError(f"{path}: not a readable {kind} ({error.__cause__ or error})") from None
