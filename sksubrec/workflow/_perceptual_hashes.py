"""Perceptual hashes, by which a saved model recognizes copies of its training images.

A signature is a viewable thumbnail, which a model that users share must not contain. A hash keeps
only the signs of a 16 x 16 band-pass map. It cannot be aligned, so it misses most cropped copies.
"""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import unit_rows
from sksubrec.workflow._signatures import (
    ORIENTATION_COUNT,
    Float32Array,
    Signatures,
    compute_coarse_detail_maps,
    orient_maps,
)

# Of shape (n_images, 16, 16), with values -1, 0 and 1. Its layout is part of the model format.
type Hashes = NDArray[np.int8]

# Weaker detail has no stable sign.
_DEAD_ZONE = 0.4
_MIN_COSINE = 0.7
# A copy is closer to a training image than this fraction of the distance to that image's nearest
# distinct one (Lowe's ratio test), so that similar parts before a fixed camera do not match.
_MAX_DISTANCE_RATIO = 0.5
# An image this similar to a distinct one is not identified by its hash, and matches nothing.
_MAX_DISTINCT_COSINE = 0.9
_MAX_REFERENCE_COUNT = 2048
_BATCH_SIZE = 128


def compute_hashes(signatures: Signatures) -> Hashes:
    """Return the hash of each signature."""
    batches = np.split(signatures, range(_BATCH_SIZE, len(signatures), _BATCH_SIZE))
    maps = map(compute_coarse_detail_maps, batches)
    return np.concatenate([(np.sign(m) * (abs(m) > _DEAD_ZONE)).astype(np.int8) for m in maps])


def compute_match_thresholds(hashes: Hashes, cluster_ids: NDArray[np.intp]) -> Float32Array:
    """Return the cosine above which another hash is a copy of each of `hashes`."""
    references = slice(None, None, -(-len(hashes) // _MAX_REFERENCE_COUNT))
    vectors, nearest = _normalize_hashes(hashes[references]), np.empty(len(hashes), np.float32)
    for start in range(0, len(hashes), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        is_distinct = cluster_ids[rows, None] != cluster_ids[references]
        nearest[rows] = (_compute_cosines(hashes[rows], vectors) * is_distinct).max(axis=1)
    thresholds = np.maximum(1 - _MAX_DISTANCE_RATIO * (1 - nearest), _MIN_COSINE)
    return np.where(nearest > _MAX_DISTINCT_COSINE, np.float32(1), thresholds)


def match_hashes(queries: Hashes, hashes: Hashes, thresholds: Float32Array) -> NDArray[np.bool_]:
    """Return whether each query is a copy of one of `hashes`, in any of the 8 orientations."""
    vectors = _normalize_hashes(hashes)
    batches = np.split(queries, range(_BATCH_SIZE, len(queries), _BATCH_SIZE))
    # The margin covers rounding, where a distinct image has the same hash.
    matches = (_compute_cosines(batch, vectors) > thresholds + 1e-4 for batch in batches)
    return np.concatenate([match.any(axis=1) for match in matches])


def _normalize_hashes(hashes: NDArray) -> Float32Array:
    return unit_rows(hashes.reshape(len(hashes), -1).astype(np.float32))


def _compute_cosines(queries: Hashes, vectors: Float32Array) -> Float32Array:
    """Return the cosines (n_queries, n_vectors) in each pair's best orientation."""
    cosines = np.zeros((len(queries), len(vectors)), np.float32)
    for orientation in range(ORIENTATION_COUNT):
        oriented = _normalize_hashes(orient_maps(queries, orientation))
        np.maximum(cosines, oriented @ vectors.T, out=cosines)
    return cosines
