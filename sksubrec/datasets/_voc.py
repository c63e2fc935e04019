"""PASCAL VOC in its original layout."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike, decode, open_file
from sksubrec._core.masks import VOID_INDEX, LazyMask, Mask
from sksubrec._core.sample import Sample
from sksubrec.datasets._files import existing_folder, find_root, is_image
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._unsupported import EXPORT_ADVICE, find_unsupported_format

_CLASSES = (
    "aeroplane",
    "bicycle",
    "bird",
    "boat",
    "bottle",
    "bus",
    "car",
    "cat",
    "chair",
    "cow",
    "diningtable",
    "dog",
    "horse",
    "motorbike",
    "person",
    "pottedplant",
    "sheep",
    "sofa",
    "train",
    "tvmonitor",
)
_SPLITS = ("train", "val", "trainval", "test")
# Masks are decoded lazily, but a layout with its own indices should fail at once.
_EAGER_CHECK_COUNT = 5


class CustomIndicesError(ValueError):
    """A class mask does not use the indices of PASCAL VOC."""


@dataclass(frozen=True)
class IndexMask(LazyMask):
    """The pixels of a label image that hold one index. Those that hold 255 are void.

    For a class mask, `annotated_indices` are those of all classes in the image's annotation.
    """

    path: str
    index: int
    annotated_indices: tuple[int, ...] = ()

    def draw(self) -> Mask:
        values = decode(self.path, self.path).values
        if values.shape[2] != 1:
            raise CustomIndicesError(
                f"{self.path} holds colours in place of indices. Use VOC's own palette file. "
                f"Other color maps are not read. {EXPORT_ADVICE}"
            )
        inside, void = values[..., 0] == self.index, values[..., 0] == VOID_INDEX
        if self.annotated_indices and not inside.any():
            self._check_indices(set(np.unique(values).tolist()) - {0})
        return Mask(inside, void if void.any() else None)

    def _check_indices(self, indices: set[int]) -> None:
        """An object may be missing from the mask, but not drawn with an unexpected index."""
        if indices == {VOID_INDEX} or indices - {VOID_INDEX, *self.annotated_indices}:
            raise CustomIndicesError(
                f"{self.path} has the indices {sorted(indices)}, but {_CLASSES[self.index - 1]!r} "
                f"is {self.index} in PASCAL VOC. A VOC layout with its own indices is not read. "
                f"{EXPORT_ADVICE}"
            )


def load_voc(root: PathLike, split: str) -> Bunch:
    """Load a split of PASCAL VOC 2007 as presence/absence labels, with masks where it has them.

    The set is by Everingham, Van Gool, Williams, Winn and Zisserman.

    Parameters
    ----------
    root : path
        The ``VOC2007`` folder, or one up to two levels above it.
    split : {"train", "val", "trainval", "test"}
        Which list of ``ImageSets/Main`` to load.

    Returns
    -------
    Bunch
        data : list of Sample
            In the list's order. A segmented photo's mask maps the column of each class that is
            present in `target` to that class's pixels, with void.
        target : ndarray of shape (n_samples, 20), dtype int
            1 where the photo has an object of the class that is not marked difficult.
        target_names : ndarray of shape (20,), dtype str
            The class of each column.
        difficult : ndarray of shape (n_samples, 20), dtype bool
            True where all of the photo's objects of the class are difficult. `target` is 0
            there, and VOC's protocol leaves the photo out of that class's score.
        instances : list of list or None
            For a segmented photo, the mask of each object, difficult ones included, with void.
        boxes : list of ndarray of shape (n_objects, 4)
            Each object's (top, left, bottom, right), half-open, in the order of `instances`.
        object_classes : list of ndarray of shape (n_objects,)
            Each object's column in `target`.
        object_difficult : list of ndarray of shape (n_objects,), dtype bool
            Whether each object is marked difficult.
        unused : dict of str to list of str
            The paths of the files that are not read, by reason.

    Examples
    --------
    >>> from sksubrec.datasets import load_voc
    >>> load_voc("VOCdevkit/VOC2007", "trainval").target.shape  # doctest: +SKIP
    (5011, 20)
    """
    return read_voc(root, split, Inventory())


def read_voc(path: PathLike, split: str, inventory: Inventory) -> Bunch:
    """Load a split of PASCAL VOC, accounting for every file below `path`."""
    if split not in _SPLITS:
        raise ValueError(f"split must be one of {', '.join(map(repr, _SPLITS))}, got {split!r}.")
    root = find_root(path, "JPEGImages", "PASCAL VOC")
    files = inventory.scan(existing_folder(path))
    listing = root / "ImageSets" / "Main" / f"{split}.txt"
    if not listing.parent.is_dir() and (found := find_unsupported_format(files, has_classes=False)):
        raise ValueError(found[0])
    if not listing.is_file():
        raise FileNotFoundError(
            f"{listing} does not exist. Pass another split= (--split), or unpack the {split} half "
            f"of PASCAL VOC into {root}. Export a dataset of your own as COCO."
        )
    stems, image_directory = _read_stems(listing), root / "JPEGImages"
    images = {
        file.stem: file for file in files if is_image(file) and file.parent == image_directory
    }
    other_stems = {
        stem
        for other in _SPLITS
        if (file := listing.with_stem(other)).is_file()
        for stem in _read_stems(file)
    }
    inventory.skip("files of other splits", (file for file in files if file.stem in other_stems))
    inventory.use([listing])

    bunch = Bunch(
        data=[],
        target=np.zeros((len(stems), len(_CLASSES)), dtype=int),
        target_names=np.array(_CLASSES),
        difficult=np.zeros((len(stems), len(_CLASSES)), dtype=bool),
        instances=[],
        boxes=[],
        object_classes=[],
        object_difficult=[],
    )
    for row, stem in enumerate(stems):
        annotation = root / "Annotations" / f"{stem}.xml"
        columns, difficult, boxes = _read_objects(annotation)
        present = np.unique(columns[~difficult]).tolist()
        bunch.target[row, present] = 1
        bunch.difficult[row, columns] = bunch.target[row, columns] == 0
        class_file = root / "SegmentationClass" / f"{stem}.png"
        instance_file = root / "SegmentationObject" / f"{stem}.png"
        masks = _index_masks(class_file, present, tuple((columns + 1).tolist()))
        instances = _index_masks(instance_file, list(range(len(columns))))
        image = image_directory / f"{stem}.jpg"
        image = image if image in inventory else images.get(stem, image)
        inventory.use([annotation, image, class_file, instance_file])
        bunch.data.append(Sample(str(image), masks))
        bunch.instances.append(None if instances is None else list(instances.values()))
        bunch.boxes.append(boxes)
        bunch.object_classes.append(columns)
        bunch.object_difficult.append(difficult)
    _check_class_indices(bunch.data)
    return inventory.finish(bunch)


def _read_stems(listing: Path) -> list[str]:
    lines = listing.read_text(encoding="utf-8-sig").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _check_class_indices(samples: list[Sample]) -> None:
    masks = (mask for sample in samples for mask in (sample.mask or {}).values())
    for mask in islice(masks, _EAGER_CHECK_COUNT):
        try:
            mask.draw()
        except CustomIndicesError:
            raise
        except ValueError:
            continue  # A damaged file gives its error when it is used, like any other mask.


def _index_masks(
    path: Path, numbers: list[int], annotated_indices: tuple[int, ...] = ()
) -> dict[int, IndexMask] | None:
    """Masks for classes or objects counted from 0. The file keeps 0 for the background."""
    if not path.exists():
        return None
    return {number: IndexMask(str(path), number + 1, annotated_indices) for number in numbers}


def _read_objects(path: Path) -> tuple[NDArray[np.intp], NDArray[np.bool_], NDArray[np.intp]]:
    """The class column, difficulty and box of each object in an annotation."""
    rows = []
    with open_file(path, str(path)) as file:
        try:
            annotation = ElementTree.parse(file).getroot()
            if annotation.tag != "annotation":
                raise ValueError(f"its root is <{annotation.tag}>")
            for item in annotation.findall("object"):
                name = item.findtext("name", "").strip()
                if name not in _CLASSES:
                    raise ValueError(f"{name!r} is not one of its 20 classes")
                top, left, bottom, right = (
                    round(float(item.findtext(f"bndbox/{side}", "")))
                    for side in ("ymin", "xmin", "ymax", "xmax")
                )
                difficult = int(item.findtext("difficult") or 0)
                # VOC counts from 1 and includes the last pixel.
                rows.append((_CLASSES.index(name), difficult, top - 1, left - 1, bottom, right))
        except (ElementTree.ParseError, ValueError) as error:
            raise ValueError(
                f"{path} is not a PASCAL VOC annotation: {error}. A VOC layout with its own "
                f"classes is not read, nor is a damaged file. {EXPORT_ADVICE}"
            ) from error
    table = np.array(rows, dtype=np.intp).reshape(-1, 6)
    return table[:, 0], table[:, 1] != 0, table[:, 2:]
