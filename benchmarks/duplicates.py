"""Recall, false merges and speed of the near-duplicate search."""

import argparse
import io
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from _protocol import print_table
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sksubrec._core.images import read_photo
from sksubrec.datasets import make_scenes
from sksubrec.workflow._duplicates import cluster_duplicates
from sksubrec.workflow._perceptual_hashes import (
    compute_hashes,
    compute_match_thresholds,
    match_hashes,
)
from sksubrec.workflow._signatures import SIGNATURE_SIZE, compute_signature

COPY_COUNT = 100
# Consecutive exposures of one magnetic tile have file numbers that differ by less than this.
MAX_TILE_NUMBER_GAP = 400
RNG = np.random.default_rng(0)


def compress_image(image: Image.Image, quality: int) -> Image.Image:
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


def crop_image(image: Image.Image, fraction: float) -> Image.Image:
    """Remove `fraction` of each side, divided at random between its two ends."""
    size = np.array(image.size)
    start = RNG.random(2) * fraction * size
    return image.crop((*start, *(start + (1 - fraction) * size)))


def turn_image(image: Image.Image) -> Image.Image:
    return image.transpose(Image.Transpose(RNG.integers(7)))


TRANSFORMS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "half size, JPEG": lambda image: compress_image(
        image.resize((image.width // 2, image.height // 2)), 75
    ),
    "JPEG quality 30": lambda image: compress_image(image, 30),
    "gray": lambda image: image.convert("L").convert("RGB"),
    "gamma 0.6": lambda image: image.point(lambda value: 255 * (value / 255) ** 0.6),
    "exposure x 1.5": lambda image: image.point(lambda value: min(1.5 * value, 255)),
    "flip or quarter turn": turn_image,
    "5% crop": lambda image: crop_image(image, 0.05),
    "10% crop": lambda image: crop_image(image, 0.1),
    "20% crop": lambda image: crop_image(image, 0.2),
    "rotation by 3 degrees": lambda image: image.rotate(3, Image.Resampling.BILINEAR),
}


def draw_washer(is_scratched: bool) -> Image.Image:
    """Return a centered part on a plain background, with placement jitter and sensor noise."""
    image = Image.new("L", (1024, 1024), 200)
    pen, center, radius = ImageDraw.Draw(image), RNG.normal(512, 12, 2), RNG.normal(300, 6)
    pen.circle(tuple(center), radius, fill=90)
    pen.circle(tuple(center), radius / 3, fill=200)
    if is_scratched:
        pen.line((center + RNG.uniform(-200, 200, (2, 2))).ravel().tolist(), fill=160, width=8)
    pixels = np.asarray(image.reduce(4)) + RNG.normal(0, 3, (256, 256))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGB")


def compute_signatures(images: Iterable[Image.Image]) -> NDArray[np.uint8]:
    return np.array([compute_signature(np.asarray(image)) for image in images])


def read_image(path: Path) -> Image.Image:
    return Image.fromarray(read_photo(path).pixels)


def cluster_images(signatures: NDArray[np.uint8], labels: Sequence[object]) -> NDArray[np.intp]:
    return cluster_duplicates(list(map(str, range(len(labels)))), signatures, np.array(labels))[0]


def measure_dataset(load: Callable[[int], Image.Image], labels: Sequence[object]) -> dict[str, str]:
    """Return the clusters of the originals, and the recall of copies that are added to them."""
    signatures = compute_signatures(map(load, range(len(labels))))
    cluster_ids = cluster_images(signatures, labels)
    sizes = np.bincount(cluster_ids)
    class_counts = Counter(cluster for cluster, _ in set(zip(cluster_ids, labels, strict=True)))
    column = {
        "images": f"{len(labels):,}",
        "images in a cluster": str(sizes[sizes > 1].sum()),
        "largest cluster": str(sizes.max()),
        "clusters of several classes": str(sum(count > 1 for count in class_counts.values())),
    }
    hashes = compute_hashes(signatures)
    thresholds = compute_match_thresholds(hashes, cluster_ids)
    # A model trained on the even images, and tested on the odd ones that are not their copies.
    even_thresholds = compute_match_thresholds(hashes[::2], cluster_ids[::2])
    distinct = hashes[1::2][~np.isin(cluster_ids[1::2], cluster_ids[::2])]
    false_matches = match_hashes(distinct, hashes[::2], even_thresholds)
    column["distinct images that match a hash"] = f"{false_matches.mean():.1%}"
    sources = RNG.choice(len(labels), COPY_COUNT, replace=False)
    originals = [load(index) for index in sources]
    for name, transform in TRANSFORMS.items():
        copies = compute_signatures(map(transform, originals))
        combined = np.vstack([signatures, copies])
        cluster_ids = cluster_images(combined, [*labels, *(labels[index] for index in sources)])
        recall = np.mean(cluster_ids[sources] == cluster_ids[len(labels) :])
        hash_recall = match_hashes(compute_hashes(copies), hashes, thresholds).mean()
        column[name] = f"{recall:.0%} ({hash_recall:.0%})"
    return column


def measure_tiles(root: Path) -> None:
    paths = sorted(root.glob("*/images/*/*.jpg"))
    numbers = [int(path.stem.rpartition("_")[2]) for path in paths]
    signatures = compute_signatures(map(read_image, paths))
    cluster_ids = cluster_images(signatures, [path.parent.name for path in paths])
    found = [
        cluster_ids[first] == cluster_ids[second]
        for first, second in combinations(range(len(paths)), 2)
        if abs(numbers[first] - numbers[second]) < MAX_TILE_NUMBER_GAP
        and paths[first].parent == paths[second].parent
    ]
    print(f"Magnetic tiles: {sum(found)} of {len(found)} pairs of exposures are in one cluster.")
    for cluster_id in np.unique(cluster_ids):
        members = sorted(np.compress(cluster_ids == cluster_id, numbers).tolist())
        if np.diff(members).max(initial=0) >= MAX_TILE_NUMBER_GAP:
            print(f"A cluster with a gap in its file numbers: {members}")


def measure_speed(image_count: int) -> None:
    """Search random textures, of which 10% are turned copies and 5% are one noisy image."""
    signatures, copy_count = np.empty((image_count, SIGNATURE_SIZE), np.uint8), image_count // 10
    for index in range(image_count - copy_count):
        seed = index if index < 0.85 * image_count else image_count
        texture = np.random.default_rng(seed).integers(8, 248, (20, 20)) + RNG.integers(-8, 8, 20)
        image = Image.fromarray(texture.astype(np.uint8)).resize((80, 80)).convert("RGB")
        signatures[index] = compute_signature(np.asarray(image))
        if index < copy_count:
            copy = compress_image(turn_image(crop_image(image, 0.03)), 75)
            signatures[index - copy_count] = compute_signature(np.asarray(copy))
    tracemalloc.start()
    start = time.process_time()
    cluster_ids = cluster_images(signatures, [0] * image_count)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    recall = np.mean(cluster_ids[:copy_count] == cluster_ids[-copy_count:])
    print(
        f"{image_count:,} signatures: {seconds:.0f} s, {peak / 1e6:.0f} MB, recall {recall:.1%}, "
        f"largest cluster {np.bincount(cluster_ids).max():,}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="contains caltech-101, nuclei and magnetic-tiles")
    parser.add_argument(
        "--tuning", action="store_true", help="use the half that set the thresholds"
    )
    options = parser.parse_args()
    seed = int(not options.tuning)
    directories = sorted(options.data.glob("caltech-101/101_ObjectCategories/*"))[seed::2]
    caltech = [path for directory in directories for path in sorted(directory.glob("*.jpg"))]
    nuclei = sorted(options.data.glob("nuclei/images/*"))[seed::2]
    scenes = make_scenes(300, n_classes=3, size=128, random_state=seed)
    washers = [draw_washer(index % 2 == seed) for index in range(200)]
    columns = {
        "Caltech-101": measure_dataset(
            lambda index: read_image(caltech[index]), [path.parent.name for path in caltech]
        ),
        "nuclei": measure_dataset(lambda index: read_image(nuclei[index]), [0] * len(nuclei)),
        "scenes": measure_dataset(
            lambda index: Image.fromarray(scenes.data[index].image), scenes.target.tolist()
        ),
        "washers": measure_dataset(washers.__getitem__, [0, 1] * 100),
    }
    rows = [[name, *(column[name] for column in columns.values())] for name in columns["nuclei"]]
    print_table(["", *columns], rows)
    measure_tiles(options.data / "magnetic-tiles")
    for image_count in (25_000, 100_000):
        measure_speed(image_count)


if __name__ == "__main__":
    main()
