"""Find the subtrees that recur in training photos, and average each kind into a pattern.

Each class's subtrees are clustered apart, into a fixed number of clusters, which keeps the work
linear in the photos: first by k-means on their roots' descriptors, then by rounds that give each
subtree to the pattern that matches it best, and average the matched parts. Clusters whose patterns
match each other are then joined, whatever their classes. So a subcategory comes to be shared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, kmeans_plusplus

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec.subcategories._matching import Comparison, DescribedTree, Patterns

_N_KMEANS_ROUNDS = 5
_N_MATCHING_ROUNDS = 2
# The share of a pattern's similarity that comes from the parts below its root.
_PART_SHARE = 0.3
# A region that fills more of the root than this only repeats it.
_LARGEST_PART = 0.75
# Parts are picked by area, times this for each part above, so that they spread over the root.
_DEPTH_DISCOUNT = 0.5
# Patterns whose roots are this much less alike than joining needs are not matched.
_JOINING_SLACK = 0.15


@dataclass(frozen=True, eq=False)
class Members:
    """One photo's tree, and the cluster of the subtree at each of its regions."""

    tree: DescribedTree
    clusters: NDArray[np.intp]

    def renumbered(self, numbers: NDArray[np.intp]) -> Members:
        """With cluster ``i`` called ``numbers[i]``."""
        return Members(self.tree, numbers[self.clusters])

    def tally(self, patterns: Patterns) -> tuple[NDArray[np.intp], Floats]:
        """The photo's clusters, and its weighted sums for their parts.

        The sums, of shape (n_own_clusters, n_parts, 4 + n_features), are of 1, the placement and
        the descriptor of each region that the part is matched with.
        """
        own, rows = np.unique(self.clusters, return_inverse=True)
        tree, n_parts = self.tree, patterns.parents.shape[1]
        _, partners = Comparison(tree, patterns.take(own)).match(rows, np.arange(len(tree)))
        roots, parts = np.nonzero(partners >= 0)
        regions = partners[roots, parts]
        values = np.column_stack(
            [np.ones(len(roots), "f"), tree.placements[roots, regions], tree.descriptors[regions]]
        )
        slots = rows[roots] * n_parts + parts
        sums = _sum_rows(values, _importance(tree)[roots], slots, len(own) * n_parts)
        return own, sums.reshape(len(own), n_parts, values.shape[1])


@dataclass(frozen=True, eq=False)
class Clusters:
    """Clusters of subtrees: the pattern that aligns each one's members, and their `sums`."""

    guides: Patterns
    members: list[Members]
    sums: Floats

    @staticmethod
    def align(guides: Patterns, members: list[Members]) -> Clusters:
        n_patterns, n_parts, n_features = guides.descriptors.shape
        sums = np.zeros((n_patterns, n_parts, 4 + n_features), np.float32)
        for photo in members:
            own, tally = photo.tally(guides)
            sums[own] += tally
        return Clusters(guides, members, sums)

    def patterns(self) -> Patterns:
        """The average of each cluster."""
        return _average(self.guides, self.sums)

    def presence(self) -> NDArray[np.bool_]:
        """Whether each photo has a member of each cluster: (n_photos, n_clusters)."""
        present = np.zeros((len(self.members), len(self.guides)), bool)
        for row, photo in zip(present, self.members, strict=True):
            row[photo.clusters] = True
        return present

    def held_out_gains(self, photo: int, patterns: Patterns) -> Floats:
        """Search a training photo for `patterns` as they would be without its own subtrees.

        A pattern that only this photo has stays as it is.
        """
        members = self.members[photo]
        gains, _ = Comparison(members.tree, patterns).search()
        own, tally = members.tally(self.guides)
        rest = self.sums[own] - tally
        others = rest[:, 0, 0] > 0
        if others.any():
            without = _average(self.guides.take(own[others]), rest[others])
            gains[own[others]], _ = Comparison(members.tree, without).search()
        return gains


def cluster_subtrees(
    trees: Sequence[DescribedTree], n_clusters: int, n_parts: int, seed: int
) -> tuple[Patterns, list[Members]]:
    """Cluster all the subtrees of one class's photos.

    A cluster from a single photo is kept: with few photos, those are the best that a class has.
    """
    patterns = _seed_patterns(trees, n_clusters, n_parts, seed)
    for _ in range(_N_MATCHING_ROUNDS):
        members = [Members(tree, Comparison(tree, patterns).assign()) for tree in trees]
        clusters = Clusters.align(patterns, members)
        patterns = clusters.patterns()
    kept = clusters.presence().sum(axis=0) > 0
    return patterns.take(kept), [photo.renumbered(np.cumsum(kept) - 1) for photo in members]


def join_clusters(
    by_class: Sequence[tuple[Patterns, list[Members]]], min_similarity: float
) -> Clusters:
    """Join clusters of which every two match this well. The photos stay in class order."""
    patterns = Patterns.join([each for each, _ in by_class])
    similarities = np.zeros((len(patterns), len(patterns)), np.float32)
    roots = np.ascontiguousarray(patterns.descriptors[:, 0])
    for row, root in enumerate(roots):
        others = np.flatnonzero(roots @ root >= min_similarity - _JOINING_SLACK)
        similarities[row, others] = patterns.resemblances(row, others)
    groups = np.zeros(1, np.intp)
    if len(patterns) > 1:
        groups = AgglomerativeClustering(
            None, metric="precomputed", linkage="complete", distance_threshold=1 - min_similarity
        ).fit_predict(np.maximum(1 - (similarities + similarities.T) / 2, 0))
    starts = np.cumsum([0] + [len(each) for each, _ in by_class])
    members = [
        photo.renumbered(groups[start:])
        for start, (_, photos) in zip(starts, by_class, strict=False)
        for photo in photos
    ]
    return Clusters.align(patterns.take(np.unique(groups, return_index=True)[1]), members)


def _importance(tree: DescribedTree) -> Floats:
    """Large and salient subtrees are few, and would be lost among the small ones."""
    return np.square(tree.salience + 0.3 * tree.areas + 0.03, dtype=np.float32)


def _sum_rows(values: Floats, weights: Floats, groups: NDArray[np.intp], n_groups: int) -> Floats:
    columns = np.arange(len(groups) + 1)
    return sparse.csc_array((weights, groups, columns), (n_groups, len(groups))) @ values


def _average(guides: Patterns, sums: Floats) -> Patterns:
    # Taking a photo out of a sum may leave a rounding error in place of 0.
    sums = np.where(sums[..., :1] > 1e-5, sums, 0)
    descriptors = unit_rows(sums[..., 4:].reshape(-1, sums.shape[2] - 4).copy())
    return replace(
        guides,
        placements=np.divide(sums[..., 1:4], np.maximum(sums[..., :1], 1e-5), dtype=np.float32),
        descriptors=descriptors.reshape(guides.descriptors.shape),
    )


def _seed_patterns(
    trees: Sequence[DescribedTree], n_clusters: int, n_parts: int, seed: int
) -> Patterns:
    """Run k-means on the sphere, and give each centre the parts of the subtree nearest to it."""
    points = np.vstack([tree.descriptors for tree in trees])
    weights = np.concatenate([_importance(tree) for tree in trees])
    count = min(n_clusters, len(points))
    centres, _ = kmeans_plusplus(points, count, sample_weight=weights, random_state=seed)
    for _ in range(_N_KMEANS_ROUNDS):
        nearest = (points @ centres.T).argmax(axis=1)
        centres = unit_rows(_sum_rows(points, weights, nearest, len(centres)))
    subtrees = [(tree, root) for tree in trees for root in range(len(tree))]
    medoids = [subtrees[nearest] for nearest in (points @ centres.T).argmax(axis=0)]
    patterns = Patterns.join([cut_pattern(tree, root, n_parts) for tree, root in medoids])
    patterns.descriptors[:, 0] = centres
    return patterns


def cut_pattern(tree: DescribedTree, root: int, n_parts: int) -> Patterns:
    """One pattern: a region and large regions inside it, `n_parts` at most in all."""
    below = tree.descendants(root)
    below = below[tree.areas[below] < _LARGEST_PART * tree.areas[root]]
    claims = tree.areas.copy()
    for region in below:
        claims[tree.descendants(region)] *= _DEPTH_DISCOUNT
    regions = np.r_[root, np.sort(below[np.argsort(-claims[below], kind="stable")[: n_parts - 1]])]
    parents = np.full(n_parts, -1, np.int32)
    for part, region in enumerate(regions):
        parents[np.flatnonzero(np.isin(regions, tree.descendants(region)))] = part
    sizes = np.sqrt(tree.areas[regions[1:]])
    weights = _PART_SHARE * sizes / sizes.sum() if len(sizes) else sizes

    def padded(values: NDArray) -> Floats:
        array = np.zeros((1, n_parts, *values.shape[1:]), np.float32)
        array[0, : len(values)] = values
        return array

    return Patterns(
        parents[None],
        padded(np.r_[1 - weights.sum(), weights]),
        padded(tree.placements[root, regions]),
        padded(tree.descriptors[regions]),
    )
