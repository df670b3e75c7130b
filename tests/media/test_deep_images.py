import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from media.scenes import copied, ground, samples_of, save, shown, table_of
from PIL import Image

from dynaeval.config.dataset import Dataset
from dynaeval.errors import UserError
from dynaeval.media.encoding import encoded
from dynaeval.media.images import load_pictures, pictures_in
from dynaeval.media.stretch import Percentiles
from dynaeval.records import ChangeItem, Picture, RleMap
from dynaeval.workflow.stages.items import checked_items


def checked(*media, **settings):
    return list(checked_items(Dataset(name="d", benchmark="custom", path=table_of(*media), **settings), 2))


def colours(pixels):
    """The strongest band on the left, and on the right."""
    return ["RGB"[pixels[0, at].argmax()] for at in (0, -1)]


def test_colour_tags_are_honoured():
    assert colours(*shown(*copied("bgrn.tif"))) == ["R", "B"]
    assert colours(np.asarray(*load_pictures([Picture("bgrn.tif")]))) == ["R", "B"]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("names", "rgb"),
    [
        (["Blue", "Green", "Red"], [2, 1, 0]),
        (["NIR", "R", "G", "B"], [1, 2, 3]),
        (["coastal blue", "blue", "green", "Red Edge", "near infra-red", "Band 6 (red)"], [5, 2, 1]),
        (["B02", "B03", "B04", "B08"], [2, 1, 0]),
        (["B1", "B2", "B3", "B4", "B8", "B8A"], [3, 2, 1]),
        (["b1", "b2", "b3", "b4"], [0, 1, 2]),
    ],
)
def test_band_names_are_honoured(names, rgb, dtype):
    bands = ground(1, 255, (len(names), 8, 8), dtype)
    assert np.array_equal(shown(save("named.tif", bands, names=names)), shown(save("rgb.tif", bands[rgb])))


@pytest.mark.parametrize("read", [shown, checked])
def test_many_untagged_bands_are_refused(read):
    with pytest.raises(UserError, match=r"sentinel13\.tif: has 13 bands.*`bands: \[4, 3, 2\]`"):
        read(*copied("sentinel13.tif"))
    with pytest.raises(UserError, match=r"sentinel13\.tif: has 13 bands, but `bands` asks for band 14"):
        read("sentinel13.tif", bands=[14, 3, 2])


def test_the_setting_picks_the_bands_and_spares_ordinary_images():
    media = *copied("sentinel13.tif"), save("photo.tif", photo := ground(0, 255, dtype=np.uint8))
    for item in (*checked(*media, bands=[4, 3, 2]), *samples_of(*media, bands=(4, 3, 2)).items):
        scene, same = map(np.asarray, load_pictures(item.media))
        assert colours(scene) == ["R", "B"]
        assert np.array_equal(same, photo.transpose(1, 2, 0))


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_deep_png_is_stretched_like_a_tiff(count):
    bands = ground(200, 3000, (count, 32, 32))
    (png,), (tiff,) = shown(save("a.png", bands)), shown(save("a.tif", bands))
    assert np.abs(png.astype(int) - tiff).max() <= 1
    assert png.mean() == pytest.approx(128, abs=8)


def test_an_api_is_sent_the_stretched_png():
    (picture,) = checked(*copied("deep.png"))[0].media
    _, content = encoded(picture, *load_pictures([picture]), "png")
    assert np.asarray(Image.open(io.BytesIO(content))).mean() == pytest.approx(128, abs=3)


def test_a_cloud_is_no_change():
    clean, cloudy = shown(*copied("clean.tif", "cloud.tif"))
    is_ground = rasterio.open("cloud.tif").read(1) < 40_000
    assert np.array_equal(clean[is_ground], cloudy[is_ground])
    assert clean.mean() == pytest.approx(128, abs=4)


def clouded(bands, share, low, high):
    rows = round(share * bands.shape[1])
    return np.concatenate([ground(low, high, seed=1)[:, :rows], bands[:, rows:]], axis=1)


@pytest.mark.parametrize("share", [0.03, 0.3, 0.7, 0.9, 1])
@pytest.mark.parametrize(
    ("land", "cloud"),
    [((7500, 9500), (39_000, 41_000)), ((7500, 9500), (25_000, 45_000)), ((200, 2000), (6000, 10_000))],
)
def test_no_cloud_spoils_a_clear_date(share, land, cloud):
    clear = ground(*land)
    media = [save("a.tif", clear), save("b.tif", clouded(clear, share, *cloud))]
    first, second = shown(*media)
    assert first.mean() == pytest.approx(128, abs=10)
    assert share > 0.7 or np.array_equal(first[-8:], second[-8:])
    assert np.array_equal(shown(*media[::-1]), [second, first])


def test_a_series_with_cloud_on_every_date_keeps_its_contrast():
    dates = shown(*(save(f"{share}.tif", clouded(ground(), share, 30_000, 40_000)) for share in (0.1, 0.3)))
    assert np.array_equal(dates[0][-8:], dates[1][-8:])
    assert dates[0][-8:].mean() == pytest.approx(128, abs=10)


@pytest.mark.parametrize("step", [300, 1500, 5000])
@pytest.mark.parametrize("as_folder", [False, True])
def test_real_brightening_is_seen(step, as_folder):
    names = [save(f"frames/{at}.tif", ground() + at * step) for at in range(3)]
    means = [pixels.mean() for pixels in shown(*(["frames"] if as_folder else names))]
    assert means[1] - means[0] == pytest.approx(255 * step / (1920 + 2 * step), abs=3)
    assert means[2] - means[1] == pytest.approx(means[1] - means[0], abs=3)


@pytest.mark.parametrize(
    "other",
    [
        ground(0, 255, dtype=np.uint8),
        ground(0, 1, dtype=np.float32),
        ground(-25, 0, (1, 64, 64), np.float32),
        ground(1, 900, (1, 64, 64)),
        ground(1, 200),
        ground(1, 65_000),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_images_of_different_kinds_do_not_ruin_each_other(other, dtype):
    media = save("optical.tif", ground(300, 3000, dtype=dtype)), save("other.tif", other)
    assert np.array_equal(shown(*media), [shown(name)[0] for name in media])


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_picture_has_the_same_pixels_alone_and_in_company(as_folder):
    names = [save(f"frames/{at}.tif", ground() + 400 * at) for at in range(3)]
    media = ["frames"] if as_folder else names
    (item,) = checked(*media)
    pictures = map(item.media.frame, range(3)) if as_folder else pictures_in(item.media)
    assert np.array_equal([np.asarray(*load_pictures([picture])) for picture in pictures], shown(*media))


@pytest.mark.parametrize("name", ["untagged.tif", "masked.tif"])
def test_the_ground_inside_an_empty_border_has_full_contrast(name):
    (pixels,) = shown(*copied(name))
    assert not pixels[:16].any()
    assert np.percentile(pixels[16:], [2, 50, 98]) == pytest.approx([0, 128, 255], abs=4)


@pytest.mark.parametrize("rows", [3, 58])
@pytest.mark.parametrize(
    ("fill", "dtype", "marked_by"),
    [
        (0, np.uint16, ""),
        (65_535, np.uint16, ""),
        (-9999, np.float32, ""),
        (-32_768, np.int16, ""),
        (123, np.uint16, "mask"),
        (123, np.uint16, "alpha"),
        (123, np.uint16, "nodata"),
    ],
)
def test_any_border_leaves_the_ground_as_it_is_without_one(rows, fill, dtype, marked_by):
    bands = ground(dtype=dtype)
    bands[:, :rows] = fill
    inside = bands[0] != fill
    if marked_by == "alpha":
        save("a.tif", np.concatenate([bands, [inside * dtype(65_535)]]), photometric="RGB", alpha="YES")
    else:
        save("a.tif", bands, **{"": {}, "mask": {"mask": inside}, "nodata": {"nodata": fill}}[marked_by])
    assert np.array_equal(shown("a.tif")[0][rows:], *shown(save("b.tif", bands[:, rows:])))


def test_zeros_beside_one_other_value_are_the_picture():
    (pixels,) = shown(save("a.tif", np.uint16([[[0, 0, 900, 900]] * 4])))
    assert pixels[0, :, 0].tolist() == [0, 0, 255, 255]


def test_a_mask_file_beside_a_tiff_must_be_a_tiff():
    Path("clean.tif.msk").write_text("not a TIFF")
    with pytest.raises(UserError, match=r"clean\.tif\.msk: a mask band must be a TIFF"):
        shown(*copied("clean.tif"))


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_file_that_was_cut_short_is_found_by_the_check(name, dtype):
    path = Path(save(name, ground(0, 255, dtype=dtype)))
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(UserError, match=f"^[^\n]*{name}: not a readable"):
        checked(name)


def test_a_training_is_repeated_when_its_pixels_change():
    from dynaeval.models.change_detector import ChangeDetector
    from dynaeval.workflow.stages.train import training_key

    Path("encoder").mkdir()
    Path("encoder/config.json").write_text("{}")
    model = ChangeDetector(name="m", backend="change_detector", model="encoder", train="d")

    def key(media):
        return training_key(
            model, [ChangeItem(id="1", subset="", group="", media=media, change=RleMap((1, 1), {}))]
        )

    for names, is_same in [(["clean.tif"], True), (["clean.tif", "cloud.tif"], False)]:
        media = checked(*copied(*names))[0].media
        assert (key(media) == key(tuple(Picture(picture.path) for picture in media))) == is_same


@given(st.integers(0, 2**32 - 1), st.integers(1, 3000), st.sampled_from([np.uint16, np.int32, np.float32]))
def test_percentiles_in_parts_are_numpys(seed, count, dtype):
    values = ground(0, [9, 60_000][seed % 2], count, dtype, seed)
    percentiles = Percentiles(count + seed % 500, dtype)
    for part in np.array_split(np.sort(values) if seed % 3 == 0 else values, 17):
        percentiles.add(part)
    assert percentiles.range() == tuple(np.percentile(values, [2, 98]))


PEAKS = """
import re, pathlib
from dynaeval.config.dataset import Dataset
from dynaeval.media.images import load_pictures, picture_size
from dynaeval.workflow.stages.items import checked_items

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

for side in (2000, 5000):
    (item,) = checked_items(Dataset(name="d", benchmark="custom", path=f"{side}.csv"), 1)
    assert picture_size(item.media[0]) == (side, side)
    assert load_pictures(item.media, 256 * 256)[0].size == (256, 256)
    print(peak())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_large_scene_is_never_held_whole():
    for side in (2000, 5000):
        bands = np.tile(ground(shape=(3, 100, 100)), (1, side // 100, side // 100))
        Path(table_of(save(f"{side}.tif", bands))).rename(f"{side}.csv")
    run = subprocess.run([sys.executable, "-c", PEAKS], capture_output=True, check=True)
    small, large = map(int, run.stdout.split())
    assert large - small < bands.nbytes / 2
