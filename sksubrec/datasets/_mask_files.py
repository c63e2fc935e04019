"""Separating mask files from images, and pairing each mask with its image.

A mask is in the directory that the caller names, in a directory that mirrors the images, or beside
its image. A name alone never makes a file a mask: there must be an image that it belongs to. Where
the names fit two classes as well, the pixels of a few files decide.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sksubrec.datasets._directory_names import names_other_rendering
from sksubrec.datasets._files import JPEG_SUFFIXES, get_suffix
from sksubrec.datasets._image_index import MASK_PREFIX, MASK_SUFFIX, WORD_SUFFIX, ImageIndex, Parts
from sksubrec.datasets._mask_directories import Mirror, find_image_directory, find_mirrors
from sksubrec.datasets._mask_probe import are_masks_of, are_photographs

# What Cellpose and Omnipose save beside an image, apart from its masks.
_SIDE_FILE_SUFFIX = re.compile(r"_(?:cp_)?(?:flows|output|outlines|dP|cellprob)$")
# A mask that is drawn over its image, such as LabelMe's "label_viz.png".
_OVERLAY_WORDS = ("overlay", "viz")
# The images that a mask may belong to, and the path without extension at which one is expected.
type Match = tuple[list[Path], Parts]


@dataclass
class MaskPairing:
    """The result of `pair_masks`.

    Attributes
    ----------
    images, mask_files, side_files, derived_files : list of Path
        A partition of the input. Side files are Cellpose's. Derived files are other renderings of
        an image, such as its contours.
    masks : dict
        The mask of each image that has exactly one.
    mirrored_directories : set of Path
        The directories of images that have a sibling directory of masks.
    problems : dict
        Each message about masks that cannot be paired, with the masks that it names.
    """

    images: list[Path] = field(default_factory=list)
    mask_files: list[Path] = field(default_factory=list)
    side_files: list[Path] = field(default_factory=list)
    derived_files: list[Path] = field(default_factory=list)
    masks: dict[Path, Path] = field(default_factory=dict)
    mirrored_directories: set[Path] = field(default_factory=set)
    problems: dict[str, list[Path]] = field(default_factory=dict)


def pair_masks(
    paths: Sequence[Path], root: Path, mask_root: Path | None, mask_paths: Sequence[Path]
) -> MaskPairing:
    """Find the masks among `paths` below `root`, and pair them and `mask_paths` with images."""
    pairing, index = MaskPairing(), ImageIndex(paths)
    mirrors = list(find_mirrors(paths, root, index))
    if mask_root is not None:
        image_directory = find_image_directory(paths, root, mask_root, mask_paths, index)
        mirrors.append(Mirror(mask_root.parts, image_directory, mask_paths))
    in_mirrors = {path for mirror in mirrors for path in mirror.files}
    remaining = []
    for path in paths:
        stem, is_side_file = _SIDE_FILE_SUFFIX.subn("", path.stem)
        if path in in_mirrors:
            continue
        if is_side_file and index.find_images(path.parts[:-1], [stem]):
            pairing.side_files.append(path)
        else:
            remaining.append(path)

    candidates = dict(_find_sidecars(remaining, index))
    sidecars = set(candidates)
    for path, match in _find_unnamed_sidecars([p for p in remaining if p not in sidecars], index):
        sidecars.add(path)
        if names_other_rendering(path.stem.removeprefix(match[0][0].stem)):
            pairing.derived_files.append(path)
        else:
            candidates[path] = match
    for directory, image_directory, files, has_masks in mirrors:
        if image_directory not in (directory[:-1], root.parts):
            pairing.mirrored_directories.add(Path(*image_directory))
        for path in files:
            if not has_masks:
                pairing.derived_files.append(path)
            elif _SIDE_FILE_SUFFIX.search(path.stem) and not index.find_images(
                image_directory + path.parts[len(directory) : -1], [path.stem]
            ):
                pairing.side_files.append(path)
            else:
                expected = (*image_directory, *path.parts[len(directory) : -1], path.stem)
                candidates[path] = index.find_mirrored(path, directory, image_directory), expected
    pairing.images = [path for path in remaining if path not in sidecars]
    pairing.mask_files = list(candidates)
    _assign_masks(candidates, pairing)
    return pairing


def _assign_masks(candidates: dict[Path, Match], pairing: MaskPairing) -> None:
    masks_by_image, all_images = defaultdict(list), set(pairing.images)
    for mask, (matches, expected) in candidates.items():
        images = [path for path in matches if path in all_images]
        if len(images) == 1:
            masks_by_image[images[0]].append(mask)
        elif images:
            pairing.problems[
                f"The mask {mask} could belong to {images[0]} or to {images[1]}. Rename one of "
                "the images."
            ] = [mask]
        else:
            pairing.problems[
                f"The mask {mask} has no image {Path(*expected)}.*. Give it the directory and the "
                "name of its image, or remove it."
            ] = [mask]
    for image, masks in masks_by_image.items():
        if len(masks) == 1:
            pairing.masks[image] = masks[0]
        else:
            message = f"{image} has two masks, {masks[0]} and {masks[1]}. Remove one."
            pairing.problems[message] = masks[:2]


def _find_sidecars(paths: Sequence[Path], index: ImageIndex) -> Iterator[tuple[Path, Match]]:
    """Yield the masks that are in the directory of their image, and the candidate images."""
    by_affix, twins = defaultdict(list), defaultdict(list)
    for path in paths:
        directory, stem = path.parts[:-1], path.stem
        is_jpeg = get_suffix(path) in JPEG_SUFFIXES
        if match := MASK_SUFFIX.search(stem) or (not is_jpeg and MASK_PREFIX.search(stem)):
            stem = match.re.sub("", stem)
            images = index.find_images(directory, [stem])
            affix = match[0].lower().rstrip(string.digits)
            by_affix[affix, get_suffix(path)].append((path, images, (*directory, stem)))
        elif not is_jpeg and len(images := index.find_images(directory, [stem])) == 2:
            other = images[images[0] == path]
            twins[directory, get_suffix(path), get_suffix(other)].append((path, other))
    affixed = {path for group in by_affix.values() for path, *_ in group}
    others = [path for path in paths if path not in affixed]
    for group in by_affix.values():
        # Once an affix marks a mask, a file that has it but no image is an orphan.
        masks = [path for path, *_ in group]
        if any(images for _, images, _ in group):
            # "07_mask.jpg" may be the photograph of a masked face.
            is_mask = get_suffix(masks[0]) not in JPEG_SUFFIXES or not are_photographs(masks)
        else:
            is_mask = are_masks_of(masks, others, is_named=False)
        if is_mask:
            yield from ((path, (images, expected)) for path, images, expected in group)
    for pairs in twins.values():
        masks, images = ([pair[side] for pair in pairs] for side in (0, 1))
        if are_masks_of(masks, images, is_named=True):
            yield from ((mask, ([image], ())) for mask, image in pairs)


def _find_unnamed_sidecars(
    paths: Sequence[Path], index: ImageIndex
) -> Iterator[tuple[Path, Match]]:
    """Yield the masks and overlays that add an unusual word to the stem of an image."""
    by_word = defaultdict(list)
    for path in paths:
        if get_suffix(path) not in JPEG_SUFFIXES and (match := WORD_SUFFIX.search(path.stem)):
            images = index.find_images(path.parts[:-1], [path.stem[: match.start()]])
            if images and path not in images:
                by_word[match[0]].append((path, images))
    for word, group in by_word.items():
        masks, first_images = [path for path, _ in group], [images[0] for _, images in group]
        if word[1:] in _OVERLAY_WORDS or are_masks_of(masks, first_images, is_named=False):
            yield from ((path, (images, path.parts)) for path, images in group)
