"""Stratified folds that keep each group of images together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Bunch

from sksubrec._core.labels import check_labels
from sksubrec._core.sample import photo_name
from sksubrec.workflow._duplicates import Indices, find_dominant_clusters
from sksubrec.workflow._grouping import MIN_UNIFORM_COUNT, Grouping
from sksubrec.workflow._wording import count

NEAR_DUPLICATES_HINT = (
    "If the near-duplicates show distinct objects, pass --no-near-duplicates "
    "(near_duplicates=False)."
)


def make_folds(
    dataset: Bunch, grouping: Grouping, n_folds: int, seed: int
) -> list[tuple[Indices, Indices]]:
    """Return the training and test indices of `n_folds` folds, or of one fold per group."""
    _check_cluster_sizes(dataset, grouping)
    labels = check_labels(dataset.target, len(dataset.data))
    lacks_mask = np.array([sample.mask is None for sample in dataset.data])
    folds = assign_folds(labels.numbers, grouping.group_ids, lacks_mask, n_folds, seed)
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    if any(len(np.unique(labels.present[train], axis=0)) < 2 for train, _ in splits):
        raise ValueError(
            "There are too few independent images for cross-validation: a fold would train on one "
            f"class only. The {len(folds):,} images form "
            f"{count(len(np.unique(grouping.group_ids)), 'group')}; two classes need at least two "
            f"groups each. {NEAR_DUPLICATES_HINT if has_near_duplicates(grouping) else ''}".strip()
        )
    return splits


def has_near_duplicates(grouping: Grouping) -> bool:
    """Return whether images with different pixels count as copies of one image."""
    return len(np.unique(grouping.source_ids)) < len(np.unique(grouping.digests))


def assign_folds(
    class_ids: Indices, group_ids: Indices, lacks_mask: NDArray[np.bool_], n_folds: int, seed: int
) -> Indices:
    """Return the fold of each image.

    Each group, the largest first, joins the fold that has the smallest fraction of its classes so
    far, and among those the smallest fold. Single images thus go round-robin within each class,
    those with a mask first. ``StratifiedGroupKFold`` rejects small classes and may leave a fold
    empty.
    """
    _, firsts, groups, sizes = np.unique(
        group_ids, return_index=True, return_inverse=True, return_counts=True
    )
    counts = sparse.csr_array((np.ones(len(groups), np.intp), (groups, class_ids)))
    class_sizes = np.bincount(class_ids)
    shuffled = np.random.default_rng(seed).permutation(len(groups))[firsts]
    fold_counts = np.zeros((n_folds, len(class_sizes)), np.intp)
    fold_sizes, folds = np.zeros(n_folds, np.intp), np.empty(len(sizes), np.intp)
    for group in np.lexsort((shuffled, lacks_mask[firsts], class_ids[firsts], -sizes)):
        entries = slice(*counts.indptr[group : group + 2])
        classes, class_counts = counts.indices[entries], counts.data[entries]
        costs = (fold_counts[:, classes] * class_counts / class_sizes[classes] ** 2).sum(axis=1)
        folds[group] = fold = np.lexsort((fold_sizes, costs))[0]
        fold_counts[fold, classes] += class_counts
        fold_sizes[fold] += sizes[group]
    return folds[groups]


def _check_cluster_sizes(dataset: Bunch, grouping: Grouping) -> None:
    """Raise `ValueError` if most of a class consists of resized or cropped copies of one image."""
    distinct = np.unique(grouping.digests, return_index=True)[1]
    is_dominant = find_dominant_clusters(
        grouping.source_ids[distinct], grouping.labels[distinct], MIN_UNIFORM_COUNT
    )
    if is_dominant.any():
        index = int(distinct[is_dominant].min())
        size = np.sum(grouping.source_ids == grouping.source_ids[index])
        raise ValueError(
            f"{size:,} images, such as {photo_name(dataset.data[index], index)}, are "
            "near-duplicates of each other and make up most of a class, so it cannot be divided "
            f"into folds. Add images of other objects. {NEAR_DUPLICATES_HINT}"
        )
