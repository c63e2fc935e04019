"""Caltech-101 in its original layout."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike
from sksubrec._core.images import photo_shape
from sksubrec._core.masks import LazyMask, Mask
from sksubrec._core.sample import Sample
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.datasets._files import existing_folder, find_root, is_below, is_image
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._polygons import polygon_cover

PHOTO_FOLDER = "101_ObjectCategories"
_ANNOTATION_FOLDERS = {
    "airplanes": "Airplanes_Side_2",
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
}


@dataclass(frozen=True, eq=False)
class OutlineMask(LazyMask):
    """The inside of a polygon, cut off at the edges of its photo.

    Attributes
    ----------
    photo : str
        The photo's path. Its header gives the mask's size.
    vertices : ndarray of shape (n_vertices, 2)
        Positions (x, y), with the first pixel spanning 0 to 1.
    """

    photo: str
    vertices: NDArray[np.float64]

    def draw(self) -> Mask:
        return Mask(polygon_cover(self.vertices, photo_shape(self.photo)) > 0.5)


def load_caltech101(root: PathLike) -> Bunch:
    """Load Caltech-101 with its outlines as masks.

    The set is by Fei-Fei, Andreetto, Ranzato and Perona (doi:10.22002/D1.20086).

    Parameters
    ----------
    root : path
        The folder that holds ``101_ObjectCategories`` and ``Annotations``, or one above it.

    Returns
    -------
    Bunch
        data : list of Sample
            Sorted by class, then by file name. The photos of ``BACKGROUND_Google``, and the few
            whose outline encloses nothing, have no mask.
        target : ndarray of shape (n_samples,), dtype str
            The class of each photo.
        target_names : ndarray of shape (n_classes,), dtype str
            The classes, sorted, ``BACKGROUND_Google`` included.
        unused : dict of str to list of str
            The paths of the files that are not read, by reason.

    Examples
    --------
    >>> from sksubrec.datasets import load_caltech101
    >>> caltech = load_caltech101("caltech-101")  # doctest: +SKIP
    >>> len(caltech.target_names)  # doctest: +SKIP
    102
    """
    return read_caltech101(root, Inventory())


def read_caltech101(path: PathLike, inventory: Inventory) -> Bunch:
    """Load Caltech-101, accounting for every file below `path`."""
    root = find_root(path, PHOTO_FOLDER, "Caltech-101")
    annotations = root / "Annotations"
    if not annotations.is_dir():
        raise FileNotFoundError(
            f"{annotations} does not exist. Unpack Annotations.tar there, or use "
            "load_folder for the photos alone."
        )
    files, image_directory = inventory.scan(existing_folder(path)), root / PHOTO_FOLDER
    photos = [file for file in files if is_image(file) and is_below(file, image_directory)]
    if not photos:
        raise ValueError(f"{root / PHOTO_FOLDER} holds no photos. Unpack the set again.")
    samples = [Sample(str(photo), _read_outline(photo, annotations, inventory)) for photo in photos]
    inventory.use(photos)
    return inventory.finish(labelled_bunch(samples, [photo.parent.name for photo in photos]))


def _read_outline(photo: Path, annotations: Path, inventory: Inventory) -> OutlineMask | None:
    folder = _ANNOTATION_FOLDERS.get(photo.parent.name, photo.parent.name)
    path = annotations / folder / f"annotation_{photo.stem.removeprefix('image_')}.mat"
    if not path.exists():
        return None
    inventory.use([path])
    try:
        content = loadmat(path)
        top, _, left, _ = content["box_coord"].ravel().astype(float)
        x, y = content["obj_contour"].reshape(2, -1).astype(float)
    except Exception as error:  # SciPy raises many kinds for a damaged file.
        raise ValueError(
            f"{path} is not a Caltech-101 outline, or is damaged ({error!r}). Unpack it again."
        ) from error
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    if not area >= 1:
        return None
    # Contour plus box corner is a MATLAB position, where the first pixel spans 0.5 to 1.5.
    return OutlineMask(str(photo), np.column_stack([x + left, y + top]) - 0.5)
