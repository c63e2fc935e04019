"""Validation of a dataset before training."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike
from sksubrec._core.sample import Sample
from sksubrec.datasets import load_dataset
from sksubrec.datasets._classes import has_columns, objects_of, take_photos
from sksubrec.workflow._findings import (
    describe_duplicates,
    describe_similar_names,
    describe_unused_files,
    find_empty_masks,
)
from sksubrec.workflow._grouping import collect_keys, group_images
from sksubrec.workflow._inspection import inspect_images
from sksubrec.workflow._pages import save_page
from sksubrec.workflow._thumbnails import thumbnail
from sksubrec.workflow._wording import count, listed, shortener

ONE_CLASS = "The usable photos are of one class only, or none. Training needs two."
_N_SHOWN = 300
_SHOWN_A_CLASS = (5, 10)
_N_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class DatasetCheck:
    """What :func:`check` found. ``print`` gives a summary.

    Attributes
    ----------
    usable : Bunch
        The set without the photos that cannot be read, or whose masks cannot.
    classes : dict
        For each class, its numbers of usable photos and of masks.
    errors : list of str
        What stops training: unreadable files, orphans, and mismatched or inverted masks.
    warnings : list of str
        What does not: unused images or annotations, near-duplicates, empty masks, tiny classes.
    suspects : set of (str, str)
        The photo and the class of each mask that a warning is about.
    notes : list of str
        The other unused files, such as a README. ``usable.unused`` has every unused path.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec import workflow
    >>> with TemporaryDirectory() as folder:
    ...     for name, colour in {"cat": "black", "dog": "brown"}.items():
    ...         Path(folder, name).mkdir()
    ...         Image.new("RGB", (40, 30), colour).save(Path(folder, name, "1.jpg"))
    ...     checked = workflow.check(folder)
    ...     checked.save_sheet(Path(folder, "check.html"))
    >>> checked.classes
    {'cat': (1, 0), 'dog': (1, 0)}
    >>> checked.warnings
    ['One photo is too few to test a class or to calibrate it: cat, dog.']
    """

    usable: Bunch
    classes: dict[str, tuple[int, int]]
    errors: list[str]
    warnings: list[str]
    suspects: set[tuple[str, str]]
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        lines = [self._headline(), "", "photos  masks  class"]
        lines += [f"{n:6} {masks:6}  {name}" for name, (n, masks) in self.classes.items()]
        for kind, messages in (("error", self.errors), ("warning", self.warnings)):
            lines += ["", count(len(messages), kind)]
            lines += [f"  {message}" for message in messages[:_N_PRINTED]]
            if len(messages) > _N_PRINTED:
                lines.append(f"  and {len(messages) - _N_PRINTED:,} more, which the sheet lists")
        return "\n".join([*lines, "", *self.notes]).rstrip()

    def save_sheet(self, path: PathLike, *, per_class: int | None = None) -> None:
        """Write one HTML page with the counts, every finding, and photos with their masks.

        Parameters
        ----------
        path : path
            Ending in ``.html``. The page appears whole or not at all.
        per_class : int, default=None
            How many photos to show of each class: odd masks first, then masks, then the rest. By
            default 10, or down to 5 for many classes.
        """
        if per_class is None:
            per_class = int(np.clip(_N_SHOWN // max(len(self.classes), 1), *_SHOWN_A_CLASS))
        members = defaultdict(list)
        for sample, objects in zip(self.usable.data, objects_of(self.usable), strict=True):
            for name, mask in objects.items():
                members[name].append(Sample(sample.image, mask))

        def shown(name: str) -> Iterator[dict[str, Any]]:
            def rank(sample: Sample) -> tuple[bool, bool]:
                return (str(sample.image), name) not in self.suspects, sample.mask is None

            for sample in sorted(members[name], key=rank)[:per_class]:
                is_plain, lacks_mask = rank(sample)
                remark = "no mask" if lacks_mask else "" if is_plain else "see the warning"
                yield {"name": str(sample.image), "picture": thumbnail(sample), "remark": remark}

        short = shortener(str(sample.image) for sample in self.usable.data)
        save_page(
            path, "check.html", result=self, headline=self._headline(), shown=shown, short=short
        )

    def _headline(self) -> str:
        kind = "any number of classes" if has_columns(self.usable) else "one label"
        return (
            f"Read as {self.usable.format}: {count(len(self.usable.data), 'usable photo')}, "
            f"{count(len(self.classes), 'class')}, {kind} a photo"
        )


def check(
    path: PathLike,
    masks: PathLike | None = None,
    *,
    photos: PathLike | None = None,
    split: str | None = None,
    mask_values: Literal["nonzero"] | Sequence[int] | None = None,
    near_duplicates: bool = True,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> DatasetCheck:
    """Read every photo and mask of a set, and list all that is wrong with it.

    Parameters
    ----------
    path : path
        The set's folder or JSON file, in a format that :func:`~sksubrec.datasets.load_dataset`
        reads.
    masks : path, default=None
        For class folders, the folder of masks that mirrors them.
    photos : path, default=None
        For COCO and LabelMe, the folder of the photos, if it is not found.
    split : str, default=None
        For VOC; by default "trainval".
    mask_values : "nonzero" or sequence of int, default=None
        The values of the object in mask files, as in :func:`~sksubrec.datasets.load_dataset`.
    near_duplicates : bool, default=True
        Report near-duplicates. With False, only images with identical pixels.
    n_jobs : int, default=None
        Worker processes; -1 for one a core.
    verbose : bool, default=None
        Whether to show a progress bar. By default long work shows one on a terminal.

    Returns
    -------
    DatasetCheck
        The counts, the errors and warnings, and the photos that can be used.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec import workflow
    >>> with TemporaryDirectory() as folder:
    ...     for name, colour in {"cat": "black", "dog": "brown"}.items():
    ...         Path(folder, name).mkdir()
    ...         Image.new("RGB", (40, 30), colour).save(Path(folder, name, "1.jpg"))
    ...     Path(folder, "dog", "2.jpg").touch()
    ...     checked = workflow.check(folder)
    >>> len(checked.usable.data), len(checked.errors)
    (2, 1)
    """
    errors: list[str] = []
    try:
        dataset = load_dataset(
            path,
            masks,
            photos=photos,
            split=split,
            mask_values=mask_values,
            on_problem=errors.append,
        )
    except ValueError as error:
        # When nothing is left to load, the first things that were dropped say why.
        raise ValueError("\n".join([*errors[:5], str(error)])) from error
    objects = objects_of(dataset)
    inspection = inspect_images(dataset.data, objects, n_jobs, verbose)
    errors += [str(error) for _, error in sorted(inspection.errors.items())]
    if len({frozenset(objects[index]) for index in inspection.images}) < 2:
        errors.append(ONE_CLASS)

    image_counts = Counter(name for index in inspection.images for name in objects[index])
    mask_counts = Counter(name for image in inspection.images.values() for name in image.masks)
    names = sorted({name for each in objects for name in each})
    empty_masks = find_empty_masks(inspection)
    grouping = group_images(collect_keys(inspection, objects), near_duplicates=near_duplicates)
    warnings = describe_unused_files(dataset, is_data=True)
    warnings += [
        f"The mask of {class_name!r} in {image} is empty, so the image contains no object."
        for image, class_name in empty_masks
    ]
    warnings += describe_duplicates(inspection, grouping, objects)
    if lone := [name for name in names if image_counts[name] == 1]:
        warnings.append(f"One photo is too few to test a class or to calibrate it: {listed(lone)}.")
    warnings += describe_similar_names(dataset)
    return DatasetCheck(
        take_photos(dataset, inspection.images),
        {name: (image_counts[name], mask_counts[name]) for name in names},
        errors,
        warnings,
        set(empty_masks),
        describe_unused_files(dataset, is_data=False),
    )
