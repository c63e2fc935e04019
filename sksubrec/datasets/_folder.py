"""Images in one directory per class, with mask files."""

from collections.abc import Sequence
from pathlib import Path

from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike
from sksubrec._core.masks import check_mask_values
from sksubrec._core.sample import Sample
from sksubrec.datasets._annotation_files import (
    find_annotation_format,
    has_readable_format,
    load_annotated,
)
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.datasets._files import (
    OnProblem,
    composed,
    existing_folder,
    get_suffix,
    group_by_directory,
    is_below,
    is_image,
    parse_suffixes,
    refuse,
)
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._labelme import list_json_files
from sksubrec.datasets._layout import Layout, assign_classes
from sksubrec.datasets._merge import ImageSource
from sksubrec.datasets._unsupported import find_unsupported_format

# A directory that contains only these is not a class whose images have an unknown format.
_NON_IMAGE_SUFFIXES = {""} | parse_suffixes(
    "bib cfg csv doc docx htm html ini ipynb joblib json log m md pdf pkl pt pth py r rst sh toml "
    "tsv txt xls xlsx xml yaml yml 7z gz rar tar tgz zip avi mkv mov mp3 mp4 wav webm bak bin ckpt "
    "css dat db h5 hdf5 js keras mat npy npz onnx parquet pickle ppt pptx safetensors sqlite"
)


def load_folder(
    photos: PathLike,
    masks: PathLike | None = None,
    *,
    mask_values: str | Sequence[int] | None = None,
    on_problem: OnProblem = refuse,
) -> Bunch:
    """Load images that are sorted into one directory per class.

    ::

        photos/cat/07.jpg    masks/cat/07.png
        photos/cat/08.jpg
        photos/dog/07.jpg    masks/dog/07.png

    Split directories (``train``, ``val``) are merged. Masks among the images (``07_mask.png``, or
    ``masks`` beside ``images``) are paired with them. A few files are opened only if their names
    do not say whether they are masks.

    Parameters
    ----------
    photos : path
        A directory of class directories, which may have subdirectories.
    masks : path, default=None
        A directory in which each mask has the relative path of its image, with any extension.
        Images may lack a mask, but every mask needs an image. With `masks`, LabelMe or COCO
        annotations in either directory replace the class and the mask of their images.
    mask_values : "nonzero" or sequence of int, default=None
        The values of the object in a mask file that has several.
    on_problem : callable, default=raise ValueError
        Takes the message about a file that cannot be used. If it returns, the file is left out.

    Returns
    -------
    Bunch
        data : list of Sample
            Sorted by class, then by file name.
        target : ndarray of shape (n_samples,), dtype str
            The class of each photo.
        target_names : ndarray of shape (n_classes,), dtype str
            The classes, sorted.
        unused : dict of str to list of str
            The paths of the files that are not read, by reason.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec.datasets import load_folder
    >>> with TemporaryDirectory() as folder:
    ...     for name in ("cat", "dog"):
    ...         Path(folder, name).mkdir()
    ...         Image.new("RGB", (40, 30)).save(Path(folder, name, "1.jpg"))
    ...     pets = load_folder(folder)
    >>> pets.target.tolist()
    ['cat', 'dog']
    """
    inventory = Inventory(on_problem)
    source = make_image_source(existing_folder(photos), masks, mask_values)
    if masks is None:
        files = list_json_files(source.root, source, inventory)
        annotation_files = list(filter(has_readable_format, files))
        inventory.skip("annotation files that load_dataset would read", annotation_files, warn=True)
    elif found := find_annotation_format(source.root, source, inventory):
        return load_annotated(found, source.root, source, inventory)
    return read_class_directories(source, inventory, is_detected=False)


def make_image_source(
    root: Path, masks: PathLike | None, mask_values: str | Sequence[int] | None
) -> ImageSource:
    """Validate `masks` and `mask_values` for the images in `root`."""
    mask_root = None if masks is None else existing_folder(masks)
    if mask_root == root:
        raise ValueError(
            f"{root} is given for both photos and masks. Omit masks= (--masks): a file such as "
            "07_mask.png is paired with 07.jpg beside it."
        )
    values = None if mask_values is None else check_mask_values(mask_values)
    return ImageSource(root, mask_root, values)


def read_class_directories(
    source: ImageSource, inventory: Inventory, *, is_detected: bool
) -> Bunch:
    """Load class directories. `is_detected` says that the caller did not ask for this format."""
    root, files = source.root, inventory.scan(source.root)
    pending = list(filter(inventory.is_pending, files))
    pairing = source.pair_masks(inventory)
    layout = assign_classes(pairing.images, root, pairing.mirrored_directories)
    has_classes = len(set(layout.labels.values())) > 1 or bool(
        layout.labels and not layout.problems
    )
    if unsupported := find_unsupported_format(pending, has_classes=has_classes):
        message, paths = unsupported
        if is_detected or not has_classes:
            raise ValueError(message)
        inventory.skip("annotation files in an unsupported format", paths, warn=True)
        # The masks are usually converted from those annotations.
        if source.mask_root is None:
            inventory.report(message, paths[0])
    if not pairing.images:
        raise ValueError(
            f"{root} holds no photos. Put them in one directory per class, such as "
            f"{root / 'cat' / '07.jpg'}."
        )
    if source.mask_root and not any(is_below(p, source.mask_root) for p in pairing.mask_files):
        raise ValueError(
            f"{source.mask_root} holds no masks. Save them as images, or omit masks= (--masks)."
        )
    if not layout.labels:
        unlabeled = f"{root} has only unlabeled images. Sort them into one directory per class."
        raise ValueError(layout.problems[min(layout.problems)] if layout.problems else unlabeled)
    _report_problems(layout, files, source, inventory)
    inventory.skip("masks without a usable image", pairing.mask_files)
    for message, paths in pairing.problems.items():
        inventory.report(message, *paths)
    images = sorted(layout.labels, key=lambda path: (layout.labels[path], path.parts))
    inventory.use(images)
    samples = [Sample(str(p), source.open_mask(pairing.masks.get(p), inventory)) for p in images]
    return inventory.finish(labelled_bunch(samples, [layout.labels[path] for path in images]))


def _report_problems(
    layout: Layout, files: list[Path], source: ImageSource, inventory: Inventory
) -> None:
    """Report the images without a class, and the class directories without images."""
    inventory.skip("images outside the class directories", layout.problems)
    for path, message in layout.problems.items():
        inventory.report(message, *([path] if str(path) in message else []))
    for link, directory in inventory.aliases.items():
        inventory.report(f"{link} and {directory} are the same directory. Remove one link.", link)
    classes = set(layout.labels.values())
    for parent in layout.class_parents:
        descendants = (path for path in files if is_below(path, parent))
        loose_files, children = group_by_directory(descendants, len(parent.parts))
        for path in loose_files:
            if not is_image(path) and not path.exists():
                inventory.report(
                    f"{path} is a broken link. Restore its target, or remove it.", path
                )
        for name, paths in children.items():
            if composed(name) in classes or parent / name == source.mask_root:
                continue
            unknown = [path for path in paths if get_suffix(path) not in _NON_IMAGE_SUFFIXES]
            if unknown and not any(map(is_image, paths)):
                inventory.report(
                    f"The class directory {parent / name} contains no readable image, but files "
                    f"such as {unknown[0]}. Convert them to TIFF, PNG or JPEG, or move it out.",
                    unknown[0],
                )
