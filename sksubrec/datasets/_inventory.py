"""Accounting for every file of a dataset: each is used, reported, or listed in `unused`."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sklearn.utils import Bunch

from sksubrec.datasets._files import (
    COCO_FILE,
    LABELME,
    OnProblem,
    format_listing_error,
    get_suffix,
    is_clutter,
    is_image,
    is_raw,
    refuse,
    scan_tree,
)

UNANNOTATED = "images without an annotation"
OTHER_FILES = "other files"
PREDICT_OUTPUTS = "outputs of predict"
_RAW_COPIES = "raw files beside a converted image"
_ALIASES = "links to a directory that is already listed"
_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class Inventory:
    """The files that a loader has seen, and what it did with each.

    A loader lists directories only through `scan` and returns its Bunch through `finish`, which
    lists every file that was neither used nor reported. So no loader can drop a file silently.

    Attributes
    ----------
    aliases : dict
        For each link to a directory that is already listed, that directory.
    """

    def __init__(self, on_problem: OnProblem = refuse) -> None:
        self.aliases: dict[Path, Path] = {}
        self._on_problem = on_problem
        self._listings: dict[Path, list[Path]] = {}
        # Whether each path comes from a tree scan, which lists no directory under two names.
        self._paths: dict[str, bool] = {}
        # None for a file that is used or reported, else the reason why it is unused.
        self._reasons: dict[str, str | None] = {}
        self._warning_reasons = {UNANNOTATED}
        self._messages: set[str] = set()
        # An annotation may name a file through a link, or in another letter case.
        self._reasons_by_inode: dict[tuple[int, int], str | None] = {}

    def scan(self, root: Path) -> list[Path]:
        """Return the files in and below `root`, except raw files and the outputs of `predict`.

        If `root` is an output directory with no other images, its annotations are returned too.
        """
        if root in self._listings:
            return self._listings[root]
        tree = scan_tree(root)
        for link, target in tree.cycles.items():
            self.report(f"{link} is a symlink cycle: it points to {target}. Remove the link.")
        for directory, error in tree.errors.items():
            self.report(format_listing_error(directory, error))
        self.aliases |= tree.aliases
        self.add(tree.aliases)
        self.skip(_ALIASES, tree.aliases)
        files, has_images = tree.files, any(map(is_image, tree.files))
        for output in tree.outputs:
            paths = scan_tree(output).files if output.is_dir() else [output]
            if not has_images and output in (root / LABELME, root / COCO_FILE):
                files += paths
            else:
                self.add(paths)
                self.skip(PREDICT_OUTPUTS, paths)
        self.add(files)
        self._listings[root] = self._remove_raw_files(files)
        return self._listings[root]

    def scan_images(self, directory: Path) -> None:
        """Add the images of `directory`, but not its other files or its subdirectories."""
        # A missing or unreadable image gives its own error.
        with suppress(OSError):
            paths = sorted(path for path in directory.iterdir() if not is_clutter(path.name))
            for path in paths:
                if is_image(path) or is_raw(path):
                    self._paths.setdefault(str(path), False)

    def __contains__(self, path: str | Path) -> bool:
        return str(path) in self._paths

    def add(self, paths: Iterable[str | Path]) -> None:
        """Add files to account for."""
        self._paths.update(dict.fromkeys(map(str, paths), True))

    def use(self, paths: Iterable[str | Path]) -> None:
        """Record that the dataset reads `paths`."""
        self._record(paths, None)

    def skip(self, reason: str, paths: Iterable[str | Path], *, warn: bool = False) -> None:
        """List `paths` under `reason` unless they are used. `warn` marks a loss of data."""
        self._record(paths, reason)
        if warn:
            self._warning_reasons.add(reason)

    def report(self, message: str, *paths: str | Path) -> None:
        """Pass `message`, which names each of `paths`, to `on_problem`."""
        if message not in self._messages:
            self._messages.add(message)
            self._on_problem(message)
        self._record(paths, None)

    def is_pending(self, path: str | Path) -> bool:
        """Return whether `path` is neither used, skipped nor reported so far."""
        name = str(path)
        if name not in self._reasons and self._reasons_by_inode:
            with suppress(KeyError, OSError):
                self._reasons[name] = self._reasons_by_inode[_get_inode(name)]
        return name not in self._reasons

    def list_pending_images(self) -> list[str]:
        """Return the images that are neither used, skipped nor reported so far."""
        return [path for path in self._paths if is_image(path) and self.is_pending(path)]

    def finish(self, bunch: Bunch) -> Bunch:
        """Set `bunch.unused`, and warn of lost data unless the caller passed `on_problem`."""
        unused = defaultdict(list)
        for path in self._paths:
            if self.is_pending(path):
                unused[UNANNOTATED if is_image(path) or is_raw(path) else OTHER_FILES].append(path)
            elif reason := self._reasons[path]:
                unused[reason].append(path)
        bunch.unused = dict(unused)
        for reason, paths in unused.items():
            if self._on_problem is refuse and reason in self._warning_reasons:
                warnings.warn(
                    f"Skipped {reason}: {len(paths):,}, such as {paths[0]}. The dataset's `unused` "
                    "field lists them.",
                    skip_file_prefixes=(_PACKAGE_DIRECTORY,),
                )
        return bunch

    def _record(self, paths: Iterable[str | Path], reason: str | None) -> None:
        for name in map(str, paths):
            if self._reasons.get(name, "") is not None:
                self._reasons[name] = reason
            if not self._paths.get(name):
                with suppress(OSError, ValueError):
                    self._reasons_by_inode[_get_inode(name)] = reason

    def _remove_raw_files(self, files: list[Path]) -> list[Path]:
        """Report the raw files, unless the camera saved another image of the same stem."""
        converted_stems = {
            os.path.splitext(path)[0]
            for path in files
            if is_image(path) and get_suffix(path) != ".dng"
        }
        remaining = []
        for path in files:
            stem, suffix = os.path.splitext(path)
            if stem in converted_stems and (is_raw(path) or suffix.lower() == ".dng"):
                self.skip(_RAW_COPIES, [path])
            elif is_raw(path):
                self.report(
                    f"{path} is a raw or vendor-specific {suffix} file, which is not read. Convert "
                    "it to TIFF, PNG or JPEG.",
                    path,
                )
            else:
                remaining.append(path)
        return remaining


def _get_inode(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino
