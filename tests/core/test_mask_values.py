"""Label images, palettes, selected values and polarity."""

import pickle
from io import BytesIO

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageFilter

from sksubrec import Sample, SegmentProposer, SelectedValuesMask
from sksubrec._core.masks import decode_mask, looks_inverted, measure_border_coverage

SHAPE = (64, 80)
WHITE, GRAY, BLACK, RED, NAVY = (255,) * 3, (128,) * 3, (0,) * 3, (255, 0, 0), (0, 0, 128)


def make_disk(row, column, radius):
    rows, columns = np.indices(SHAPE)
    return np.hypot(rows - row, columns - column) < radius


DISK, SMALL_DISK = make_disk(30, 30, 15), make_disk(50, 70, 5)
RING = make_disk(30, 30, 18) & ~DISK


def make_gray_image(mask):
    return Image.fromarray(mask * np.uint8(255))


def make_palette_image(indices, colors):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([value for i in range(max(colors) + 1) for value in colors.get(i, BLACK)])
    return image


def reopen_image(image, file_format, **options):
    image.save(file := BytesIO(), file_format, **options)
    return Image.open(file)


def select_values(source, values):
    return decode_mask(SelectedValuesMask(source, values))


def fit_masks(masks, **parameters):
    X = [Sample(np.zeros(SHAPE, np.uint8), mask) for mask in masks]
    return SegmentProposer(**parameters).fit(X, np.arange(len(X)) % 2)


@pytest.mark.parametrize("max_size", [1, 2, 4, 12])
@pytest.mark.parametrize("value_count", [4, 200], ids=["classes", "instances"])
def test_label_image_raises_and_nonzero_gives_union(max_size, value_count):
    rng = np.random.default_rng(0)
    for object_count in (2, 3, 5, 10, 30, 100) * 5:
        values = rng.choice(np.arange(1, 256), value_count, replace=False)
        labels = DISK * values.max() * rng.integers(2)
        for value in np.resize(values, object_count):
            (row, column), (height, width) = rng.integers(5, 55, 2), rng.integers(max_size, size=2)
            labels[row : row + height + 1, column : column + width + 1] = value
        assert_array_equal(select_values(labels, "nonzero").object, labels > 0)
        if len(np.unique(labels)) > 2:
            with pytest.raises(ValueError, match=r"mask_values='nonzero'.* --mask-values nonzero"):
                decode_mask(labels)


@pytest.mark.parametrize("values", [(4, 110, 117), (1, 254, 255), (2, 60000, 65535)])
@pytest.mark.parametrize(
    "small_object", [SMALL_DISK, make_disk(30, 48, 1)], ids=["far", "touching"]
)
def test_labels_near_zero_and_maximum_are_not_noise(values, small_object):
    with pytest.raises(ValueError, match="mask_values"):
        decode_mask(np.select([small_object, RING, DISK], values))


@pytest.mark.parametrize("file_format", ["WEBP", "JPEG"])
def test_dim_label_in_compressed_file_raises(tmp_path, file_format):
    labels = Image.fromarray(np.uint8(117 * DISK + 6 * make_disk(52, 70, 9)))
    labels.save(tmp_path / "mask", file_format, lossless=True, quality=95)
    with pytest.raises(ValueError, match="mask_values"):
        decode_mask(tmp_path / "mask")


@pytest.mark.parametrize("resampling", ["BOX", "BILINEAR", "BICUBIC", "LANCZOS"])
@pytest.mark.parametrize("size", [(27, 21), (190, 150)])
def test_resampled_mask_is_thresholded(resampling, size):
    resized = np.asarray(make_gray_image(DISK).resize(size, Image.Resampling[resampling]))
    assert_array_equal(decode_mask(resized).object, resized > 127)


@pytest.mark.parametrize(
    ("file_format", "quality"), [("JPEG", 90), ("JPEG", 95), ("JPEG", 98), ("WEBP", 95)]
)
@pytest.mark.parametrize("expected", [DISK, np.pad(np.ones((37, 45), bool), (13, 22))])
def test_array_of_high_quality_lossy_file_is_thresholded(file_format, quality, expected):
    array = np.asarray(reopen_image(make_gray_image(expected), file_format, quality=quality))
    assert_array_equal(decode_mask(array).object, expected)


def test_real_brush_masks_are_thresholded_and_not_inverted(data_dir):
    paths = sorted((data_dir / "magnetic-tiles").rglob("*.png"))
    assert paths
    for path in paths:
        with Image.open(path) as image:
            values = np.asarray(image.convert("L"))
        mask = decode_mask(path)
        assert mask.object[values > 127].all()
        assert not mask.object[values < 100].any()
        assert not measure_border_coverage(path, mask)


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "TIFF", "BMP"])
@pytest.mark.parametrize("is_object_first", [False, True])
@pytest.mark.parametrize("colors", [(GRAY, WHITE), (NAVY, WHITE), (GRAY, RED), (BLACK, RED)])
def test_two_color_palette_is_never_inverted(file_format, is_object_first, colors):
    palette = dict(enumerate(colors[::-1] if is_object_first else colors))
    image = reopen_image(make_palette_image(DISK ^ is_object_first, palette), file_format)
    if colors[0] == BLACK and not is_object_first:
        assert_array_equal(decode_mask(image).object, DISK)
    else:
        with pytest.raises(ValueError, match="--mask-values"):
            decode_mask(image)
    if colors[0] == BLACK:
        assert_array_equal(select_values(image, "nonzero").object, DISK)


def test_gray_palette_without_index_0_raises():
    image = Image.fromarray(np.uint8(np.where(DISK, 255, 128))).convert("P")
    with pytest.raises(ValueError, match="128, 255"):
        decode_mask(image)
    assert_array_equal(select_values(image, [255]).object, DISK)


def test_transparent_index_255_is_background():
    image = reopen_image(make_palette_image(255 * ~DISK, {255: WHITE}), "PNG", transparency=255)
    assert_array_equal(decode_mask(image).object, DISK)


def test_gray_png_palette_is_selected_by_index():
    colors = {index: (50 * index,) * 3 for index in range(4)}
    image = reopen_image(make_palette_image(DISK + 2 * RING + 3 * SMALL_DISK, colors), "PNG")
    with pytest.raises(ValueError, match="0, 1, 2, 3"):
        decode_mask(image)
    assert_array_equal(select_values(image, [2]).object, RING)


def test_labels_with_identical_palette_colors_are_kept():
    image = make_palette_image(DISK + 2 * RING + 3 * SMALL_DISK, {3: BLACK})
    with pytest.raises(ValueError, match="0, 1, 2, 3"):
        decode_mask(image)
    assert_array_equal(select_values(image, [1, 3]).object, DISK | SMALL_DISK)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_imagej_mask_with_inverting_lut_uses_stored_values(tmp_path, dtype):
    options = {"photometric": "miniswhite", "description": "ImageJ=1.54f\n", "metadata": None}
    tifffile.imwrite(
        path := tmp_path / "a.tif", (255 * DISK).astype(dtype), software=False, **options
    )
    assert_array_equal(decode_mask(path).object, DISK)
    assert_array_equal(select_values(path, [255]).object, DISK)


@pytest.mark.parametrize("photometric", [0, 1])
def test_group_4_mask_is_read_as_displayed(tmp_path, photometric):
    path = tmp_path / "a.tif"
    Image.fromarray(DISK).save(path, compression="group4", tiffinfo={262: photometric})
    assert tifffile.TiffFile(BytesIO(path.read_bytes())).pages.first.photometric == photometric
    assert_array_equal(decode_mask(path).object, DISK)
    assert_array_equal(select_values(path, [1]).object, DISK)
    assert_array_equal(select_values(path, [0]).object, ~DISK)


@pytest.mark.parametrize("file_format", ["PNG", "GIF", "TIFF"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [("nonzero", DISK | RING | SMALL_DISK), ([7, 200], DISK | SMALL_DISK), ([2], DISK & False)],
)
def test_selected_values_are_stored_gray_values(file_format, values, expected):
    labels = Image.fromarray(np.uint8(7 * DISK + 100 * RING + 200 * SMALL_DISK))
    assert_array_equal(select_values(reopen_image(labels, file_format), values).object, expected)


@pytest.mark.parametrize("file_format", ["PNG", "GIF", "JPEG"])
@pytest.mark.parametrize("blur_radius", [0, 1])
def test_value_0_selects_black_object_on_white(file_format, blur_radius):
    image = make_gray_image(~DISK).filter(ImageFilter.GaussianBlur(blur_radius))
    actual = select_values(reopen_image(image, file_format), [0]).object
    assert np.sum(actual != DISK) <= 0.02 * DISK.sum() * blur_radius


def test_nonzero_ignores_jpeg_ringing():
    image = reopen_image(make_gray_image(DISK), "JPEG")
    assert_array_equal(select_values(image, "nonzero").object, DISK)


def test_voc_void_stays_void():
    colors = {3: RED, 15: NAVY, 255: (224, 224, 192)}
    image = make_palette_image(15 * DISK + 3 * SMALL_DISK + 255 * RING, colors)
    for source, values, expected in [
        (image, [15], DISK),
        (image, "nonzero", DISK | SMALL_DISK),
        (image.convert("RGB"), "nonzero", DISK | SMALL_DISK),
    ]:
        assert_array_equal(select_values(source, values).object, expected)
        assert_array_equal(select_values(source, values).void, RING)
    with pytest.raises(ValueError, match="color-coded"):
        select_values(image.convert("RGB"), [15])


@pytest.mark.parametrize("values", ["all", [], [1.5], None])
def test_invalid_values_raise(values):
    with pytest.raises(ValueError, match="must be 'nonzero' or one or more integers"):
        SelectedValuesMask(DISK, values)


def test_selected_values_mask_is_picklable_and_follows_file_edits(tmp_path):
    mask = pickle.loads(pickle.dumps(SelectedValuesMask(tmp_path / "a.png", [255])))
    for expected in (DISK, RING):
        make_gray_image(expected).save(tmp_path / "a.png")
        assert_array_equal(mask, expected)


@pytest.mark.parametrize(
    "masks",
    [
        pytest.param([DISK, ~DISK * np.uint8(255), DISK, DISK], id="one mask"),
        pytest.param([~make_disk(0, 40, 12), ~make_disk(64, 30, 30)], id="object on the border"),
        pytest.param([~make_disk(0, 0, 30)] * 2, id="object in a corner"),
    ],
)
def test_inverted_masks_raise_at_fit(masks):
    with pytest.raises(ValueError, match=r"look inverted.*X\[1\].*--mask-values 0"):
        fit_masks(masks)


@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(DISK | True, id="whole frame"),
        pytest.param(make_disk(32, 40, 48), id="close-up"),
        pytest.param(np.indices(SHAPE)[0] > 10, id="band"),
        pytest.param(SelectedValuesMask(~DISK, "nonzero"), id="selected values"),
    ],
)
def test_large_or_explicit_masks_pass_fit(mask):
    assert hasattr(fit_masks([mask] * 2), "model_")
    assert not looks_inverted(mask, decode_mask(mask))


def test_mask_inverted_after_cached_fit_raises(tmp_path):
    make_gray_image(DISK).save(path := tmp_path / "a.png")
    fit_masks([path] * 2, memory=tmp_path).transform([np.zeros(SHAPE, np.uint8)])
    make_gray_image(~DISK).save(path)
    for _ in range(2):
        with pytest.raises(ValueError, match=r"look inverted.*a\.png"):
            fit_masks([path] * 2, memory=tmp_path)


def test_boolean_arrays_are_inverted_only_as_a_majority():
    assert hasattr(fit_masks([DISK, ~DISK]), "model_")
    with pytest.raises(ValueError, match="2 of 3 masks look inverted"):
        fit_masks([DISK, ~DISK, ~DISK])
