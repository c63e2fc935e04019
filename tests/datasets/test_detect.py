import numpy as np
import pytest

from sksubrec.datasets import (
    as_presence,
    load_dataset,
    make_scenes,
    save_coco,
    save_labelme,
    select_classes,
)

MASK = np.ones((40, 60), bool)


@pytest.fixture
def sets(tmp_path, blank_photo):
    for kind in ("folders", "masks", "labelme", "coco/images"):
        photos = [blank_photo(f"{kind}/{folder}/1.png") for folder in "ab"]
        if kind == "labelme":
            for photo, name in zip(photos, ("cat", "dog"), strict=True):
                save_labelme(photo.with_suffix(".json"), photo, {name: MASK})
    save_coco(tmp_path / "coco" / "all.JSON", photos, [{"dog": MASK}, {"cat": MASK}])
    (tmp_path / "folders" / "a" / "1.png.json").write_text('{"title": "a sidecar"}')
    return tmp_path


@pytest.mark.parametrize(
    ("path", "kind", "labels"),
    [
        ("folders", "class folders", ["a", "b"]),
        ("labelme", "LabelMe", ["cat", "dog"]),
        ("labelme/b/1.json", "LabelMe", ["dog"]),
        ("coco", "COCO", ["dog", "cat"]),
        ("coco/all.JSON", "COCO", ["dog", "cat"]),
    ],
)
def test_the_format_is_told_from_what_is_given(sets, path, kind, labels):
    bunch = load_dataset(sets / path)
    assert (bunch.format, bunch.target.tolist()) == (kind, labels)


def test_masks_do_not_discard_labelme_files(sets):
    assert load_dataset(sets / "labelme", sets / "masks").target.tolist() == ["cat", "dog"]


def test_an_option_of_another_format_is_refused(sets):
    for path, option in [("coco/all.JSON", "masks"), ("folders", "photos"), ("labelme", "split")]:
        with pytest.raises(ValueError, match=f"{option} means nothing"):
            load_dataset(sets / path, **{option: sets / "masks"})


def test_what_cannot_be_told_is_refused(sets):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        load_dataset(sets / "nowhere")
    with pytest.raises(ValueError, match="no set of labelled photos"):
        load_dataset(sets / "folders" / "a" / "1.png")
    file = sets / "coco" / "all.JSON"
    (second := file.with_name("val.json")).write_bytes(file.read_bytes())
    with pytest.raises(ValueError, match="several COCO files"):
        load_dataset(sets / "coco")
    second.unlink()
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"all\.JSON is not valid JSON"):
        load_dataset(sets / "coco")


def test_real_sets_are_told_apart(data_dir):
    voc = load_dataset(data_dir / "voc2007-sample", split="test")
    assert voc.format == "VOC"
    chosen = select_classes(voc, ["person", "chair"])
    assert chosen.target.tolist() == voc.target[:, [14, 8]].tolist()
    assert chosen.difficult.tolist() == voc.difficult[:, [14, 8]].tolist()
    assert load_dataset(data_dir / "exports" / "coco").format == "COCO"
    assert load_dataset(data_dir / "caltech-101").format == "Caltech-101"


def test_selected_classes_keep_their_masks():
    scenes = make_scenes(12, n_classes=3, size=32, max_objects=2, random_state=0)
    first, _, last = scenes.target_names
    chosen = select_classes(scenes, [last, first])
    assert chosen.target.tolist() == scenes.target[:, [2, 0]].tolist()
    for row in np.flatnonzero(scenes.target[:, 2]):
        assert chosen.data[row].mask[0] is scenes.data[row].mask[2]
    lone = select_classes(scenes, [last]).target
    assert lone.tolist() == np.where(scenes.target[:, 2], last, f"no {last}").tolist()
    with pytest.raises(ValueError, match="no class 'bird'"):
        select_classes(scenes, ["bird"])


def test_plain_labels_lose_photos_when_selected_and_can_become_columns():
    scenes = make_scenes(6, n_classes=3, size=32, random_state=0)
    assert sorted(select_classes(scenes, ["star", "fish"]).target) == ["fish"] * 2 + ["star"] * 2
    columns = as_presence(scenes, ["bird", "star"])
    assert columns.target.tolist() == [[0, label == "star"] for label in scenes.target]
