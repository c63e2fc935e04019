"""Annotations beside class directories and mask files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sksubrec.datasets import load_dataset, load_folder, save_coco, save_labelme

CORRECTION = np.ones((12, 16), bool)


@pytest.fixture
def images(write_files):
    write_files("@masks/cat/1.png", "@masks/cat/2.png", "@masks/dog/1.png")
    return write_files("data/cat/1.jpg", "data/cat/2.jpg", "data/dog/1.jpg", "data/dog/2.jpg")


@pytest.mark.parametrize("load", [load_dataset, load_folder])
@pytest.mark.parametrize("directory", ["data", "masks"])
@pytest.mark.parametrize("label", ["cat", "dog"])
def test_labelme_correction_replaces_mask_and_label(tmp_path, images, load, directory, label):
    save_labelme(tmp_path / directory / "cat/1.json", images[0], {label: CORRECTION})
    dataset = load(tmp_path / "data", tmp_path / "masks")
    assert dataset.target.tolist() == [label, "cat", "dog", "dog"]
    assert_array_equal(dataset.data[0].mask, CORRECTION)
    expected = [str(tmp_path / "masks/cat/2.png"), str(tmp_path / "masks/dog/1.png"), None]
    assert [sample.mask for sample in dataset.data[1:]] == expected
    assert list(dataset.unused.values()) == [[str(tmp_path / "masks/cat/1.png")]]


def test_corrections_with_other_labels_than_the_directories_raise(tmp_path, images):
    save_labelme(images[0].with_suffix(".json"), images[0], {"object": CORRECTION})
    with pytest.raises(ValueError, match=r"label 'object'.*such as 'cat'.*--masks"):
        load_dataset(tmp_path / "data", tmp_path / "masks")


def test_load_folder_warns_of_unread_annotations(tmp_path, images):
    save_labelme(images[0].with_suffix(".json"), images[0], {"cat": CORRECTION})
    with pytest.warns(UserWarning, match=r"load_dataset would read.*1\.json"):
        assert len(load_folder(tmp_path / "data").data) == 4


def test_directories_complete_a_partial_coco_file(tmp_path, images, write_files):
    _, todo = write_files("@data/cat/2_mask.png", "data/todo/1.jpg")
    save_coco(tmp_path / "data/some.json", images[::2], [{"cat": CORRECTION}, {"dog": CORRECTION}])
    with pytest.warns(UserWarning, match="without an annotation"):
        dataset = load_dataset(tmp_path / "data")
    assert dataset.target.tolist() == ["cat", "dog", "cat", "dog"]
    assert [sample.mask is None for sample in dataset.data] == [False, False, False, True]
    assert dataset.unused == {"images without an annotation": [str(todo)]}
