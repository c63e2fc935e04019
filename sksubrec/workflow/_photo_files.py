"""The photos of a batch run, and the names of the files that each one gives."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from sksubrec._core.decoding import PathLike, is_path
from sksubrec.datasets._files import composed, is_image, list_images
from sksubrec.datasets._mask_files import pair_masks
from sksubrec.datasets._mask_probe import are_photographs

# What some file system forbids in a name, or hides.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
_MAX_FOLDER_LENGTH = 60
_MAX_NAME_BYTES = 225


@dataclass(frozen=True, slots=True)
class Job:
    """A photo's path as given, in full and below the root (`key`), and its files' `stem`."""

    given: str
    path: str
    key: str
    stem: str

    @property
    def name(self) -> str:
        """What error messages call the image."""
        return self.given


def list_photos(photos: PathLike | Iterable[PathLike]) -> tuple[list[str], str, int]:
    """Return the image paths as given, their common directory, and the number of skipped masks.

    A directory expands to its images, without their masks. A file is never skipped.
    """
    given = [photos] if is_path(photos) else list(photos)  # type: ignore[arg-type]
    if not given or not all(map(is_path, given)):
        raise ValueError("photos must be a folder, or a list of files and folders.")
    paths, folders, mask_paths = [], set(), set[Path]()
    for each in [os.fspath(path) for path in given]:
        if os.path.isdir(each):
            folders.add(os.path.abspath(each))
            directory = Path(each).absolute()
            files = list_images(directory)
            masks = _find_masks(files, directory)
            paths += [os.path.join(each, f.relative_to(directory)) for f in files if f not in masks]
            mask_paths |= masks
        else:
            folders.add(os.path.dirname(os.path.abspath(each)))
            paths.append(each)
    if not any(map(os.path.exists, given)):
        raise FileNotFoundError(f"{given[0]} does not exist. Check the path.")
    if not paths:
        raise ValueError(f"{given[0]} holds no photos. Check the path.")
    skipped_paths = set(map(os.path.abspath, mask_paths)).difference(map(os.path.abspath, paths))
    return paths, os.path.commonpath(list(folders)), len(skipped_paths)


def _find_masks(files: Sequence[Path], directory: Path) -> set[Path]:
    """Return the files that the dataset loaders read as masks, and Cellpose's other outputs."""
    pairing = pair_masks(list(filter(is_image, files)), directory, None, [])
    # A name such as "wine_label.png" alone must not cost an image its prediction.
    masks = (path for path in pairing.mask_files if not are_photographs([path]))
    return {*masks, *pairing.side_files}


def get_key(path: str, root: str) -> str:
    """Return the POSIX path of an image relative to `root`, which contains it."""
    return os.path.abspath(path)[len(os.path.join(root, "")) :].replace(os.sep, "/")


def plan_jobs(paths: Sequence[str], root: str, stems: Mapping[str, str]) -> list[Job]:
    """Give each photo a stem that no other has, even where case is ignored.

    It is the path below `root` without its extension, or with it if two differ only in that.
    The keys in `stems` keep the stems that they have.
    """
    absolute = [os.path.abspath(path) for path in paths]
    keys = [get_key(path, root) for path in absolute]
    shared = Counter(_folded(os.path.splitext(key)[0]) for key in set(keys))
    stems = dict(stems)
    taken = set(map(_folded, stems.values()))
    for key in keys:
        if key not in stems:
            bare = os.path.splitext(key)[0]
            wishes = [bare, key] if shared[_folded(bare)] == 1 else [key]
            stems[key] = _claim(list(map(_shortened, wishes)), taken)
    return [Job(*fields, stems[fields[2]]) for fields in zip(paths, absolute, keys, strict=True)]


def class_folders(names: Sequence[str]) -> list[str]:
    """A distinct folder name for each class."""
    taken: set[str] = set()
    return [_claim([_UNSAFE.sub("_", name[:_MAX_FOLDER_LENGTH]) or "_"], taken) for name in names]


def _shortened(stem: str) -> str:
    """With room in its last part for a number and the longest ending."""
    while len(os.fsencode(stem.rpartition("/")[2])) > _MAX_NAME_BYTES:
        stem = stem[:-1]
    return stem


def _claim(wishes: list[str], taken: set[str]) -> str:
    """The first free one of `wishes`, or else the last of them with a number."""
    numbered: Iterator[str] = (f"{wishes[-1]}~{number}" for number in count(2))
    name = next(name for name in chain(wishes, numbered) if _folded(name) not in taken)
    taken.add(_folded(name))
    return name


def _folded(name: str) -> str:
    return composed(name).casefold()
