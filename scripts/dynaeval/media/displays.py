"""Works out once how each item's multispectral and deep images are shown, and writes it on the item.

A picture then has the same pixels whichever others are loaded with it.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from dynaeval.errors import Problems
from dynaeval.media.bands import Bands
from dynaeval.media.checks import image_paths, paths_of
from dynaeval.media.rasters import opened_raster, raster_driver
from dynaeval.media.stretch import Levels, shared_ranges
from dynaeval.records import Display, Item, Media, Video


@dataclass(frozen=True)
class Survey:
    bands: Bands
    reads_plainly: bool
    levels: Levels | None  # None for 8 bits


def _survey(path: str, setting: Bands, problems: Problems) -> Survey | None:
    """None for a file that needs no display. A missing one is reported when it is checked or loaded."""
    if Path(path).is_file() and raster_driver(path):
        with problems.at(about=path), opened_raster(path) as raster:
            bands = raster.bands(setting)
            reads_plainly = raster.reads_plainly(bands)
            if raster.is_deep or not reads_plainly or setting:
                return Survey(bands, reads_plainly, raster.levels(bands) if raster.is_deep else None)
    return None


def _displayed(media: Media, surveys: dict[str, Survey]) -> Media:
    paths = paths_of(media)
    if not (surveyed := {path: surveys[path] for path in paths if path in surveys}):
        return media
    ranges = shared_ranges({path: survey.levels for path, survey in surveyed.items() if survey.levels})
    displays = {}
    for path, survey in surveyed.items():
        is_plain = survey.reads_plainly and (not survey.levels or ranges[path] == survey.levels.whole)
        displays[path] = Display(survey.bands, ranges.get(path), is_plain)
    if isinstance(media, Video):
        return replace(media, displays=tuple(map(displays.get, paths)))
    return tuple(replace(picture, display=displays.get(picture.path)) for picture in media)


def with_displays(items: Sequence[Item], bands: Bands, problems: Problems, threads: int = 1) -> list[Item]:
    paths = list(dict.fromkeys(image_paths(items)))
    with ThreadPoolExecutor(threads) as pool:
        found = pool.map(lambda path: _survey(path, bands, problems), paths)
        surveys = {path: survey for path, survey in zip(paths, found, strict=True) if survey}
    displayed = {media: _displayed(media, surveys) for media in {item.media for item in items}}
    return [replace(item, media=displayed[item.media]) for item in items]
