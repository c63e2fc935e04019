"""The images that must stay on one side of a split: duplicates, and the user's groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sksubrec.datasets._classes import Objects
from sksubrec.workflow._duplicates import (
    Indices,
    cluster_duplicates,
    find_dominant_clusters,
    merge_partitions,
)
from sksubrec.workflow._inspection import Inspection
from sksubrec.workflow._signatures import Signatures

# A smaller class that is one cluster stays in one fold, like a class of one image.
MIN_UNIFORM_COUNT = 10


@dataclass(frozen=True, eq=False)
class ImageKeys:
    """What identifies each image.

    Attributes
    ----------
    digests : ndarray of str
        The pixel digests.
    signatures : ndarray of shape (n_images, SIGNATURE_SIZE)
    shapes : ndarray of shape (n_images, 2)
    labels : ndarray of str
        The class, or of several the rarest, or "" for none.
    group_names : ndarray of str
        The user's groups, or "" if there are none.
    """

    digests: NDArray[np.str_]
    signatures: Signatures
    shapes: Indices
    labels: NDArray[np.str_]
    group_names: NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Grouping(ImageKeys):
    """Images with their keys and the partitions that follow from them.

    Attributes
    ----------
    cluster_ids : ndarray of int
        Duplicates and near-duplicates share an id.
    is_strict : ndarray of bool
        See `cluster_duplicates`.
    source_ids : ndarray of int
        Copies of one image share an id. These are the clusters, except that a uniform one (see
        `_find_uniform_clusters`) is split into its distinct images.
    group_ids : ndarray of int
        The union of `source_ids` and the user's groups.
    """

    cluster_ids: Indices
    is_strict: NDArray[np.bool_]
    source_ids: Indices
    group_ids: Indices

    def take(self, indices: Indices) -> Grouping:
        """Return the grouping of a subset."""
        return replace(self, **{name: values[indices] for name, values in vars(self).items()})


def collect_keys(
    inspection: Inspection, objects: Sequence[Objects], group_names: Sequence[str] | None = None
) -> ImageKeys:
    """Return the keys of the usable images. The other arguments cover the whole dataset."""
    class_sizes = Counter(name for index in inspection.images for name in objects[index])
    labels = [
        min(sorted(objects[index]), key=class_sizes.__getitem__, default="")
        for index in inspection.images
    ]
    names = [group_names[index] if group_names else "" for index in inspection.images]
    return ImageKeys(
        np.array(inspection.digests, str),
        inspection.signatures,
        np.array([image.shape for image in inspection.images.values()], np.intp).reshape(-1, 2),
        np.array(labels, str),
        np.array(names, str),
    )


def group_images(keys: ImageKeys, *, near_duplicates: bool = True) -> Grouping:
    """Find the duplicates among `keys`, and unite them with the user's groups."""
    digest_ids = np.unique(keys.digests, return_inverse=True)[1]
    if near_duplicates:
        cluster_ids, is_strict = cluster_duplicates(keys.digests, keys.signatures, keys.labels)
    else:
        cluster_ids, is_strict = digest_ids, np.zeros(len(digest_ids), bool)
    is_uniform = _find_uniform_clusters(keys, cluster_ids)
    source_ids = np.where(is_uniform, len(cluster_ids) + digest_ids, cluster_ids)
    named_ids = np.unique(keys.group_names, return_inverse=True)[1]
    own_ids = np.where(keys.group_names == "", -1 - np.arange(len(named_ids)), named_ids)
    return Grouping(
        **vars(keys),
        cluster_ids=cluster_ids,
        is_strict=is_strict,
        source_ids=source_ids,
        group_ids=merge_partitions(source_ids, own_ids),
    )


def _find_uniform_clusters(keys: ImageKeys, cluster_ids: Indices) -> NDArray[np.bool_]:
    """Return whether each image's cluster contains most of a class, in images of one shape.

    A fixed camera gives such a cluster, and resizing or cropping one image does not. It needs
    `MIN_UNIFORM_COUNT` images, or 2 if there would be no two classes to cross-validate otherwise.
    """
    distinct = np.unique(keys.digests, return_index=True)[1]
    class_ids = np.unique(keys.labels, return_inverse=True)[1]
    cluster_counts = np.bincount(np.unique(np.stack([class_ids, cluster_ids]), axis=1)[0])
    min_count = MIN_UNIFORM_COUNT if np.sum(cluster_counts > 1) > 1 else 2
    cells = np.column_stack([cluster_ids, keys.shapes])[distinct]
    cell_ids = np.unique(cells, axis=0, return_inverse=True)[1]
    is_dominant = find_dominant_clusters(cell_ids, class_ids[distinct], min_count)
    return np.isin(cluster_ids, cluster_ids[distinct[is_dominant]])
