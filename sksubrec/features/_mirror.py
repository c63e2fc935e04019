"""Codebooks that hold each atom's mirror image, so that a photo's mirror needs no second coding.

Atom ``i`` of the first half mirrors atom ``i`` of the second. Mirroring a photo left to right then
only permutes what is pooled from it, and blending the two lets each photo teach both its sides.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats


def mirror_order(shape: tuple[int, int, int], *, directions: bool) -> NDArray[np.intp]:
    """The permutation that mirrors a flattened descriptor of `shape`.

    With `directions` the axes are (row, column, direction), with direction 0 pointing right and
    the others evenly round the circle. Otherwise they are (channel, row, column).
    """
    order = np.arange(np.prod(shape)).reshape(shape)
    if not directions:
        return order[..., ::-1].ravel()
    return order[:, ::-1, (shape[2] // 2 - np.arange(shape[2])) % shape[2]].ravel()


def learn_mirrored(
    learn: Callable[[Floats, int], Floats], descriptors: Floats, n_atoms: int, mirror: Floats
) -> Floats:
    """Learn half the atoms on descriptors turned to face one way, and append their mirrors.

    `mirror` is the matrix that mirrors a descriptor from the right.
    """
    mirrored = descriptors @ mirror
    change = (descriptors - mirrored).astype(np.float64)
    facing = np.linalg.eigh(change.T @ change)[1][:, -1]
    facing *= np.sign(facing[np.abs(facing).round(6).argmax()])
    turned = np.where((change @ facing < 0)[:, None], mirrored, descriptors)
    atoms = learn(turned, max(1, n_atoms // 2))
    return np.vstack([atoms, atoms @ mirror])
