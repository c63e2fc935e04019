"""Finding the images that a COCO file lists."""

import os
from collections import defaultdict
from filecmp import cmp
from pathlib import Path, PurePosixPath

from sksubrec._core.decoding import PathLike
from sksubrec.datasets._annotations import find_photo
from sksubrec.datasets._files import composed, existing_folder, list_images


def locate_images(file: Path, paths: list[PurePosixPath], photos: PathLike | None) -> list[str]:
    """Return the images in whichever of the usual directories contains most of them."""
    here, above, split = file.parent, file.parent.parent, file.stem
    if photos is None:
        splits = dict.fromkeys([split, split.partition("_")[2], split.rpartition("_")[2]])
        bases = [here, here / "images", above, above / "images"]
        # A split's own folder goes first, since another may hold other photos of the same names.
        named = [base / name for base in bases for name in splits if name]
        own = [here, *(here / name for name in ("images", "photos", "data"))]
        ranks = [named, own, [above / "images"], [above]]
    else:
        ranks = [[existing_folder(photos)]]
    best: list[str] = []
    n_best, chosen = 0, here
    rivals: list[str] = []
    for equally_likely in ranks:
        for folder in filter(Path.is_dir, equally_likely):
            found = [find_photo(folder, path) for path in paths]
            if (n_found := len(paths) - found.count(None)) > n_best:
                rivals += filter(os.path.isfile, best)
                pairs = zip(found, paths, strict=True)
                best = [each or os.fspath(folder / path) for each, path in pairs]
                n_best, chosen = n_found, folder
            elif n_found == len(paths):
                rivals += filter(None, found)
        if n_best == len(paths):
            break
    if not best:
        raise FileNotFoundError(
            f"None of the photos that {file} lists, such as {paths[0]}, is "
            f"{'near it' if photos is None else f'in {ranks[0][0]}'}. Give their folder as photos= "
            "or --photos."
        )
    if photos is None and not chosen.is_relative_to(here):
        rivals += map(str, list_images(here))
    _refuse_rivals(file, best, rivals)
    return best


def _refuse_rivals(file: Path, photos: list[str], rivals: list[str]) -> None:
    """A camera reuses its names, so a namesake in as likely a place may be the photo meant."""
    by_name = defaultdict(list)
    for photo in photos:
        by_name[composed(os.path.basename(photo))].append(photo)
    for rival in sorted(set(rivals).difference(photos)):
        namesakes = by_name.get(name := composed(os.path.basename(rival)))
        if namesakes and not any(os.path.isfile(p) and cmp(p, rival, False) for p in namesakes):
            raise ValueError(
                f"{file} lists {name}, which could be {rival} or {namesakes[0]}. Give the "
                "right folder as photos= or --photos."
            )
