"""On files made to the layout of the ETHZ Shape Classes."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw

from sksubrec.datasets import load_ethz

CLASSES = ["Applelogos", "Bottles", "Giraffes", "Mugs", "Swans"]


def draw(path, boxes, paper=255, size=(40, 30), filled=False):
    image = Image.new("L", size, paper)
    for ink, box in enumerate(boxes, start=1):
        ImageDraw.Draw(image).rectangle(box, ink if filled else None, ink)
    image.save(path)


def inside(*boxes):
    mask = np.zeros((30, 40), bool)
    for left, top, right, bottom in boxes:
        mask[top : bottom + 1, left : right + 1] = True
    return mask


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "ETHZShapeClasses-V1.2"
    for name in CLASSES:
        (root / name).mkdir(parents=True)
        for file in ("a[1].jpg", "a[1]_edges.tif"):
            Image.new("RGB", (40, 30)).save(root / name / file)
        (root / name / f"a[1]_{name.lower()}.groundtruth").write_text("2 3 10 12\n")
    return root


def test_each_folder_is_a_column_and_only_photos_are_samples(root):
    ethz = load_ethz(root.parent)
    assert ethz.target_names.tolist() == CLASSES
    assert_array_equal(ethz.target, np.eye(5))
    assert [sample.mask for sample in ethz.data] == [None] * 5


@pytest.mark.parametrize("paper", [0, 255])
def test_outlines_are_filled_also_where_the_frame_cuts_them(root, paper):
    boxes = [(2, 3, 10, 12), (20, 15, 45, 25)]
    draw(root / "Mugs" / "a[1]_mugs_outlines.pgm", boxes, paper)
    ((column, mask),) = load_ethz(root).data[3].mask.items()
    assert column == 3
    assert_array_equal(mask, inside(*boxes))


def test_the_masks_of_several_objects_are_joined(root):
    boxes = [(2, 3, 10, 12), (8, 10, 30, 25)]
    for index, box in enumerate(boxes):
        draw(root / "Swans" / f"a[1].mask.{index}.png", [box], paper=0, filled=True)
    assert_array_equal(load_ethz(root).data[4].mask[4], inside(*boxes))


def test_outlines_of_a_rescaled_copy_serve_unless_it_is_a_photo_too(root):
    draw(root / "Mugs" / "a[1]_half_mugs_outlines.pgm", [(1, 2, 5, 6)], size=(20, 15))
    assert_array_equal(load_ethz(root).data[3].mask[3], inside((2, 4, 11, 13)))
    Image.new("RGB", (20, 15)).save(root / "Mugs" / "a[1]_half.jpg")
    assert [sample.mask is None for sample in load_ethz(root).data[3:5]] == [True, False]


def test_a_missing_class_is_named(root):
    (root / "Swans").rename(root / "Geese")
    with pytest.raises(FileNotFoundError, match="Swans holds no photos"):
        load_ethz(root)


def test_a_silhouette_that_divides_the_photo_is_not_filled_out(root):
    draw(root / "Bottles" / "a[1].mask.0.png", [(10, 0, 16, 29)], paper=0, filled=True)
    assert_array_equal(load_ethz(root).data[1].mask[1], inside((10, 0, 16, 29)))


def test_a_folder_is_not_listed_again_for_each_photo(root, monkeypatch):
    def n_listings():
        listings.clear()
        load_ethz(root)
        return len(listings)

    listings = []
    for name in ("listdir", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real: listings.append(path) or real(path))
    before = n_listings()
    for number in range(10):
        draw(root / "Mugs" / f"more{number}.jpg", [])
    assert n_listings() == before
