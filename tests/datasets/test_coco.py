import json
import pickle
import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pycocotools.coco import COCO
from skimage.draw import polygon2mask

from sksubrec._core.masks import decode_mask
from sksubrec.datasets import load_coco, save_coco

SHAPE = (40, 60)
SQUARE = [10, 5, 30, 5, 30, 15, 10, 15]


def box(top, left, bottom, right):
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask


def counts_of(mask):
    runs = [len(list(run)) for _, run in groupby(mask.ravel(order="F"))]
    return [0, *runs] if mask[0, 0] else runs


def annotation(image, category, segmentation=(SQUARE,), **more):
    return {"image_id": image, "category_id": category, "segmentation": segmentation, **more}


@pytest.fixture
def write(tmp_path, blank_photo):
    """A file with the photos 70 and 3, and the categories 90 "dog", 0 "cat" and 5 "unused"."""

    def write(annotations, file="a.json", names=("a.jpg", "b.jpg"), at=None, **changes):
        for name in names if at is None else at:
            blank_photo(name)
        pairs = zip((70, 3), names, strict=False)
        content = {
            "images": [{"id": i, "file_name": n, "height": 40, "width": 60} for i, n in pairs],
            "categories": [
                {"id": i, "name": n} for i, n in {90: "dog", 0: "cat", 5: "unused"}.items()
            ],
            "annotations": annotations,
        }
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(json.dumps(content | changes))
        return tmp_path / file

    return write


BOTH = [annotation(70, 90), annotation(3, 0)]


def test_one_class_a_photo_gives_plain_labels_whatever_the_ids(write):
    bunch = load_coco(write([annotation(3, 0), annotation("70", "90")]))
    assert bunch.target.tolist() == ["dog", "cat"]
    assert bunch.target_names.tolist() == ["cat", "dog"]
    assert_array_equal(pickle.loads(pickle.dumps(bunch.data[0].mask)), box(5, 10, 15, 30))


def test_several_classes_or_none_give_an_indicator_that_keys_the_masks(write):
    bunch = load_coco(write([annotation(70, 0, [[0, 0, 4, 0, 4, 4, 0, 4]]), annotation(70, 90)]))
    assert bunch.target_names.tolist() == ["dog", "cat", "unused"]
    assert bunch.target.tolist() == [[1, 1, 0], [0, 0, 0]]
    assert_array_equal(bunch.data[0].mask[1], box(0, 0, 4, 4))
    assert bunch.data[1].mask is None


def test_a_lone_class_is_told_from_its_absence(write):
    assert load_coco(write([annotation(3, 0)])).target.tolist() == ["no cat", "cat"]


def test_parts_objects_and_crowds_are_united(write):
    crowd = {"size": SHAPE, "counts": counts_of(box(30, 0, 40, 7))}
    parts = [SQUARE, [40, 20, 50, 20, 50, 30, 40, 30], [1, 1, 2, 2]]
    file = write([annotation(70, 90, parts), annotation(70, 90, crowd, iscrowd=1), BOTH[1]])
    expected = box(5, 10, 15, 30) | box(20, 40, 30, 50) | box(30, 0, 40, 7)
    assert_array_equal(load_coco(file).data[0].mask, expected)


@pytest.mark.parametrize(
    "form", [SQUARE, np.reshape(SQUARE, (4, 2)), np.reshape(SQUARE, (1, 4, 2))]
)
def test_a_polygon_may_be_nested_otherwise(write, form):
    file = write([annotation(70, 90, np.array(form).tolist()), BOTH[1]])
    assert_array_equal(load_coco(file).data[0].mask, box(5, 10, 15, 30))


@pytest.mark.parametrize("seed", range(5))
def test_polygons_agree_with_an_exact_one(write, seed):
    radii = np.random.default_rng(seed).uniform(12, 26, 12)
    points = 30 + 20j + radii * np.exp(2j * np.pi * np.arange(12) / 12)
    file = write([annotation(70, 90, [points.view(float).tolist()]), BOTH[1]])
    exact = polygon2mask(SHAPE, np.column_stack([points.imag, points.real]) - 0.5)
    assert np.sum(np.asarray(load_coco(file).data[0].mask) != exact) < exact.sum() / 40


def test_listed_counts_give_the_mask_back(write, odd_mask):
    file = write([annotation(70, 90, {"size": SHAPE, "counts": counts_of(odd_mask)}), BOTH[1]])
    assert_array_equal(load_coco(file).data[0].mask, odd_mask)


def test_export_then_import_keeps_every_pixel(tmp_path, blank_photo, odd_mask):
    photos = [blank_photo("写真 1/a.jpg"), blank_photo("b/a.jpg")]
    (tmp_path / "out").mkdir()
    file = tmp_path / "out" / "coco.json"
    save_coco(file, photos, [{"猫": odd_mask}, {"dog": box(1, 2, 30, 9)}])
    bunch = load_coco(file)
    assert [sample.image for sample in bunch.data] == list(map(str, photos))
    assert bunch.target.tolist() == ["猫", "dog"]
    assert_array_equal(bunch.data[0].mask, odd_mask)
    dog = COCO(file).anns[2]
    assert (dog["bbox"], dog["area"]) == ([2, 1, 7, 29], 7 * 29)


def test_a_class_with_an_object_that_has_only_a_box_has_no_mask(write):
    bunch = load_coco(write([*BOTH, annotation(70, 90, [], bbox=[1, 1, 5, 5])]))
    assert bunch.target.tolist() == ["dog", "cat"]
    assert [sample.mask is None for sample in bunch.data] == [True, False]


def test_labelmes_ignored_category_is_void(write):
    categories = [{"id": i, "name": n} for i, n in {90: "dog", 0: "cat", 1: "__ignore__"}.items()]
    ignored = annotation(70, 1, [[0, 0, 4, 0, 4, 4, 0, 4]])
    bunch = load_coco(write([*BOTH, ignored], categories=categories))
    assert bunch.target.tolist() == ["dog", "cat"]
    assert_array_equal(decode_mask(bunch.data[0].mask).void, box(0, 0, 4, 4))


@pytest.mark.parametrize(
    ("file", "written", "folder"),
    [
        ("annotations/instances_val2017.json", "", "val2017"),
        ("annotations/instances_default.json", "", "images/default"),
        ("annotations/instances_default.json", "", "images"),
        ("train/_annotations.coco.json", "", "train"),
        ("day 2/result.json", "", "day 2/photos"),
        ("result.json", "images\\", "images"),
        ("result.json", "C:\\Users\\me\\my photos\\", "my photos"),
        ("result.json", "/gone/caf\xe9/", "cafe\u0301"),
    ],
)
def test_photos_are_found_where_tools_put_them(write, tmp_path, blank_photo, file, written, folder):
    blank_photo("train2017/a.jpg")
    places = [f"{folder}/a.jpg", f"{folder}/b.jpg"]
    bunch = load_coco(write(BOTH, file, [f"{written}a.jpg", f"{written}b.jpg"], at=places))
    assert [sample.image for sample in bunch.data] == [str(tmp_path / place) for place in places]


def test_photos_elsewhere_need_their_folder(write, tmp_path):
    file = write(BOTH, at=["far/away/a.jpg"])
    with pytest.raises(FileNotFoundError, match=r"None of the photos.*a\.jpg.*--photos"):
        load_coco(file)
    found, lost = load_coco(file, tmp_path / "far" / "away").data
    assert Path(found.image).exists()
    with pytest.raises(FileNotFoundError, match=r"b\.jpg does not exist"):
        np.asarray(lost.mask)


@pytest.mark.parametrize("own_names", ["ab", "a"], ids=["whole", "one missing"])
@pytest.mark.parametrize("own", ["", "images", "shots", "images/default"])
@pytest.mark.parametrize("outside", ["", "images", "train"])
def test_namesakes_further_off_are_not_taken_for_the_photos(
    write, blank_photo, outside, own, own_names
):
    file = write(BOTH, "day 2/train.json", at=[Path(outside, f"{name}.jpg") for name in "ab"])
    for name in own_names:
        blank_photo(file.parent / own / f"{name}.jpg", colour="red")
    meant = str(file.parent / own / "a.jpg")
    assert load_coco(file, file.parent / own).data[0].image == meant
    if own_names == "ab" and own in ("", "images") and outside != "train":
        assert load_coco(file).data[0].image == meant
    else:
        with pytest.raises(ValueError, match=rf"could be {re.escape(meant)} or .*--photos"):
            load_coco(file)


def test_a_missing_photo_does_not_turn_a_split_to_another_folder(write, blank_photo):
    file = write(BOTH, "val.json")
    blank_photo("val/a.jpg", colour="red")
    with pytest.raises(ValueError, match=r"could be .*val.a\.jpg or"):
        load_coco(file)


@pytest.mark.parametrize(
    ("file", "folders"),
    [
        ("labels.json", ("data", "photos")),
        ("annotations/train.json", ("annotations/train", "images/train")),
    ],
)
def test_two_equally_likely_folders_are_not_guessed_between(write, blank_photo, file, folders):
    file = write(BOTH, file, at=[f"{folder}/{name}.jpg" for folder in folders for name in "ab"])
    blank_photo(f"{folders[0]}/b.jpg", colour="red")
    with pytest.raises(ValueError, match=r"lists b\.jpg, which could be"):
        load_coco(file)


def test_a_copy_of_a_photo_beside_the_file_leaves_no_doubt(write, tmp_path):
    places = ["images/a.jpg", "images/b.jpg", "annotations/a.jpg"]
    bunch = load_coco(write(BOTH, "annotations/all.json", at=places))
    assert [sample.image for sample in bunch.data] == [str(tmp_path / p) for p in places[:2]]


def test_two_entries_never_share_one_photo(write):
    with pytest.raises(ValueError, match=r"x/a\.jpg and y/a\.jpg, and both lead to"):
        load_coco(write(BOTH, names=["x/a.jpg", "y/a.jpg"], at=["a.jpg"]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(write, encoding):
    file = write(BOTH)
    file.write_text(file.read_text().replace("dog", "chien é"), encoding)
    assert load_coco(file).target.tolist() == ["chien é", "cat"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (annotation(4, 0), '"images" has no id 4'),
        (annotation(3, 6), '"categories" has no id 6'),
        ({"image_id": 3}, "has no 'category_id'"),
        (annotation(3, 0, [[1, 2, 3, 4, 5]]), "not pairs of numbers"),
        (annotation(3, 0, [[1, 2, 3, 4, 5, None]]), "not pairs of numbers"),
        (annotation(3, 0, "square"), "neither polygons nor run lengths"),
        (annotation(3, 0, {"size": SHAPE, "counts": [5, 5]}), "do not add up"),
        (annotation(3, 0, {"size": SHAPE, "counts": "b'0X'"}), "do not add up"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_annotation_is_named_or_left_out(write, bad, message):
    file, problems = write([*BOTH, bad]), []
    with pytest.raises(ValueError, match=rf"Annotation 3 in .*a\.json.*{message}"):
        load_coco(file)
    kept = ["dog"] if bad and bad["image_id"] == 3 else ["dog", "cat"]
    assert load_coco(file, on_problem=problems.append).target.tolist() == kept
    assert len(problems) == 1


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ({"size": SHAPE, "counts": "55"}, "do not add up"),
        ({"size": SHAPE, "counts": "PPP1PPP1"}, "do not add up"),
        (
            {"size": SHAPE[::-1], "counts": [2400]},
            "is 60 x 40 but .* 40 x 60. Annotate the upright",
        ),
        ([[0, 0, 1e12, 0, 5, 5]], "far outside"),
    ],
)
def test_a_mask_that_does_not_fit_its_photo_is_refused(write, segmentation, message):
    with pytest.raises(ValueError, match=message):
        np.asarray(load_coco(write([annotation(70, 90, segmentation), BOTH[1]])).data[0].mask)


def test_a_photo_that_was_resized_since_is_refused(write, blank_photo):
    file = write(BOTH)
    blank_photo("a.jpg", (20, 30))
    with pytest.raises(ValueError, match=r"a\.jpg is 30 x 20 but .*a\.json draws on 60 x 40"):
        np.asarray(load_coco(file).data[0].mask)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty file"),
        (b'{"images": [', "not valid JSON"),
        (b'{"info": "caf\xe9"}', "Save it as UTF-8"),
        (b'[{"image_id": 1}]', "not a COCO file"),
        (b'{"images": [], "annotations": [], "categories": []}', "lists no photo"),
    ],
)
def test_what_is_no_coco_file_is_named(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(ValueError, match=rf"a\.json.*{message}"):
        load_coco(tmp_path / "a.json")


def test_the_real_export_agrees_with_cocos_own_reader(data_dir):
    file = data_dir / "exports" / "coco" / "annotations" / "instances_val2017.json"
    bunch, coco = load_coco(file), COCO(file)
    assert bunch.target.shape == (50, 80)
    for sample, row, image in zip(bunch.data, bunch.target, coco.imgs, strict=True):
        for column, category in enumerate(coco.cats):
            objects = coco.loadAnns(coco.getAnnIds(image, category))
            assert row[column] == bool(objects)
            if objects:
                expected = np.any([coco.annToMask(each) for each in objects], axis=0)
                assert_array_equal(sample.mask[column], expected)


def test_a_photo_is_left_out_with_its_bad_annotation(write):
    file = write([annotation(70, 90), annotation(3, 0), annotation(3, 90, "x")])
    assert load_coco(file, on_problem=lambda message: None).target.tolist() == ["dog"]


def test_a_missing_photo_is_not_replaced_by_another_folders(write, tmp_path):
    file = write(BOTH, names=("dog/a.jpg", "dog/b.jpg"), at=("dog/a.jpg", "b.jpg"))
    assert Path(load_coco(file).data[1].image) == tmp_path / "dog" / "b.jpg"


def test_normalized_polygon_raises(write):
    file, problems = write([annotation(70, 90, [[0.2, 0.2, 0.8, 0.2, 0.8, 0.8]])]), []
    with pytest.raises(ValueError, match=r"Annotation 1 in .*normalized to 0\.\.1"):
        load_coco(file)
    dataset = load_coco(file, on_problem=problems.append)
    assert dataset.unused == {"images with an invalid annotation": [str(file.with_name("a.jpg"))]}


@pytest.mark.parametrize("query", ["", "parts/", "parts%5C"])
def test_label_studio_query_names_the_image(write, tmp_path, query):
    names = [f"/data/local-files/?d={query}{stem}%201.jpg" for stem in "ab"]
    dataset = load_coco(write(BOTH, names=names, at=["images/a 1.jpg", "images/b 1.jpg"]))
    assert dataset.data[0].image == str(tmp_path / "images" / "a 1.jpg")
