"""The ETHZ Shape Classes in their original layout."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike, decode
from sksubrec._core.images import photo_shape
from sksubrec._core.masks import LazyMask, Mask
from sksubrec._core.sample import Sample
from sksubrec._core.segments import resample
from sksubrec.datasets._files import find_root, list_images

_CLASSES = ("Applelogos", "Bottles", "Giraffes", "Mugs", "Swans")
# Some annotations were drawn on a rescaled copy of their photo, and are named after that.
_COPIES = ("_half", "_small", "_big")


@dataclass(frozen=True)
class DrawnMask(LazyMask):
    """What the outlines or silhouettes in some `drawings` enclose, at the size of `photo`."""

    photo: str
    drawings: tuple[str, ...]

    def draw(self) -> Mask:
        shape = photo_shape(self.photo)
        return Mask(np.any([resample(_enclosed(path), shape) for path in self.drawings], axis=0))


def _enclosed(path: str) -> NDArray[np.bool_]:
    values = decode(path, path).values
    paper = np.median(_frame(values), axis=0)
    ink = (values != paper).any(axis=2)
    # Erosion leaves most of a silhouette, which needs no filling, and little of a line.
    if 2 * ndimage.binary_erosion(ink, border_value=1).sum() > ink.sum():
        return ink
    regions, _ = ndimage.label(~ink)
    # An outline may end at the frame, so what is outside is the region that holds most of that.
    outside = np.bincount(_frame(regions), minlength=2)[1:].argmax() + 1
    return regions != outside


def _frame(image: NDArray) -> NDArray:
    return np.concatenate([image[0], image[-1], image[1:-1, 0], image[1:-1, -1]])


def load_ethz(root: PathLike) -> Bunch:
    """Load the ETHZ Shape Classes (version 1.2) as presence/absence labels, with masks.

    The set is by Ferrari, Jurie and Schmid. This reader is tested on files made to its layout, and
    has not been run on the set itself.

    Parameters
    ----------
    root : path
        The folder that holds ``Applelogos``, ``Bottles`` and so on, or one up to two levels above
        it. Beside each ``NAME.jpg`` lie ``NAME_CLASS_outlines.pgm`` or ``NAME.mask.0.png`` and so
        on. Edge maps and boxes are not read.

    Returns
    -------
    Bunch
        data : list of Sample
            Sorted by class, then by file name. A mask maps the column of the photo's class to all
            that its outlines enclose. A photo without outlines has none.
        target : ndarray of shape (n_samples, 5), dtype int
            1 for the class of the photo's folder.
        target_names : ndarray of shape (5,), dtype str
            The class of each column.

    Examples
    --------
    >>> from sksubrec.datasets import load_ethz
    >>> load_ethz("ETHZShapeClasses-V1.2").target_names.tolist()  # doctest: +SKIP
    ['Applelogos', 'Bottles', 'Giraffes', 'Mugs', 'Swans']
    """
    root = find_root(root, _CLASSES[0], "the ETHZ Shape Classes")
    samples, columns = [], []
    for column, name in enumerate(_CLASSES):
        images = list_images(root / name) if (root / name).is_dir() else []
        photos = [path for path in images if path.suffix.lower() == ".jpg"]
        if not photos:
            raise FileNotFoundError(f"{root / name} holds no photos. Unpack the set again.")
        for photo, drawings in zip(photos, _find_drawings(photos, images), strict=True):
            mask = {column: DrawnMask(str(photo), drawings)} if drawings else None
            samples.append(Sample(str(photo), mask))
            columns.append(column)
    target = np.eye(len(_CLASSES), dtype=int)[columns]
    return Bunch(data=samples, target=target, target_names=np.array(_CLASSES))


def _find_drawings(photos: list[Path], images: list[Path]) -> Iterator[tuple[str, ...]]:
    """For each photo, its outlines among `images`, or failing that its silhouettes."""
    outlines, silhouettes = {}, defaultdict(list)
    for path in images:
        if path.name.endswith(ending := f"_{path.parent.name.lower()}_outlines.pgm"):
            outlines[path.parent, path.name.removesuffix(ending)] = [str(path)]
        elif path.suffix == ".png" and ".mask." in path.stem:
            silhouettes[path.parent, path.stem.rpartition(".mask.")[0]].append(str(path))
    drawings = {**silhouettes, **outlines}
    taken = {(photo.parent, photo.stem) for photo in photos}
    for photo in photos:
        copies = ((photo.parent, photo.stem + copy) for copy in _COPIES)
        # The files of another photo are not those of a copy of this one.
        keys = [(photo.parent, photo.stem), *(key for key in copies if key not in taken)]
        yield next((tuple(drawings[key]) for key in keys if key in drawings), ())
