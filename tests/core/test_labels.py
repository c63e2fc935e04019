import numpy as np
import pytest

from sksubrec._core.labels import N_FOLDS, check_labels


@pytest.mark.parametrize("per_class", [5, 9, 10, 20, 30])
@pytest.mark.parametrize("n_masks", [1, 2, 3])
def test_no_fold_holds_most_of_the_masks_or_of_a_class(per_class, n_masks):
    y, unmasked = np.repeat(range(4), per_class), np.tile(np.arange(per_class) >= n_masks, 4)
    folds = check_labels(y, len(y)).folds(unmasked)
    assert np.bincount(folds[~unmasked]).max() <= 2 * n_masks
    for label in range(4):
        assert np.bincount(folds[y == label]).max() <= per_class // N_FOLDS + 2
