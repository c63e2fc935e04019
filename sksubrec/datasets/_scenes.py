"""Generated photos of textured objects on cluttered backgrounds."""

from itertools import product
from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.utils import Bunch, check_random_state, check_scalar

from sksubrec._core.sample import Sample
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.datasets._motifs import MOTIFS, Motif, Texture, unit_outline
from sksubrec.datasets._painting import backdrop, blend, develop, hsv, ink_shares, rasterise

_N_SCRAPS = 12
_CORNER = 0.56  # The side of an object's square among several, as a share of the scene's.


def make_scenes(
    n_samples: int = 100,
    *,
    n_classes: int = 4,
    size: int = 160,
    max_objects: int | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate photos of one textured object each on a cluttered background, with true masks.

    A class is a shape with a texture: a dotted star, a striped fish, a chequered heart and so on.
    Pose, size, position and colour are random. Paler scraps of the other classes' textures cover
    more of the photo than the object does, so a classifier has to find the object to name it.

    Parameters
    ----------
    n_samples : int, default=100
        The number of photos. Class sizes differ by at most one.
    n_classes : int, default=4
        How many of star, fish, heart, tree, flower, house, butterfly, moon, mushroom and cat to
        use, from 2 to 10. A class is the same for every seed.
    size : int, default=160
        The side of the square photos, in pixels; at least 32.
    max_objects : int, default=None
        From 1 to 4, for presence/absence labels: each photo then holds from 0 up to this many
        smaller objects, of different classes.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same scenes at every call.

    Returns
    -------
    Bunch
        data : list of Sample
            Shuffled. Each has a uint8 image of shape (size, size, 3) and a bool mask.
        target : ndarray of shape (n_samples,), dtype str
            The class of each photo.
        target_names : ndarray of shape (n_classes,), dtype str
            The classes that occur, sorted.

        With `max_objects`, `target` is an indicator matrix with a column for each of
        `target_names`, and each mask is a mapping from those columns.

    Examples
    --------
    >>> from sksubrec.datasets import make_scenes
    >>> make_scenes(6, n_classes=3, random_state=0).target_names.tolist()
    ['fish', 'heart', 'star']
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_classes, "n_classes", Integral, min_val=2, max_val=len(MOTIFS))
    check_scalar(size, "size", Integral, min_val=32)
    rng = check_random_state(random_state)
    if max_objects is not None:
        check_scalar(max_objects, "max_objects", Integral, min_val=1, max_val=4)
        kinds = sorted(MOTIFS[:n_classes], key=lambda motif: motif.name)
        counts = np.minimum(rng.permutation(n_samples) % (max_objects + 1), n_classes)
        scenes = [_make_crowded_scene(kinds, count, int(size), rng) for count in counts]
        target = np.array([[column in s.mask for column in range(n_classes)] for s in scenes], int)
        return Bunch(data=scenes, target=target, target_names=np.array([m.name for m in kinds]))
    motifs = [MOTIFS[index] for index in rng.permutation(n_samples) % n_classes]
    samples = []
    for motif in motifs:
        others = [other.texture for other in MOTIFS[:n_classes] if other is not motif]
        samples.append(_make_scene(motif, others, int(size), rng))
    return labelled_bunch(samples, [motif.name for motif in motifs])


def _make_scene(
    motif: Motif, others: list[Texture], size: int, rng: np.random.RandomState
) -> Sample:
    hue = rng.uniform()
    canvas = backdrop(size, hue, rng)
    # One texture leads the clutter and outweighs the object. The rest may be any, the object's
    # own included, or its absence from the background would give the class away.
    decoy = others[rng.randint(len(others))]
    textures = [*others, motif.texture]
    for _ in range(_N_SCRAPS):
        texture = decoy if rng.uniform() < 0.4 else textures[rng.randint(len(textures))]
        _paint_scrap(canvas, texture, hue, rng)
    mask = _paint_object(canvas, motif, hue + rng.uniform(0.3, 0.7), rng)
    return Sample(develop(canvas, rng), mask)


def _make_crowded_scene(
    motifs: list[Motif], n_objects: int, size: int, rng: np.random.RandomState
) -> Sample:
    """Each object takes a corner, and may hide a little of those before it."""
    hue = rng.uniform()
    canvas = backdrop(size, hue, rng)
    for index in rng.randint(len(motifs), size=_N_SCRAPS):
        _paint_scrap(canvas, motifs[index].texture, hue, rng)
    side, owners = round(_CORNER * size), np.full((size, size), -1)
    corners = list(product([slice(side), slice(-side, None)], repeat=2))
    columns = rng.permutation(len(motifs))[:n_objects].tolist()
    for column, corner in zip(columns, rng.permutation(4), strict=False):
        window, tint = corners[corner], hue + rng.uniform(0.3, 0.7)
        owners[window][_paint_object(canvas[:, *window], motifs[column], tint, rng)] = column
    return Sample(develop(canvas, rng), {column: owners == column for column in sorted(columns)})


def _paint_scrap(canvas: NDArray, texture: Texture, hue: float, rng: np.random.RandomState) -> None:
    size = canvas.shape[1]
    corners = np.exp(2j * np.pi * (np.arange(5) + rng.uniform(-0.3, 0.3, 5)) / 5 + 7j * rng.rand())
    centre = size * complex(*rng.uniform(0.02, 0.98, 2))
    outline = centre + unit_outline(corners) * size * rng.uniform(0.2, 0.32)
    window, cover = rasterise(outline, size, margin=1)
    hue += rng.uniform(-0.1, 0.1)
    value = rng.uniform(0.8, 0.95)
    ground = hsv(hue, rng.uniform(0.1, 0.3), value)
    ink = hsv(hue, rng.uniform(0.25, 0.45), value - rng.uniform(0.15, 0.25))
    pattern = ink_shares(texture, window, centre, _random_turn(rng), size)
    blend(canvas, window, ground + pattern * (ink - ground), 0.9 * cover)


def _paint_object(
    canvas: NDArray, motif: Motif, hue: float, rng: np.random.RandomState
) -> NDArray[np.bool_]:
    """Paint the object wholly inside the canvas, over its shadow, and return its mask."""
    size = canvas.shape[1]
    turn = _random_turn(rng)
    stretch = rng.uniform(0.9, 1.1)
    outline = rng.choice([-1, 1]) * stretch * motif.outline.real + 1j * motif.outline.imag / stretch
    outline *= turn * rng.uniform(0.34, 0.46)
    outline *= min(1, 0.9 / max(np.ptp(outline.real), np.ptp(outline.imag)))
    x, y = (rng.uniform(0.04 - v.min(), 0.96 - v.max()) for v in (outline.real, outline.imag))
    centre = size * complex(x, y)
    window, cover = rasterise(centre + size * outline, size, margin=size // 16)

    drop = size // 64 + 1
    shadow = ndimage.gaussian_filter(np.pad(cover, (drop, 0))[:-drop, :-drop], size / 100)
    blend(canvas, window, hsv(0, 0, 0.1), 0.25 * shadow)

    ground = hsv(hue, rng.uniform(0.6, 0.8), rng.uniform(0.8, 0.95))
    ink = hsv(hue + rng.uniform(-0.05, 0.05), 0.85, rng.uniform(0.48, 0.6))
    pattern = ink_shares(motif.texture, window, centre, turn, size)
    rim = 1 - ndimage.minimum_filter(cover, 2 * (size // 200) + 3, mode="constant")
    blend(canvas, window, ground + np.maximum(pattern, 1.15 * rim) * (ink - ground), cover)

    mask = np.zeros((size, size), dtype=bool)
    mask[window] = cover > 0.5
    return mask


def _random_turn(rng: np.random.RandomState) -> complex:
    """A rotation by up to 25 degrees either way."""
    return np.exp(1j * np.deg2rad(rng.uniform(-25, 25)))
