"""Parametric min-cuts on a graph of regions."""

from collections.abc import Sequence

import maxflow
import numpy as np
from numpy.typing import NDArray


def parametric_cuts(
    edges: NDArray[np.int32],
    capacities: NDArray,
    gains: NDArray,
    weights: NDArray,
    biases: Sequence[float],
) -> NDArray[np.bool_]:
    """Find the best foreground of several problems on one graph, for a sweep of biases.

    The foreground S maximises the sum over S of ``weights * (gains + bias)``, less the capacities
    of the edges that leave S. Each step of the sweep starts from the flow of the last.

    Parameters
    ----------
    edges : ndarray of shape (n_edges, 2)
        Pairs of neighbours.
    capacities : ndarray of shape (n_edges,)
        The non-negative cost of cutting each edge.
    gains : ndarray of shape (n_problems, n_nodes)
        How much each node favours the foreground, for each unit of its weight.
    weights : ndarray of shape (n_nodes,)
        The positive weight of each node.
    biases : sequence of float
        The sweep. Foregrounds grow with the bias.

    Returns
    -------
    ndarray of shape (n_biases, n_problems, n_nodes), dtype bool
        The foregrounds, which may be empty.
    """
    n_problems, n_nodes = gains.shape
    # The problems are disjoint parts of one graph, so that one call solves them all.
    graph = maxflow.GraphFloat(gains.size, n_problems * len(edges))
    nodes = graph.add_grid_nodes(gains.shape)
    starts, ends = (edges.T[:, None] + n_nodes * np.arange(n_problems)[:, None]).reshape(2, -1)
    capacities = np.tile(capacities.astype(np.float64), n_problems)
    graph.add_edges(starts, ends, capacities, capacities)

    cuts = np.empty((len(biases), *gains.shape), bool)
    zeros = np.zeros(gains.shape)
    for step, bias in enumerate(biases):
        change = zeros + (bias - biases[step - 1] if step else gains + bias)
        # The foreground is the sink's side.
        graph.add_grid_tedges(nodes, zeros, weights * change)
        graph.maxflow()
        cuts[step] = graph.get_grid_segments(nodes)
    return cuts
