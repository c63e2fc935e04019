"""The defaults on other and smaller data: ETH-80, SYSU-Shapes, tints and mirror images."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from _configurations import ABLATIONS, CONFIGURATIONS
from _protocol import Split, evaluate, print_table, summarize
from _sysu import load_sysu

from sksubrec import Sample
from sksubrec._core.images import read_photo
from sksubrec.datasets import load_caltech101, make_scenes

TRAIN, TEST = 10, 20


def as_split(groups: dict[str, tuple[list[Sample], list[Sample]]]) -> Split:
    """Join each class's training and test photos."""
    train, test = (
        [(sample, label) for label, halves in groups.items() for sample in halves[half]]
        for half in (0, 1)
    )
    return Split(
        [sample for sample, _ in train],
        np.array([label for _, label in train]),
        [sample for sample, _ in test],
        np.array([label for _, label in test]),
    )


def eth80(root: Path, rng: np.random.Generator) -> Split:
    """Five objects of each class give the training views, and the other five the test views."""

    def views(objects: list[Path], n: int) -> list[Sample]:
        paths = sorted(path for folder in objects for path in folder.glob("*.png"))
        chosen = [paths[i] for i in rng.permutation(len(paths))[:n]]
        return [Sample(path, path.parent / "maps" / f"{path.stem}-map.png") for path in chosen]

    groups = {}
    for folder in sorted(path for path in root.iterdir() if path.name.isdigit()):
        objects = [folder / str(number + 1) for number in rng.permutation(10)]
        groups[folder.name] = views(objects[:5], TRAIN), views(objects[5:], TEST)
    return as_split(groups)


def sysu(root: Path, rng: np.random.Generator) -> Split:
    shapes, groups = load_sysu(root), {}
    for label, present in zip(shapes.target_names, shapes.target.T, strict=True):
        samples = [shapes.data[i] for i in rng.permutation(np.flatnonzero(present))[: TRAIN + TEST]]
        groups[label] = samples[:TRAIN], samples[TRAIN:]
    return as_split(groups)


def turned_round(root: Path, rng: np.random.Generator) -> Split:
    """Ten classes of Caltech-101, with the test photos mirrored to face the other way."""

    def mirror(sample: Sample) -> Sample:
        mask = None if sample.mask is None else np.fliplr(sample.mask)
        return Sample(np.fliplr(read_photo(sample).pixels), mask)

    caltech, groups = load_caltech101(root), {}
    for label in rng.permutation(caltech.target_names)[:10]:
        samples = [
            caltech.data[i] for i in rng.permutation(np.flatnonzero(caltech.target == label))
        ]
        groups[label] = samples[:TRAIN], [mirror(each) for each in samples[TRAIN : TRAIN + TEST]]
    return as_split(groups)


def colours(rng: np.random.Generator) -> Split:
    """Generated objects of any shape and texture, whose class is their tint alone."""
    tints = {"red": (1, 0.55, 0.5), "orange": (1, 0.75, 0.45), "green": (0.6, 0.9, 0.5)}
    groups = {}
    for label, tint in tints.items():
        samples = []
        for scene in make_scenes(TRAIN + TEST, n_classes=10, random_state=rng.integers(2**31)).data:
            photo, mask = np.array(scene.image), scene.mask
            grey = photo[mask].mean(axis=1, keepdims=True)
            photo[mask] = np.clip(grey / grey.mean() * rng.uniform(120, 180) * tint, 0, 255)
            samples.append(Sample(photo, mask))
        groups[label] = samples[:TRAIN], samples[TRAIN:]
    return as_split(groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eth80", type=Path, help="the folder of ETH-80's eight classes")
    parser.add_argument("--sysu", type=Path, help="the folder of SYSU-Shapes' five classes")
    parser.add_argument("--caltech", type=Path, help="the folder of Caltech-101")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path)
    parser.add_argument(
        "--ablate", nargs="+", default=[], choices=ABLATIONS, metavar="NAME", help="rows to add"
    )
    options = parser.parse_args()

    sets: dict[str, Callable[[np.random.Generator], Split]] = {"colour alone": colours}
    if options.eth80:
        sets["ETH-80"] = partial(eth80, options.eth80)
    if options.sysu:
        sets["SYSU-Shapes"] = partial(sysu, options.sysu)
    if options.caltech:
        sets["Caltech-101, mirrored"] = partial(turned_round, options.caltech)
    rows = []
    for title, draw in sets.items():
        splits = [draw(np.random.default_rng(seed)) for seed in options.seeds]
        unmasked = [
            Split(
                [Sample(s.image) for s in each.train],
                each.train_labels,
                each.test,
                each.test_labels,
            )
            for each in splits
        ]
        for name, masks, inputs in [
            ("default", "all", splits),
            ("default", "none", unmasked),
            ("whole-image pipeline", "none", unmasked),
            *((name, "all", splits) for name in options.ablate),
        ]:
            make = partial(CONFIGURATIONS[name], memory=options.cache, n_jobs=options.jobs)
            results = [evaluate(make(), split, options.jobs) for split in inputs]
            rows.append([title, name, masks, *(summarize(results, m) for m in ("accuracy", "iou"))])
    print_table(["set", "model", "masks", "accuracy (%)", "mask IoU"], rows)


if __name__ == "__main__":
    main()
