"""Test photos that are partly hidden, or at another scale."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec import Sample
from sksubrec._core.images import read_photo
from sksubrec._core.masks import decode_mask

Distortion = Callable[[Sample, np.random.Generator], NDArray[np.uint8]]


def occlude(sample: Sample, rng: np.random.Generator, share: float) -> NDArray[np.uint8]:
    """Paint a rectangle of a random colour over `share` of the object's box, anywhere in it."""
    pixels = read_photo(sample).pixels
    mask = np.ones(pixels.shape[:2]) if sample.mask is None else decode_mask(sample.mask).object
    window = []
    for places in np.nonzero(mask) if mask.any() else np.indices(mask.shape):
        side = np.ptp(places) + 1
        length = round(side * share**0.5)
        start = places.min() + rng.integers(side - length + 1)
        window.append(slice(start, start + length))
    pixels[tuple(window)] = rng.integers(256, size=3)
    return pixels


def resize(sample: Sample, rng: np.random.Generator, factor: float) -> NDArray[np.uint8]:
    """The same view with more or fewer pixels."""
    photo = Image.fromarray(read_photo(sample).pixels)
    return np.asarray(photo.resize([max(1, round(factor * side)) for side in photo.size]))


def zoom(sample: Sample, rng: np.random.Generator, factor: float) -> NDArray[np.uint8]:
    """Scale the view in a frame of the same size.

    A larger one keeps its middle. A smaller one lands anywhere, and its edges run to the frame.
    """
    frame, pixels = np.array(read_photo(sample).shape), resize(sample, rng, factor)
    slack = frame - pixels.shape[:2]
    if factor > 1:
        top, left = -slack // 2
        return pixels[top : top + frame[0], left : left + frame[1]]
    before = rng.integers(slack + 1)
    return np.pad(pixels, [*zip(before, slack - before, strict=True), (0, 0)], mode="edge")


DISTORTIONS: dict[str, Distortion] = {
    "none": partial(resize, factor=1),
    "10% of the object's box hidden": partial(occlude, share=0.1),
    "25% hidden": partial(occlude, share=0.25),
    "40% hidden": partial(occlude, share=0.4),
    "the photo at half its size": partial(resize, factor=0.5),
    "zoomed out to 0.7": partial(zoom, factor=0.7),
    "zoomed out to 0.5": partial(zoom, factor=0.5),
    "zoomed in to 1.3": partial(zoom, factor=1.3),
}
