"""The kernels on a graph of regions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sksubrec.segmentation._nodes_kernel import (
    agglomerate,
    geodesic_distances,
    largest_components,
    member_maxima,
    sum_groups,
)

GRAPHS = {
    "one node": (1, []),
    "no edges": (4, []),
    "one edge": (2, [(0, 1)]),
    # 32 and 33 edges: a full tournament tree, and one that is nearly half padding.
    "path": (33, [(node, node + 1) for node in range(32)]),
    "star": (34, [(node, 33) for node in range(33)]),
    "complete": (9, np.argwhere(np.tri(9, k=-1).T)),
    "islands": (7, [(0, 5), (1, 2), (2, 6), (1, 6)]),
}
scales = pytest.mark.parametrize("scale", [1e-30, 1e30])


@pytest.fixture(params=GRAPHS)
def graph(request, rng, frozen):
    n_nodes, edges = GRAPHS[request.param]
    return n_nodes, frozen(rng.permutation(np.reshape(edges, (-1, 2))), np.int32)


def pieces(n_nodes, edges):
    adjacency = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(n_nodes, n_nodes))
    return connected_components(adjacency, directed=False)


@scales
def test_merging_gives_connected_groups_that_nest(graph, pattern, frozen, scale):
    n_nodes, edges = graph
    values = scale * pattern(len(edges)), 1 + pattern(len(edges)), 1e-6 + pattern(n_nodes)
    arrays, finer = [frozen(each, np.float32) for each in values], np.arange(n_nodes)
    for n_groups in range(n_nodes + 1, -1, -1):
        groups = agglomerate(edges, *arrays, n_groups, 0.5)
        assert groups.max() + 1 == np.clip(n_groups, pieces(n_nodes, edges)[0], n_nodes)
        inner = edges[groups[edges[:, 0]] == groups[edges[:, 1]]]
        assert_array_equal(groups, pieces(n_nodes, inner)[1])
        assert len(set(zip(finer, groups, strict=True))) == finer.max() + 1
        finer = groups


@pytest.mark.parametrize("damage", [np.nan, np.inf, -np.inf, -1])
def test_merging_ends_with_valid_groups_whatever_the_strengths(graph, pattern, frozen, damage):
    n_nodes, edges = graph
    strengths = frozen(np.where(pattern(len(edges)) > 0.5, damage, 1), np.float32)
    ones = np.ones(max(n_nodes, len(edges)), np.float32)
    groups = agglomerate(edges, strengths, ones[: len(edges)], ones[:n_nodes], 1, 0.5)
    assert_array_equal(np.unique(groups), np.arange(groups.max() + 1))
    islands = pieces(n_nodes, edges)[1]
    assert len(set(zip(islands, groups, strict=True))) == groups.max() + 1


@scales
@pytest.mark.parametrize("n_sets", [0, 1, 9])
def test_distances_are_those_of_floyd_and_warshall(graph, pattern, frozen, layouts, scale, n_sets):
    n_nodes, edges = graph
    costs, sources = frozen(scale * pattern(len(edges)), np.float32), pattern(n_nodes, n_sets) > 0.5
    between = np.where(np.eye(n_nodes), 0, np.inf)
    between[*edges.T] = between[*edges.T[::-1]] = costs
    for node in range(n_nodes):
        between = np.minimum(between, between[:, [node]] + between[node])
    expected = np.where(sources, between[:, :, None], np.inf).min(axis=1)
    for laid_out in layouts(sources):
        assert_allclose(geodesic_distances(edges, costs, laid_out), expected, rtol=1e-5)


@pytest.mark.parametrize("n_sets", [0, 1, 4])
def test_the_first_of_the_largest_pieces_is_kept(graph, pattern, frozen, n_sets):
    n_nodes, edges = graph
    members = frozen(pattern(n_sets, n_nodes) > 0.5)
    kept = largest_components(edges, frozen(np.ones(n_nodes), np.float32), members)
    assert kept.shape == members.shape
    for row, found in zip(members, kept, strict=True):
        labels = pieces(n_nodes, edges[row[edges].all(axis=1)])[1]
        assert_array_equal(found, row & (labels == np.bincount(labels, row).argmax()))


@scales
@pytest.mark.parametrize(
    "sizes", [(0, 0, 0), (0, 2, 3), (3, 0, 1), (1, 1, 1), (5, 33, 17)], ids=str
)
def test_sums_and_maxima_over_groups_of_any_size(pattern, rng, frozen, scale, sizes):
    n_nodes, n_columns, n_groups = sizes
    values = frozen(scale * pattern(n_nodes, n_columns), np.float32)
    groups = frozen(rng.choice([0, n_groups - 1], n_nodes), np.int32)
    members = frozen(groups[:, None] == np.arange(n_groups), np.float32)
    assert_allclose(sum_groups(values, groups, n_groups), members.T @ values, rtol=1e-5)
    expected = (values[:, :, None] * members[:, None]).max(axis=0, initial=0)
    assert_array_equal(member_maxima(members, values), expected)
