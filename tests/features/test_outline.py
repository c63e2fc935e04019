import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import correlate2d

from sksubrec._core.segments import Segments
from sksubrec.features._mirror import mirror_order
from sksubrec.features._outline import _N_CELLS, _N_DIRECTIONS, describe_outlines
from sksubrec.features._outline_kernel import outline_histograms


def plain_histogram(mask, box, side, n_cells, n_directions):
    crop = mask[box[0] : box[2], box[1] : box[3]]
    samples = [(2 * np.arange(side) + 1) * length // (2 * side) for length in crop.shape]
    silhouette = crop[np.ix_(*samples)].astype(float)
    slope = np.outer([-1, -1, 1, 1], [1, 3, 3, 1])
    down, across = correlate2d(silhouette, slope), correlate2d(silhouette, slope.T)

    at = np.clip((np.arange(side + 3) - 1) * n_cells / side - 0.5, 0, n_cells - 1)
    cells = np.maximum(1 - np.abs(at[:, None] - np.arange(n_cells)), 0)
    turns = np.arctan2(down, across)[..., None] / (2 * np.pi) * n_directions
    apart = (turns - np.arange(n_directions)) % n_directions
    directions = np.maximum(1 - np.minimum(apart, n_directions - apart), 0)
    votes = np.hypot(down, across)[..., None] * directions
    return np.einsum("yxd,yr,xc->rcd", votes, cells, cells, optimize=True)


def describe(mask):
    return describe_outlines(Segments.from_mask(mask))[0]


@pytest.mark.parametrize(("side", "n_cells", "n_directions"), [(48, 8, 12), (5, 2, 3)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (150, 2), (31, 57)])
def test_histograms_equal_plain_filtering(random_segments, shape, side, n_cells, n_directions):
    segments = random_segments(np.random.default_rng(shape), shape)
    histograms = np.zeros((len(segments), n_cells, n_cells, n_directions), np.float32)
    members = segments.members.view(np.uint8)
    outline_histograms(segments.superpixels, members, segments.boxes, side, histograms)
    for histogram, mask, box in zip(histograms, segments.to_masks(), segments.boxes, strict=True):
        expected = plain_histogram(mask, box, side, n_cells, n_directions)
        assert_allclose(histogram, expected, rtol=1e-4, atol=2e-3)


def test_outline_ignores_size_and_place():
    triangle = np.tri(12, 16, dtype=bool)
    moved = np.pad(triangle.repeat(3, 0).repeat(3, 1), ((7, 20), (31, 2)))
    assert_allclose(describe(moved), describe(triangle), atol=1e-6)


def test_stretching_changes_the_aspect_alone():
    triangle = np.tri(12, dtype=bool)
    square, tall = describe(triangle), describe(triangle.repeat(2, 0))
    assert_allclose(tall[:-1], square[:-1], atol=1e-6)
    assert tall[-1] > square[-1] == 0


def test_like_shapes_are_nearer_than_unlike_ones():
    radii = np.hypot(*np.mgrid[-30:31, -30:31])
    disc, smaller, triangle = map(describe, (radii < 29, radii < 20, np.tri(61, dtype=bool)))
    assert np.linalg.norm(disc - smaller) < np.linalg.norm(disc - triangle) / 2


def test_empty_and_one_pixel_segments_are_finite(random_segments):
    outlines = describe_outlines(random_segments(np.random.default_rng(0), (1, 1)))
    assert np.isfinite(outlines).all()
    assert_allclose(np.linalg.norm(outlines[:2, :-1], axis=1), [0, 1], atol=1e-5)


def test_mirrored_shape_has_the_mirrored_outline():
    shape = np.tri(48, dtype=bool)
    shape[30:, 5:20] = False
    order = mirror_order((_N_CELLS, _N_CELLS, _N_DIRECTIONS), directions=True)
    # The root magnifies rounding errors in bins that are nearly empty.
    assert_allclose(describe(shape[:, ::-1])[:-1], describe(shape)[order], atol=2e-3)
