import base64
import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from sksubrec._core.decoding import decode
from sksubrec._core.images import PER_IMAGE_OPTIONS, read_photo
from sksubrec.datasets import load_labelme, save_coco, save_labelme
from sksubrec.datasets._coco_ids import CocoReference, assign_image_ids
from sksubrec.datasets._labelme_image import convert_for_labelme, is_labelme_compatible

PIXELS = np.random.default_rng(0).integers(256, size=(16, 24, 3), dtype=np.uint8)
PIXELS_12_BIT = PIXELS.astype(np.uint16) * 16
MASK = np.pad(np.ones((6, 10), bool), ((2, 8), (3, 11)))
IMAGE = Image.fromarray(PIXELS)
ROTATION = Image.Exif()
ROTATION[ExifTags.Base.Orientation] = 6


def write_tiff_with_preview(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PIXELS[::2, ::2], subfiletype=tifffile.FILETYPE.REDUCEDIMAGE)
        tiff.write(PIXELS)


def write_png_with_trailing_exif(path):
    IMAGE.save(path, exif=ROTATION)
    content = path.read_bytes()
    start, stop = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4
    path.write_bytes(content[:start] + content[stop:-12] + content[start:stop] + content[-12:])


def write_heic(path):
    from pillow_heif import from_pillow

    from_pillow(IMAGE).save(path)


def write_premultiplied_tiff(path):
    values = np.dstack([PIXELS_12_BIT, np.full(MASK.shape, 40_000, np.uint16)])
    tifffile.imwrite(path, values, photometric="rgb", extrasamples=["assocalpha"])


INCOMPATIBLE_WRITERS = {
    "cmyk.jpg": lambda path: IMAGE.convert("CMYK").save(path),
    "cmyk.tif": lambda path: IMAGE.convert("CMYK").save(path),
    "gray16.png": lambda path: Image.fromarray(PIXELS_12_BIT[..., 0]).save(path),
    "rgb16.tif": lambda path: tifffile.imwrite(path, PIXELS_12_BIT),
    "inverted16.tif": lambda path: tifffile.imwrite(
        path, PIXELS_12_BIT[..., 0], photometric="miniswhite"
    ),
    "premultiplied16.tif": write_premultiplied_tiff,
    "float.tif": lambda path: tifffile.imwrite(path, PIXELS[..., 0] / np.float32(255)),
    "preview.tif": write_tiff_with_preview,
    "trailing.png": write_png_with_trailing_exif,
    "xmp.jpg": lambda path: IMAGE.save(path, xmp=b'<x tiff:Orientation="6"/>'),
    "rgba_png.jpg": lambda path: IMAGE.convert("RGBA").save(path, "PNG"),
    "phone.heic": write_heic,
}


@pytest.mark.parametrize("name", INCOMPATIBLE_WRITERS)
def test_converted_image_displays_and_decodes_as_the_original(tmp_path, name):
    INCOMPATIBLE_WRITERS[name](path := tmp_path / name)
    assert not is_labelme_compatible(path, name)
    suffix, content = convert_for_labelme(path, PER_IMAGE_OPTIONS, name)
    (converted := tmp_path / f"converted{suffix}").write_bytes(content)
    expected = read_photo(path, options=PER_IMAGE_OPTIONS).pixels
    with Image.open(converted) as image:
        assert image.mode == "RGB"
        assert ExifTags.Base.Orientation not in image.getexif()
        assert_array_equal(image, expected)
    assert_array_equal(read_photo(converted, options=PER_IMAGE_OPTIONS).pixels, expected)
    assert decode(converted, name).values.dtype == decode(path, name).values.dtype


@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a.bmp", "a.tif", "a.webp", "a.gif"])
def test_plain_images_and_rotated_jpegs_need_no_conversion(tmp_path, name):
    IMAGE.save(tmp_path / name, **{"exif": ROTATION} if name == "a.JPG" else {})
    assert is_labelme_compatible(tmp_path / name, name)


def test_save_labelme_embeds_an_image_that_labelme_cannot_open(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PIXELS_12_BIT)
    save_labelme(tmp_path / "a.json", path, {"cell": MASK})
    content = json.loads((tmp_path / "a.json").read_text())
    image = Image.open(BytesIO(base64.b64decode(content["imageData"])))
    assert_array_equal(image, read_photo(path, options=PER_IMAGE_OPTIONS).pixels)
    (sample,) = load_labelme(tmp_path).data
    assert_array_equal(decode(sample.image, "a").values, PIXELS_12_BIT)
    assert_array_equal(sample.mask, MASK)


def test_save_coco_ids_are_independent_of_order_and_of_other_images(tmp_path):
    def save_and_read_ids(indices, **options):
        objects = [{["dog", "cat", "cat"][index]: MASK} for index in indices]
        save_coco(tmp_path / "out.json", [paths[index] for index in indices], objects, **options)
        annotations = json.loads((tmp_path / "out.json").read_text())["annotations"]
        return {(each["image_id"], each["category_id"]) for each in annotations}

    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for path in paths:
        IMAGE.save(path)
    all_ids = save_and_read_ids([0, 1, 2])
    reference = (tmp_path / "out.json").rename(tmp_path / "reference.json")
    assert save_and_read_ids([2, 0]) < all_ids
    assert save_and_read_ids([0], reference=reference) < all_ids
    with pytest.raises(ValueError, match=r"0\.png more than once"):
        save_and_read_ids([0, 0])


def test_hashed_id_avoids_existing_ids():
    (image_id,) = assign_image_ids(["a.png"], {}).values()
    ids = assign_image_ids(["a.png", "b.png"], {"b.png": image_id})
    assert ids == {"a.png": image_id + 1, "b.png": image_id}


def make_reference(directory, file_names, categories=(), **fields):
    images = [{"id": index, "file_name": name, **fields} for index, name in enumerate(file_names)]
    categories = [{"id": index, "name": name} for index, name in enumerate(categories)]
    path = Path(directory, "reference.json")
    path.write_text(json.dumps({"images": images, "categories": categories}))
    return CocoReference(path)


@pytest.mark.parametrize(
    ("file_names", "key", "expected_id"),
    [
        (["2.png", "1.png"], "a/1.png", 1),
        (["a/1.png", "b/1.png"], "b/1.png", 1),
        (["C:\\old\\a\\1.png", "C:\\old\\b\\1.png"], "b/1.png", 1),
        (["other/1.png", "1.png"], "1.png", 1),
        (["../images/1.png", "images/1.png"], "1.png", 1),
        (["caf\N{LATIN SMALL LETTER E WITH ACUTE}.png"], "cafe\N{COMBINING ACUTE ACCENT}.png", 0),
    ],
)
def test_reference_matches_by_path(tmp_path, file_names, key, expected_id):
    reference = make_reference(tmp_path, file_names)
    assert reference.match_images(str(tmp_path / "images"), [key]) == {key: expected_id}


@pytest.mark.parametrize(
    ("file_names", "keys", "message"),
    [
        (["a/1.png"], ["b/1.png"], "matches no file_name"),
        (["a/1.png", "b/1.png"], ["1.png"], "is ambiguous"),
        (["1.png"], ["a/1.png", "b/1.png"], "both match id 0"),
    ],
)
def test_reference_rejects_missing_and_ambiguous_images(tmp_path, file_names, keys, message):
    with pytest.raises(ValueError, match=message):
        make_reference(tmp_path, file_names).match_images(str(tmp_path / "images"), keys)


def test_reference_rejects_another_shape_and_unmatched_classes(tmp_path):
    IMAGE.save(tmp_path / "1.png")
    reference = make_reference(tmp_path, ["1.png"], ["cat", "cat"], height=24, width=16)
    with pytest.raises(ValueError, match=r"shape \(16, 24\)"):
        reference.match_images(str(tmp_path), ["1.png"])
    for name, count in (("cat", 2), ("dog", 0)):
        with pytest.raises(ValueError, match=f"{count} categories named '{name}'"):
            reference.match_categories([name])


@pytest.mark.parametrize("content", ["[]", '{"images": [{"id": [], "file_name": "1.png"}]}'])
def test_invalid_reference_is_named(tmp_path, content):
    (path := tmp_path / "reference.json").write_text(content)
    with pytest.raises(ValueError, match=r"reference\.json must list"):
        CocoReference(path)


def test_class_without_a_mask_survives_a_labelme_export(tmp_path):
    for name, mask in {"good": None, "scratch": MASK}.items():
        IMAGE.save(tmp_path / f"{name}.png")
        save_labelme(tmp_path / f"{name}.json", tmp_path / f"{name}.png", {name: mask})
    assert load_labelme(tmp_path).target.tolist() == ["good", "scratch"]
