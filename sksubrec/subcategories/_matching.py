"""Patterns, which are small trees of parts, and their matches in a photo's tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec._core.novelty import Descriptor, NoveltyFeatures
from sksubrec.subcategories._matching_kernel import MAX_PARTS, MAX_REGIONS, match_pairs
from sksubrec.subcategories._tree import RegionTree

# The square of this times a change of row, of column (both in radii of the root) and of the log
# of the radius is what a part loses in similarity. Objects face either way, so columns count less.
_STIFFNESS = np.array([0.3, 0.2, 0.3], np.float32)
# What a region's salience adds to its matches, as the log of a prior on where objects are.
_SALIENCE_BONUS = 0.3
# The length of a shortlist, whose entries are then matched exactly.
_N_CANDIDATES = 3
# A region's weight in the description of the main object is this power of its salience.
_SALIENCE_EXPONENT = 4


@dataclass(frozen=True, eq=False)
class DescribedTree(RegionTree):
    """A tree with ``descriptors`` of shape (n_regions, n_features), each of unit length."""

    descriptors: Floats

    @cached_property
    def placements(self) -> Floats:
        """The offset and size of the second region in the first: (n_regions, n_regions, 3)."""
        centres, radii = self.frames[:, :2], self.frames[:, 2:]
        offsets = (centres - centres[:, None]) / radii[:, None]
        return np.dstack([offsets, np.log(radii / radii[:, None])]) * _STIFFNESS

    def extract_novelty_features(self) -> NoveltyFeatures:
        """Describe the salient regions and the frame, for out-of-distribution detection."""
        salient = unit_rows(self.salience[None] ** _SALIENCE_EXPONENT @ self.descriptors)[0]
        descriptors = {
            "object": [Descriptor(salient, 1.0)],
            "image": [Descriptor(self.descriptors[0].copy(), 1.0)],
        }
        return NoveltyFeatures(descriptors, self.structure)


@dataclass(frozen=True, eq=False)
class Patterns:
    """Trees of parts, padded to one size. Part 0 is the root, and the rest are in preorder.

    Attributes
    ----------
    parents : ndarray of shape (n_patterns, n_parts), dtype int32
        -1 for the root and for padding.
    weights : ndarray of shape (n_patterns, n_parts)
        Each part's share of the similarity.
    placements : ndarray of shape (n_patterns, n_parts, 3)
        Where each part stands in the root.
    descriptors : ndarray of shape (n_patterns, n_parts, n_features)
        Of unit length, or zero for a part that nothing is known of.
    """

    parents: NDArray[np.int32]
    weights: Floats
    placements: Floats
    descriptors: Floats

    def __len__(self) -> int:
        return len(self.parents)

    def take(self, rows: NDArray) -> Patterns:
        return Patterns(*(array[rows] for array in vars(self).values()))

    @staticmethod
    def join(several: Sequence[Patterns]) -> Patterns:
        arrays = zip(*(vars(each).values() for each in several), strict=True)
        return Patterns(*map(np.concatenate, arrays))

    def resemblances(self, row: int, others: NDArray[np.intp]) -> Floats:
        """How well each pattern of `others` matches pattern `row`, root on root."""
        size = 1 + np.count_nonzero(self.parents[row] >= 0)
        chosen = self.take(others)
        return match_pairs(
            self.parents[row, :size],
            self.placements[None, row],
            np.einsum("if,jkf->ijk", self.descriptors[row], chosen.descriptors, order="C"),
            chosen.parents,
            chosen.placements,
            chosen.weights,
            np.arange(len(others)),
            np.zeros(len(others), np.intp),
        )[0].sum(axis=1)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One photo's tree beside some patterns."""

    tree: DescribedTree
    patterns: Patterns

    @cached_property
    def similarities(self) -> Floats:
        """The cosine of each region and each part: (n_regions, n_patterns, n_parts)."""
        parts = self.patterns.descriptors
        products = self.tree.descriptors @ parts.reshape(-1, parts.shape[2]).T
        return products.reshape(len(self.tree), *parts.shape[:2])

    def match(self, rows: NDArray[np.intp], roots: NDArray[np.intp]) -> tuple[Floats, NDArray]:
        """Match each pattern of `rows` exactly, with its root on the region beside it in `roots`.

        Returns each part's gain and its region or -1, both of shape (n_pairs, n_parts). A pair's
        gains sum to its score, of at most 1. It takes O(n_regions * 3 ** n_parts) time at worst.
        """
        tree, patterns = self.tree, self.patterns
        if len(tree) > MAX_REGIONS or patterns.parents.shape[1] > MAX_PARTS:
            raise ValueError(f"Matching takes at most {MAX_REGIONS} regions and {MAX_PARTS} parts.")
        return match_pairs(
            tree.parents,
            tree.placements,
            self.similarities,
            patterns.parents,
            patterns.placements,
            patterns.weights,
            rows,
            roots,
        )

    def assign(self) -> NDArray[np.intp]:
        """Each region's best pattern, among those whose root is most like it: (n_regions,)."""
        rows = _shortlist(self.similarities[:, :, 0])
        regions = np.arange(len(rows))
        gains, _ = self.match(rows.ravel(), regions.repeat(rows.shape[1]))
        return rows[regions, gains.sum(axis=1).reshape(rows.shape).argmax(axis=1)]

    def search(self) -> tuple[Floats, NDArray]:
        """Each pattern's best match, among the regions that are most like its root.

        Returns as `match` does, with the salience of the root's region counted in.
        """
        bonus = _SALIENCE_BONUS * self.tree.salience
        roots = _shortlist(self.similarities[:, :, 0].T + bonus)
        rows, width = np.arange(len(roots)), roots.shape[1]
        gains, partners = self.match(rows.repeat(width), roots.ravel())
        gains[:, 0] += bonus[partners[:, 0]]
        best = rows * width + gains.sum(axis=1).reshape(-1, width).argmax(axis=1)
        return gains[best], partners[best]


def _shortlist(promise: Floats) -> NDArray[np.intp]:
    return np.argsort(-promise, axis=1, kind="stable")[:, :_N_CANDIDATES]
