import struct
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from dynaeval.errors import UserError
from dynaeval.media.images import load_pictures, picture_size, read_image
from dynaeval.media.masks import packed, read_map, read_mask
from dynaeval.media.png import values_of
from dynaeval.media.video import clip_of, sample_positions, video_from_file, video_from_folder
from dynaeval.records import MaskFile, Picture, Video

CLEAN = np.zeros((48, 64), bool)
CLEAN[11:30, 21:45] = True


def write_tiff(bands, **more):
    count, height, width = bands.shape
    with rasterio.open("tile.tif", "w", "GTiff", width, height, count, dtype=bands.dtype, **more) as file:
        file.write(bands)
    return np.asarray(read_image("tile.tif"))


@pytest.mark.parametrize("count", [1, 3, 4])
def test_a_deep_tile_shows_its_scene(count):
    ramp = np.linspace(900, 30_000, 100).astype(np.uint16)
    seen = write_tiff(np.broadcast_to(ramp, (count, 8, 100)).copy())
    assert seen[0, [0, 50, 99], 0] == pytest.approx([0, 129, 255], abs=2)


def test_near_infrared_is_dropped_and_not_blended():
    bands = np.broadcast_to(np.uint8([10, 120, 200, 0])[:, None, None], (4, 8, 8)).copy()
    assert write_tiff(bands, photometric="RGB", alpha="YES")[0, 0].tolist() == [10, 120, 200]


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.tif"])
def test_exif_rotation_is_applied_once(name):
    upright = Image.fromarray(CLEAN * np.uint8(255)).convert("RGB")
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(name, exif=exif)
    (seen,) = load_pictures([Picture(name)])
    assert np.array_equal(np.asarray(seen)[..., 0] > 127, CLEAN)
    assert picture_size(Picture(name)) == (64, 48)
    assert 0x0112 not in seen.getexif()


def palette(values):
    image = Image.fromarray(values, "P")
    image.putpalette([255, 255, 255, 0, 0, 0])  # grey values would turn it inside out
    return image


def in_colour(*on, off):
    return Image.fromarray(np.where(CLEAN[..., None], np.uint8(on), np.uint8(off)))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("palette.png", palette(CLEAN.astype(np.uint8))),
        ("ones.png", Image.fromarray(CLEAN.astype(np.uint8))),
        ("bits.png", Image.fromarray(CLEAN)),
        ("deep.png", Image.fromarray(CLEAN * np.uint16(256))),
        ("noisy.jpg", Image.fromarray(CLEAN * np.uint8(255))),
        ("blue.png", in_colour(0, 0, 1, off=0)),
        ("opaque.png", in_colour(255, 255, 255, 255, off=(0, 0, 0, 255))),
        ("painted.png", in_colour(0, 0, 0, 200, off=0)),
        ("clear.png", in_colour(255, 255, 255, 255, off=(255, 255, 255, 0))),
        ("mask.tif", Image.fromarray(CLEAN * np.uint8(255))),
    ],
)
def test_masks_as_people_save_them(name, image):
    image.save(name)
    assert np.array_equal(read_mask(MaskFile(name)), CLEAN)
    assert np.array_equal(read_mask(packed(MaskFile(name))), CLEAN)


def test_a_change_map_with_an_unknown_code_is_refused():
    Image.fromarray(CLEAN * np.uint8(255)).save("map.png")
    with pytest.raises(UserError, match=r"map\.png: 255 is no change code"):
        read_map(MaskFile("map.png"))


def test_a_huge_image_is_refused_from_its_header():
    Image.new("L", (1, 1)).save("huge.png")
    data = bytearray(Path("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    for read in (read_image, lambda path: read_mask(MaskFile(path))):
        with pytest.raises(UserError, match=r"huge\.png: 100000 x 100000 is over the limit"):
            read("huge.png")


def test_frames_are_in_the_order_of_their_numbers(tmp_path):
    for name in ("f10.jpg", "f8.jpg", "f9.jpg", "._f8.jpg", ".DS_Store", "Thumbs.db"):
        Path(name).touch()
    assert video_from_folder(tmp_path).names == ("f8.jpg", "f9.jpg", "f10.jpg")


def test_a_sample_spans_the_whole_clip():
    video = Video("clip", 1801, fps=30)
    clip = clip_of(video, sample_positions(video, 8))
    assert (len(clip.frames), clip.positions[0], clip.positions[-1] / clip.fps) == (8, 0, 60)


def test_a_video_cut_short_is_sampled_over_the_frames_that_decode():
    noise = np.random.default_rng(0).integers(0, 255, (40, 64, 64, 3), np.uint8)
    with av.open("clip.mp4", "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("mpeg4", rate=10, width=64, height=64)
        for pixels in [*noise, None]:
            file.mux(stream.encode(None if pixels is None else av.VideoFrame.from_ndarray(pixels)))
    whole = Path("clip.mp4").read_bytes()
    Path("clip.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    video = video_from_file(Path("clip.mp4"))
    assert 8 < video.count < 40
    assert video.fps == pytest.approx(10)
    assert len(load_pictures(clip_of(video, sample_positions(video, 8)).frames)) == 8


@given(st.integers(0, 2**32), st.integers(1, 400), st.sampled_from(["L", "P"]), st.integers(0, 9))
@settings(max_examples=30)
def test_the_fast_png_path_gives_pillows_values(seed, width, mode, level):
    random = np.random.default_rng(seed)
    values = random.integers(0, random.choice([2, 256]), (300, width), np.uint8).cumsum(seed % 2, np.uint8)
    image = Image.fromarray(values)
    if mode == "P":
        image.putpalette(random.bytes(768))
    image.save("any.png", compress_level=level)
    with Image.open("any.png") as opened:
        assert np.array_equal(values_of(opened, "any.png"), values)


@pytest.mark.parametrize("damage", [lambda data: data[:70], lambda data: data[:60] + b"\xff\xff" + data[62:]])
def test_a_damaged_mask_is_refused(damage):
    Image.fromarray(CLEAN * np.uint8(255)).save("mask.png")
    Path("mask.png").write_bytes(damage(Path("mask.png").read_bytes()))
    with pytest.raises(UserError, match=r"mask\.png: not a readable image"):
        read_mask(MaskFile("mask.png"))
