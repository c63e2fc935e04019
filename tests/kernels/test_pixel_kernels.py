"""Superpixels, their graph, and the refinement of an outline."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.color import rgb2lab
from skimage.measure import label

from sksubrec.segmentation import propose_segments
from sksubrec.segmentation._graph import COLOR, HISTOGRAM_PARTS, HISTOGRAMS, RegionGraph
from sksubrec.segmentation._pixels_kernel import to_lab
from sksubrec.segmentation._refine import refine_mask
from sksubrec.segmentation._superpixels import find_superpixels

shapes = pytest.mark.parametrize(
    "shape", [(1, 1), (1, 2), (2, 1), (1, 200), (200, 1), (3, 7), (9, 8), (33, 47)], ids=str
)


@pytest.fixture
def paint(pattern, frozen):
    return lambda shape: frozen(255 * pattern(*shape, 3), np.uint8)


def neighbours(labels):
    pairs = [np.dstack([grid[:-1], grid[1:]]).reshape(-1, 2) for grid in (labels, labels.T)]
    pairs = np.sort(np.vstack(pairs))
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)


@shapes
@pytest.mark.parametrize("n_superpixels", [1, 7, 10**6])
def test_superpixels_are_connected_and_numbered_in_reading_order(
    paint, frozen, shape, n_superpixels
):
    labels = find_superpixels(frozen(to_lab(paint(shape))), n_superpixels)
    assert labels.shape == shape
    assert_array_equal(labels, label(labels, background=-1, connectivity=1) - 1)


@shapes
@pytest.mark.parametrize("regions", ["one", "every pixel", "rows", "bricks"])
def test_a_graph_accounts_for_every_pixel_and_boundary(paint, frozen, shape, regions):
    pixels, (rows, columns) = paint(shape), np.indices(shape)
    clusters = {
        "one": 0 * rows,
        "every pixel": rows * shape[1] + columns,
        "rows": rows,
        # Each brick touches six others, which is the most that a planar graph allows on average.
        "bricks": rows * shape[1] + (columns + rows % 2) // 2,
    }[regions]
    labels = frozen(label(clusters, background=-1, connectivity=1) - 1, np.int32)
    graph = RegionGraph.from_labels(frozen(to_lab(pixels)), labels)

    assert_allclose(graph.areas * labels.size, np.bincount(labels.ravel()), rtol=1e-5)
    assert_allclose(graph.borders.sum(axis=0), 1, rtol=1e-4)
    assert_allclose(graph.region_sums[:, HISTOGRAMS].sum(axis=0) @ HISTOGRAM_PARTS, 1, rtol=1e-4)
    assert_allclose(graph.areas @ graph.means[:, COLOR], rgb2lab(pixels).mean((0, 1)), atol=0.05)
    edges, lengths = neighbours(labels)
    order = np.lexsort(graph.edges.T[::-1])
    assert_array_equal(graph.edges[order], edges)
    assert_allclose(graph.lengths[order] * labels.size**0.5, lengths, rtol=1e-5)
    assert np.isfinite(graph.edge_sums).all()


def test_proposals_do_not_depend_on_memory_layout(rng, layouts):
    pixels = rng.integers(256, size=(33, 40, 3), dtype=np.uint8)
    expected = propose_segments(pixels, 5).to_masks()
    for laid_out in layouts(pixels):
        assert_array_equal(propose_segments(laid_out, 5).to_masks(), expected)


# Either side of a tile, and of the sizes from which a photo is halved.
@pytest.mark.parametrize(
    "shape",
    [(1, 1), (1, 500), (500, 1), (31, 33), (32, 64), (63, 401), (64, 401), (803, 129)],
    ids=str,
)
@pytest.mark.parametrize("coarse_shape", [(1, 2), (2, 1), (40, 40)], ids=str)
def test_refinement_keeps_an_object_in_any_layout(pattern, paint, layouts, shape, coarse_shape):
    coarse, pixels = pattern(*coarse_shape) >= 0.5, paint(shape)
    mask = refine_mask(coarse, pixels)
    assert mask.shape == shape
    assert mask.any() == coarse.any()
    for laid_out in zip(layouts(coarse), layouts(pixels), strict=True):
        assert_array_equal(refine_mask(*laid_out), mask)


@pytest.mark.parametrize("shape", [(1, 64), (2, 500), (64, 402), (65, 802)], ids=str)
@pytest.mark.parametrize("transpose", [False, True])
def test_an_outline_on_the_strongest_edge_stays_there(frozen, shape, transpose):
    truth = np.indices(shape)[1] < shape[1] // 2
    truth = truth.T if transpose else truth
    pixels = frozen(255 * np.dstack([truth] * 3), np.uint8)
    assert_array_equal(refine_mask(frozen(truth), pixels), truth)
