from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.color import rgb2lab
from skimage.measure import label

from sksubrec.segmentation._graph import RegionGraph
from sksubrec.segmentation._pixels_kernel import (
    cluster_pixels,
    connect_clusters,
    measure_boundaries,
    measure_regions,
    to_lab,
)
from sksubrec.segmentation._superpixels import find_superpixels


@pytest.fixture(params=[(1, 1), (1, 9), (7, 1), (2, 2), (8, 8), (13, 27)], ids=str)
def pixels(request):
    rng = np.random.default_rng(0)
    # Rows of rising contrast reach every bin of gradient magnitude.
    contrast = np.geomspace(0.02, 1, request.param[0])[:, None, None]
    return (128 + contrast * rng.uniform(-128, 127, (*request.param, 3))).astype(np.uint8)


def speckles(shape):
    return np.random.default_rng(1).integers(3, size=shape, dtype=np.int32)


def pieces(clusters):
    return label(clusters, background=-1, connectivity=1).astype(np.int32) - 1


def tents(positions, n_bins):
    return np.maximum(1 - np.abs(positions[..., None] - np.arange(n_bins)), 0)


def plain_clusters(lab, n_down, n_across, spatial, n_iter):
    _, rows, columns = lab.shape
    y, x = np.indices((rows, columns))
    points = np.dstack([*lab, y, x])
    labels = y * n_down // rows * n_across + x * n_across // columns
    width = min(columns, -(-(2 * columns // n_across) // 8) * 8)
    for _ in range(n_iter):
        voters, best = np.where((y + x) % 2, -1, labels), np.full(y.shape, np.inf)
        for cluster in np.unique(voters[voters >= 0]):
            centre = points[voters == cluster].mean(axis=0)
            left = np.clip(int(centre[4]) + 1 - width // 2, 0, columns - width)
            near = abs(y - int(centre[3] + 0.5)) <= rows // n_down + 1
            distances = (points - centre) ** 2 @ [1, 2, 2, spatial, spatial]
            won = near & (x >= left) & (x < left + width) & (distances < best)
            labels[won], best[won] = cluster, distances[won]
    return labels


def plain_measurements(lab):
    """What each pixel adds to its region: (rows, columns, 81)."""
    _, rows, columns = lab.shape
    i, j = np.indices((rows, columns))
    y, x = (2 * i + 1) / rows - 1, (2 * j + 1) / columns - 1
    padded = np.pad(lab[0], 1, "edge")
    dy, dx = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
    size = np.hypot(dy, dx)
    sides = (
        (i == 0) / columns,
        (i == rows - 1) / columns,
        (j == 0) / rows,
        (j == columns - 1) / rows,
    )
    a, b = tents(2.5 * (1 + lab[1:] / (abs(lab[1:]) + 18)), 6)
    direction = np.array([0, 1, 3, 2])[np.round(np.arctan2(dy, dx) * 4 / np.pi).astype(int) % 4]
    return np.dstack(
        [
            *(np.ones_like(y), y, x, y * y, x * x, x * y, *lab, *lab**2, size, *sides),
            tents(0.11 * lab[0].clip(0, 99.99), 12),
            (a[..., None] * b[..., None, :]).reshape(rows, columns, 36),
            np.eye(16)[4 * np.digitize(size, [1.5, 5, 15], right=True) + direction],
        ]
    )


def plain_boundaries(lab, gradient, labels):
    sums, planes = defaultdict(float), np.dstack([*lab, gradient])
    for normal, grid, values in [
        ((1, 0), labels, planes),
        ((0, 1), labels.T, planes.swapaxes(0, 1)),
    ]:
        for i, j in np.argwhere(grid[1:] != grid[:-1]) + np.array([1, 0]):
            steps = []
            for radius in (1, 2, 5, 11):
                band = values[:, max(j - radius // 2, 0) : j + radius // 2 + 1].mean(axis=1)
                steps += [*band[i : i + radius].mean(0) - band[max(i - radius, 0) : i].mean(0)]
            a, b = grid[i - 1 : i + 1, j]
            signed = np.sign(b - a) * np.r_[normal, steps]
            sums[min(a, b), max(a, b)] += np.r_[1, values[i - 1 : i + 1, j, 3].sum(), signed]
    return sums


def test_lab_matches_scikit_image():
    colors = np.ascontiguousarray(np.mgrid[:256:5, :256:5, :256:5].T.reshape(52, -1, 3), np.uint8)
    assert_allclose(np.dstack(to_lab(colors)), rgb2lab(colors), atol=0.05)


@pytest.mark.parametrize("step", [2, 5])
def test_clusters_match_plain_local_k_means(pixels, step):
    lab = to_lab(pixels)
    grid = [max(1, side // step) for side in lab.shape[1:]]
    assert_array_equal(cluster_pixels(lab, *grid, 3.1, 3), plain_clusters(lab, *grid, 3.1, 3))


def test_clusters_split_into_their_connected_pieces(pixels):
    clusters = speckles(pixels.shape[:2])
    assert_array_equal(connect_clusters(to_lab(pixels), clusters, 1), pieces(clusters))


@pytest.mark.parametrize("min_area", [2, 6, 1000])
def test_small_pieces_are_absorbed_whole(pixels, min_area):
    clusters = speckles(pixels.shape[:2])
    labels, parts = connect_clusters(to_lab(pixels), clusters, min_area), pieces(clusters)
    assert np.bincount(labels.ravel()).min() >= min(min_area, labels.size)
    assert_array_equal(labels, pieces(labels))
    assert len(set(zip(parts.flat, labels.flat, strict=True))) == parts.max() + 1


@pytest.mark.parametrize(("shade", "owner"), [(60, 0), (190, 1)])
def test_a_small_piece_joins_its_likest_neighbour(shade, owner):
    lab = to_lab(np.array([[0, 0, shade, 255, 255]], np.uint8)[..., None].repeat(3, axis=2))
    labels = connect_clusters(lab, np.array([[0, 0, 1, 2, 2]], np.int32), 2)
    assert_array_equal(labels, [[0, 0, owner, 1, 1]])


def test_superpixels_do_not_cross_a_clear_edge():
    disc = np.hypot(*np.ogrid[-30:30, -40:40]) < 21
    labels = find_superpixels(to_lab(np.uint8([[20, 90, 30], [230, 40, 40]])[disc * 1]), 100)
    assert 70 < labels.max() < 130
    assert not set(labels[disc]) & set(labels[~disc])


def test_region_sums_match_plain_sums(pixels):
    lab, labels = to_lab(pixels), pieces(speckles(pixels.shape[:2]))
    each, expected = plain_measurements(lab), np.zeros((labels.max() + 1, 81))
    np.add.at(expected, labels, each)
    sums, gradient = measure_regions(lab, labels, len(expected))
    assert_allclose(gradient, each[..., 12], atol=1e-4)
    assert_allclose(sums, expected, rtol=1e-4, atol=1e-3)


def test_boundary_sums_match_plain_sums(pixels):
    lab, labels = to_lab(pixels), pieces(speckles(pixels.shape[:2]))
    _, gradient = measure_regions(lab, labels, labels.max() + 1)
    edges, sums = measure_boundaries(lab, gradient, labels, labels.max() + 1)
    expected = plain_boundaries(lab, gradient, labels)
    assert sorted(map(tuple, edges)) == sorted(expected)
    for edge, row in zip(edges, sums, strict=True):
        assert_allclose(row, expected[tuple(edge)], atol=0.02)


def test_merging_regions_is_like_measuring_the_merged_ones(pixels):
    lab, labels = to_lab(pixels), pieces(speckles(pixels.shape[:2]))
    coarse = connect_clusters(lab, labels, 6)
    groups = np.empty(labels.max() + 1, np.int32)
    groups[labels] = coarse
    merged, _ = RegionGraph.from_labels(lab, labels).merge(groups)
    expected = RegionGraph.from_labels(lab, coarse)
    order = np.lexsort(expected.edges.T[::-1])
    assert_allclose(merged.region_sums, expected.region_sums, rtol=1e-4, atol=1e-4)
    assert_array_equal(merged.edges, expected.edges[order])
    assert_allclose(merged.lengths, expected.lengths[order], rtol=1e-5)
