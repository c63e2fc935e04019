"""Listing a dataset's directories and files."""

import os
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from sksubrec._core.decoding import PathLike


def parse_suffixes(extensions: str) -> frozenset[str]:
    """Return the suffixes, with their dots, of space-separated `extensions`."""
    return frozenset(f".{extension}" for extension in extensions.split())


JPEG_SUFFIXES = parse_suffixes("jpg jpeg jpe jfif mpo")
# A file that the decoder cannot read after all gives an error that names it.
IMAGE_SUFFIXES = JPEG_SUFFIXES | parse_suffixes(
    "png apng gif webp bmp dib tif tiff btf avif jp2 j2k jpf jpx tga pbm pgm ppm pnm pcx qoi "
    "heic heif hif jxl dng"
)
# Camera raw files, and the vendor formats of microscopes and scanners. The decoder reads none.
RAW_SUFFIXES = parse_suffixes(
    "3fr arw cr2 cr3 crw dcr erf fff gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 "
    "srf srw x3f bif czi dcm dicom dm3 dm4 exr fits ims lif lsm mrc mrxs nd2 ndpi nii nrrd oib oif "
    "oir scn svs vsi zvi"
)
_SYSTEM_NAMES = frozenset(
    {
        "$recycle.bin",
        "@eadir",
        "__macosx",
        "__pycache__",
        "desktop.ini",
        "ehthumbs.db",
        "icon\r",
        "lost+found",
        "system volume information",
        "thumbs.db",
    }
)
# A folder that holds the state is the output of `predict`, and the outputs in it are no photos.
RUN_STATE = ".sksubrec"
RUN_OUTPUTS = MASKS, CUTOUTS, LABELME, COCO_FILE, COCO_RESULTS_FILE, TABLE = (
    "masks",
    "cutouts",
    "labelme",
    "coco.json",
    "coco_results.json",
    "predictions.csv",
)

# Takes the message about a file that cannot be used. If it returns, the loader goes on without it.
type OnProblem = Callable[[str], object]


def refuse(message: str) -> None:
    """What a loader does about a problem unless it is told otherwise."""
    raise ValueError(message)


def composed(text: str) -> str:
    """macOS may store an accented letter as two characters, where a keyboard types one."""
    return unicodedata.normalize("NFC", text)


def existing_folder(path: PathLike) -> Path:
    """`path` made absolute, so that samples outlive a change of the working directory."""
    folder = Path(path).expanduser().absolute()
    # Loaders compare paths by component. The parent of a link is not its lexical parent.
    if ".." in folder.parts:
        folder = folder.resolve()
    if not folder.exists():
        raise FileNotFoundError(f"The folder {folder} does not exist. Check the path.")
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file, but a folder is expected. Unpack it if need be.")
    return folder


def find_marked(folder: Path, marker: str) -> list[Path]:
    """The highest folders that hold `marker`, from `folder` to two levels below it."""
    for levels in ("", "*/", "*/*/"):
        if found := sorted(
            match.parent
            for match in folder.glob(levels + marker)
            if not any(map(is_clutter, match.relative_to(folder).parts))
        ):
            return found
    return []


def find_root(path: PathLike, marker: str, title: str) -> Path:
    """The folder that holds `marker`: `path`, or the only such one up to two levels below."""
    folder = existing_folder(path)
    found = find_marked(folder, marker)
    if not found:
        raise FileNotFoundError(
            f"{folder} holds no {marker} folder. Pass the folder into which {title} was unpacked."
        )
    # VOCdevkit may hold several years, and picking one would be a guess.
    if len(found) > 1:
        raise ValueError(
            f"{folder} holds several copies of {title}: {', '.join(map(str, found))}. Pass the one "
            "you want."
        )
    return found[0]


@dataclass
class FileTree:
    """The result of `scan_tree`.

    Attributes
    ----------
    files : list of Path
        Sorted by path component, so in the same order on every system.
    outputs : list of Path
        The files and directories that `predict` wrote. They are not in `files`.
    cycles, aliases : dict
        The target of each link to a parent directory, and to a directory that is already listed.
    errors : dict
        The error of each directory that cannot be listed.
    """

    files: list[Path] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)
    cycles: dict[Path, Path] = field(default_factory=dict)
    aliases: dict[Path, Path] = field(default_factory=dict)
    errors: dict[Path, OSError] = field(default_factory=dict)


def scan_tree(root: Path) -> FileTree:
    """List `root` without recursion, visiting each directory once. Hidden files are omitted."""
    tree, visited = FileTree(), dict[Path, Path]()
    real_root = Path(os.path.realpath(root))
    # Links go last, so that a directory is listed under its own name if it has one in the tree.
    queue = deque([(root, real_root)])
    while queue:
        directory, real_directory = queue.popleft()
        if (first := visited.setdefault(real_directory, directory)) is not directory:
            tree.aliases[directory] = first
            continue
        try:
            with os.scandir(directory) as iterator:
                entries = {entry.name: entry for entry in iterator}
        except OSError as error:
            tree.errors[directory] = error
            continue
        for name, entry in sorted(entries.items()):
            if is_clutter(name):
                continue
            # `directory / name` would join every component again, in time quadratic in the depth.
            path = Path(entry.path)
            if RUN_STATE in entries and name in RUN_OUTPUTS:
                tree.outputs.append(path)
            elif entry.is_dir(follow_symlinks=False):
                queue.appendleft((path, Path(os.path.join(real_directory, name))))
            elif entry.is_symlink() and os.path.isdir(path):
                target = Path(os.path.realpath(path))
                if is_below(real_directory, target) or is_below(real_root, target):
                    tree.cycles[path] = target
                else:
                    queue.append((path, target))
            else:
                tree.files.append(path)
    tree.files.sort(key=lambda path: path.parts)
    return tree


def list_images(directory: Path) -> list[Path]:
    """Return the image files in and below `directory`, raw files included, each once."""
    tree = scan_tree(directory)
    for path, error in tree.errors.items():
        raise ValueError(format_listing_error(path, error)) from error
    return [path for path in tree.files if is_image(path) or is_raw(path)]


def format_listing_error(directory: Path, error: OSError) -> str:
    """Return the message about a directory that cannot be listed."""
    return f"The directory {directory} cannot be listed: {error.strerror}. Fix it, or remove it."


def get_suffix(path: PathLike) -> str:
    """Return the file extension in lowercase, with its dot."""
    return os.path.splitext(path)[1].lower()


def is_image(path: PathLike) -> bool:
    """Return whether `path` has the extension of an image that the decoder may read."""
    return get_suffix(path) in IMAGE_SUFFIXES


def is_raw(path: PathLike) -> bool:
    """Return whether `path` has the extension of a camera raw file or a vendor's image format."""
    return get_suffix(path) in RAW_SUFFIXES


def is_below(path: Path, directory: Path) -> bool:
    """Return `path.is_relative_to(directory)`, in time linear in the depth."""
    parts = directory.parts
    return path.parts[: len(parts)] == parts


def group_by_directory(
    paths: Iterable[Path], depth: int
) -> tuple[list[Path], dict[str, list[Path]]]:
    """Return the files of a directory that has `depth` components, and those of each child."""
    files, children = [], defaultdict(list)
    for path in paths:
        if len(parts := path.parts) == depth + 1:
            files.append(path)
        else:
            children[parts[depth]].append(path)
    return files, dict(children)


def is_clutter(name: str) -> bool:
    """Return whether a file or directory is hidden, or belongs to the operating system."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES
