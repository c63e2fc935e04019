"""The warnings and notes about a dataset that `check`, `train` and `evaluate` share."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from sksubrec.datasets._classes import Objects, names_of
from sksubrec.datasets._files import is_image, is_raw
from sksubrec.datasets._inventory import PREDICT_OUTPUTS
from sksubrec.workflow._grouping import Grouping
from sksubrec.workflow._inspection import Inspection
from sksubrec.workflow._wording import count, listed

_ANNOTATION_SUFFIXES = {".csv", ".geojson", ".json", ".mat", ".npy", ".npz", ".roi", ".txt", ".xml"}
_DOCUMENTATION_NAME = re.compile("readme|licen[cs]e", re.IGNORECASE)


def describe_unused_files(dataset: Bunch, *, is_data: bool | None = None) -> list[str]:
    """Return one message per reason in ``dataset.unused``.

    With `is_data`, only for the reasons that do, or do not, include images or annotations.
    """
    return [
        f"Not used, {reason} ({len(paths):,}): {listed(paths)}"
        for reason, paths in dataset.get("unused", {}).items()
        if is_data in (None, reason != PREDICT_OUTPUTS and any(map(_is_data_file, paths)))
    ]


def _is_data_file(name: str) -> bool:
    path = Path(name)
    is_text = path.suffix.lower() in _ANNOTATION_SUFFIXES
    return is_image(path) or is_raw(path) or (is_text and not _DOCUMENTATION_NAME.match(path.name))


def describe_similar_names(dataset: Bunch) -> Iterator[str]:
    """Yield a warning for class names that differ only in case, spacing or punctuation."""
    spellings = defaultdict(list)
    for name in names_of(dataset):
        normalized = re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", name).casefold())
        spellings[normalized].append(repr(name))
    for names in spellings.values():
        if len(names) > 1:
            yield f"{' and '.join(names)} are separate classes. If they are one, spell them alike."


def find_empty_masks(inspection: Inspection) -> list[tuple[str, str]]:
    """Return the image and the class of each empty mask whose class has other masks too."""
    masks = [
        (image.name, class_name, mask.is_empty)
        for image in inspection.images.values()
        for class_name, mask in image.masks.items()
    ]
    object_classes = {class_name for _, class_name, is_empty in masks if not is_empty}
    return [(name, each) for name, each, is_empty in masks if is_empty and each in object_classes]


def describe_duplicates(
    inspection: Inspection, grouping: Grouping, objects: Sequence[Objects]
) -> Iterator[str]:
    """Yield one warning per cluster of duplicates, and one for the strictly matched images."""
    names, digests = inspection.names, inspection.digests
    for members, has_conflict in _iterate_clusters(inspection, grouping, objects):
        kind = "Near-duplicates" if len({digests[i] for i in members}) > 1 else "Duplicates"
        files = listed([names[index] for index in members])
        if has_conflict:
            yield f"{kind} with different labels: {files}. Check the labels."
        else:
            yield f"{kind}: {files}."
    yield from _describe_strict_matches(inspection, grouping)


def summarize_findings(
    inspection: Inspection, grouping: Grouping, objects: Sequence[Objects]
) -> Iterator[str]:
    """Yield one warning per kind of finding, for `train` and the evaluations."""
    names, clusters = inspection.names, list(_iterate_clusters(inspection, grouping, objects))
    for qualifier, selected in {
        "": [members for members, _ in clusters],
        " with different labels": [members for members, has_conflict in clusters if has_conflict],
    }.items():
        if selected:
            yield (
                f"{count(sum(map(len, selected)), 'image')} are duplicates or near-duplicates"
                f"{qualifier}, in {count(len(selected), 'cluster')}, such as "
                f"{listed([names[index] for index in selected[0]])}. sksubrec check lists all."
            )
    yield from _describe_strict_matches(inspection, grouping)
    if (is_uniform := grouping.source_ids != grouping.cluster_ids).any():
        yield (
            f"{count(int(is_uniform.sum()), 'near-duplicate')} of one size, such as "
            f"{names[is_uniform.argmax()]}, make up most of their class, so they count as distinct "
            "objects before a fixed camera. If several show one object, the metrics are inflated: "
            "pass --groups (groups=)."
        )
    if empty_masks := find_empty_masks(inspection):
        yield (
            "An empty mask means that the image contains no object, although others of its class "
            f"do: {listed([name for name, _ in empty_masks])}."
        )


def _iterate_clusters(
    inspection: Inspection, grouping: Grouping, objects: Sequence[Objects]
) -> Iterator[tuple[list[int], bool]]:
    """Yield the members of each cluster of several images, and whether their labels differ."""
    indices, clusters = list(inspection.images), defaultdict(list)
    for position, cluster_id in enumerate(grouping.cluster_ids.tolist()):
        clusters[cluster_id].append(position)
    for members in clusters.values():
        if len(members) > 1:
            yield members, len({frozenset(objects[indices[member]]) for member in members}) > 1


def _describe_strict_matches(inspection: Inspection, grouping: Grouping) -> Iterator[str]:
    is_strict = grouping.is_strict
    # Nothing needs saying if the strict matches separated no images.
    if len(np.unique(grouping.cluster_ids[is_strict])) > len(np.unique(grouping.labels[is_strict])):
        yield (
            f"{count(int(is_strict.sum()), 'image')}, such as "
            f"{inspection.names[is_strict.argmax()]}, look like most others of their class, as "
            "parts before a fixed camera do, so only close copies count as near-duplicates. If "
            "several show one object, pass --groups (groups=)."
        )
