import os
import pickle
import re
import struct
import tracemalloc
import warnings
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, JpegImagePlugin

from sksubrec._core.images import (
    PER_IMAGE_OPTIONS,
    photo_digest,
    photo_shape,
    read_photo,
    working_shape,
)
from sksubrec._core.sample import Sample

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

CLEAN = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
CLEAN.flags.writeable = False
GREY = CLEAN[..., 0]
GREY_AS_RGB = np.dstack([GREY] * 3)


def read_per_image(image, max_side=None):
    return read_photo(image, max_side, options=PER_IMAGE_OPTIONS)


def smooth(height, width):
    return Image.fromarray(CLEAN[:3, :4]).resize((width, height), Image.Resampling.BILINEAR)


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


def exif_with(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def write_deep(path, pixels):
    (tifffile if path.suffix == ".tif" else imagecodecs).imwrite(path, pixels)


def deepened(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def png_header(width, height):
    """A PNG file that ends where its pixels should start."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r%b%b\0\0\0\1IDAT" % (header, zlib.crc32(header).to_bytes(4))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.png", {}),
        ("a.bmp", {}),
        ("a.tif", {"compression": "tiff_lzw"}),
        ("a.webp", {"lossless": True}),
        ("a.gif", {}),
        ("png inside.jpg", {"format": "PNG"}),
        ("Кошка 猫.PNG", {}),
    ],
)
def test_lossless_files_give_the_clean_pixels(tmp_path, name, options):
    Image.fromarray(CLEAN).save(tmp_path / name, **options)
    for image in (tmp_path / name, str(tmp_path / name), Sample(tmp_path / name)):
        assert_array_equal(read_photo(image).pixels, CLEAN)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "a.png"),
        ("LA", "a.png"),
        ("1", "a.png"),
        ("P", "a.png"),
        ("RGBA", "a.png"),
        ("CMYK", "a.tif"),
    ],
)
def test_every_mode_shows_its_colours(tmp_path, mode, name):
    image = Image.fromarray(CLEAN).convert(mode)
    image.save(tmp_path / name)
    assert_array_equal(read_photo(tmp_path / name).pixels, image.convert("RGB"))
    assert_array_equal(read_photo(image).pixels, image.convert("RGB"))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_files_keep_their_colours(tmp_path, mode):
    smooth(60, 80).convert(mode).save(tmp_path / "a.JPG", quality=95)
    assert difference(read_photo(tmp_path / "a.JPG").pixels, np.asarray(smooth(60, 80))) < 3


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(tmp_path, name, orientation):
    stored = smooth(48, 64)
    stored.save(tmp_path / name, exif=exif_with(orientation), quality=100)
    stored.info["exif"] = exif_with(orientation).tobytes()
    upright = np.asarray(ImageOps.exif_transpose(stored))
    with Image.open(tmp_path / name) as opened:
        assert photo_shape(opened) == upright.shape[:2]
        # The second reading of the open image shows that the first left it as it was.
        for image in (tmp_path / name, opened, opened, pickle.loads(pickle.dumps(stored))):
            assert difference(read_photo(image).pixels, upright) < 4
            assert photo_shape(image) == read_photo(image, 32).shape == upright.shape[:2]


def test_a_deep_tiff_is_turned_upright(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", deepened(CLEAN, 16), extratags=[(274, "H", 1, 6)])
    assert_array_equal(read_photo(tmp_path / "a.tif").pixels, np.rot90(CLEAN, -1))
    assert photo_shape(tmp_path / "a.tif") == (16, 12)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_16_bit_files_are_scaled_by_the_bits_in_use(tmp_path, name, bits):
    for pixels, expected in [(CLEAN, CLEAN), (GREY, GREY_AS_RGB)]:
        write_deep(tmp_path / name, deepened(pixels, bits))
        assert_array_equal(read_per_image(tmp_path / name).pixels, expected)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ((CLEAN / 255).astype(np.float32), {}),
        (CLEAN.astype(np.float64), {}),
        (CLEAN.astype(np.uint32), {"bigtiff": True}),
        (deepened(CLEAN, 12), {"byteorder": ">", "compression": "lzw"}),
        (np.moveaxis(deepened(CLEAN, 16), 2, 0), {"planarconfig": "separate"}),
        (deepened(np.dstack([CLEAN, GREY]), 16), {"extrasamples": ["unspecified"]}),
    ],
)
def test_tiff_layouts_give_the_clean_pixels(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", **options)
    assert_array_equal(read_per_image(tmp_path / "a.tif").pixels, CLEAN)


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_deep_pil_images_are_not_clipped_to_white(dtype):
    image = Image.fromarray(deepened(GREY, 12).astype(dtype))
    assert_array_equal(read_per_image(image).pixels, GREY_AS_RGB)


def test_a_tiff_may_have_a_thumbnail_but_not_a_second_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(CLEAN)
        tiff.write(CLEAN[::2, ::2], subfiletype=1)
    assert_array_equal(read_photo(tmp_path / "a.tif").pixels, CLEAN)
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([GREY] * 5))
    with pytest.raises(ValueError, match=r"stack\.tif is a TIFF of 5 pages"):
        read_photo(tmp_path / "stack.tif")


def test_a_deep_cmyk_tiff_is_not_taken_for_rgba(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((8, 8, 4), np.uint16), photometric="separated")
    with pytest.raises(ValueError, match=r"a\.tif .* 4 channels as SEPARATED"):
        read_photo(tmp_path / "a.tif")


def test_a_photo_that_stores_white_as_0_is_read_as_it_is_shown(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", 255 - GREY, photometric="miniswhite")
    assert_array_equal(read_photo(tmp_path / "a.tif").pixels, GREY_AS_RGB)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"photometric": "minisblack", "planarconfig": "contig"}, "3 channels as .*MINISBLACK"),
        ({"compression": "jpeg2000"}, "JPEG2000"),
    ],
)
def test_a_sound_tiff_that_is_not_read_is_not_called_damaged(tmp_path, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", CLEAN, **options)
    with pytest.raises(ValueError, match=rf"a\.tif is a TIFF whose layout .*{cause}"):
        read_photo(tmp_path / "a.tif")


def test_an_animation_gives_its_first_frame(tmp_path):
    Image.fromarray(CLEAN).save(
        tmp_path / "a.gif", save_all=True, append_images=[Image.fromarray(~CLEAN)]
    )
    assert_array_equal(read_photo(tmp_path / "a.gif").pixels, CLEAN)


@pytest.mark.parametrize(
    ("white", "opaque", "hidden", "dtype"),
    [(255, 255, 7, np.uint8), (4095, 65535, 65535, np.uint16), (1, 1, np.nan, float)],
)
def test_what_lies_under_transparent_pixels_does_not_show(white, opaque, hidden, dtype):
    rgba = np.dstack([CLEAN / 255 * white, np.full(GREY.shape, opaque)])
    rgba[:4] = hidden, hidden, hidden, 0
    rgba[4] = 0, 0, 0, 0.2 * opaque
    expected = CLEAN.copy()
    expected[:4], expected[4] = 255, 204
    assert_array_equal(read_per_image(rgba.round(6).astype(dtype)).pixels, expected)


@pytest.mark.parametrize(("mode", "name"), [("P", "a.gif"), ("P", "a.png"), ("L", "a.png")])
def test_a_transparent_colour_shows_as_white(tmp_path, mode, name):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, transparency=int(GREY[0, 0]))
    expected = np.where(GREY[0, 0] == GREY_AS_RGB, 255, GREY_AS_RGB)
    assert_array_equal(read_photo(tmp_path / name).pixels, expected)


@seeded
@given(
    pixels=arrays(np.uint8, st.tuples(st.integers(5, 20), st.integers(1, 20), st.just(3))),
    form=st.sampled_from(["u1", "i2", ">u2", "i8", "u8", "f2", "f4", ">f8", "f2/", "f4/", "f8/"]),
    layout=st.sampled_from([np.copy, np.asfortranarray, lambda a: a[::-1].repeat(2, 1)[::-1, ::2]]),
    max_side=st.sampled_from([None, 16, 300]),
)
def test_dtype_scale_and_layout_do_not_matter(pixels, form, layout, max_side):
    pixels[0, 0, 0] = max(pixels[0, 0, 0], 2)  # Floats that peak at 1 are on the unit scale.
    array = layout((pixels / 255 if form.endswith("/") else pixels).astype(form.rstrip("/")))
    array.flags.writeable = False
    photo = read_per_image(array, max_side)
    assert_array_equal(photo.pixels, read_photo(pixels, max_side).pixels, strict=True)
    assert photo.pixels.shape == (*working_shape(pixels.shape[:2], max_side), 3)
    assert photo.pixels.flags.c_contiguous
    assert not np.shares_memory(photo.pixels, array)


@pytest.mark.parametrize("white", [1, 255])
def test_floats_slightly_out_of_range_are_clipped(white):
    photo = read_photo(white * np.array([[-0.1, 0.2, 1.1]]))
    assert photo.pixels[0, :, 0].tolist() == [0, 51, 255]


def test_a_bool_photo_is_black_and_white():
    assert read_photo(np.array([[False, True]])).pixels[0, :, 0].tolist() == [0, 255]


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [
        (np.array([[0.5, np.nan]]), ValueError, "NaN or infinity"),
        (np.array([[0.5, -np.inf]]), ValueError, "NaN or infinity"),
        (np.array([[-1.0, 1.0]]), ValueError, "from -1 to 1"),
        (np.array([[-2.1, 2.6]]), ValueError, "mean subtraction"),
        (np.array([[-120.0, 150.0]]), ValueError, "mean subtraction"),
        (np.array([[0.0, 3.7]]), ValueError, "black and white are unknown"),
        (np.array([[-5, 100]]), ValueError, "black and white are unknown"),
        (np.array([[0, 70_000]]), ValueError, "black and white are unknown"),
        (np.moveaxis(CLEAN, 2, 0), ValueError, "channels first"),
        (np.zeros((8, 8, 5)), ValueError, "1 to 4 channels"),
        (np.zeros(8), ValueError, r"shape \(8,\)"),
        (CLEAN[None], ValueError, r"shape \(1, 12, 16, 3\)"),
        (np.zeros((0, 8, 3)), ValueError, "no pixels"),
        (np.broadcast_to(np.uint8(0), (14_000, 14_000)), ValueError, "178 megapixels"),
        (np.zeros((8, 8), complex), TypeError, "complex"),
        ([[0, 1]], TypeError, "list"),
    ],
)
def test_bad_arrays_are_named_with_the_cause(image, error, message):
    with pytest.raises(error, match=rf"X\[3\] .*{message}"):
        read_photo(image, name="X[3]")


@pytest.mark.parametrize("reader", [read_photo, photo_shape, photo_digest])
def test_missing_and_empty_files_are_named(tmp_path, reader):
    with pytest.raises(FileNotFoundError, match=r"a\.jpg does not exist"):
        reader(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").touch()
    with pytest.raises(ValueError, match=r"a\.jpg is an empty file"):
        reader(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match="load_folder"):
        reader(tmp_path)


def test_a_file_that_is_no_image_is_named(tmp_path):
    (tmp_path / "a.jpg").write_text("<html>404</html>")
    with pytest.raises(ValueError, match=r"a\.jpg is not an image"):
        read_photo(tmp_path / "a.jpg")


def test_a_pil_image_whose_file_was_closed_gets_advice(tmp_path):
    Image.fromarray(CLEAN).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        pass
    with pytest.raises(ValueError, match=r"call load\(\)"):
        read_photo(image)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", ["a.jpg", "a.png", "a.gif", "a.webp", "a.bmp", "a.tif", "deep.png", "deep.tif"]
)
def test_a_file_cut_anywhere_is_an_error_or_still_whole(tmp_path, name):
    path = tmp_path / name
    if name.startswith("deep"):
        write_deep(path, deepened(CLEAN, 16))
    else:
        Image.fromarray(CLEAN).save(path)
    content, whole = path.read_bytes(), read_photo(path).pixels
    messages = []
    for length in np.random.default_rng(0).integers(1, len(content), 40):
        path.write_bytes(content[:length])
        try:
            assert_array_equal(read_photo(path).pixels, whole)
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 30
    assert all(re.match(f"{re.escape(str(path))} .*damaged", message) for message in messages)


@pytest.mark.parametrize("reader", [read_photo, photo_shape])
def test_a_photo_past_the_limit_is_refused_from_its_header(tmp_path, reader):
    (tmp_path / "a.png").write_bytes(png_header(14_000, 13_000))
    with pytest.raises(ValueError, match=r"a\.png has more than 178 megapixels"):
        reader(tmp_path / "a.png")


def test_the_shape_of_a_108_megapixel_photo_takes_no_pixels_and_gives_no_warning(tmp_path):
    (tmp_path / "a.png").write_bytes(png_header(12_000, 9_000))
    with warnings.catch_warnings(action="error"):
        assert photo_shape(tmp_path / "a.png") == (9_000, 12_000)


@pytest.mark.parametrize(
    ("shape", "max_side", "expected"),
    [
        ((200, 300), 300, (200, 300)),
        ((200, 300), 500, (200, 300)),
        ((4000, 6000), 300, (200, 300)),
        ((8, 8), 300, (128, 128)),
        ((8, 4), 100, (100, 50)),
        ((20, 5000), 300, (32, 300)),
        ((20, 5000), None, (20, 5000)),
    ],
)
def test_working_shape(shape, max_side, expected):
    assert working_shape(shape, max_side) == expected


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (20, 5000), (5000, 20)])
def test_blank_photos_of_odd_sizes_stay_blank(shape):
    photo = read_photo(np.full(shape, 90, np.uint8), 300)
    assert photo.shape == shape
    assert_array_equal(photo.pixels, np.full((*working_shape(shape, 300), 3), 90))


def test_shrinking_averages_fine_detail():
    stripes = np.resize(np.uint8([0, 254]), (900, 900))
    assert np.abs(read_photo(stripes, 128).pixels - 127.0).max() < 10


def test_a_jpeg_at_working_size_equals_its_array(tmp_path):
    smooth(200, 300).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        assert_array_equal(read_photo(tmp_path / "a.jpg", 300).pixels, image)


def test_a_big_jpeg_is_decoded_small_but_an_open_one_is_left_alone(tmp_path, monkeypatch):
    smooth(801, 1603).save(tmp_path / "a.jpg", exif=exif_with(6))
    draft, sizes = JpegImagePlugin.JpegImageFile.draft, []

    def spy(image, *args):
        draft(image, *args)
        sizes.append(image.size)

    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "draft", spy)
    with Image.open(tmp_path / "a.jpg") as opened:
        fast, plain = read_photo(tmp_path / "a.jpg", 200), read_photo(opened, 200)
    assert sizes == [(201, 101)]
    assert fast.shape == plain.shape == (1603, 801)
    assert difference(fast.pixels, plain.pixels) < 2


def test_24_megapixels_of_floats_are_never_copied_whole():
    photo = np.broadcast_to(np.linspace(0, 1, 18_000).reshape(6000, 3), (4000, 6000, 3))
    tracemalloc.start()
    try:
        read_photo(photo, 300)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200e6


def test_a_digest_follows_a_files_content_not_its_name_or_date(tmp_path):
    first, second = tmp_path / "a.bmp", tmp_path / "b.bmp"
    for path in (first, second):
        Image.fromarray(CLEAN).save(path)
    assert photo_digest(first) == photo_digest(Sample(second, "mask.png"))
    before = second.stat()
    Image.fromarray(~CLEAN).save(second)
    os.utime(second, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert photo_digest(first) != photo_digest(second)


def test_a_digest_covers_all_that_changes_the_pixels():
    images = [Image.fromarray(GREY).convert("P") for _ in range(4)]
    images[1].putpalette(bytes(range(256)) * 3)
    images[2].info["transparency"] = int(GREY[0, 0])
    images[3].info["exif"] = exif_with(3).tobytes()
    edited = CLEAN.copy()
    edited[-1, -1, -1] ^= 1
    photos = [*images, GREY, CLEAN, edited, CLEAN.reshape(16, 12, 3), CLEAN.view(np.int8)]
    assert len({photo_digest(photo) for photo in photos}) == len(photos)
    assert photo_digest(np.asfortranarray(CLEAN)) == photo_digest(CLEAN)


def test_real_photos_in_every_orientation_agree(data_dir):
    folder = data_dir / "formats" / "exif-orientation"
    upright = read_photo(folder / "Landscape_1.jpg", 200)
    for orientation in range(9):
        photo = read_photo(folder / f"Landscape_{orientation}.jpg", 200)
        assert photo.shape == upright.shape
        assert difference(photo.pixels, upright.pixels) < 3


def test_pngsuite_looks_as_it_does_over_white(data_dir):
    paths = sorted((data_dir / "formats" / "pngsuite").glob("*.png"))
    assert paths
    for path in paths:
        with Image.open(path) as image:
            if image.mode.startswith("I"):
                expected = np.dstack([np.asarray(image) / 257] * 3)
            else:
                white = Image.new("RGBA", image.size, "white")
                expected = np.asarray(Image.alpha_composite(white, image.convert("RGBA")))[..., :3]
        assert difference(read_photo(path).pixels, expected) < 1, path.name
