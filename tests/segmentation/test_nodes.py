from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components, csgraph_from_dense, dijkstra

from sksubrec.segmentation._cuts import parametric_cuts
from sksubrec.segmentation._nodes_kernel import (
    agglomerate,
    geodesic_distances,
    largest_components,
    member_maxima,
    sum_groups,
)


@pytest.fixture(params=range(24))
def graph(request):
    """Up to 12 nodes, with anything from no edges to all, and a generator for more."""
    rng = np.random.default_rng(request.param)
    n = request.param % 12 + 1
    edges = np.argwhere(np.triu(rng.random((n, n)) < rng.choice([0, 0.2, 0.4, 0.4, 1]), 1))
    return n, rng.permutation(edges).astype(np.int32, order="C"), rng


def positive(rng, *shape):
    return rng.uniform(0.1, 1, shape).astype(np.float32)


def sparse(n, edges, costs):
    dense = np.full((n, n), np.inf)
    dense[tuple(edges.T)] = costs
    return csgraph_from_dense(dense, null_value=np.inf)


def plain_agglomerate(edges, strengths, lengths, areas, n_groups, power):
    groups = np.arange(len(areas))
    for _ in range(len(areas) - n_groups):
        pairs, costs = np.sort(groups[edges], axis=1), {}
        for pair in pairs[pairs[:, 0] != pairs[:, 1]]:
            shared = (pairs == pair).all(axis=1)
            a, b = (areas[groups == group].sum() for group in pair)
            strength = np.average(strengths[shared], weights=lengths[shared])
            costs[tuple(pair)] = strength * (a * b / (a + b)) ** power
        if costs:
            kept, gone = min(costs, key=costs.get)
            groups[groups == gone] = kept
    return np.unique(groups, return_inverse=True)[1]


def test_group_sums_are_a_product_with_indicators(graph):
    n, _, rng = graph
    values, groups = positive(rng, n, 19), rng.integers(5, size=n, dtype=np.int32)
    assert_allclose(sum_groups(values, groups, 5), np.eye(5)[groups].T @ values, rtol=1e-5)


@pytest.mark.parametrize("power", [0, 0.7])
def test_agglomeration_always_takes_the_cheapest_merge(graph, power):
    n, edges, rng = graph
    arrays = edges, *positive(rng, 2, len(edges)), positive(rng, n)
    for n_groups in (1, 3, 6, 20):
        expected = plain_agglomerate(*arrays, n_groups, power)
        assert_array_equal(agglomerate(*arrays, n_groups, power), expected)


def test_the_first_edge_wins_a_tie():
    edges, ones = np.array([[1, 2], [0, 1]], np.int32), np.ones(3, np.float32)
    assert_array_equal(agglomerate(edges, ones[:2], ones[:2], ones, 2, 0.5), [0, 1, 1])


def test_geodesic_distances_match_dijkstra(graph):
    n, edges, rng = graph
    costs = positive(rng, len(edges)) * (rng.random(len(edges)) < 0.8)
    sources = rng.random((n, 19)) < 0.2
    between = dijkstra(sparse(n, edges, costs), directed=False)
    expected = np.where(sources, between[:, :, None], np.inf).min(axis=1)
    assert_allclose(geodesic_distances(edges, costs, sources), expected, rtol=1e-5)


def test_largest_components_match_scipy(graph):
    n, edges, rng = graph
    areas, members = positive(rng, n), rng.random((9, n)) < np.linspace(0, 1, 9)[:, None]
    for row, kept in zip(members, largest_components(edges, areas, members), strict=True):
        _, pieces = connected_components(sparse(n, edges[row[edges].all(axis=1)], 1), False)
        assert_array_equal(kept, row & (pieces == np.bincount(pieces, areas * row).argmax()))


def test_member_maxima_match_broadcasting(graph):
    n, _, rng = graph
    members, values = rng.integers(2, size=(n, 19)).astype(np.float32), positive(rng, n, 3)
    expected = (values[:, :, None] * members[:, None]).max(axis=0)
    assert_array_equal(member_maxima(members, values), expected)


@pytest.mark.parametrize("biases", [[-9, -0.5, 0, 0.4, 9], [1, -1, 0.2]])
def test_min_cuts_match_brute_force(graph, biases):
    n, edges, rng = graph
    capacities, weights = positive(rng, len(edges)) / 3, positive(rng, n)
    gains = rng.normal(size=(3, n))
    subsets = np.array(list(product([False, True], repeat=n)))
    prices = (subsets[:, edges[:, 0]] != subsets[:, edges[:, 1]]) @ capacities
    cuts = parametric_cuts(edges, capacities, gains, weights, biases)
    for bias, found in zip(biases, cuts, strict=True):
        profits = (weights * (gains + bias)) @ subsets.T - prices
        assert_array_equal(found, subsets[profits.argmax(axis=1)])
