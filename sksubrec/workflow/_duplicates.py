"""Clusters of duplicates and near-duplicates, in O(n log n) time and O(n) memory.

Random projection trees propose each image's most similar images, and `verify_pairs` decides. As in
Boruvka's algorithm, each further pass proposes only images of other clusters, so a cluster of m
images takes O(m) verifications rather than O(m**2).
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sksubrec.workflow._signatures import (
    ORIENTATION_COUNT,
    Float32Array,
    Signatures,
    compute_descriptors,
    orient_maps,
    verify_pairs,
)

type Indices = NDArray[np.intp]

# Up to this many images form one leaf, which makes the search exhaustive.
_MAX_EXHAUSTIVE_COUNT = 8192
_TREE_COUNT = 8
_LEAF_SIZE = 512
_QUERY_BLOCK_SIZE = 128
# A pass verifies about this many pairs, but from 1 to 8 per image.
_PAIR_BUDGET, _MAX_NEIGHBOR_COUNT = 2**15, 8
_MIN_DESCRIPTOR_SIMILARITY = 0.5
# A cluster dominates a class if it contains this many of its images, and over this fraction.
_MIN_DOMINANT_COUNT, _MIN_DOMINANT_FRACTION = 4, 0.75


def cluster_duplicates(
    digests: ArrayLike, signatures: Signatures, labels: ArrayLike
) -> tuple[Indices, NDArray[np.bool_]]:
    """Cluster the images that are duplicates or near-duplicates of each other.

    A cluster that dominates a class consists of distinct parts before a fixed camera, or of views
    of the class's only object. Its images are clustered again with strict matches.

    Parameters
    ----------
    digests : array-like of str
        The pixel digest of each image.
    signatures : ndarray of shape (n_images, SIGNATURE_SIZE)
    labels : array-like of shape (n_images,)
        The class of each image.

    Returns
    -------
    cluster_ids : ndarray of shape (n_images,)
    is_strict : ndarray of shape (n_images,)
        Whether the image was clustered with strict matches.
    """
    _, distinct, inverse = np.unique(digests, return_index=True, return_inverse=True)
    cluster_ids = _cluster_signatures(signatures, distinct, strict=False)
    is_strict = find_dominant_clusters(cluster_ids, np.asarray(labels)[distinct])
    if is_strict.any():
        strict_ids = _cluster_signatures(signatures, distinct[is_strict], strict=True)
        cluster_ids[is_strict] = len(distinct) + strict_ids
    return np.unique(cluster_ids, return_inverse=True)[1][inverse], is_strict[inverse]


def find_dominant_clusters(
    cluster_ids: Indices, labels: NDArray, min_count: int = _MIN_DOMINANT_COUNT
) -> NDArray[np.bool_]:
    """Return whether each image's cluster contains most of a class, at least `min_count`."""
    _, class_ids, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    cells, counts = np.unique(np.stack([cluster_ids, class_ids]), axis=1, return_counts=True)
    is_dominant = (counts >= min_count) & (counts > _MIN_DOMINANT_FRACTION * class_sizes[cells[1]])
    return np.isin(cluster_ids, cells[0, is_dominant])


def merge_partitions(first_ids: ArrayLike, second_ids: ArrayLike) -> Indices:
    """Return the finest partition in which the images that share either id stay together."""
    first, second = (np.unique(ids, return_inverse=True)[1] for ids in (first_ids, second_ids))
    return _connect_nodes(2 * len(first), first, len(first) + second)[first]


def _connect_nodes(node_count: int, sources: Indices, targets: Indices) -> Indices:
    """Return the connected component of each node."""
    edges = np.ones(len(sources), bool), (sources, targets)
    graph = sparse.coo_array(edges, shape=(node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _cluster_signatures(signatures: Signatures, indices: Indices, *, strict: bool) -> Indices:
    """Return a cluster id, less than ``len(indices)``, for each of ``signatures[indices]``."""
    image_count, rng = len(indices), np.random.default_rng(0)
    descriptors = compute_descriptors(signatures, indices)
    cluster_ids, tested_keys = np.arange(image_count), np.empty(0, np.intp)
    active = np.flatnonzero(descriptors.any(axis=(1, 2)))
    while len(active) > 1:
        first, second, orientations = _propose_pairs(descriptors[active], cluster_ids[active], rng)
        first, second = active[first], active[second]
        pair_keys = np.minimum(first, second) * image_count + np.maximum(first, second)
        keys, unique = np.unique(pair_keys * ORIENTATION_COUNT + orientations, return_index=True)
        untested = unique[~np.isin(keys, tested_keys)]
        tested_keys = np.union1d(tested_keys, keys)
        pairs = np.column_stack([indices[first], indices[second], orientations])[untested]
        matches = untested[verify_pairs(signatures, pairs, strict=strict)]
        if not len(matches):
            break
        sources, targets = cluster_ids[first[matches]], cluster_ids[second[matches]]
        cluster_ids = _connect_nodes(image_count, sources, targets)[cluster_ids]
        # An image without a match has had its best candidates rejected.
        active = np.flatnonzero(np.bincount(cluster_ids)[cluster_ids] > 1)
    return cluster_ids


def _propose_pairs(
    descriptors: Float32Array, cluster_ids: Indices, rng: np.random.Generator
) -> tuple[Indices, Indices, Indices]:
    """Return each image with its nearest neighbors in other clusters, and its orientations."""
    image_count = len(descriptors)
    neighbor_count = int(np.clip(_PAIR_BUDGET // image_count, 1, _MAX_NEIGHBOR_COUNT))
    # A candidate is encoded as neighbor * ORIENTATION_COUNT + orientation.
    candidates = np.full((image_count, neighbor_count), -1)
    similarities = np.full(candidates.shape, _MIN_DESCRIPTOR_SIMILARITY, np.float32)
    for leaf in _iterate_leaves(descriptors, rng):
        references = descriptors[leaf].reshape(len(leaf), -1)
        for start in range(0, len(leaf), _QUERY_BLOCK_SIZE):
            queries = leaf[start : start + _QUERY_BLOCK_SIZE]
            oriented = _stack_orientations(descriptors[queries])
            shape = len(queries), ORIENTATION_COUNT, len(leaf)
            products = (oriented.reshape(-1, references.shape[1]) @ references.T).reshape(shape)
            is_other_cluster = cluster_ids[queries, None] != cluster_ids[leaf]
            products *= is_other_cluster[:, None].astype(np.float32)
            scores, rows = products.reshape(len(queries), -1), np.arange(len(queries))
            for _ in range(neighbor_count):
                best = scores.argmax(axis=1)
                codes = leaf[best % len(leaf)] * ORIENTATION_COUNT + best // len(leaf)
                worst = similarities[queries].argmin(axis=1)
                is_better = scores[rows, best] > similarities[queries, worst]
                is_better &= (candidates[queries] != codes[:, None]).all(axis=1)
                cells = queries[is_better], worst[is_better]
                candidates[cells], similarities[cells] = (
                    codes[is_better],
                    scores[rows, best][is_better],
                )
                scores[rows, best] = 0
    neighbors, orientations = np.divmod(candidates[candidates >= 0], ORIENTATION_COUNT)
    return np.nonzero(candidates >= 0)[0], neighbors, orientations


def _stack_orientations(descriptors: Float32Array) -> Float32Array:
    """Return an array of shape (n_images, ORIENTATION_COUNT, n_features)."""
    maps = [orient_maps(descriptors, orientation) for orientation in range(ORIENTATION_COUNT)]
    return np.stack(maps, axis=1).reshape(len(descriptors), ORIENTATION_COUNT, -1)


def _iterate_leaves(descriptors: Float32Array, rng: np.random.Generator) -> Iterator[Indices]:
    """Yield the leaves of all trees. Median splits bound a leaf's size, even with equal images."""
    image_count = len(descriptors)
    if image_count <= _MAX_EXHAUSTIVE_COUNT:
        yield np.arange(image_count)
        return
    vectors = descriptors.reshape(image_count, -1)
    for _ in range(_TREE_COUNT):
        nodes = [np.arange(image_count)]
        while nodes:
            if len(node := nodes.pop()) <= _LEAF_SIZE:
                yield node
                continue
            # The maximum over all orientations is the same for an image and its flipped copy.
            directions = _stack_orientations(descriptors[rng.choice(node, 2, replace=False)])
            projections = directions.reshape(-1, vectors.shape[1]) @ vectors[node].T
            margins = np.diff(projections.reshape(2, ORIENTATION_COUNT, -1).max(axis=1), axis=0)[0]
            nodes += np.array_split(node[margins.argsort()], 2)
