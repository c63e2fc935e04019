"""Masks, however they are stored, as object and void pixels."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.spatial import ConvexHull

from sksubrec._core.decoding import Picture, decode, is_path, name_of
from sksubrec._core.mask_values import VOID_INDEX, Mask, MaskValues, infer_mask, select_mask
from sksubrec._core.public import public
from sksubrec._core.raster import Raster
from sksubrec._core.sample import Sample

__all__ = [
    "VOID_INDEX",
    "LazyMask",
    "Mask",
    "MaskValues",
    "SelectedValuesMask",
    "check_mask_polarity",
    "check_mask_values",
    "decode_mask",
    "looks_inverted",
    "measure_border_coverage",
    "read_mask",
]

# The fraction of the image border that an inverted mask covers: so much that one mask is evidence
# on its own, or as much as remains when the object touches the border.
_MIN_CONCLUSIVE_BORDER_COVERAGE = 0.98
_MIN_BORDER_COVERAGE = 0.5
# A Boolean array has no convention of colors to get wrong, so it counts only toward a majority.
_MAX_BOOLEAN_BORDER_COVERAGE = 0.9
# The fraction of the background within the object's convex hull. A rectangle at a corner gives 0.5
# and a quarter disk 0.36, which count only if they are large enough to be an object.
_MIN_HULL_FRACTION = 0.55
_MIN_CORNER_HULL_FRACTION = 0.3
_MIN_CORNER_AREA_FRACTION = 0.02


class LazyMask(ABC):
    """A small, picklable recipe for a mask. ``np.asarray`` gives its object pixels."""

    @abstractmethod
    def draw(self) -> Mask:
        """The mask, at the upright photo's size."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self.draw().object, dtype=dtype)


@public
@dataclass(frozen=True, eq=False, repr=False)
class SelectedValuesMask(LazyMask):
    """A mask whose object is given by its stored values, for use in a :class:`Sample`.

    It settles what a label image means, and is never rejected as inverted. The loaders make one
    for each mask file if they are given `mask_values`.

    Parameters
    ----------
    source : path, ndarray or PIL image
        A file is opened when it is needed, not here.
    values : "nonzero" or sequence of int
        "nonzero" is the union of all labels. Otherwise, the gray values or palette indices of the
        object: ``[0]`` reads a black object on white.

    Examples
    --------
    >>> import numpy as np
    >>> from sksubrec import SelectedValuesMask
    >>> np.asarray(SelectedValuesMask(np.array([[0, 1, 2, 3]]), [1, 3]))
    array([[False,  True, False,  True]])
    """

    source: Picture
    values: MaskValues

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", check_mask_values(self.values))
        if is_path(self.source):
            # Worker processes do not follow a change of the working directory.
            object.__setattr__(self, "source", Path(self.source).absolute())

    def draw(self) -> Mask:
        """Decode the mask."""
        return decode_mask(self)

    def __repr__(self) -> str:
        source = name_of(self.source, f"<{type(self.source).__name__}>")
        return f"SelectedValuesMask({source!r}, {self.values!r})"


def check_mask_values(values: Any) -> MaskValues:
    """Validate `mask_values`, and return it as "nonzero" or a tuple of ints."""
    if isinstance(values, str) and values == "nonzero":
        return "nonzero"
    items = list(values) if isinstance(values, Iterable) else [values]
    if not items or not all(isinstance(item, Integral) for item in items):
        raise ValueError(f"mask_values={values!r} must be 'nonzero' or one or more integers.")
    return tuple(int(item) for item in items)


def read_mask(sample: Sample, shape: tuple[int, int], *, name: str | None = None) -> Mask | None:
    """Decode a sample's mask and check it against its photo.

    Parameters
    ----------
    sample : Sample
        The photo itself is not opened.
    shape : tuple of int
        Height and width of the upright photo.
    name : str, default=None
        What errors call the photo. By default, its path.

    Returns
    -------
    Mask or None
        None if the sample has no mask.
    """
    if sample.mask is None:
        return None
    photo = name or name_of(sample.image, "the photo")
    file = name_of(_get_source(sample.mask), "")
    label = f"mask {file}" if file else "mask"
    mask = decode_mask(sample.mask, name=f"The {label} of {photo}")
    height, width = mask.object.shape
    if (height, width) != tuple(shape):
        way_out = "on the upright photo" if (width, height) == tuple(shape) else "at the same size"
        raise ValueError(
            f"{photo} is {shape[1]} x {shape[0]} but its {label} is {width} x {height}. Draw the "
            f"mask {way_out}."
        )
    return mask


def decode_mask(mask: Picture | LazyMask | Mask, *, name: str | None = None) -> Mask:
    """Decode a mask on its own.

    Zero, black or transparent is background, and the one other value is the object. Soft edges
    are thresholded at half that value. A palette image is read by its indices, of which 255 may be
    void. Any other mixture of values is an error, unless `mask` is a `SelectedValuesMask`.

    Parameters
    ----------
    mask : path, ndarray, PIL image, LazyMask or Mask
        The masked pixels of a NumPy masked array are void. It is left unchanged.
    name : str, default=None
        What errors call the mask. By default, its path.

    Returns
    -------
    Mask
    """
    if isinstance(mask, Mask):
        return mask
    if isinstance(mask, LazyMask) and not isinstance(mask, SelectedValuesMask):
        return mask.draw()
    source = _get_source(mask)
    name = name or name_of(source, "The mask")
    if isinstance(mask, Mapping):
        raise ValueError(
            f"{name} is a mapping from classes to masks, which is only for presence/absence "
            "labels of two columns or more. With one label a photo, pass its object's one mask."
        )
    raster, void = decode(source, name), None
    if np.ma.is_masked(source):
        void = np.logical_or.reduce(np.atleast_3d(np.ma.getmaskarray(source)), axis=2)
        values = raster.values.copy()
        # Any other pixel's value is suitable: it adds no level, color or transparency.
        values[void] = 0 if void.all() else values[np.unravel_index(void.argmin(), void.shape)]
        raster = Raster(values, raster.shape)
    if isinstance(mask, SelectedValuesMask):
        decoded = select_mask(raster, mask.values, name)
    else:
        decoded = infer_mask(raster, name)
    return decoded if void is None else Mask(decoded.object & ~void, void)


def _get_source(mask: Any) -> Any:
    return mask.source if isinstance(mask, SelectedValuesMask) else mask


def measure_border_coverage(source: Any, mask: Mask) -> float | None:
    """Return the evidence that `mask`, which was decoded from `source`, is inverted.

    That is the fraction of the image border that the object covers, if it also surrounds most of
    the background, which a close-up of an object does not; otherwise 0. Return None if the mask is
    constant or its polarity is explicit.
    """
    is_object = mask.object if mask.void is None else mask.object | mask.void
    if isinstance(source, LazyMask | Mask) or is_object.all() or not mask.object.any():
        return None
    labeled_count = _count_border_pixels(
        np.ones_like(is_object) if mask.void is None else ~mask.void
    )
    border_coverage = _count_border_pixels(mask.object) / max(labeled_count, 1)
    is_suspect = border_coverage > _MIN_BORDER_COVERAGE and _surrounds_background(is_object)
    if isinstance(source, np.ndarray) and source.dtype == np.bool_:
        border_coverage = min(border_coverage, _MAX_BOOLEAN_BORDER_COVERAGE)
    return border_coverage if is_suspect else 0.0


def _surrounds_background(is_object: NDArray[np.bool_]) -> bool:
    """Return True if much of the background lies within the object's convex hull."""
    object_area = int(np.count_nonzero(is_object))
    background_area = is_object.size - object_area
    fraction = (_compute_hull_area(is_object) - object_area) / background_area
    is_in_one_corner = np.count_nonzero(is_object[np.ix_([0, -1], [0, -1])]) == 3
    if is_in_one_corner and background_area >= _MIN_CORNER_AREA_FRACTION * is_object.size:
        return fraction > _MIN_CORNER_HULL_FRACTION
    return fraction > _MIN_HULL_FRACTION


def _count_border_pixels(is_set: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(is_set) - np.count_nonzero(is_set[1:-1, 1:-1]))


def _compute_hull_area(is_set: NDArray[np.bool_]) -> float:
    """Return the area of the convex hull, from the first and the last pixel of each row."""
    rows = np.flatnonzero(is_set.any(axis=1))
    starts = is_set.argmax(axis=1)[rows]
    stops = is_set.shape[1] - is_set[:, ::-1].argmax(axis=1)[rows]
    corners = [np.column_stack([rows + offset, x]) for offset in (0, 1) for x in (starts, stops)]
    return float(ConvexHull(np.vstack(corners)).volume)


def looks_inverted(source: Any, mask: Mask) -> bool:
    """Return True if `mask` alone is enough for `check_mask_polarity` to raise."""
    return (measure_border_coverage(source, mask) or 0) >= _MIN_CONCLUSIVE_BORDER_COVERAGE


def check_mask_polarity(names: Sequence[str], border_coverages: Sequence[float | None]) -> None:
    """Raise `ValueError` if one of a dataset's masks, or the majority of them, looks inverted.

    Parameters
    ----------
    names : sequence of str
        What the error calls each mask, such as its path or "the mask of X[3]".
    border_coverages : sequence of float or None
        The result of `measure_border_coverage` for each mask.
    """
    pairs = zip(names, border_coverages, strict=True)
    measured = [(name, coverage) for name, coverage in pairs if coverage is not None]
    suspects = [name for name, coverage in measured if coverage > _MIN_BORDER_COVERAGE]
    if 2 * len(suspects) <= len(measured):
        suspects = [
            name for name, coverage in measured if coverage >= _MIN_CONCLUSIVE_BORDER_COVERAGE
        ]
    if suspects:
        listed = ", ".join(suspects[:3]) + (", ..." if len(suspects) > 3 else "")
        raise ValueError(
            f"{len(suspects)} of {len(names)} masks look inverted, since the object covers the "
            f"image border and surrounds the background: {listed}. Invert them, or pass "
            "mask_values=[0] to the loader (or --mask-values 0) if all objects are black. If the "
            "masks are correct, pass mask_values='nonzero' (or --mask-values nonzero). For one "
            "mask, use SelectedValuesMask(mask, values)."
        )
