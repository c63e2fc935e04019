"""Generated objects that share some parts and differ in one."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, check_random_state, check_scalar

from sksubrec._core.sample import Sample
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.datasets._motifs import MOTIFS, Motif, Texture
from sksubrec.datasets._painting import backdrop, blend, develop, hsv, ink_shares, rasterise

# Outlines as x + iy, in sides of the photo, around the middle of the top of the body.
_BODY = np.array([-0.36, 0.36, 0.31 + 0.2j, -0.31 + 0.2j])
_WHEEL = 0.1 * np.exp(2j * np.pi * np.arange(32) / 32)
_AXLES = (-0.19 + 0.24j, 0.19 + 0.24j)
_LOAD_SIZE = 0.27
_MAX_CLASSES = 5
_BRICKS = MOTIFS[_MAX_CLASSES].texture


def make_carts(
    n_samples: int = 60,
    *,
    n_classes: int = 3,
    size: int = 160,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate photos of carts that all have the same body and wheels, and differ in their load.

    Size, position, tilt and colours are random, so only the load tells the class.

    Parameters
    ----------
    n_samples : int, default=60
        The number of photos. Class sizes differ by at most one.
    n_classes : int, default=3
        How many of star, fish, heart, tree and flower to use as loads, from 2 to 5.
    size : int, default=160
        The side of the square photos, in pixels; at least 32.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same photos at every call.

    Returns
    -------
    Bunch
        data, target, target_names
            As :func:`make_scenes` gives them. A mask covers the whole cart.
        parts : list of dict of ndarray
            For each photo, the disjoint bool masks "load", "body" and "wheels".

    Examples
    --------
    >>> from sksubrec.datasets import make_carts
    >>> sorted(make_carts(1, random_state=0).parts[0])
    ['body', 'load', 'wheels']
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_classes, "n_classes", Integral, min_val=2, max_val=_MAX_CLASSES)
    check_scalar(size, "size", Integral, min_val=32)
    rng = check_random_state(random_state)
    loads = [MOTIFS[index] for index in rng.permutation(n_samples) % n_classes]
    samples, parts = zip(*(_make_cart(load, int(size), rng) for load in loads), strict=True)
    carts = labelled_bunch(list(samples), [load.name for load in loads])
    return Bunch(**carts, parts=list(parts))


def _plain(x: NDArray, y: NDArray) -> NDArray:
    return np.ones_like(x)


def _make_cart(
    load: Motif, size: int, rng: np.random.RandomState
) -> tuple[Sample, dict[str, NDArray[np.bool_]]]:
    hue = rng.uniform()
    canvas, owners = backdrop(size, hue, rng), np.zeros((size, size), int)
    origin = size * complex(rng.uniform(0.42, 0.58), rng.uniform(0.48, 0.56))
    turn = np.exp(1j * rng.uniform(-0.12, 0.12))
    scale = size * rng.uniform(0.85, 1.05)

    def paint(part: int, outline: NDArray, texture: Texture, tint: float, value: float) -> None:
        window, cover = rasterise(origin + scale * turn * outline, size, margin=1)
        ground, ink = hsv(tint, 0.7, value), hsv(tint, 0.85, 0.65 * value)
        pattern = ink_shares(texture, window, origin, turn, size)
        blend(canvas, window, ground + pattern * (ink - ground), cover)
        owners[window][cover > 0.5] = part

    tints = hue + rng.permutation([0.3, 0.65]) + rng.uniform(-0.05, 0.05, 2)
    outline = _LOAD_SIZE * load.outline
    paint(1, outline + 1j * (0.04 - outline.imag.max()), load.texture, tints[0], 0.9)
    paint(2, _BODY, _BRICKS, tints[1], 0.85)
    for axle in _AXLES:
        paint(3, axle + _WHEEL, _plain, hue, 0.25)
    parts = {name: owners == part for part, name in enumerate(["load", "body", "wheels"], 1)}
    return Sample(develop(canvas, rng), owners > 0), parts
