import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat
from skimage.draw import polygon2mask

from sksubrec._core.images import photo_shape
from sksubrec._core.masks import read_mask
from sksubrec.datasets import load_caltech101

SHAPE = (280, 300)
RECTANGLE = [[-0.5, 29.5, 29.5, -0.5], [-0.5, -0.5, 19.5, 19.5]]


def add(root, label, contour=None, *, folder=None, top=11, left=21):
    photo = root / "101_ObjectCategories" / label / "image_0001.jpg"
    outline = root / "Annotations" / (folder or label) / "annotation_0001.mat"
    for path in (photo, outline):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", SHAPE[::-1]).save(photo)
    if contour is not None:
        box = np.uint8([[top, 255, left, 255]])
        savemat(outline, {"box_coord": box, "obj_contour": np.array(contour)})
    return outline


def test_an_outline_is_placed_by_its_box_which_counts_from_one(tmp_path):
    add(tmp_path / "caltech-101", "ant", RECTANGLE)
    (sample,) = load_caltech101(tmp_path).data
    mask = np.asarray(pickle.loads(pickle.dumps(sample.mask)))
    expected = np.zeros(SHAPE, dtype=bool)
    expected[10:30, 20:50] = True
    assert_array_equal(mask, expected, strict=True)


def test_an_outline_past_255_and_past_the_photo_is_cut_at_the_edge(tmp_path):
    add(tmp_path, "ant", np.uint8([[0, 90, 90, 0], [0, 0, 90, 90]]), top=250, left=250)
    mask = read_mask(load_caltech101(tmp_path).data[0], SHAPE).object
    assert mask[250:, 250:].all()
    assert mask.sum() == mask[249:, 249:].sum()


@pytest.mark.parametrize("seed", range(5))
def test_outlines_agree_with_an_exact_polygon(tmp_path, seed):
    rng = np.random.default_rng(seed)
    points = 100 + 100j + rng.uniform(30, 100, 20) * np.exp(2j * np.pi * np.arange(20) / 20)
    add(tmp_path, "ant", [points.real, points.imag])
    exact = polygon2mask(SHAPE, np.column_stack([points.imag + 10, points.real + 20]))
    assert np.sum(np.asarray(load_caltech101(tmp_path).data[0].mask) != exact) < exact.sum() / 50


def test_renamed_annotation_folders_are_found(tmp_path):
    folders = {
        "Faces": "Faces_2",
        "Faces_easy": "Faces_3",
        "Motorbikes": "Motorbikes_16",
        "airplanes": "Airplanes_Side_2",
    }
    for number, (label, folder) in enumerate(folders.items()):
        add(tmp_path, label, RECTANGLE, folder=folder, top=number + 1)
    bunch = load_caltech101(tmp_path)
    assert bunch.target.tolist() == bunch.target_names.tolist() == list(folders)
    assert [np.argwhere(sample.mask)[0, 0] for sample in bunch.data] == [0, 1, 2, 3]


def test_missing_and_unusable_outlines_mean_no_mask(tmp_path):
    add(tmp_path, "BACKGROUND_Google")
    (tmp_path / "101_ObjectCategories" / "BACKGROUND_Google" / "tmp").write_text("stray")
    add(tmp_path, "empty", np.zeros((0, 0)))
    add(tmp_path, "line", [[1, 5, 9], [1, 5, 9]])
    add(tmp_path, "wrench", [[9.5, 9.5], [1.7, 1.7]])
    assert [sample.mask for sample in load_caltech101(tmp_path).data] == [None] * 4


def test_what_is_missing_or_damaged_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no 101_ObjectCategories"):
        load_caltech101(tmp_path)
    (tmp_path / "101_ObjectCategories").mkdir()
    with pytest.raises(FileNotFoundError, match="Annotations does not exist"):
        load_caltech101(tmp_path)
    add(tmp_path, "ant").write_bytes(b"MATLAB")
    with pytest.raises(ValueError, match=r"annotation_0001\.mat is not a Caltech-101 outline"):
        load_caltech101(tmp_path)


def test_the_real_set(data_dir):
    bunch = load_caltech101(data_dir / "caltech-101")
    assert len(bunch.target_names) == 102
    outlined = [sample.mask is not None for sample in bunch.data]
    assert set(bunch.target_names) - set(bunch.target[outlined]) == {"BACKGROUND_Google"}
    for sample in bunch.data[::40]:
        if sample.mask is not None:
            assert read_mask(sample, photo_shape(sample)).object.mean() > 0.01
