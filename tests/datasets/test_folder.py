from pathlib import Path

import numpy as np
import pytest

from sksubrec.datasets import load_folder


def touch(root, *names):
    """Make empty files, which only a loader that opens nothing accepts."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def listing(bunch, root):
    def relative(path):
        return path and Path(path).relative_to(root).as_posix()

    return [
        (label, relative(sample.image), relative(sample.mask))
        for label, sample in zip(bunch.target, bunch.data, strict=True)
    ]


def test_masks_are_matched_by_place_and_stem(tmp_path):
    expected = [
        ("cat", "p/cat/1.JPG", "m/cat/1.png"),
        ("cat", "p/cat/1.v2.webp", None),
        ("cat", "p/cat/june/1.tif", "m/cat/june/1.PNG"),
        ("dog", "p/dog/1.jpeg", "m/dog/1.bmp"),
        ("dog", "p/dog/2.gif", None),
        ("dog", "p/dog/2.png", None),
        ("子 猫 [1]", "p/子 猫 [1]/фото 1.jpg", "m/子 猫 [1]/фото 1.png"),
    ]
    touch(tmp_path, *(name for row in reversed(expected) for name in row[1:] if name))
    bunch = load_folder(tmp_path / "p", str(tmp_path / "m"))
    assert listing(bunch, tmp_path) == expected
    assert bunch.target_names.tolist() == ["cat", "dog", "子 猫 [1]"]
    assert bunch.target.dtype.kind == "U"


def test_clutter_is_neither_photo_nor_class_nor_mask(tmp_path):
    clutter = [
        ".DS_Store",
        "README.md",
        ".ipynb_checkpoints/a.jpg",
        "__MACOSX/cat/a.jpg",
        "notes/todo.txt",
        "cat/._a.jpg",
        "cat/Thumbs.db",
        "cat/README",
        "cat/.ipynb_checkpoints/a-checkpoint.jpg",
    ]
    for folder in ("p", "m"):
        touch(tmp_path / folder, "cat/a.png", *clutter)
    bunch = load_folder(tmp_path / "p", tmp_path / "m")
    assert listing(bunch, tmp_path) == [("cat", "p/cat/a.png", "m/cat/a.png")]


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_gives_back_what_was_written(tmp_path, seed):
    rng = np.random.default_rng(seed)
    expected = set()
    for number in range(30):
        label, stem = ("".join(rng.choice(list("a9 é猫=[&+"), n)) + "x" for n in (1, 4))
        photo = f"p/{label}/{stem}.{number}.{rng.choice(['jpg', 'JPEG', 'png', 'tiff'])}"
        mask = f"m/{label}/{stem}.{number}.png" if number % 3 else None
        touch(tmp_path, *filter(None, (photo, mask)))
        expected.add((label, photo, mask))
    found = listing(load_folder(tmp_path / "p", tmp_path / "m"), tmp_path)
    assert len(found) == 30
    assert set(found) == expected


def test_accents_match_however_they_are_stored(tmp_path):
    touch(tmp_path, "p/cafe\u0301/e\u0301.jpg", "m/caf\xe9/\xe9.png")
    bunch = load_folder(tmp_path / "p", tmp_path / "m")
    assert bunch.target.tolist() == ["caf\xe9"]
    assert bunch.data[0].mask is not None


def test_a_mask_folder_among_the_classes_is_not_a_class(tmp_path):
    touch(tmp_path, "cat/a.jpg", "masks/cat/a.png")
    bunch = load_folder(tmp_path, tmp_path / "masks")
    assert listing(bunch, tmp_path) == [("cat", "cat/a.jpg", "masks/cat/a.png")]


def test_a_class_may_be_called_masks_or_train(tmp_path):
    touch(tmp_path, "masks/a.jpg", "train/a.jpg")
    assert load_folder(tmp_path).target.tolist() == ["masks", "train"]


def test_samples_outlive_a_change_of_directory(tmp_path, monkeypatch):
    touch(tmp_path, "p/cat/a.jpg")
    monkeypatch.chdir(tmp_path)
    bunch = load_folder("p")
    monkeypatch.chdir(tmp_path / "p")
    assert Path(bunch.data[0].image).exists()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("m/cat/b.png", r"b\.png has no image"),
        ("m/dog/a.png", r"dog.a\.png has no image"),
        ("m/cat/a.bmp", r"a\.jpg has two masks, .*a\.bmp and .*a\.png"),
        ("p/cat/a.png", r"could belong to .*a\.jpg or to .*a\.png"),
        ("p/stray.jpg", r"stray\.jpg is in no class directory"),
        ("p/train/cat/a.jpg", "train looks like a directory of classes"),
        ("p/masks/cat/a.png", "has two masks"),
        ("p/cat/masks/b.png", "looks like a mask among the images"),
    ],
)
def test_a_misplaced_file_is_named(tmp_path, extra, message):
    touch(tmp_path, "p/cat/a.jpg", "m/cat/a.png", extra)
    with pytest.raises(ValueError, match=message):
        load_folder(tmp_path / "p", tmp_path / "m")


@pytest.mark.parametrize(
    ("folders", "error", "message"),
    [
        (["nowhere"], FileNotFoundError, "nowhere does not exist"),
        (["p", "nowhere"], FileNotFoundError, "nowhere does not exist"),
        (["p/cat/a.jpg"], ValueError, "is a file"),
        (["text"], ValueError, "holds no photos"),
        (["p", "text"], ValueError, "holds no masks"),
        (["p", "p"], ValueError, "both photos and masks"),
    ],
)
def test_a_wrong_folder_is_named(tmp_path, folders, error, message):
    touch(tmp_path, "p/cat/a.jpg", "text/cat/a.txt")
    with pytest.raises(error, match=message):
        load_folder(*(tmp_path / folder for folder in folders))
