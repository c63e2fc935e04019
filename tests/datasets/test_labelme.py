import base64
import json
import pickle
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage.measure import euler_number, label

from sksubrec._core.images import read_photo
from sksubrec._core.masks import decode_mask
from sksubrec.datasets import as_presence, load_coco, load_labelme, save_labelme
from sksubrec.metrics import mask_iou

ROWS, COLUMNS = np.indices((40, 60))
BOX = (ROWS >= 5) & (ROWS <= 15) & (COLUMNS >= 10) & (COLUMNS <= 30)
CORNERS = [[10, 5], [30, 5], [30, 15], [10, 15]]


def encoded(array):
    Image.fromarray(array).save(file := BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def shape(name="cat", kind="polygon", points=CORNERS, **more):
    return {"label": name, "shape_type": kind, "points": points, **more}


@pytest.fixture
def write(tmp_path, blank_photo):
    def write(shapes, stem="a", photo=True, **changes):
        if photo:
            blank_photo(f"{stem}.jpg")
        about = {"imagePath": f"{Path(stem).name}.jpg", "imageHeight": 40, "imageWidth": 60}
        (tmp_path / stem).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{stem}.json").write_text(json.dumps({"shapes": shapes, **about, **changes}))
        return tmp_path / f"{stem}.json"

    return write


@pytest.mark.parametrize(
    "drawn",
    [
        shape(),
        {"label": " cat \0", "points": CORNERS},
        shape(kind="rectangle", points=[[10, 5], [30, 15]]),
        shape(kind="rectangle", points=[[30, 5], [10, 15]]),
        shape(kind="rectangle"),
        shape(kind="oriented_rectangle"),
        shape(kind="quadrilateral"),
        shape(kind="mask", points=[[8, 4], [30, 15]], mask=encoded(np.uint8(BOX[4:16, 8:31]))),
        shape(kind="mask", points=[[-2, 0], [60, 40]], mask=encoded(np.pad(BOX, [(0, 1), (2, 1)]))),
    ],
)
def test_every_way_to_draw_a_box_gives_its_pixels(write, drawn):
    bunch = load_labelme(write([drawn]))
    assert bunch.target.tolist() == ["cat"]
    assert_array_equal(pickle.loads(pickle.dumps(bunch.data[0].mask)), BOX)


def test_a_circle_is_its_centre_and_a_point_on_it(write):
    (sample,) = load_labelme(write([shape(kind="circle", points=[[30, 20], [39, 32]])])).data
    assert mask_iou(sample.mask, np.hypot(ROWS - 20, COLUMNS - 30) <= 15.4) > 0.97


def test_lines_and_points_have_no_area_and_make_no_class_beside_a_drawing(write):
    thin = [
        shape("cat", "line", [[0, 30], [50, 30]]),
        shape("tail", "linestrip", [[0, 0], [50, 0], [50, 39]]),
        shape("nose", "point", [[50, 20]]),
    ]
    bunch = load_labelme(write([shape(), *thin]))
    assert bunch.target.tolist() == ["cat"]
    assert_array_equal(bunch.data[0].mask, BOX)


def test_a_click_or_a_flag_labels_a_photo_without_a_mask(write, tmp_path):
    write([shape("cat", "point", [[5, 5]])], "a")
    write([], "b", flags={"cat": False, "dog": True})
    bunch = load_labelme(tmp_path)
    assert bunch.target.tolist() == ["cat", "dog"]
    assert [sample.mask for sample in bunch.data] == [None, None]


def test_ignored_pixels_are_void_and_background_erases(write):
    left, right = ([[x, 0], [x + 4, 39]] for x in (10, 26))
    shapes = [
        shape(),
        shape("__ignore__", "rectangle", left),
        shape("_background_", "rectangle", right),
    ]
    bunch = load_labelme(write(shapes))
    mask = decode_mask(bunch.data[0].mask)
    assert bunch.target.tolist() == ["cat"]
    assert_array_equal(mask.object, BOX & (COLUMNS > 14) & (COLUMNS < 26))
    assert_array_equal(mask.void, (COLUMNS >= 10) & (COLUMNS <= 14))


def test_export_then_import_keeps_blobs_and_holes(tmp_path, blank_photo, odd_mask):
    everything = np.ones_like(odd_mask)
    save_labelme(tmp_path / "a.json", blank_photo("p/猫.jpg"), {"all": everything, "odd": odd_mask})
    (sample,) = load_labelme(tmp_path).data
    again = np.asarray(sample.mask[1])
    assert sample.image == str(tmp_path / "p" / "猫.jpg")
    assert_array_equal(sample.mask[0], everything)
    assert mask_iou(odd_mask, again) > 0.94
    edge = ndimage.binary_dilation(odd_mask) & ~ndimage.binary_erosion(odd_mask)
    assert not (again != odd_mask)[~edge].any()
    assert (label(again).max(), euler_number(again)) == (
        label(odd_mask).max(),
        euler_number(odd_mask),
    )


def test_a_large_outline_has_few_enough_points_to_edit(tmp_path, blank_photo):
    disc = np.hypot(*(np.indices((900, 900)) - 450)) < 400
    save_labelme(tmp_path / "a.json", blank_photo("a.jpg", disc.shape), {"disc": disc})
    (polygon,) = json.loads((tmp_path / "a.json").read_text())["shapes"]
    assert len(polygon["points"]) < 60
    assert mask_iou(load_labelme(tmp_path).data[0].mask, disc) > 0.99


@pytest.mark.parametrize("has_file", [False, True])
@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_an_embedded_photo_is_the_one_that_was_drawn_on(write, tmp_path, has_file, prefix):
    pixels = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
    write([shape()], photo=has_file, imageData=prefix + encoded(pixels))
    bunch = load_labelme(tmp_path)
    assert_array_equal(read_photo(bunch.data[0]).pixels, pixels)
    assert_array_equal(bunch.data[0].mask, BOX)
    assert bunch.unannotated == []


def test_a_turned_photo_is_drawn_on_upright(write, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 60)).save(tmp_path / "a.jpg", exif=exif)
    assert_array_equal(load_labelme(write([shape()], photo=False)).data[0].mask, BOX)


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ("..\\my photos\\é.jpg", "my photos/é.jpg"),
        ("D:\\work\\a.jpg", "labels/a.jpg"),
        ("its old name.jpg", "labels/a.jpg"),
    ],
)
def test_the_photo_is_found_from_another_machines_path(
    write, tmp_path, blank_photo, written, place
):
    write([shape()], "labels/a", photo=False, imagePath=written)
    photo = blank_photo(place)
    assert load_labelme(tmp_path / "labels").data[0].image == str(photo)


def test_photos_that_moved_need_their_folder(write, tmp_path, blank_photo):
    write([shape()], "labels/a", photo=False)
    photo = blank_photo("moved/a.jpg")
    with pytest.raises(ValueError, match=r"a\.json.*its photo a\.jpg is missing.*--photos"):
        load_labelme(tmp_path / "labels")
    assert load_labelme(tmp_path / "labels", photo.parent).data[0].image == str(photo)


def test_class_folders_label_the_photos_that_have_no_file(write, tmp_path, blank_photo):
    write([shape()], "cat/1")
    write([], "dog/1", flags={"dog": True})
    for name in ("cat/2.jpg", "dog/2.jpg", "stray.jpg", "todo/1.jpg"):
        blank_photo(name)
    with pytest.warns(UserWarning, match="images without an annotation: 2"):
        bunch = load_labelme(tmp_path)
    assert bunch.target.tolist() == ["cat", "cat", "dog", "dog"]
    assert [sample.mask is None for sample in bunch.data] == [False, True, True, True]
    assert bunch.unannotated == [str(tmp_path / name) for name in ("stray.jpg", "todo/1.jpg")]
    assert bunch.unused == {"images without an annotation": bunch.unannotated}


def test_other_folders_label_nothing_and_other_json_is_skipped(write, tmp_path, blank_photo):
    write([shape()], "june/1")
    write([shape("dog"), shape()], "june/2")
    write([], "july/1")
    other = blank_photo("july/2.jpg")
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    (tmp_path / "june" / "._1.json").write_bytes(b"\0\5")
    bunch = load_labelme(tmp_path)
    assert bunch.target.tolist() == [[0, 0], [1, 0], [1, 1]]
    assert bunch.unannotated == [str(other)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shapes": [shape(kind="blob")]}, "shape 1, the type 'blob' is unknown"),
        ({"shapes": [shape(kind="circle")]}, "circle has 4 points"),
        ({"shapes": [shape(points=[[1, 2, 3]] * 4)]}, "not pairs of numbers"),
        ({"shapes": [shape(kind="mask", points=CORNERS[::2], mask="AAAA")]}, "no image"),
        ({"shapes": [shape("")]}, "no class name"),
        ({"shapes": [{"points": CORNERS}]}, "has no 'label'"),
        ({"shapes": None}, "cannot be read"),
        ({"imagePath": "a.jpg"}, "annotates the same photo"),
    ],
)
def test_a_bad_file_is_named_or_left_out(write, tmp_path, changes, message):
    write([shape()], "a")
    write(stem="b", **{"shapes": [shape("dog")], **changes})
    with pytest.raises(ValueError, match=rf"b\.json.*{message}"):
        load_labelme(tmp_path)
    problems = []
    assert load_labelme(tmp_path, on_problem=problems.append).target.tolist() == ["cat"]
    assert len(problems) == 1


def test_labelmes_own_examples(data_dir):
    examples = data_dir / "exports" / "labelme"
    primitives = load_labelme(examples / "primitives")
    assert primitives.target_names.tolist() == ["circle", "octagon", "polygon", "rectangle"]
    assert np.asarray(primitives.data[0].mask[0]).sum() == pytest.approx(np.pi * 2581, rel=0.03)
    assert np.argwhere(primitives.data[0].mask[1]).mean(axis=0) == pytest.approx([355, 467], abs=4)
    tutorial = load_labelme(examples / "tutorial")
    assert read_photo(tutorial.data[0]).shape == (907, 1210)
    assert (tutorial.target.shape, tutorial.unannotated) == ((1, 4), [])
    assert load_labelme(examples / "bbox_detection").target.sum() == 4


def test_labelmes_example_agrees_with_its_coco_export(data_dir):
    folder = data_dir / "exports" / "labelme" / "instance_segmentation"
    ours = load_labelme(folder / "data_annotated")
    export = load_coco(folder / "data_dataset_coco" / "annotations.json", folder / "data_annotated")
    theirs = {sample.image: sample for sample in as_presence(export, ours.target_names).data}
    assert ours.target.sum() == 7
    for sample in ours.data:
        assert sample.mask.keys() == theirs[sample.image].mask.keys()
        for column, mask in sample.mask.items():
            assert mask_iou(mask, theirs[sample.image].mask[column]) > 0.88


@pytest.mark.parametrize(
    "changes",
    [
        {"shapes": [], "flags": {"__ignore__": True, "cat": False}},
        {"shapes": [shape()], "flags": {"__ignore__": True}},
        {"shapes": [shape("__ignore__")]},
    ],
)
def test_ignored_image_is_not_a_negative(write, tmp_path, changes):
    write([shape()], "cat/1")
    write(stem="cat/2", **changes)
    dataset = load_labelme(tmp_path)
    assert dataset.target.tolist() == ["cat"]
    assert dataset.unused == {"images marked __ignore__": [str(tmp_path / "cat" / "2.jpg")]}


def test_normalized_polygon_raises(write):
    with pytest.raises(ValueError, match=r"a\.json.*normalized to 0\.\.1"):
        load_labelme(write([shape(points=[[0.2, 0.2], [1.01, 0.2], [0.8, 0.8]])]))


@pytest.mark.parametrize("size", [1, 2])
def test_exported_speck_in_the_first_pixel_is_not_normalized(tmp_path, blank_photo, size):
    speck = (size > ROWS) & (size > COLUMNS)
    save_labelme(tmp_path / "a.json", blank_photo("a.jpg"), {"speck": speck})
    assert_array_equal(load_labelme(tmp_path).data[0].mask, speck)


@pytest.mark.parametrize(("dtype", "suffix"), [(np.uint8, ".json"), (np.uint16, ".png")])
def test_embedded_image_is_used_unless_the_file_has_more_bits(tmp_path, dtype, suffix):
    Image.new("L", (8, 8)).save(buffer := BytesIO(), "PNG")
    Image.fromarray(np.zeros((8, 8), dtype)).save(tmp_path / "a.png")
    content = {"shapes": [], "flags": {"cat": True}, "imagePath": "a.png"}
    content["imageData"] = base64.b64encode(buffer.getvalue()).decode()
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert load_labelme(tmp_path).data[0].image == str(tmp_path / f"a{suffix}")
