import io

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from PIL import Image, ImageFilter

from sksubrec._core.images import photo_shape
from sksubrec._core.masks import LazyMask, Mask, decode_mask, read_mask
from sksubrec._core.sample import Sample

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)

ROWS, COLUMNS = np.indices((90, 120))
RADIUS = np.hypot(ROWS - 40, COLUMNS - 50)
DISC = RADIUS < 25
RING = ~DISC & (RADIUS < 28)
BLOB = np.hypot(ROWS - 70, COLUMNS - 100) < 12
TEXTURE = np.random.default_rng(0).integers(0, 256, (90, 120, 3), dtype=np.uint8)


def grey(mask):
    return Image.fromarray(mask * np.uint8(255))


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return Image.open(file)


def paletted(indices, colours):
    palette = np.zeros((256, 3), np.uint8)
    palette[list(colours)] = list(colours.values())
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette.tobytes())
    return image


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


FORMS = {
    "bool": lambda m: m,
    "0/1": lambda m: m.astype(np.int64),
    "0/255": lambda m: m * np.uint8(255),
    "one label": lambda m: m * np.uint16(1500),
    "float": lambda m: m.astype(np.float32),
    "one channel": lambda m: m[..., None],
    "Fortran": np.asfortranarray,
    "white": lambda m: m[..., None] * np.uint8([255, 255, 255]),
    "blue": lambda m: m[..., None] * np.uint8([0, 0, 1]),
    "opaque": lambda m: grey(m).convert("RGBA"),
    "alpha over black": lambda m: m[..., None] * np.uint8([0, 0, 0, 255]),
    "alpha over white": lambda m: np.dstack([np.full(m.shape, 255), 255 * m]),
    "translucent paint": lambda m: m[..., None] * np.uint8([255, 0, 0, 100]),
    "1-bit": lambda m: saved(Image.fromarray(m), "PNG"),
    "palette 0/255": lambda m: saved(grey(m).convert("P"), "PNG"),
    "palette 0/1": lambda m: saved(paletted(m, {1: (128, 0, 0)}), "PNG"),
    "palette on white": lambda m: saved(paletted(m, {0: (255, 255, 255), 1: (0, 0, 128)}), "PNG"),
    "nothing masked": np.ma.masked_array,
}


@pytest.mark.parametrize("form", FORMS)
@seeded
@given(truth=arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=5, max_side=12)))
def test_every_form_of_a_mask_gives_it_back(form, truth):
    # A layer that is painted all over cannot be told from an opaque image.
    truth[0, 0] &= "alpha" not in form
    truth.flags.writeable = False
    mask = decode_mask(FORMS[form](truth))
    assert_array_equal(mask.object, truth, strict=True)
    assert mask.void is None
    assert mask.object.flags.c_contiguous
    assert not np.shares_memory(mask.object, truth)


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp", "a.tif", "a.jpg", "a.webp"])
def test_mask_files_give_the_mask_back(tmp_path, name):
    grey(DISC).save(tmp_path / name)
    assert_array_equal(decode_mask(tmp_path / name).object, DISC)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        pytest.param(DISC, {}, id="tifffile"),
        pytest.param(
            DISC * np.uint8(255),
            {"software": False, "metadata": None, "description": "ImageJ=1.54f\n"},
            id="ImageJ with an inverting table",
        ),
    ],
)
def test_a_tiff_that_shows_its_nonzero_values_black_is_read_by_them(tmp_path, values, options):
    tifffile.imwrite(path := tmp_path / "a.tif", values, photometric="miniswhite", **options)
    with Image.open(path) as image:
        for mask in (path, image):
            assert_array_equal(decode_mask(mask).object, DISC)


def test_such_a_tiff_from_another_program_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DISC, photometric="miniswhite", software="Scanner")
    with pytest.raises(ValueError, match=r"a\.tif .* stores white as 0, so either color"):
        decode_mask(tmp_path / "a.tif")


def test_a_cut_out_photo_is_read_by_its_alpha():
    assert_array_equal(decode_mask(np.dstack([TEXTURE, grey(DISC)])).object, DISC)


@pytest.mark.parametrize("quality", [20, 50, 75, 95, 100])
@pytest.mark.parametrize("colour", [(255, 255, 255), (128, 0, 0)])
def test_jpeg_ringing_adds_no_area(quality, colour):
    jpeg = saved(Image.fromarray(DISC[..., None] * np.uint8(colour)), "JPEG", quality=quality)
    for mask in (jpeg, np.asarray(jpeg)):
        assert overlap(decode_mask(mask).object, DISC) > 0.98


@seeded
@given(radius=st.floats(8, 30), blur=st.floats(0.5, 4), as_floats=st.booleans())
def test_soft_edges_are_cut_at_half_height(radius, blur, as_floats):
    radius += 2 * blur
    soft = np.asarray(grey(radius > RADIUS).filter(ImageFilter.GaussianBlur(blur)))
    assert overlap(decode_mask(soft / 255 if as_floats else soft).object, soft > 127) > 0.95


def test_a_soft_mask_with_a_grey_palette_is_read_by_brightness():
    soft = grey(DISC).filter(ImageFilter.GaussianBlur(1)).convert("RGB").quantize()
    assert overlap(decode_mask(soft).object, DISC) > 0.99


@pytest.mark.parametrize(
    "colours",
    [
        {15: (192, 128, 128), 255: (224, 224, 192)},
        {0: (255, 255, 255), 15: (0, 0, 0), 255: (9, 9, 9)},
    ],
)
def test_palette_index_255_beside_a_class_is_void(tmp_path, colours):
    paletted(15 * DISC + 255 * RING, colours).save(tmp_path / "a.png")
    mask = decode_mask(tmp_path / "a.png")
    assert_array_equal(mask.object, DISC)
    assert_array_equal(mask.void, RING)


def test_index_255_alone_is_void_only_in_vocs_colour():
    mask = decode_mask(paletted(255 * RING, {255: (224, 224, 192)}))
    assert not mask.object.any()
    assert_array_equal(mask.void, RING)


def test_a_transparent_palette_entry_is_background():
    image = saved(paletted(~DISC, {0: (255, 0, 0)}), "PNG", transparency=1)
    assert_array_equal(decode_mask(image).object, DISC)


@pytest.mark.parametrize("hidden", [255, 15, -1, np.nan])
def test_masked_pixels_are_void_whatever_they_hold(hidden):
    array = np.ma.masked_array(np.where(RING, hidden, 15 * DISC), RING.copy())
    before = array.data.copy()
    mask = decode_mask(array)
    assert_array_equal(mask.object, DISC)
    assert_array_equal(mask.void, RING)
    assert_array_equal(array.data, before)
    assert not np.shares_memory(mask.void, array.mask)


def test_a_mask_may_be_all_void():
    mask = decode_mask(np.ma.masked_all((8, 8)))
    assert mask.void.all()
    assert not mask.object.any()


@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(DISC + 2 * BLOB, id="two instances"),
        pytest.param(DISC + 2 * BLOB + 3 * RING, id="three instances"),
        pytest.param(19 * DISC + 20 * BLOB + 21 * RING, id="close labels"),
        pytest.param(15 * DISC + 255 * RING, id="VOC indices without their palette"),
        pytest.param(DISC + 2 * BLOB + 255 * RING, id="small labels and 255"),
        pytest.param(255 * DISC + 128 * RING, id="trimap"),
        pytest.param(255 * DISC + 200 * RING + 40 * BLOB, id="spread labels"),
        pytest.param(DISC + 1, id="no zero"),
        pytest.param(2 * DISC - 1, id="signs"),
        pytest.param(-1 * DISC, id="negative"),
        pytest.param(COLUMNS / 119, id="ramp"),
        pytest.param(TEXTURE, id="photo"),
        pytest.param(np.dstack([DISC, BLOB, 0 * DISC]) * 128, id="two colours"),
        pytest.param(paletted(3 * DISC + 15 * BLOB, {3: (9, 0, 0)}), id="two palette classes"),
        pytest.param(
            saved(Image.fromarray(np.uint8(255 * DISC + 128 * BLOB)), "JPEG"), id="JPEG of labels"
        ),
    ],
)
def test_values_that_nothing_explains_are_refused(mask):
    with pytest.raises(ValueError, match=r"mask of X\[2\] has values .*mask == value"):
        read_mask(Sample(TEXTURE, mask), DISC.shape, name="X[2]")


@pytest.mark.parametrize(
    ("mask", "error", "message"),
    [
        (paletted(DISC, {0: (255, 255, 255)}), ValueError, "either color could be the object"),
        (paletted(~DISC, {0: (255, 0, 0)}), ValueError, "either color could be the object"),
        (paletted(~DISC, {0: (253, 231, 36), 1: (68, 1, 84)}), ValueError, "either color"),
        (paletted(~DISC, {0: (252, 252, 252), 1: (2, 2, 2)}), ValueError, "either color"),
        (saved(grey(DISC | True).quantize(), "PNG"), ValueError, "either color"),
        (np.dstack([grey(DISC), grey(~BLOB)]), ValueError, "another in its colors"),
        (np.where(DISC, np.nan, 0), ValueError, "NaN"),
        ({0: DISC}, ValueError, "presence/absence"),
        (DISC[None], ValueError, "channels first"),
        (DISC[:45, :60], ValueError, "is 60 x 45. Draw the mask at the same size"),
        ("nowhere.png", FileNotFoundError, r"nowhere\.png"),
        (3.5, TypeError, "float"),
    ],
)
def test_a_bad_mask_names_its_photo_and_the_cause(mask, error, message):
    with pytest.raises(error, match=message) as caught:
        read_mask(Sample("cat.jpg", mask), DISC.shape)
    assert "cat.jpg" in str(caught.value)


def test_a_mask_of_another_shape_names_both_files(tmp_path):
    grey(DISC.T).save(tmp_path / "07.png")
    message = r"07\.jpg is 120 x 90 but its mask .*07\.png is 90 x 120\. .*upright"
    with pytest.raises(ValueError, match=message):
        read_mask(Sample("07.jpg", tmp_path / "07.png"), DISC.shape)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_mask_fits_a_turned_photo_if_drawn_upright_or_tagged_alike(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    for name in ("photo.jpg", "tagged.png"):
        grey(np.rot90(DISC, turns)).save(tmp_path / name, exif=exif)
    for mask in (DISC, tmp_path / "tagged.png"):
        sample = Sample(tmp_path / "photo.jpg", mask)
        assert_array_equal(read_mask(sample, photo_shape(sample)).object, DISC)


def test_no_mask_is_none():
    assert read_mask(Sample("cat.jpg"), (8, 8)) is None


def test_a_lazy_mask_is_drawn_checked_and_viewable():
    class Disc(LazyMask):
        def draw(self):
            return Mask(DISC, RING)

    assert read_mask(Sample("cat.jpg", Disc()), DISC.shape).void is RING
    assert_array_equal(np.asarray(Disc(), dtype=float), DISC.astype(float), strict=True)
    with pytest.raises(ValueError, match="its mask is 120 x 90"):
        read_mask(Sample("cat.jpg", Disc()), (8, 8))


def test_faint_specks_left_by_a_soft_brush_do_not_spoil_a_mask():
    distance = np.hypot(*(np.indices((128, 128)) - 64))
    painted = (255 * np.clip(50.4 - distance, 0, 1)).astype(np.uint8)
    expected = painted > 127
    painted[64, 64:66] = 190, 215
    assert np.array_equal(decode_mask(painted).object, expected)
