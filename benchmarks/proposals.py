"""Measure how close the best proposal comes to each true object.

    python benchmarks/proposals.py CALTECH_FOLDER VOC_FOLDER --jobs 2

Overlap is intersection over union at the photo's full size, with void pixels left out.
"""

import argparse
import time
from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed, parallel_config
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sksubrec._core.images import read_photo
from sksubrec._core.masks import LazyMask
from sksubrec._core.sample import Sample
from sksubrec.datasets import load_caltech101, load_voc
from sksubrec.segmentation import propose_segments

COLUMNS = ("best of 100", "first 30", "30 most prominent", "most prominent")


def measure(sample: Sample, objects: Sequence[LazyMask]) -> tuple[NDArray, float]:
    """Each object's overlaps (n_objects, len(COLUMNS)), and the seconds spent after decoding."""
    pixels = read_photo(sample).pixels
    start = time.process_time()
    proposals = propose_segments(pixels, 100)
    seconds = time.process_time() - start
    masks = (each.draw() for each in objects)
    overlaps = np.array([proposals.overlaps(mask.object, mask.void) for mask in masks])
    ranked = overlaps[:, np.argsort(-proposals.prominence, kind="stable")]
    choices = overlaps, overlaps[:, :30], ranked[:, :30], ranked[:, :1]
    return np.column_stack([choice.max(axis=1) for choice in choices]), seconds


def run(name: str, photos: Sequence[tuple[Sample, Sequence[LazyMask]]], n_jobs: int) -> NDArray:
    """Measure and print one data set. Returns the overlaps of all its objects."""
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        results = Parallel(n_jobs)(delayed(measure)(*photo) for photo in photos)
    overlaps = np.concatenate([rows for rows, _ in results])
    milliseconds = 1000 * np.mean([seconds for _, seconds in results])
    print(f"{name}: {len(photos)} photos, {len(overlaps)} objects, {milliseconds:.0f} ms a photo")
    print_means("over objects", overlaps)
    return overlaps


def print_means(name: str, overlaps: NDArray | list[NDArray]) -> None:
    means = zip(COLUMNS, np.mean(overlaps, axis=0), strict=True)
    print(f"  mean {name}:", ", ".join(f"{key} {mean:.3f}" for key, mean in means), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("caltech", help="the Caltech-101 folder")
    parser.add_argument("voc", help="the VOC2007 folder")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    args = parser.parse_args()
    caltech, voc = load_caltech101(args.caltech), load_voc(args.voc, "test")

    segmented = [pair for pair in zip(voc.data, voc.instances, strict=True) if pair[1]]
    run("VOC 2007 segmentation test", segmented, args.jobs)

    outlined = [i for i, sample in enumerate(caltech.data) if sample.mask is not None]
    photos = [(caltech.data[i], [caltech.data[i].mask]) for i in outlined]
    overlaps, classes = run("Caltech-101", photos, args.jobs), caltech.target[outlined]
    print_means("over classes", [overlaps[classes == c].mean(axis=0) for c in np.unique(classes)])


if __name__ == "__main__":
    main()
