"""A set's labels in either form: one label a photo, or presence and absence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from sksubrec._core.sample import Sample

# The classes of one photo by name, each with its mask or None.
type Objects = dict[str, Any]


def labelled_bunch(samples: list[Sample], labels: Sequence[str]) -> Bunch:
    """The Bunch of a set with one class name for each photo."""
    target = np.array(labels, dtype=str)
    return Bunch(data=samples, target=target, target_names=np.unique(target))


def annotated_bunch(
    images: Sequence[Any], objects: Sequence[Objects], names: Sequence[str]
) -> Bunch:
    """The Bunch with one label a photo if that says it all, and otherwise with these columns."""
    if len(used := {name for each in objects for name in each}) == 1:
        absent = {absence_of(used.pop()): None}
        objects = [each or absent for each in objects]
    if any(len(each) != 1 for each in objects):
        return _presence_bunch(images, objects, names)
    samples = [Sample(image, *each.values()) for image, each in zip(images, objects, strict=True)]
    return labelled_bunch(samples, [name for each in objects for name in each])


def absence_of(name: str) -> str:
    """The label of the photos without a lone class, since an indicator matrix needs two columns."""
    return f"no {name}"


def absent_class(names: Sequence[str]) -> str | None:
    """Of a lone class and its absence, the latter; of any other classes, None."""
    return next(
        (name for name in map(absence_of, names) if name in names and len(names) == 2), None
    )


def _presence_bunch(
    images: Sequence[Any], objects: Sequence[Objects], names: Sequence[str]
) -> Bunch:
    columns = {name: column for column, name in enumerate(names)}
    target, samples = np.zeros((len(images), len(names)), dtype=int), []
    for row, image, each in zip(target, images, objects, strict=True):
        kept = {columns[name]: mask for name, mask in each.items() if name in columns}
        row[list(kept)] = 1
        masks = {column: kept[column] for column in sorted(kept) if kept[column] is not None}
        samples.append(Sample(image, masks or None))
    return Bunch(data=samples, target=target, target_names=np.array(names, dtype=str))


def names_of(dataset: Bunch) -> list[str]:
    """The names of a set's classes."""
    return [str(name) for name in dataset.target_names]


def has_columns(dataset: Bunch) -> bool:
    """Whether a set's target is an indicator matrix."""
    return np.ndim(dataset.target) == 2


def objects_of(dataset: Bunch) -> list[Objects]:
    """Each photo's classes and masks."""
    pairs = zip(dataset.data, dataset.target, strict=True)
    if not has_columns(dataset):
        return [{str(label): sample.mask} for sample, label in pairs]
    names, objects = names_of(dataset), []
    for sample, row in pairs:
        present = np.flatnonzero(row).tolist()
        masks = sample.mask
        if not isinstance(masks, Mapping):
            masks = {present[0]: masks} if len(present) == 1 else {}
        objects.append({names[column]: masks.get(column) for column in present})
    return objects


def take_photos(dataset: Bunch, rows: Iterable[int]) -> Bunch:
    """Some of a set's photos, with their labels."""
    rows = list(rows)
    target = np.asarray(dataset.target)[rows]
    names = dataset.target_names if has_columns(dataset) else np.unique(target)
    taken = Bunch(data=[dataset.data[row] for row in rows], target=target, target_names=names)
    if "difficult" in dataset:
        taken.difficult = dataset.difficult[rows]
    return _copy_metadata(dataset, taken)


def _copy_metadata(source: Bunch, result: Bunch) -> Bunch:
    """Copy the fields that describe the files of `source` rather than its samples."""
    result.update(
        {key: source[key] for key in ("format", "unannotated", "unused") if key in source}
    )
    return result


def as_presence(dataset: Bunch, classes: Sequence[str]) -> Bunch:
    """Label a set by presence and absence, with exactly these columns.

    Use it to give a test set the columns of the training set.

    Parameters
    ----------
    dataset : Bunch
        From any loader.
    classes : sequence of str
        The name of each column. Other classes are ignored, and one that the set lacks is absent
        from every photo.

    Returns
    -------
    Bunch
        With ``data``, ``target``, ``target_names`` and, if the dataset has them, ``difficult``
        and ``unused``.

    Examples
    --------
    >>> from sksubrec.datasets import as_presence, make_scenes
    >>> scenes = make_scenes(3, n_classes=3, random_state=0)
    >>> scenes.target.tolist()
    ['heart', 'fish', 'star']
    >>> as_presence(scenes, ["star", "fish"]).target
    array([[0, 0],
           [0, 1],
           [1, 0]])
    """
    names = _distinct(classes)
    result = _presence_bunch([each.image for each in dataset.data], objects_of(dataset), names)
    if "difficult" in dataset:
        columns = dict(zip(names_of(dataset), dataset.difficult.T, strict=True))
        easy = np.zeros(len(dataset.data), dtype=bool)
        result.difficult = np.column_stack([columns.get(name, easy) for name in names])
    return _copy_metadata(dataset, result)


def select_classes(dataset: Bunch, classes: Sequence[str]) -> Bunch:
    """Keep some of a set's classes.

    With one label a photo, the other classes' photos are dropped. With presence and absence they
    stay, as photos without these classes; a single class then gives the labels "cat" and "no cat".

    Parameters
    ----------
    dataset : Bunch
        From any loader.
    classes : sequence of str
        Each must be one of ``dataset.target_names``.

    Returns
    -------
    Bunch
        With ``data``, ``target``, ``target_names`` and, if the dataset has it, ``unused``.

    Examples
    --------
    >>> from sksubrec.datasets import make_scenes, select_classes
    >>> scenes = make_scenes(3, n_classes=3, random_state=0)
    >>> select_classes(scenes, ["star", "fish"]).target.tolist()
    ['fish', 'star']
    """
    names, known, objects = _distinct(classes), names_of(dataset), objects_of(dataset)
    for name in names:
        if name not in known:
            raise ValueError(f"There is no class {name!r}. The classes are {', '.join(known)}.")
    kept = [{name: each[name] for name in names if name in each} for each in objects]
    if not has_columns(dataset):
        return take_photos(dataset, (row for row, each in enumerate(kept) if each))
    if len(names) > 1:
        return as_presence(dataset, names)
    images = [sample.image for sample in dataset.data]
    return _copy_metadata(dataset, annotated_bunch(images, kept, names))


def _distinct(classes: Sequence[str]) -> list[str]:
    if isinstance(classes, str) or len(classes) == 0:
        raise ValueError(f"classes must be a list of one name or more; got {classes!r}.")
    return list(dict.fromkeys(map(str, classes)))
