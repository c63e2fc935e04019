"""Finding the image that a mask file is named after."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sksubrec.datasets._files import composed

_MASK_WORD = r"(?:cp_masks?|masks?|labels?|lbl|seg|segmentation|gt|ground_?truth|annotation)"
# As in "07_mask", "07mask" and "07_mask_2", or the whole stem, as in "mask.png" beside "image.png".
MASK_SUFFIX = re.compile(rf"(?:[-_. ]|(?<=\d)){_MASK_WORD}(?:[-_ ]?\d+)?$|^{_MASK_WORD}$", re.I)
MASK_PREFIX = re.compile(r"^(?:masks?|labels?|seg|gt)[-_]", re.I)
# Any other word may mark a mask too, as in "07-map.png", if there is further evidence.
WORD_SUFFIX = re.compile(r"[-_. ][^\W\d_]+$")
_IMAGE_AFFIX = re.compile(r"(?:^|[-_. ])(?:img|image|raw|rgb)$|^(?:img|image)[-_]", re.I)

type Parts = tuple[str, ...]


class ImageIndex:
    """Images by directory and stem."""

    def __init__(self, images: Sequence[Path]) -> None:
        self._by_stem: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._by_alias: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for path in images:
            directory, stem = _join_parts(path.parts[:-1]), composed(path.stem)
            self._by_stem[directory, stem].append(path)
            for alias in {_IMAGE_AFFIX.sub("", stem), composed(path.name)} - {stem}:
                self._by_alias[directory, alias].append(path)

    def find_images(self, directory: Parts, stems: Sequence[str]) -> list[Path]:
        """Return the images in `directory` that have the first of `stems` that any has."""
        keys = [(_join_parts(directory), composed(stem)) for stem in stems]
        matches = (index.get(key) for index in (self._by_stem, self._by_alias) for key in keys)
        return next(filter(None, matches), [])

    def find_mirrored(self, mask: Path, mask_directory: Parts, directory: Parts) -> list[Path]:
        """Return the images below `directory` at the path that `mask` has below its directory."""
        affixes = (MASK_SUFFIX, MASK_PREFIX, WORD_SUFFIX)
        stems = [mask.stem, *(affix.sub("", mask.stem) for affix in affixes)]
        return self.find_images(directory + mask.parts[len(mask_directory) : -1], stems)


def _join_parts(parts: Parts) -> str:
    return composed("/".join(parts))
