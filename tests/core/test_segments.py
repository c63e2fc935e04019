import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec._core.segments import Coverage, Segments, resample

shapes = pytest.mark.parametrize("shape", [(1, 1), (1, 40), (150, 2), (31, 57)])


@shapes
@pytest.mark.parametrize("seed", range(3))
def test_boxes_bound_the_masks_and_an_empty_one_gets_the_frame(random_segments, shape, seed):
    segments = random_segments(np.random.default_rng(seed), shape)
    for box, mask in zip(segments.boxes, segments.to_masks(), strict=True):
        pixels = np.argwhere(mask if mask.any() else ~mask)
        assert_array_equal(box, [*pixels.min(axis=0), *pixels.max(axis=0) + 1])


@shapes
@pytest.mark.parametrize("void_share", [None, 0.3, 1])
@pytest.mark.parametrize("scale", [1, 2.5])
def test_coverage_agrees_with_counting_pixels(random_segments, shape, void_share, scale):
    rng = np.random.default_rng(0)
    small, shape = random_segments(rng, shape), tuple(int(side * scale) for side in shape)
    segments = Segments(small.superpixels, small.members, shape)
    counted = rng.random(shape) >= (void_share or 0)
    truth, void = (rng.random(shape) < 0.4) & counted, ~counted if void_share else None

    masks = segments.to_masks() & counted
    shared = (masks & truth).sum((1, 2))
    totals = [(masks | truth).sum((1, 2)), masks.sum((1, 2)), np.full(len(masks), truth.sum())]
    expected = shared / np.maximum(totals, 1)
    assert_allclose(segments.coverage(truth, void).agreement(segments.members), expected)
    assert_allclose(segments.overlaps(truth, void), expected[0])


@shapes
def test_areas_add_up_to_the_masks(random_segments, shape):
    segments = random_segments(np.random.default_rng(0), shape)
    assert_array_equal(segments.members @ segments.areas, segments.to_masks().sum((1, 2)))


@pytest.mark.parametrize("order", "CF")
def test_segment_from_a_mask_is_that_mask(order):
    mask = np.tri(5, 8, -1, dtype=bool).copy(order)
    segment = Segments.from_mask(mask)
    assert_array_equal(segment.to_masks(), [mask])
    assert_array_equal(segment.boxes, [[1, 0, 5, 4]])


def test_resampling_takes_the_pixel_under_each_centre():
    grid = np.arange(6).reshape(2, 3)
    assert_array_equal(resample(grid, (4, 9)), grid.repeat(2, 0).repeat(3, 1))
    assert_array_equal(resample(grid, (2, 1)), [[1], [4]])


@pytest.mark.parametrize(
    ("inside", "expected"), [([9, 6, 1], [True, True, False]), ([0, 1, 2], [False, False, True])]
)
def test_nearest_segment_is_the_mostly_covered_or_else_the_most_covered(inside, expected):
    assert Coverage(np.array(inside), np.full(3, 10)).nearest_segment().tolist() == expected


def test_superpixel_beyond_the_members_is_refused():
    segments = Segments(np.array([[0, 2]], np.uint16), np.ones((1, 2), bool), (1, 2))
    with pytest.raises(ValueError, match="more superpixels"):
        _ = segments.boxes
