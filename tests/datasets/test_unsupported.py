"""A format without a reader is named, and its directories never become classes."""

import pytest

from sksubrec.datasets import load_dataset, load_folder

DEEP_XML = "<annotation>" + "<a>" * 50_000 + "</a>" * 50_000 + "</annotation>"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("labels/01.txt", "0 0.1 0.1 0.5 0.1 0.5 0.6\r\n", "YOLO"),
        ("day1/01.txt", "3 0.5 0.5 2e-1 0.2", "YOLO"),
        ("via.json", '{"01.jpg1": {"filename": "01.jpg", "regions": []}}', "VIA"),
        ("via.csv", "filename,region_shape_attributes\n", "VIA"),
        ("tasks.json", '[{"annotations": [{"result": [{"from_name": "x"}]}]}]', "Label Studio"),
        ("annotations.xml", "<annotations><version>1.1</version></annotations>", "CVAT XML"),
        ("labelmap.txt", "background:0,0,0::", "CVAT segmentation"),
        pytest.param("day1/01.xml", DEEP_XML, "PASCAL VOC XML", id="deep XML"),
        ("day1/_classes.csv", "Pixel Value, Class", "Roboflow"),
        ("day1/01.geojson", "{}", "QuPath"),
        ("day1/01_seg.npy", "binary", "Cellpose"),
        ("day1/01.json", '{"objects": [{"polygon": []}]}', "unknown JSON format"),
        ("table.csv", "file;Label\nday1/01.jpg;cat\nday1/02.jpg;dog\n", "CSV labels"),
        ("table.csv", "image ID,class label\n1,4\n2,5\n", "CSV labels"),
    ],
)
def test_error_names_the_format(tmp_path, write_files, name, text, expected):
    write_files("day1/01.jpg", "day1/02.jpg", "day2/03.jpg", name)[-1].write_text(text)
    with pytest.raises(ValueError, match=rf"not read: .*{expected}.* as COCO"):
        load_dataset(tmp_path, on_problem=[].append)
    problems = []
    assert len(load_folder(tmp_path, on_problem=problems.append).data) == 3
    assert [expected in message for message in problems] == [True]


def test_mvtec_is_named(tmp_path, write_files):
    write_files("nut/train/good/0.png", "nut/test/cut/0.png", "@nut/ground_truth/cut/0_mask.png")
    for path in (tmp_path, tmp_path / "nut"):
        with pytest.raises(ValueError, match="MVTec"):
            load_dataset(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("groups.csv", "path,group\ncat/1.jpg,a\ncat/2.jpg,b\n"),
        ("labels.csv", "path,label\ncat/1.jpg,0\ncat/2.jpg,0\ndog/3.jpg,1\n"),
        ("labelmap.txt", "cat\ndog\n"),
        ("metadata.json", '{"objects": ["cat", "dog"], "regions": ["EU"]}'),
        ("videos/1.mp4", "binary"),
        ("features/1.npy", "binary"),
        ("cat/1.txt", "2 cats on a sofa"),
        ("cat/1.xml", "<metadata><exposure>3</exposure></metadata>"),
    ],
)
def test_metadata_beside_classes_is_only_unused(tmp_path, write_files, name, text):
    *_, file = write_files("cat/1.jpg", "cat/2.jpg", "dog/3.jpg", name)
    file.write_text(text)
    assert load_dataset(tmp_path).unused == {"other files": [str(file)]}
