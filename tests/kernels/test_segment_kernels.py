"""What is measured under segments: boxes, outlines, pooled codes and counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec._core.segments import Segments
from sksubrec.features._coding import MAX_ATOMS
from sksubrec.features._outline import describe_outlines
from sksubrec.features._pooling import CodeGrid, count_atoms, pool_pyramid

shapes = pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 2), (17, 23)], ids=str)


@pytest.fixture
def make_segments(pattern, frozen):
    """Segments on a map whose every pixel is a superpixel."""

    def make(shape, n_segments):
        superpixels = frozen(np.arange(shape[0] * shape[1]).reshape(shape), np.uint16)
        return Segments(superpixels, frozen(pattern(n_segments, superpixels.size) > 0.5), shape)

    return make


@pytest.fixture
def make_grid(rng, frozen):
    """Codes of the extreme weights, whose centres reach both ends of the photo."""

    def make(shape, n_atoms, n_neighbors):
        rows, columns = (frozen(np.linspace(0, 0.9999, side), np.float32) for side in shape)
        atoms = frozen(rng.choice([0, n_atoms - 1], (*shape, n_neighbors)), np.uint16)
        weights = frozen(-np.sort(-rng.choice([0, 1, 255], atoms.shape)), np.uint8)
        return CodeGrid(rows, columns, atoms, weights)

    return make


@shapes
@pytest.mark.parametrize("n_segments", [0, 1, 5])
def test_boxes_are_tight_in_any_memory_layout(make_segments, layouts, shape, n_segments):
    segments = make_segments(shape, n_segments)
    held = [np.argwhere(mask if mask.any() else ~mask) for mask in segments.to_masks()]
    expected = np.reshape([[*each.min(axis=0), *each.max(axis=0) + 1] for each in held], (-1, 4))
    for members in layouts(segments.members):
        assert_array_equal(segments.with_members(members).boxes, expected)


@shapes
def test_an_outline_has_unit_length_in_any_company_and_layout(make_segments, layouts, shape):
    segments = make_segments(shape, 3)
    outlines = describe_outlines(segments)
    lengths = np.linalg.norm(outlines[:, :-1], axis=1)
    # The samples of a long box may miss a segment of scattered pixels.
    assert_allclose(lengths, np.round(lengths), atol=1e-5)
    assert_array_equal(lengths[segments.members.all(axis=1)].round(), 1)
    assert_array_equal(lengths[~segments.members.any(axis=1)], 0)
    for members in layouts(segments.members[::-1]):
        assert_allclose(
            describe_outlines(segments.with_members(members))[::-1], outlines, atol=1e-6
        )


@shapes
@pytest.mark.parametrize("n_segments", [0, 1, 16, 17, 33])
def test_a_segment_and_its_complement_share_out_the_codes(
    make_segments, make_grid, shape, n_segments
):
    segments, n_atoms = make_segments(shape, n_segments), 3
    sides = segments, segments.with_members(~segments.members)
    sizes = [((1, 1), 1), ((1, 9), 4), ((6, 1), 2), ((0, 3), 1), ((2, 2), 0)]
    grids = [make_grid(size, n_atoms, n_neighbors) for size, n_neighbors in sizes]
    totals, peaks = np.zeros((2, n_segments, n_atoms))
    for grid in grids:
        for atom, weight in zip(grid.atoms.flat, grid.weights.flat, strict=True):
            totals[:, atom] += weight
            peaks[:, atom] = np.maximum(peaks[:, atom], weight)

    assert_array_equal(sum(count_atoms(grids, n_atoms, side) for side in sides), totals)
    pooled = [pool_pyramid(grids, n_atoms, side, (1, 7), soft_cells=False) for side in sides]
    cells = np.maximum(*pooled).reshape(n_segments, n_atoms, 50)
    assert_allclose(cells[..., 0], peaks, atol=1e-3)
    assert_allclose(cells[..., 1:].max(axis=2), peaks, atol=1e-3)


@shapes
@pytest.mark.parametrize("mirror_weight", [0, 0.5, 1])
def test_no_soft_cell_exceeds_the_whole_segment(make_segments, make_grid, shape, mirror_weight):
    grids, segments = [make_grid((4, 5), 2, 2)], make_segments(shape, 2)
    pooled = pool_pyramid(grids, 2, segments, (1, 9), soft_cells=True, mirror_weight=mirror_weight)
    cells = pooled.reshape(2, 2, 82)
    assert 0 <= cells.min() <= cells.max() < 255.001
    # A code gives at least the root of a quarter to its nearest cell, and a blend halves that.
    assert (cells[..., 1:].max(axis=2) >= cells[..., 0] / 4 - 1e-3).all()
    assert (cells[..., 1:].max(axis=2) <= cells[..., 0] + 1e-3).all()


def test_the_last_superpixel_and_the_last_atom_are_reached(frozen):
    last, corner = 2**16 - 1, frozen([0.999], np.float32)
    superpixels = frozen(np.arange(last + 1).reshape(256, 256), np.uint16)
    segments = Segments(superpixels, frozen([np.arange(last + 1) == last]), (256, 256))
    atoms, weights = frozen([[[MAX_ATOMS - 1]]], np.uint16), frozen([[[255]]], np.uint8)
    arguments = [CodeGrid(corner, corner, atoms, weights)], MAX_ATOMS, segments
    expected = [255 * (np.arange(MAX_ATOMS) == MAX_ATOMS - 1)]
    assert_array_equal(segments.boxes, [[255, 255, 256, 256]])
    assert_array_equal(count_atoms(*arguments), expected)
    assert_allclose(pool_pyramid(*arguments, (1,), soft_cells=True), expected, atol=1e-3)
    square = Segments.from_mask(np.ones((3, 3), bool))
    assert_array_equal(describe_outlines(segments), describe_outlines(square))


def test_a_superpixel_beyond_the_members_reaches_no_kernel(make_grid):
    segments = Segments(np.array([[0, 2]], np.uint16), np.ones((1, 2), bool), (1, 2))
    grids = [make_grid((2, 2), 1, 1)]
    with pytest.raises(ValueError, match="more superpixels"):
        count_atoms(grids, 1, segments)
    with pytest.raises(ValueError, match="more superpixels"):
        pool_pyramid(grids, 1, segments, (1,), soft_cells=False)
    with pytest.raises(ValueError, match="more superpixels"):
        describe_outlines(segments)
