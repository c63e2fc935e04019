"""Every file is used, reported or listed as unused."""

import inspect
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from sksubrec.datasets import (
    as_presence,
    load_coco,
    load_dataset,
    load_folder,
    save_coco,
    save_labelme,
    select_classes,
)
from sksubrec.datasets._classes import objects_of, take_photos
from sksubrec.datasets._files import list_images

MASK = np.ones((12, 16), bool)
EXTRA_FILES = [
    "README.md",
    "stray.jpg",
    "cat/notes.txt",
    "cat/0.NEF",
    "cat/raw.CR2",
    "cat/0_flows.tif",
    "@cat/1_mask.png",
    "@dog/orphan_mask.png",
    "@dog/masks/other.png",
    "dog/clip.mp4",
    "dog/broken.json",
    "bird/1.czi",
    "fish/1.xyz",
    "todo/1.jpg",
    "out/masks/1.png",
    "out/predictions.csv",
]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("has_masks", [False, True])
@pytest.mark.parametrize("annotations", ["none", "LabelMe", "COCO"])
def test_every_file_is_accounted_for(tmp_path, write_files, annotations, has_masks, seed):
    rng = np.random.default_rng(seed)
    images = write_files(*(f"data/{name}/{n}.jpg" for n in range(3) for name in ("cat", "dog")))
    for name in rng.choice(EXTRA_FILES, 9, replace=False):
        if name != "dog/broken.json" or has_masks or annotations != "none":
            write_files(name.replace("@", "@data/") if "@" in name else f"data/{name}")
    (tmp_path / "data/out/.sksubrec").mkdir(parents=True)
    if has_masks:
        write_files("@masks/cat/0.png", "@masks/dog/2.png", "@masks/dog/9.png", "masks/log.txt")
    annotated = images[: rng.integers(2, 7)]
    annotation_files = {
        "none": [],
        "LabelMe": [path.with_suffix(".json") for path in annotated],
        "COCO": [tmp_path / "data/all.json"],
    }[annotations]
    if annotations == "COCO":
        save_coco(*annotation_files, annotated, [{path.parent.name: MASK} for path in annotated])
    else:
        for file, path in zip(annotation_files, annotated, strict=False):
            save_labelme(file, path, {path.parent.name: MASK})
    files = {str(path) for path in tmp_path.rglob("*") if path.is_file()}
    write_files("data/.DS_Store", "data/cat/Thumbs.db")

    problems = []
    masks = tmp_path / "masks" if has_masks else None
    with warnings.catch_warnings(action="error"):
        dataset = load_dataset(tmp_path / "data", masks, on_problem=problems.append)
    used = {sample.image for sample in dataset.data} | set(map(str, annotation_files))
    used |= {m for each in objects_of(dataset) for m in each.values() if isinstance(m, str)}
    unused = [path for paths in dataset.unused.values() for path in paths]
    reported = {path for path in files if any(path in message for message in problems)}
    assert used | set(unused) | reported == files
    assert len(unused) == len(set(unused) - used)
    assert set(map(str, images)) <= used


def test_subsets_keep_unused(tmp_path, write_files):
    *_, readme = write_files("cat/1.jpg", "dog/1.jpg", "bird/1.jpg", "README.md")
    dataset = load_dataset(tmp_path)
    multilabel = as_presence(dataset, ["cat", "dog"])
    subsets = [select_classes(each, ["cat"]) for each in (dataset, multilabel)]
    for subset in [take_photos(dataset, [0]), multilabel, *subsets]:
        assert subset.unused == {"other files": [str(readme)]}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cat/2.NEF", r"2\.NEF is a raw"),
        ("bird/1.czi", r"1\.czi is a raw or vendor-specific"),
        ("bird/1.xyz", r"bird contains no readable image.*1\.xyz"),
    ],
)
def test_unreadable_image_format_raises(tmp_path, write_files, name, message):
    write_files("cat/1.jpg", "dog/1.jpg", name)
    with pytest.raises(ValueError, match=message):
        load_folder(tmp_path)


def test_raw_file_beside_its_jpeg_is_only_unused(tmp_path, write_files):
    *_, raw, dng, hif = write_files("cat/1.jpg", "dog/1.jpg", "cat/1.ARW", "dog/1.dng", "dog/2.HIF")
    dataset = load_folder(tmp_path)
    assert dataset.target.tolist() == ["cat", "dog", "dog"]
    assert list(dataset.unused.values()) == [[str(raw), str(dng)]]
    assert {raw, dng, hif} < set(list_images(tmp_path))


def test_coco_file_warns_of_the_images_that_it_omits(tmp_path, write_files):
    *listed, omitted = write_files("images/1.jpg", "images/2.jpg", "images/3.jpg")
    save_coco(tmp_path / "a.json", listed, [{"cat": MASK}, {"dog": MASK}])
    for load, path in [(load_coco, tmp_path / "a.json"), (load_dataset, tmp_path)]:
        with pytest.warns(UserWarning, match=r"without an annotation: 1, such as .*3\.jpg"):
            assert load(path).unused == {"images without an annotation": [str(omitted)]}


def test_image_named_through_a_link_is_not_unused(tmp_path, write_files):
    write_files("originals/1.jpg", "originals/2.jpg")
    (link := tmp_path / "images").symlink_to("originals")
    save_coco(tmp_path / "a.json", [link / "1.jpg", link / "2.jpg"], [{"a": MASK}, {"b": MASK}])
    assert list(load_dataset(tmp_path).unused.values()) == [[str(link)]]


@pytest.mark.parametrize("target", [".", "..", "../.."])
def test_symlink_cycle_is_reported_and_not_followed(tmp_path, write_files, target):
    *images, _ = write_files("data/cat/1.jpg", "data/dog/1.jpg", "outside/1.jpg")
    for image in images:
        (image.parent / "up").symlink_to(target)
    assert list_images(tmp_path / "data") == images
    with pytest.raises(ValueError, match=r"up is a symlink cycle"):
        load_folder(tmp_path / "data")
    assert len(load_folder(tmp_path / "data", on_problem=[].append).data) == 2


def test_linked_directory_is_listed_once(tmp_path, write_files):
    cat, _ = write_files("data/cat/1.jpg", "store/1.jpg")
    (tmp_path / "data/dog").symlink_to(tmp_path / "store")
    assert load_folder(tmp_path / "data").target.tolist() == ["cat", "dog"]
    (tmp_path / "data/alias").symlink_to("cat")
    (tmp_path / "data/wolf").symlink_to(tmp_path / "store")
    assert list_images(tmp_path / "data") == [cat, tmp_path / "data/dog/1.jpg"]
    with pytest.raises(ValueError, match=r"alias and .*cat are the same directory"):
        load_folder(tmp_path / "data")


def test_broken_link_to_a_class_raises(tmp_path, write_files):
    write_files("cat/1.jpg", "dog/1.jpg")
    (tmp_path / "bird").symlink_to("unmounted")
    with pytest.raises(ValueError, match="bird is a broken link"):
        load_folder(tmp_path)


def test_deep_directories_need_no_recursion(tmp_path, write_files):
    image, _ = write_files("cat/1.jpg", "dog/1.jpg")
    directory = str(image.parent)
    for _ in range(250):
        os.mkdir(directory := f"{directory}/d")
    image = image.rename(Path(directory, "1.jpg"))
    recursion_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 150)
    try:
        assert load_dataset(tmp_path).data[0].image == str(image)
        assert list_images(tmp_path)[0] == image
    finally:
        sys.setrecursionlimit(recursion_limit)


@pytest.mark.parametrize("depth", [900, 200_000])
def test_deep_json_raises_value_error(tmp_path, write_files, depth):
    write_files("a.jpg")
    nested = "[" * depth + "]" * depth
    shape = f'{{"label": {nested}, "points": {nested}}}'
    (tmp_path / "a.json").write_text(f'{{"imagePath": "a.jpg", "shapes": [{shape}]}}')
    with pytest.raises(ValueError, match=r"a\.json"):
        load_dataset(tmp_path)
