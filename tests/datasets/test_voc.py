import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sksubrec._core.images import photo_shape
from sksubrec._core.masks import decode_mask
from sksubrec.datasets import load_voc

CAT, DOG, PERSON = 7, 11, 14
INSTANCES = np.uint8([[1, 1, 255, 2, 2], [0, 0, 255, 3, 4]])
BOX = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox>"


def annotation(*objects):
    # A part has a name and a box too, but is no object.
    items = (
        f"<object><part><name>head</name>{BOX.replace('3', '2')}</part><name>{name}</name>"
        f"<difficult>{difficult}</difficult>{BOX}</object>"
        for name, difficult in objects
    )
    return f"<annotation>{''.join(items)}</annotation>"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "VOCdevkit" / "VOC2007"
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    (root / "ImageSets/Main/train.txt").write_bytes(b"b\r\na\r\nc\r\n\r\n")
    (root / "Annotations/a.xml").write_text(annotation(("dog", 0)))
    (root / "Annotations/b.xml").write_text(
        annotation(("person", 0), ("cat", 0), ("cat", 1), ("dog", 1))
    )
    (root / "Annotations/c.xml").write_text(annotation())
    classes = np.zeros(256, np.uint8)
    classes[[1, 2, 3, 4, 255]] = PERSON + 1, CAT + 1, CAT + 1, DOG + 1, 255
    for kind, indices in [("Class", classes[INSTANCES]), ("Object", INSTANCES)]:
        (root / f"Segmentation{kind}").mkdir()
        image = Image.fromarray(indices)
        image.putpalette(bytes(range(256)) * 3)
        image.save(root / f"Segmentation{kind}" / "b.png")
    return root


def test_labels_follow_the_list_and_set_difficult_classes_apart(root):
    bunch = load_voc(root, "train")
    assert [Path(sample.image).name for sample in bunch.data] == ["b.jpg", "a.jpg", "c.jpg"]
    assert bunch.target_names[[CAT, DOG, PERSON]].tolist() == ["cat", "dog", "person"]
    assert bunch.target.shape == bunch.difficult.shape == (3, 20)
    assert np.argwhere(bunch.target).tolist() == [[0, CAT], [0, PERSON], [1, DOG]]
    assert np.argwhere(bunch.difficult).tolist() == [[0, DOG]]


def test_class_masks_are_keyed_by_column_and_keep_void(root):
    first, second, _ = pickle.loads(pickle.dumps(load_voc(root, "train").data))
    assert second.mask is None
    assert set(first.mask) == {CAT, PERSON}
    cat = decode_mask(first.mask[CAT])
    assert_array_equal(cat.object, np.isin(INSTANCES, [2, 3]))
    assert_array_equal(cat.void, INSTANCES == 255)


def test_objects_keep_the_annotations_order(root):
    bunch = load_voc(root, "train")
    assert bunch.instances[1:] == [None, None]
    assert_array_equal(bunch.instances[0], [number == INSTANCES for number in (1, 2, 3, 4)])
    assert bunch.object_classes[0].tolist() == [PERSON, CAT, CAT, DOG]
    assert bunch.object_difficult[0].tolist() == [False, False, True, True]
    assert bunch.boxes[1].tolist() == [[1, 0, 4, 3]]
    assert bunch.boxes[2].shape == (0, 4)


def test_the_root_may_be_a_folder_above_unless_it_holds_two_years(root):
    for above in root.parents[:2]:
        assert load_voc(above, "train").data[0].image == str(root / "JPEGImages" / "b.jpg")
    (root.parent / "VOC2012" / "JPEGImages").mkdir(parents=True)
    with pytest.raises(ValueError, match=r"several copies.*VOC2007.*VOC2012"):
        load_voc(root.parent, "train")


def test_a_wrong_split_is_named(root):
    with pytest.raises(ValueError, match=r"'trainval'.*got 'training'"):
        load_voc(root, "training")
    with pytest.raises(FileNotFoundError, match=r"test\.txt does not exist"):
        load_voc(root, "test")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (annotation(("yeti", 0)), "'yeti' is not one of"),
        (annotation(("cat", 0))[:-20], "line 1"),
        ("<html></html>", "its root is <html>"),
    ],
)
def test_a_bad_annotation_is_named(root, text, message):
    (root / "Annotations/a.xml").write_text(text)
    with pytest.raises(ValueError, match=rf"a\.xml .*{message}"):
        load_voc(root, "train")


def test_a_label_image_saved_as_rgb_is_refused(root):
    Image.new("RGB", (5, 2)).save(root / "SegmentationClass/b.png")
    with pytest.raises(ValueError, match=r"b\.png holds colours"):
        np.asarray(load_voc(root, "train").data[0].mask[CAT])


@pytest.mark.parametrize("split", ["trainval", "test"])
def test_real_labels_agree_with_vocs_own_class_lists(data_dir, split):
    bunch = load_voc(data_dir / "voc2007-sample", split)
    lists = Path(bunch.data[0].image).parents[1] / "ImageSets" / "Main"
    for column, name in enumerate(bunch.target_names):
        flags = np.loadtxt(lists / f"{name}_{split}.txt", usecols=1)
        assert_array_equal(bunch.target[:, column], flags == 1)
        assert_array_equal(bunch.difficult[:, column], flags == 0)


def test_real_instances_make_up_their_class_masks(data_dir):
    bunch = load_voc(data_dir / "voc2007-sample", "trainval")
    rows = [row for row, sample in enumerate(bunch.data) if sample.mask]
    assert rows
    for row in rows:
        instances = np.array(bunch.instances[row])
        assert instances.shape[1:] == photo_shape(bunch.data[row])
        for column, mask in bunch.data[row].mask.items():
            assert_array_equal(instances[bunch.object_classes[row] == column].any(axis=0), mask)


@pytest.mark.parametrize("index", [1, 255])
def test_custom_class_indices_raise(root, index):
    Image.fromarray(np.uint8(INSTANCES == 1) * np.uint8(index)).save(
        root / "SegmentationClass/a.png"
    )
    with pytest.raises(ValueError, match=rf"a\.png has the indices \[{index}\].*'dog' is 12.*COCO"):
        load_voc(root, "train")


def test_images_of_no_or_another_split_are_unused(root):
    (root / "ImageSets/Main/val.txt").write_text("d\n")
    for name in ("a.png", "d.jpg", "e.jpg"):
        (root / "JPEGImages" / name).touch()
    with pytest.warns(UserWarning, match=r"without an annotation: 1, such as .*e\.jpg"):
        dataset = load_voc(root, "train")
    assert dataset.data[1].image == str(root / "JPEGImages/a.png")
    assert dataset.unused["files of other splits"] == [str(root / "JPEGImages/d.jpg")]
