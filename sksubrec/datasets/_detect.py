"""Telling the formats of a set apart."""

from collections.abc import Sequence
from pathlib import Path

from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike
from sksubrec.datasets._annotation_files import find_annotation_format, load_annotated
from sksubrec.datasets._annotations import read_json
from sksubrec.datasets._caltech101 import PHOTO_FOLDER, read_caltech101
from sksubrec.datasets._coco import read_coco
from sksubrec.datasets._files import OnProblem, existing_folder, find_marked, refuse
from sksubrec.datasets._folder import make_image_source, read_class_directories
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._labelme import is_labelme, load_labelme
from sksubrec.datasets._merge import merge_annotations
from sksubrec.datasets._unsupported import find_unsupported_format
from sksubrec.datasets._voc import read_voc


def load_dataset(
    path: PathLike,
    masks: PathLike | None = None,
    *,
    photos: PathLike | None = None,
    split: str | None = None,
    mask_values: str | Sequence[int] | None = None,
    on_problem: OnProblem = refuse,
) -> Bunch:
    """Load a dataset in whichever format it has.

    The first of these that fits decides:

    - a JSON file is COCO or LabelMe, by its content;
    - without `masks`, a directory with ``101_ObjectCategories`` in it is Caltech-101, and one with
      ``JPEGImages`` and ``ImageSets`` is VOC;
    - a directory with LabelMe files in or below it is LabelMe, and one with a COCO file is COCO;
    - a directory with annotations in another format raises an error that names the format;
    - any other directory contains class directories.

    Every file is used, passed to `on_problem`, or listed in ``unused``. Without `on_problem`,
    images that nothing labels also give a ``UserWarning``.

    Parameters
    ----------
    path : path
        The dataset's directory, or its JSON file.
    masks : path, default=None
        For class directories, the directory of masks that mirrors them. LabelMe or COCO
        annotations replace the class and the mask of their images.
    photos : path, default=None
        For COCO and LabelMe, the directory of the images, if it is not found.
    split : str, default=None
        For VOC; by default "trainval".
    mask_values : "nonzero" or sequence of int, default=None
        The values of the object in a mask file that has several.
    on_problem : callable, default=raise ValueError
        Takes the message about a file or entry that is misplaced or cannot be used. If it returns,
        that one is left out.

    Returns
    -------
    Bunch
        That of the format's own loader, and the format's name as ``format``.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec.datasets import load_dataset
    >>> with TemporaryDirectory() as folder:
    ...     for name in ("cat", "dog"):
    ...         Path(folder, name).mkdir()
    ...         Image.new("RGB", (40, 30)).save(Path(folder, name, "1.jpg"))
    ...     pets = load_dataset(folder)
    >>> pets.format
    'class folders'
    """
    given, inventory = Path(path).expanduser().absolute(), Inventory(on_problem)
    options = {"masks": masks, "photos": photos, "split": split, "mask_values": mask_values}

    def select_format(name: str, *accepted_options: str) -> str:
        for option, value in options.items():
            if value is not None and option not in accepted_options:
                raise ValueError(
                    f"{given} is read as {name}, for which {option} means nothing. Omit it."
                )
        return name

    if not given.is_dir():
        content = _read_annotation_file(given)
        name = select_format("LabelMe" if is_labelme(content) else "COCO", "photos")
        if name == "LabelMe":
            bunch = load_labelme(given, photos, on_problem=on_problem)
        else:
            bunch = merge_annotations(read_coco(given, content, photos, inventory), None, inventory)
    # Without its outlines, Caltech-101's own loader says what is missing.
    elif masks is None and find_marked(given, PHOTO_FOLDER):
        name, bunch = select_format("Caltech-101"), read_caltech101(given, inventory)
    elif masks is None and _is_voc(given):
        name, bunch = select_format("VOC", "split"), read_voc(given, split or "trainval", inventory)
    else:
        root = existing_folder(given)
        image_root = root if photos is None else existing_folder(photos)
        source = make_image_source(image_root, masks, mask_values)
        if found := find_annotation_format(root, source, inventory):
            name = select_format(found.name, "masks", "mask_values", "photos")
            bunch = load_annotated(found, root, source, inventory)
        else:
            if photos is not None:
                files = [*inventory.scan(root), *inventory.scan(image_root)]
                if unsupported := find_unsupported_format(files, has_classes=False):
                    raise ValueError(unsupported[0])
            name = select_format("class folders", "masks", "mask_values")
            bunch = read_class_directories(source, inventory, is_detected=masks is None)
    bunch.format = name
    return bunch


def _read_annotation_file(path: Path) -> object:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() == ".json":
        return read_json(path)
    if unsupported := find_unsupported_format([path], has_classes=False):
        raise ValueError(unsupported[0])
    raise ValueError(
        f"{path} is no set of labelled photos. Pass a directory of class directories, a directory "
        "of LabelMe files, a COCO JSON file or a VOC directory. Unpack an archive first, and "
        "convert YOLO or CSV labels to COCO."
    )


def _is_voc(directory: Path) -> bool:
    return any((root / "ImageSets").is_dir() for root in find_marked(directory, "JPEGImages"))
