"""Finding the directories that mirror a directory of images, such as "masks" beside "images"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sksubrec.datasets._directory_names import (
    is_image_name,
    is_mask_name,
    is_split_name,
    mentions_masks,
    names_other_rendering,
    remove_role_words,
)
from sksubrec.datasets._files import JPEG_SUFFIXES, get_suffix, group_by_directory
from sksubrec.datasets._image_index import ImageIndex, Parts
from sksubrec.datasets._mask_probe import are_masks_of, sample_evenly

_MIRROR_SAMPLE_COUNT = 50
# More sibling directories than this are classes, unless a name mentions masks.
_MAX_UNNAMED_SIBLINGS = 4


class Mirror(NamedTuple):
    """A directory whose files are named after the images in `image_directory`."""

    directory: Parts
    image_directory: Parts
    files: Sequence[Path]
    has_masks: bool = True


def find_mirrors(paths: Sequence[Path], root: Path, index: ImageIndex) -> Iterator[Mirror]:
    """Yield the directories of masks, and of other files that are derived from images."""
    stack = [(root.parts, paths)]
    while stack:
        parent, descendants = stack.pop()
        directory = _Directory(parent, descendants, index)
        for name, files in directory.children.items():
            if mirror := directory.find_mirror(name):
                yield mirror
            else:
                stack.append(((*parent, name), files))


class _Directory:
    """A directory, any of whose children may mirror it or a sibling."""

    def __init__(self, parts: Parts, descendants: Sequence[Path], index: ImageIndex) -> None:
        self._parts, self._index = parts, index
        self._files, self.children = group_by_directory(descendants, len(parts))
        self._by_residual = defaultdict(list)
        for name in self.children:
            if not mentions_masks(name):
                self._by_residual[remove_role_words(name)].append(name)

    def find_mirror(self, name: str) -> Mirror | None:
        """Return what the child `name` mirrors, if it is not a directory of images."""
        directory, files = (*self._parts, name), self.children[name]
        is_named = mentions_masks(name)
        if image_directory := self._match_named(name) if is_named else self._match_unnamed(name):
            return Mirror(directory, image_directory, files, not names_other_rendering(name))
        # Such as overlays or depth maps. Beside "images" they are neither a class nor samples.
        for other in self._by_residual.get("", ()):
            image_directory = (*self._parts, other)
            is_original = other != name and other.lower() in ("images", "imgs", "jpegimages")
            if is_original and self._measure_matches(name, image_directory) == 1:
                return Mirror(directory, image_directory, files, has_masks=False)
        return None

    def _match_named(self, name: str) -> Parts | None:
        """Return the directory of the images for a child whose name mentions masks."""
        files, is_usual = self.children[name], is_mask_name(name)
        if self._measure_matches(name, self._parts) and (
            is_usual or are_masks_of(files, self._files, is_named=True)
        ):
            return self._parts
        # "cat_masks" goes with "cat", whichever other siblings have the same stems.
        partners = self._by_residual.get(remove_role_words(name), [])
        siblings = partners or [other for other in self.children if other != name]
        matched = [each for each in siblings if self._measure_matches(name, (*self._parts, each))]
        for other in matched or partners or (siblings[:1] if is_usual else []):
            # A class "masks" may be beside a class "train", but "train_masks" is no class.
            is_structural = is_image_name(other) or (is_split_name(other) and partners)
            if (is_usual and is_structural and matched) or are_masks_of(
                files, self.children[other], is_named=bool(matched or partners)
            ):
                # If the stems fit several siblings or none, each mask is reported as an orphan.
                return (*self._parts, other) if len(matched or partners) == 1 else self._parts
        return None

    def _match_unnamed(self, name: str) -> Parts | None:
        """Return the directory of the images for a child that only its pixels show to be masks."""
        files = self.children[name]
        if len(self.children) > _MAX_UNNAMED_SIBLINGS or get_suffix(files[0]) in JPEG_SUFFIXES:
            return None
        images = {(*self._parts, other): each for other, each in self.children.items()}
        images[self._parts] = self._files
        del images[*self._parts, name]
        matched = [each for each in images if self._measure_matches(name, each) == 1]
        # Several directories with the same stems are classes, unless one is named for images.
        if len(matched) > 1:
            matched = [each for each in matched if is_image_name(each[-1])]
        if len(matched) == 1 and are_masks_of(files, images[matched[0]], is_named=False):
            return matched[0]
        return None

    def _measure_matches(self, name: str, image_directory: Parts) -> float:
        """Return the fraction of a sample of the child's files that have a mirrored image."""
        sample = sample_evenly(self.children[name], _MIRROR_SAMPLE_COUNT)
        directory = (*self._parts, name)
        matches = (self._index.find_mirrored(path, directory, image_directory) for path in sample)
        return sum(map(bool, matches)) / len(sample)


def find_image_directory(
    paths: Sequence[Path], root: Path, mask_root: Path, masks: Sequence[Path], index: ImageIndex
) -> Parts:
    """Return the directory that `mask_root` mirrors: `root`, or its only subdirectory of images."""
    _, children = group_by_directory(paths, len(root.parts))
    directories = [root.parts, *((*root.parts, name) for name in filter(is_image_name, children))]
    sample = sample_evenly(masks, _MIRROR_SAMPLE_COUNT)
    matched = [
        directory
        for directory in directories
        if any(index.find_mirrored(mask, mask_root.parts, directory) for mask in sample)
    ]
    return matched[0] if len(matched) == 1 else root.parts
