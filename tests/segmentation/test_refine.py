import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sksubrec._core.segments import resample
from sksubrec.segmentation._refine import _tent, refine_mask
from sksubrec.segmentation._refine_kernel import blur, colour_odds, enlarge, find_band, halve

SHAPES = [(1, 1), (1, 7), (6, 1), (2, 2), (9, 70), (34, 133)]


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def flower(shape):
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return np.hypot(y, x) < 0.6 + 0.12 * np.sin(5 * np.arctan2(y, x))


def paint(truth, inside=(170, 90, 60), outside=(70, 120, 90), grain=30):
    colours = np.array([outside, inside], dtype=np.uint8)
    return colours[truth.astype(int)] + noise((*truth.shape, 3)) % grain


def blocky(truth, working_shape, block=6):
    """A mask that is constant on square superpixels, which ignore the edge."""
    blocks = resample(truth, (working_shape[0] // block, working_shape[1] // block))
    return resample(blocks, working_shape)


def outline_length(mask):
    return np.count_nonzero(np.diff(mask, axis=0)) + np.count_nonzero(np.diff(mask, axis=1))


@pytest.mark.parametrize("shape", SHAPES)
def test_halve_averages_blocks(shape):
    pixels = noise((*shape, 3))
    even = np.pad(pixels, [(0, shape[0] % 2), (0, shape[1] % 2), (0, 0)], mode="edge")
    means = even.reshape(len(even) // 2, 2, -1, 2, 3).mean(axis=(1, 3))
    assert_array_equal(halve(pixels), np.floor(means + 0.5))


@pytest.mark.parametrize("shape", SHAPES)
def test_enlarge_is_bilinear(shape):
    field = noise(((shape[0] + 1) // 2, (shape[1] + 1) // 2))
    centres = (np.indices(shape) - 0.5) / 2
    expected = ndimage.map_coordinates(field.astype(float), centres, order=1, mode="nearest")
    assert_array_equal(enlarge(field, *shape), np.floor(expected + 0.5))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("radius", range(1, 9))
def test_blur_is_a_symmetric_filter_that_keeps_flat_areas(shape, radius):
    taps = _tent(radius)
    assert_array_equal(taps, taps[::-1])
    expected = field = noise(shape)
    for axis in (0, 1):
        filtered = ndimage.correlate1d(expected.astype(float), taps / 256, axis, mode="nearest")
        expected = np.floor(filtered + 0.5)
    assert_array_equal(blur(field, taps), expected)
    assert_array_equal(blur(np.full(shape, 255, np.uint8), taps), 255)


def patchy(seed):
    """Flat areas of 0, 255 and in between, with a few specks, over several tiles."""
    rng = np.random.default_rng(seed)
    field = np.zeros(rng.integers(1, 260, size=2), np.uint8)
    for value, reach in [(255, 200), (90, 70), (255, 1), (7, 1), (0, 1)]:
        top, left = rng.integers(field.shape)
        field[top : top + reach, left : left + reach] = value
    return field


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("radius", [2, 8, 40])
def test_skipping_flat_tiles_changes_no_blur(seed, radius):
    expected = field = patchy(seed)
    for axis in (0, 1):
        filtered = ndimage.correlate1d(expected / 256, _tent(radius), axis, mode="nearest")
        expected = np.floor(filtered + 0.5)
    assert_array_equal(blur(field, _tent(radius)), expected)


@pytest.mark.parametrize("seed", range(20))
def test_the_band_lists_each_undecided_pixel_once_and_cell_by_cell(seed):
    field = patchy(seed)
    band = np.column_stack(find_band(field))
    assert sorted(band.tolist()) == np.argwhere((field > 0) & (field < 255)).tolist()
    n_runs = np.diff(band // 4, axis=0, prepend=-1).any(axis=1).sum()
    assert n_runs == len(np.unique(band // 4, axis=0))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spacing", [1, 2, 4])
@pytest.mark.parametrize("has_object", [True, False])
def test_colour_odds_compare_two_kernel_densities(shape, spacing, has_object):
    pixels, prior = noise((*shape, 3)) // 4, noise(shape, 1)
    field = noise(shape, 2) * np.uint8(has_object)
    rows, columns = np.divmod(np.random.default_rng(0).permutation(field.size)[:60], shape[1])
    offsets = (4 - 7 * spacing) // 2 + spacing * np.arange(8)
    expected = []
    for row, column in zip(rows, columns, strict=True):
        grid = np.ix_(
            np.clip(row // 4 * 4 + offsets, 0, shape[0] - 1),
            np.clip(column // 4 * 4 + offsets, 0, shape[1] - 1),
        )
        distances = np.linalg.norm(pixels[grid] - pixels[row, column].astype(float), axis=2)
        kernel = (1 + (distances / 4) ** 2) ** -2
        label, belief = field[grid] / 255, prior[grid] / 255
        inside, outside = (
            1e-6 + np.sum(kernel * weights) / (weights.sum() or 1)
            for weights in (label * belief**2, (1 - label) * (1 - belief) ** 2)
        )
        expected.append(np.log(inside / outside))
    assert_allclose(colour_odds(pixels, field, prior, rows, columns, spacing), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(210, 300), (411, 601), (1403, 2001)])
@pytest.mark.parametrize(
    "colours", [{}, {"inside": (112, 112, 112), "outside": (100, 100, 100), "grain": 5}]
)
def test_outline_lands_on_the_edge_at_any_size(shape, colours):
    truth = flower(shape)
    coarse = blocky(truth, (210, 300))
    mask = refine_mask(coarse, paint(truth, **colours))
    assert np.sum(resample(coarse, shape) != truth) > outline_length(truth)
    assert np.sum(mask != truth) < 0.2 * outline_length(truth)


def test_steps_are_smoothed_where_the_photo_shows_no_edge():
    rows, columns = np.indices((1600, 1600))
    coarse = blocky(rows > columns, (200, 200), block=4)
    mask = refine_mask(coarse, np.zeros((1600, 1600, 3), np.uint8))
    # The steps are 32 pixels high.
    assert np.ptp((mask.sum(axis=1) - np.arange(1600))[200:-200]) <= 4


def test_a_thin_limb_of_its_own_colour_survives():
    truth = np.zeros((200, 300), bool)
    truth[50:150, 50:150] = truth[99:102, 150:280] = True
    mask = refine_mask(truth, paint(truth))
    assert mask[99:102, 150:278].all()


def test_a_like_colour_far_from_the_outline_is_left_out():
    truth = np.zeros((200, 300), bool)
    truth[50:150, 50:150] = True
    twins = truth | np.roll(truth, 120, axis=1)
    assert not refine_mask(truth, paint(twins))[:, 155:].any()


@pytest.mark.parametrize("transpose", [False, True])
def test_a_strip_keeps_its_short_side(transpose):
    truth = np.zeros((20, 5000), bool)
    truth[5:14, 1003:3504] = True
    coarse = resample(truth, (32, 300))
    if transpose:
        truth, coarse = truth.T, coarse.T
    assert np.sum(refine_mask(coarse, paint(truth)) != truth) < 0.005 * truth.sum()


@pytest.mark.parametrize("shape", [*SHAPES, (8, 8), (20, 5000), (129, 803)])
@pytest.mark.parametrize("contrast", [0, 1])
def test_mask_is_empty_only_without_an_object(shape, contrast):
    rng = np.random.default_rng(0)
    pixels = noise((*shape, 3)) * np.uint8(contrast)
    pixels.flags.writeable = False
    assert not refine_mask(np.zeros((4, 5), bool), pixels).any()
    assert refine_mask(np.ones((4, 5), bool), pixels).all()
    for density in (0, 0, 0.02, 0.5, 0.98):
        coarse = rng.random(rng.integers(1, 130, 2)) < density
        coarse.flat[rng.integers(coarse.size)] = True
        coarse.flags.writeable = False
        mask = refine_mask(coarse, pixels)
        assert (mask.shape, mask.dtype) == (shape, bool)
        assert mask.any()
        assert_array_equal(mask, refine_mask(*map(np.asfortranarray, (coarse, pixels))))


@pytest.mark.parametrize(
    ("coarse", "pixels", "culprit"),
    [
        (np.ones(4), noise((4, 4, 3)), "coarse"),
        (np.ones((0, 4)), noise((4, 4, 3)), "coarse"),
        (np.eye(4), noise((4, 4)), "pixels"),
        (np.eye(4), noise((4, 4, 1)), "pixels"),
        (np.eye(4), noise((0, 4, 3)), "pixels"),
        (np.eye(4), np.ones((4, 4, 3)), "pixels"),
    ],
)
def test_bad_arrays_are_refused(coarse, pixels, culprit):
    with pytest.raises(ValueError, match=f"{culprit} must"):
        refine_mask(coarse, pixels)
