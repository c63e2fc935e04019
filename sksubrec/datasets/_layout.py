"""Reading each image's class from its path, past the directories of splits and of images."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from sksubrec.datasets._directory_names import (
    is_batch_name,
    is_image_name,
    is_mask_name,
    is_split_name,
    is_unlabeled_name,
    partition_split,
)
from sksubrec.datasets._files import composed, group_by_directory

_NESTED_MASK_NAMES = frozenset({"masks", "ground_truth", "groundtruth"})

# For each child of a directory, the result of `_list_subdirectories`.
type Subdirectories = dict[str, set[str]]


@dataclass
class Layout:
    """The result of `assign_classes`.

    Attributes
    ----------
    labels : dict
        The class of each image that has one.
    class_parents : list of Path
        The directories whose subdirectories are classes.
    problems : dict
        Why each other image has no class, unless its directory is named for unlabeled images.
    """

    labels: dict[Path, str] = field(default_factory=dict)
    class_parents: list[Path] = field(default_factory=list)
    problems: dict[Path, str] = field(default_factory=dict)


def assign_classes(images: Sequence[Path], root: Path, mirrored_directories: Set[Path]) -> Layout:
    """Label each image with its highest directory below `root` that is not structural.

    A structural directory is a split, or one that only separates the images from their masks.
    """
    layout, stack = Layout(), [(root, images)]
    while stack:
        parent, descendants = stack.pop()
        depth = len(parent.parts)
        files, children = group_by_directory(descendants, depth)
        for path in files:
            layout.problems[path] = _format_missing_class(path, root)
        subdirectories = {
            name: _list_subdirectories(paths, depth + 1) for name, paths in children.items()
        }
        unlabeled = _find_unlabeled(subdirectories)
        for name in unlabeled:
            del children[name], subdirectories[name]
        if message := _format_ambiguous_batches(parent, subdirectories):
            layout.problems |= {path: message for paths in children.values() for path in paths}
            continue
        if structural := _find_structural(
            parent, subdirectories, mirrored_directories, has_unlabeled=bool(unlabeled)
        ):
            for name, paths in children.items():
                if name in structural:
                    stack.append((parent / name, paths))
                else:
                    message = (
                        f"{parent / structural[0]} looks like a directory of classes rather than a "
                        f"class, so {parent / name} beside it has no class. Pass the directory "
                        "that contains the class directories, or rename the former."
                    )
                    layout.problems |= dict.fromkeys(paths, message)
            continue
        layout.class_parents.append(parent)
        for name, paths in children.items():
            # A class may be called "masks", but not with the other classes as subdirectories.
            is_mask_tree = is_mask_name(name) and not subdirectories[name].isdisjoint(children)
            for path in paths:
                nested_names = map(str.lower, path.parts[depth + 1 : -1])
                if not is_mask_tree and _NESTED_MASK_NAMES.isdisjoint(nested_names):
                    layout.labels[path] = composed(name)
                else:
                    layout.problems[path] = (
                        f"{path} looks like a mask among the images. Give it the name of its "
                        "image, or rename its directory."
                    )
    return layout


def _format_missing_class(image: Path, root: Path) -> str:
    if image.parent == root:
        return (
            f"{image} is in no class directory. Move it into one, or pass the directory that "
            "contains the class directories."
        )
    return (
        f"{image} is in no class directory: {image.parent.name!r} is a split or a directory of "
        "images, not a class. Sort its images and any masks into one subdirectory per class, pass "
        "only a directory that has them, or export the dataset as COCO. If it is a class, rename "
        "it, and give its images other file names than those in the directories beside it."
    )


def _find_unlabeled(subdirectories: Subdirectories) -> list[str]:
    """Return the names of the directories of images that have no label yet."""
    # "unsorted" is a class beside "sorted", unless that contains the class directories.
    antonyms = {f"un{name.casefold()}" for name, each in subdirectories.items() if "" in each}
    names = filter(is_unlabeled_name, subdirectories)
    return [name for name in names if name.casefold() not in antonyms]


def _format_ambiguous_batches(parent: Path, subdirectories: Subdirectories) -> str | None:
    """Return a message if "batch1/cat" and "batch2/cat" leave open which level has the classes."""
    if len(subdirectories) < 2 or not all(map(is_batch_name, subdirectories)):
        return None
    first, second, *_ = subdirectories
    shared = subdirectories[first] & subdirectories[second] - {""}
    if not (names := [name for name in sorted(shared) if not is_image_name(name)]):
        return None
    return (
        f"{parent / first} and {parent / second} both contain {names[0]!r}, so either level may be "
        "the classes. To merge them as splits, rename them train1, train2 and so on, or pass one "
        "of them. To use them as classes, rename them class1, class2 and so on."
    )


def _find_structural(
    parent: Path, subdirectories: Subdirectories, mirrored: Set[Path], *, has_unlabeled: bool
) -> list[str]:
    """Return the names of the subdirectories of `parent` that are not classes."""
    if len(subdirectories) == 1:
        (name,) = subdirectories
        if has_unlabeled and "" not in subdirectories[name]:
            return [name]
        is_wrapper = is_split_name(name) or is_image_name(name) or parent / name in mirrored
        is_repeated = name == parent.name and bool(partition_split(name)[0])
        return [name] if is_wrapper or is_repeated else []
    if splits := _find_splits(subdirectories):
        return splits
    return [
        name
        for name in subdirectories
        if (is_image_name(name) and parent / name in mirrored)
        or (
            (is_split_name(name) or is_image_name(name)) and _contains_classes(name, subdirectories)
        )
    ]


def _list_subdirectories(paths: Sequence[Path], depth: int) -> set[str]:
    """Return the directory names at `depth`, and "" if a file is at that depth."""
    return {parts[depth] if len(parts := path.parts) > depth + 1 else "" for path in paths}


def _find_splits(subdirectories: Subdirectories) -> list[str]:
    """Return the names that are splits of one dataset: "train" and "val", "a_train" and "a_val"."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in subdirectories:
        split, residual = partition_split(name)
        if is_split_name(name):
            groups[""][name] = split or name.casefold()
        elif split:
            groups[residual][name] = split
    return [
        name
        for residual, splits in groups.items()
        # "test1" and "test2" may be classes, unless they have subdirectories.
        if len(set(splits.values())) > 1
        or (not residual and sum("" not in subdirectories[name] for name in splits) > 1)
        for name in splits
    ]


def _contains_classes(name: str, subdirectories: Subdirectories) -> bool:
    """Return whether the subdirectories of a lone "train" or "images" may be the classes."""
    own = subdirectories[name]
    if not own.isdisjoint(subdirectories):
        return True
    if "" in own:
        return False
    others = set().union(*(names for other, names in subdirectories.items() if other != name))
    # "train/steam" beside "car/sedan" is a class, and so is "photos/2020" beside "maps/2020".
    return (len(own) > 1 and "" in others) or (is_split_name(name) and not own.isdisjoint(others))
