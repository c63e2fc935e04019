"""A photo with its optional mask, and the reading of X as a list of them."""

import os
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from sksubrec._core.decoding import PICTURE_TYPES, Picture, is_path, name_of
from sksubrec._core.public import public


@public
@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A photo and, optionally, the mask of its object.

    Masks travel inside X, so they follow their photos through every cross-validation split. Only
    ``fit`` and the mask scorers read them. Files are opened when they are needed, not here.

    Parameters
    ----------
    image : path, ndarray or PIL image
        The photo. An array has shape (height, width) or (height, width, channels), in RGB order.
    mask : path, ndarray, PIL image or mapping, default=None
        The object's pixels in the upright photo. In a NumPy masked array, the masked pixels are
        void: they count as neither object nor background. With presence/absence labels, a mapping
        from the column in y of each class to its mask; classes may be left out.

    Examples
    --------
    >>> from sksubrec import Sample
    >>> Sample("cat1.jpg", mask="cat1.png")
    Sample('cat1.jpg', mask='cat1.png')
    """

    image: Picture
    mask: Any = None

    def __repr__(self) -> str:
        mask = "" if self.mask is None else f", mask={_brief(self.mask)}"
        return f"Sample({_brief(self.image)}{mask})"


def _brief(value: object) -> str:
    if is_path(value):
        return repr(os.fspath(value))
    if isinstance(value, np.ndarray):
        return f"<{value.dtype} array {value.shape}>"
    if isinstance(value, Image.Image):
        return f"<{value.mode} image {value.width} x {value.height}>"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_brief(item)}" for key, item in value.items()) + "}"
    return f"<{type(value).__name__}>"


def as_samples(X: Any) -> list[Sample]:
    """Turn X into a list of samples, without opening any file.

    Parameters
    ----------
    X : iterable of Sample, path, ndarray or PIL image
        A list, tuple, object array or pandas Series of photos, or one array of shape
        (n_samples, height, width, channels) or (n_samples, height, width).

    Returns
    -------
    list of Sample
        In the order of `X`. Nothing is copied.
    """
    samples = list(iter_samples(X))
    if not samples:
        raise ValueError("X is empty. Pass at least one photo.")
    return samples


def iter_samples(X: Any) -> Iterator[Sample]:
    """Do as `as_samples`, an item at a time. What is no collection is refused at once."""
    _check_is_collection(X)
    return (_as_sample(item, index) for index, item in enumerate(X))


def _as_sample(item: Any, index: int) -> Sample:
    sample = item if isinstance(item, Sample) else Sample(item)
    if not isinstance(sample.image, PICTURE_TYPES):
        raise TypeError(
            f"X[{index}] holds a {type(sample.image).__name__} in place of a photo. Pass a "
            "path, a NumPy array or a PIL image, or Sample(photo, mask) to add a mask."
        )
    return sample


def _check_is_collection(X: Any) -> None:
    if is_path(X):
        raise ValueError(
            f"X is a single path, {X}, but a list of photos is expected. Pass [path] for one "
            "photo, or use sksubrec.datasets.load_folder for a folder."
        )
    if isinstance(X, Sample | Image.Image):
        raise ValueError("X is a single photo, but a list of photos is expected. Pass [photo].")
    if hasattr(X, "columns"):
        raise TypeError("X is a table. Pass the column that holds the photos, such as X['path'].")
    if isinstance(X, Mapping | Set | bytes) or not np.iterable(X):
        raise TypeError(f"X is a {type(X).__name__}, but a list of photos is expected.")
    if not isinstance(X, np.ndarray) or X.ndim == 1 or len(X) == 0:
        return
    if X.ndim == 2 and X.dtype.kind in "OUT":
        raise ValueError(
            f"X is a table of shape {X.shape}. Pass the column that holds the photos, such as "
            "X[:, 0]."
        )
    if X.ndim == 2 or (X.ndim == 3 and X.shape[2] <= 4):
        raise ValueError(
            f"X has shape {X.shape}, like a single photo, but a list of photos is expected. Pass "
            "[photo], or an array of shape (n_samples, height, width, 3)."
        )


def photo_name(sample: Sample, index: int) -> str:
    """What messages call the photo at `index` of X: its path, or ``"X[3]"`` if it has none."""
    return name_of(sample.image, f"X[{index}]")
