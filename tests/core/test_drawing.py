import numpy as np
from numpy.testing import assert_array_equal

from sksubrec._core.drawing import draw_masks


def test_masks_are_stretched_and_outlined_and_the_rest_is_dimmed():
    photo = np.full((4, 12, 3), 100, np.uint8)
    left, right = np.array([[True, False, False]]), np.array([[False, False, True]])
    drawn = draw_masks(photo, [(left, (1, 0, 0)), (right, (2, 0, 0))])
    assert drawn[0, :, 0].tolist() == [1, 1, 1, 1, 50, 50, 50, 50, 2, 2, 2, 2]
    assert drawn[1, :, 0].tolist() == [1, 100, 100, 1, 50, 50, 50, 50, 2, 100, 100, 2]
    assert_array_equal(draw_masks(photo, []), 100)
    assert_array_equal(photo, 100)
