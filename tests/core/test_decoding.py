"""Orientation metadata, TIFF layouts, HEIC and color profiles."""

import subprocess
import sys
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, PngImagePlugin

from sksubrec._core.color_profiles import get_srgb_transform
from sksubrec._core.images import (
    FORMAT_1_OPTIONS,
    PER_IMAGE_OPTIONS,
    compute_pixel_digest,
    photo_digest,
    photo_shape,
    read_export_pixels,
    read_orientation,
    read_photo,
)

CORNERS = np.random.default_rng(0).integers(40, 216, (3, 4, 3), dtype=np.uint8)
PIXELS = np.asarray(Image.fromarray(CORNERS).resize((64, 48), Image.Resampling.BILINEAR))
GRAY = PIXELS[..., 0]
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="%d"/></x:xmpmeta>'
ADOBE_RGB = bytes(imagecodecs.cms_profile("adobergb"))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LINEAR_GRAY = bytes(imagecodecs.cms_profile("gray", gamma=1.0))


def make_exif(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif.tobytes()


def assert_similar(actual, expected, tolerance=3):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(int) - expected).mean() < tolerance


def make_adobe_rgb_image():
    return ImageCms.profileToProfile(Image.fromarray(PIXELS), BytesIO(SRGB), BytesIO(ADOBE_RGB))


def make_cmyk_profile():
    """Return a profile in which all ink is neutral, and only black darkens the paper."""
    lightness = np.indices((2, 2, 2, 2))[3].reshape(-1, 1) * -255 + 255
    table = np.hstack([lightness, np.full((16, 2), 128)]).astype(np.uint8).tobytes()
    identity, curve = (np.eye(3) * 65536).astype(">i4").tobytes(), bytes(range(256))
    tag = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + identity + 4 * curve + table + 3 * curve
    header = (144 + len(tag)).to_bytes(4) + bytes(4) + b"\2\0\0\0prtrCMYKLab " + bytes(12) + b"acsp"
    directory = (1).to_bytes(4) + b"A2B0" + (144).to_bytes(4) + len(tag).to_bytes(4)
    return header.ljust(128, b"\0") + directory + tag


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("suffix", ["jpg", "webp", "tif", "png"])
def test_xmp_orientation_is_ignored(tmp_path, suffix, orientation):
    path, xmp, png_info = tmp_path / f"a.{suffix}", XMP % orientation, PngImagePlugin.PngInfo()
    png_info.add_itxt("XML:com.adobe.xmp", xmp.decode())
    Image.fromarray(PIXELS).save(path, xmp=xmp, tiffinfo={700: xmp}, pnginfo=png_info)
    with Image.open(path) as opened:
        assert opened.getexif()[274] == orientation
        for image in (path, opened, opened):
            assert (read_orientation(image), photo_shape(image)) == (1, (48, 64))
            assert_similar(read_photo(image).pixels, PIXELS)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "tif", "png"])
def test_read_orientation_returns_exif_tag(tmp_path, suffix):
    Image.fromarray(PIXELS).save(path := tmp_path / f"a.{suffix}", exif=make_exif(6), xmp=XMP % 3)
    assert (read_orientation(path), read_orientation(PIXELS)) == (6, 1)


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS * np.uint16(257)], ids=["8-bit", "16-bit"])
def test_png_exif_after_pixel_data_is_applied(tmp_path, monkeypatch, pixels):
    content, chunk = imagecodecs.png_encode(pixels), b"eXIf" + make_exif(6)[6:]
    trailer = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (path := tmp_path / "a.png").write_bytes(content[:-12] + trailer + content[-12:])
    with Image.open(path) as opened:
        for image in (path, opened):
            assert_array_equal(read_photo(image).pixels, np.rot90(PIXELS, -1))
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load", None)
    assert photo_shape(path) == (64, 48)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    "exif", [b"Exif\0\0garbage!", b"Exif\0\0II*\0\xff\xff\0\0", make_exif(6)[:18], make_exif(99)]
)
def test_malformed_exif_is_ignored(tmp_path, suffix, exif):
    Image.fromarray(PIXELS).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert_similar(read_photo(path).pixels, PIXELS)


@pytest.mark.parametrize("subifd_count", [None, 1])
@pytest.mark.parametrize(
    ("pixels", "compression"), [(PIXELS, None), (PIXELS, "jpeg"), (PIXELS * np.uint16(257), None)]
)
def test_tiff_preview_is_skipped(tmp_path, subifd_count, pixels, compression):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        orientation_tag = (274, "H", 1, 6)
        writer.write(
            PIXELS[::8, ::8], subfiletype=1, subifds=subifd_count, extratags=[orientation_tag]
        )
        writer.write(pixels, compression=compression)
    assert photo_shape(path) == (64, 48)
    assert_similar(read_photo(path).pixels, np.rot90(PIXELS, -1))


def test_raw_sensor_data_raises(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.dng") as writer:
        writer.write(PIXELS[::8, ::8], subfiletype=1, subifds=1)
        writer.write(GRAY.astype(np.uint16), photometric="cfa")
    with pytest.raises(ValueError, match=r"a\.dng contains raw sensor data"):
        photo_shape(path)


def test_tiff_of_previews_only_raises(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        for step in (4, 8):
            writer.write(PIXELS[::step, ::step], subfiletype=1)
    with pytest.raises(ValueError, match="only reduced-resolution previews"):
        read_photo(path)


@pytest.mark.parametrize("opacity", [0.2, 0.6])
@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
@pytest.mark.parametrize(("dtype", "maximum"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_premultiplied_alpha_is_applied_once(tmp_path, dtype, maximum, photometric, opacity):
    color = PIXELS if photometric == "rgb" else GRAY[..., None]
    values = np.dstack([color / 255, np.ones(GRAY.shape)]) * opacity * maximum
    values = values.round(6 if dtype == "f4" else 0).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric=photometric, extrasamples=[1])
    expected = np.broadcast_to(color * opacity + 255 * (1 - opacity), PIXELS.shape)
    assert_allclose(
        read_photo(tmp_path / "a.tif", options=PER_IMAGE_OPTIONS).pixels, expected, atol=2
    )


@pytest.mark.parametrize(("dtype", "maximum"), [("u2", 4095), ("u2", 65535), ("f4", 1)])
def test_inverting_lut_is_applied_at_any_bit_depth(tmp_path, dtype, maximum):
    values = (GRAY / 255 * maximum).astype(dtype)
    tifffile.imwrite(path := tmp_path / "a.tif", values, photometric="miniswhite")
    with Image.open(path) as opened:
        for image in (path, opened):
            pixels = read_photo(image, options=PER_IMAGE_OPTIONS).pixels
            assert_array_equal(pixels[..., 0], 255 - GRAY)


@pytest.mark.parametrize(
    ("mode", "values"),
    [("RGB", PIXELS), ("RGB;16", PIXELS * np.uint16(257)), ("I;16", GRAY * np.uint16(257))],
)
def test_heic_is_read_at_8_and_10_bits(tmp_path, mode, values):
    pillow_heif.from_bytes(mode, (64, 48), values.tobytes()).save(tmp_path / "a.heic", quality=95)
    expected = PIXELS if values.ndim == 3 else np.dstack([GRAY] * 3)
    assert_similar(read_photo(tmp_path / "a.heic").pixels, expected)


def test_heic_orientation_is_applied_once(tmp_path):
    path = tmp_path / "a.heic"
    pillow_heif.encode("RGB", (64, 48), PIXELS.tobytes(), path, exif=make_exif(6), quality=95)
    assert photo_shape(path) == (64, 48)
    assert_similar(read_photo(path).pixels, np.rot90(PIXELS, -1))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"a\.heic .*damaged"):
        read_photo(path)


def test_new_process_imports_heic_decoder_on_demand(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(PIXELS)).save(tmp_path / "a.heic")
    program = (
        "import sys; from sksubrec._core.images import read_photo\n"
        "print('pillow_heif' in sys.modules, read_photo(sys.argv[1]).shape)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "a.heic"], text=True
    )
    assert output.strip() == "False (48, 64)"


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp"])
@pytest.mark.parametrize("max_side", [None, 32])
def test_color_profile_is_converted_to_srgb(tmp_path, suffix, max_side):
    path = tmp_path / f"a.{suffix}"
    make_adobe_rgb_image().save(path, icc_profile=ADOBE_RGB, quality=100, subsampling=0, lossless=1)
    expected = read_photo(PIXELS, max_side).pixels
    assert_similar(read_photo(path, max_side).pixels, expected, 1.5)
    ignored = read_photo(path, max_side, options=FORMAT_1_OPTIONS).pixels
    assert np.abs(ignored.astype(int) - expected).mean() > 3


def test_color_profile_of_16_bit_tiff_is_converted(tmp_path):
    values = np.asarray(make_adobe_rgb_image()) * np.uint16(257)
    tifffile.imwrite(tmp_path / "a.tif", values, iccprofile=ADOBE_RGB)
    assert_similar(read_photo(tmp_path / "a.tif").pixels, PIXELS, 1)


@pytest.mark.parametrize("profile", [SRGB, b"garbage", ADOBE_RGB[:150], LINEAR_GRAY])
def test_srgb_invalid_and_mismatched_profiles_are_skipped(tmp_path, profile):
    Image.fromarray(PIXELS).save(tmp_path / "a.png", icc_profile=profile)
    assert get_srgb_transform(profile, "RGB") is None
    assert_array_equal(read_photo(tmp_path / "a.png").pixels, PIXELS)


def test_export_keeps_rgb_pixels_and_profile(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png", icc_profile=ADOBE_RGB)
    pixels, profile = read_export_pixels(tmp_path / "a.png", PER_IMAGE_OPTIONS)
    assert_array_equal(pixels, PIXELS)
    assert profile == ADOBE_RGB


@pytest.mark.parametrize(
    ("mode", "color", "profile", "expected"),
    [("L", 55, LINEAR_GRAY, 128), ("CMYK", (200, 0, 0, 0), make_cmyk_profile(), 255)],
    ids=["gray", "CMYK"],
)
def test_gray_and_cmyk_profiles_are_converted(tmp_path, mode, color, profile, expected):
    Image.new(mode, (8, 8), color).save(path := tmp_path / "a.tif", icc_profile=profile)
    pixels, exported_profile = read_export_pixels(path, FORMAT_1_OPTIONS)
    assert exported_profile is None
    assert_allclose(pixels, np.full((8, 8, 3), expected), atol=1)
    assert_array_equal(read_photo(path).pixels, pixels)
    assert read_photo(path, options=FORMAT_1_OPTIONS).pixels[0, 0, 0] == 55


def test_profile_changes_cache_digest_but_not_pixel_digest():
    tagged = Image.fromarray(PIXELS)
    tagged.info["icc_profile"] = ADOBE_RGB
    assert photo_digest(tagged) != photo_digest(PIXELS)
    assert compute_pixel_digest(tagged) == compute_pixel_digest(PIXELS)


def test_pixel_digest_matches_format_1():
    gradient = np.arange(0, 4096, 16, dtype=np.uint16).reshape(16, 16)
    assert compute_pixel_digest(gradient) == "a8ea48fac115ddd2079ba323ff512e9f"
