"""Exclusion of the test images that a saved model has seen in training."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._fitted import noted
from sksubrec.workflow._folds import NEAR_DUPLICATES_HINT
from sksubrec.workflow._grouping import Grouping, ImageKeys, group_images
from sksubrec.workflow._perceptual_hashes import (
    compute_hashes,
    compute_match_thresholds,
    match_hashes,
)
from sksubrec.workflow._wording import count, listed


@dataclass(frozen=True, eq=False)
class TestSelection:
    """The grouping of the candidate images, which of them to test, and what the report says."""

    grouping: Grouping
    is_tested: NDArray[np.bool_]
    protocol: str
    notes: list[str]


def record_training_images(model: Any, grouping: Grouping) -> None:
    """Store on `model` what `exclude_training_images` reads."""
    model.training_digests_, model.training_groups_ = (
        grouping.digests.tolist(),
        grouping.group_names,
    )
    model.training_hashes_ = hashes = compute_hashes(grouping.signatures)
    model.training_hash_thresholds_ = compute_match_thresholds(hashes, grouping.source_ids)


def exclude_training_images(
    keys: ImageKeys, model: Any, near_duplicates: bool, names: list[str]
) -> TestSelection:
    """Exclude the images that share a group with a training image, unless all of them do."""
    grouping = group_images(keys, near_duplicates=near_duplicates)
    if not (training_digests := noted(model, "training_digests_", None)):
        protocol = "A saved model on photos that it may have been trained on"
        return TestSelection(grouping, np.ones(len(names), bool), protocol, [])

    # A model of format 1 has only the digests.
    has_hashes = hasattr(model, "training_hashes_")
    training_groups = np.setdiff1d(getattr(model, "training_groups_", [""]), [""])
    is_identical = is_copy = np.isin(keys.digests, training_digests)
    if near_duplicates and has_hashes:
        is_copy = is_identical | match_hashes(
            compute_hashes(keys.signatures), model.training_hashes_, model.training_hash_thresholds_
        )
    is_duplicate = np.isin(grouping.source_ids, grouping.source_ids[is_copy])
    is_related = is_duplicate | np.isin(keys.group_names, training_groups)
    is_seen = np.isin(grouping.group_ids, grouping.group_ids[is_related])
    is_near_duplicate = is_duplicate & ~is_identical
    protocol, notes = "A saved model on new photos", []
    verb = "Tested" if is_seen.all() else "Left out"
    for relation, has_relation in {
        "that the model was trained on": is_identical,
        "with a near-duplicate among the training images": is_near_duplicate,
        "in a group with a training image": is_seen & ~is_duplicate,
    }.items():
        if related := list(compress(names, has_relation)):
            notes.append(f"{verb}: {count(len(related), 'image')} {relation}: {listed(related)}.")
    if is_seen.all():
        protocol = "A saved model on its own training photos"
        notes.append("No image is independent of the training images, so the metrics are inflated.")
    if is_near_duplicate.any():
        notes.append(NEAR_DUPLICATES_HINT)
    if near_duplicates and not has_hashes:
        notes.append(
            "The model has no hashes of its training images, so only their exact copies are "
            "left out. Train it again to exclude near-duplicates too."
        )
    if len(training_groups) and (keys.group_names == "").all():
        notes.append("The model was trained with groups. Pass --groups (groups=) to exclude them.")
    return TestSelection(grouping, ~is_seen | is_seen.all(), protocol, notes)
