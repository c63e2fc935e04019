"""Combining annotations with the class directories and the mask files around them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from sksubrec._core.masks import MaskValues, SelectedValuesMask
from sksubrec.datasets._classes import Objects, annotated_bunch
from sksubrec.datasets._files import RUN_STATE, is_below, is_image
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._layout import assign_classes
from sksubrec.datasets._mask_files import MaskPairing, pair_masks


@dataclass(frozen=True)
class ImageSource:
    """A directory of images, and the `masks` and `mask_values` arguments that go with it."""

    root: Path
    mask_root: Path | None = None
    mask_values: MaskValues | None = None

    def pair_masks(self, inventory: Inventory) -> MaskPairing:
        """List the images and the masks, and pair them. Each mask is unused until it is opened."""
        images, masks = _list_images_outside(self.root, self.mask_root, inventory), []
        if self.mask_root is not None:
            masks = _list_images_outside(self.mask_root, self.root, inventory)
        pairing = pair_masks(images, self.root, self.mask_root, masks)
        if self.mask_values is not None and not pairing.mask_files:
            raise ValueError(
                f"mask_values= (--mask-values) is given, but {self.mask_root or self.root} has no "
                "mask files. Pass their directory as masks= (--masks), or omit mask_values."
            )
        inventory.skip("Cellpose side files", pairing.side_files)
        inventory.skip("renderings of an image, not masks", pairing.derived_files, warn=True)
        return pairing

    def open_mask(self, path: Path | None, inventory: Inventory) -> Any:
        """Return the `Sample.mask` for a mask file."""
        if path is None:
            return None
        inventory.use([path])
        values = self.mask_values
        return str(path) if values is None else SelectedValuesMask(str(path), values)


@dataclass
class Annotations:
    """The content of a COCO file, or of LabelMe files.

    Attributes
    ----------
    objects : dict
        The objects of each image, by its `Sample.image`.
    class_names : list of str or None
        The columns of a multilabel target. If None, classes and images are sorted by name.
    image_files : dict
        For an embedded image, the path that its own file has or would have.
    is_predicted : bool
        Whether `predict` wrote any of the annotations.
    invalid_count : int
        The number of LabelMe files whose shapes were reported and left out.
    """

    objects: dict[str, Objects] = field(default_factory=dict)
    class_names: list[str] | None = None
    image_files: dict[str, Path] = field(default_factory=dict)
    is_predicted: bool = False
    invalid_count: int = 0


def merge_annotations(
    annotations: Annotations, source: ImageSource | None, inventory: Inventory
) -> Bunch:
    """Return the dataset, with what `source` adds for the images that `annotations` omit."""
    objects = dict(annotations.objects)
    if source and (source.mask_root or source.mask_values or inventory.list_pending_images()):
        objects |= _complete_objects(annotations, source, inventory)
    unannotated = inventory.list_pending_images()
    used_names = sorted({name for each in objects.values() for name in each})
    names = list(dict.fromkeys([*(annotations.class_names or ()), *used_names]))
    images = list(objects)
    if annotations.class_names is None:
        images.sort(key=lambda image: Path(image).parts)
    bunch = annotated_bunch(images, [objects[image] for image in images], names)
    bunch.unannotated = unannotated
    return inventory.finish(bunch)


def _complete_objects(
    annotations: Annotations, source: ImageSource, inventory: Inventory
) -> dict[str, Objects]:
    """Return the objects of the images that gain a class from a directory, or a mask file."""
    pairing = source.pair_masks(inventory)
    # An annotated file is an image, whatever its name.
    masks = {image: mask for image, mask in pairing.masks.items() if inventory.is_pending(mask)}
    inventory.skip("masks that an annotation replaces or that have no label", pairing.mask_files)
    files = {key: annotations.image_files.get(key) or Path(key) for key in annotations.objects}
    pending = list(filter(inventory.is_pending, pairing.images))
    located = [path for path in files.values() if is_below(path, source.root)]
    labels = assign_classes([*located, *pending], source.root, pairing.mirrored_directories).labels
    labeled = [path for path in pending if path in labels]
    classes = _select_directory_classes(annotations, files, labels, source) if labeled else set()

    completed: dict[str, Objects] = {}
    for key, objects in annotations.objects.items():
        # A flag, a point or a bounding box gives the class and leaves the mask to a file.
        if list(objects.values()) == [None] and files[key] in masks:
            completed[key] = dict.fromkeys(objects, source.open_mask(masks[files[key]], inventory))
    for path in labeled:
        if labels[path] in classes:
            inventory.use([path])
            completed[str(path)] = {labels[path]: source.open_mask(masks.get(path), inventory)}
    if source.mask_root or classes:
        for message, paths in pairing.problems.items():
            inventory.report(message, *paths)
    return completed


def _select_directory_classes(
    annotations: Annotations,
    files: Mapping[str, Path],
    labels: Mapping[Path, str],
    source: ImageSource,
) -> set[str]:
    """Return the directory names that label the images without an annotation."""
    names = {name for objects in annotations.objects.values() for name in objects}
    is_output = any((path / RUN_STATE).is_dir() for path in (source.root, source.root.parent))
    # In the output of `predict`, an image without an annotation is unknown or was rejected.
    if annotations.is_predicted and (is_output or source.mask_root is None):
        return set()
    if source.mask_root is None:
        is_consistent = all(
            list(objects) == [labels.get(files[key])]
            for key, objects in annotations.objects.items()
        )
        # A directory that no annotation names may be a queue of images to annotate.
        return names.union(annotations.class_names or ()) if is_consistent else set()
    # `masks` declares class directories, and the annotations are corrections.
    directory_names = set(labels.values())
    if names and names.isdisjoint(directory_names):
        key = next(key for key, objects in annotations.objects.items() if objects)
        raise ValueError(
            f"The annotation of {files[key]} has the label {next(iter(annotations.objects[key]))!r}"
            f", but masks={str(source.mask_root)!r} takes the classes from the directories, such "
            f"as {min(directory_names)!r}. Use the directory names as labels, or omit masks= "
            "(--masks) to read only the annotations."
        )
    return directory_names


def _list_images_outside(root: Path, other: Path | None, inventory: Inventory) -> list[Path]:
    """Return the images below `root`, except those below `other` if that is a subdirectory."""
    images = list(filter(is_image, inventory.scan(root)))
    if other is None or not is_below(other, root):
        return images
    return [path for path in images if not is_below(path, other)]
