"""Writing masks as COCO and LabelMe annotations."""

import base64
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as run_lengths
from skimage import measure

from sksubrec._core.decoding import PathLike, Shape
from sksubrec._core.files import atomic_text
from sksubrec._core.images import PER_IMAGE_OPTIONS, photo_shape
from sksubrec._core.masks import read_mask
from sksubrec._core.sample import Sample
from sksubrec.datasets._annotations import BACKGROUND, PREDICTED, link_to
from sksubrec.datasets._coco_ids import CocoId, CocoReference, assign_category_ids, assign_image_ids
from sksubrec.datasets._labelme_image import convert_for_labelme, is_labelme_compatible

# The version of LabelMe whose layout is written.
_LABELME_VERSION = "5.7.0"
# How far a polygon may stray from its outline: in pixels, or as a share of the outline's extent.
_LEAST_TOLERANCE = 0.6
_TOLERANCE_SHARE = 0.003


@dataclass(frozen=True)
class CocoImage:
    """An image of a COCO export, with the annotation fields of each of its classes."""

    image_id: CocoId
    path: PathLike
    shape: Shape
    annotations: Mapping[str, Mapping[str, Any]]


def save_coco(
    path: PathLike,
    photos: Iterable[PathLike],
    objects: Iterable[Mapping[Any, Any]],
    *,
    reference: PathLike | None = None,
) -> None:
    """Write masks, pixel for pixel, as run lengths in one COCO JSON file.

    An image's id is a hash of its path relative to the common directory of `photos`, so it does not
    depend on its position. Categories are numbered from 1 in the order of their sorted names.

    Parameters
    ----------
    path : path
        The file. It appears whole or not at all, and names the photos relative to itself.
    photos : iterable of path
        The photos' files, which must exist.
    objects : iterable of mapping
        For each photo, the mask of each class by its name. None gives no annotation.
    reference : path, default=None
        A COCO file, such as the ground truth, from which to take the image and category ids. It
        must list every image and class.

    Examples
    --------
    >>> import json
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec.datasets import make_scenes, save_coco
    >>> (scene,) = make_scenes(1, random_state=0).data
    >>> with TemporaryDirectory() as folder:
    ...     photo, file = Path(folder, "1.png"), Path(folder, "1.json")
    ...     Image.fromarray(scene.image).save(photo)
    ...     save_coco(file, [photo], [{"star": scene.mask}])
    ...     content = json.loads(file.read_text())
    >>> content["categories"]
    [{'id': 1, 'name': 'star'}]
    """
    paths = [os.path.abspath(image) for image in photos]
    root = os.path.commonpath([os.path.dirname(image) for image in paths]) if paths else ""
    keys = [Path(image).relative_to(root).as_posix() for image in paths]
    if len(set(keys)) < len(keys):
        duplicate, _ = Counter(paths).most_common(1)[0]
        raise ValueError(f"photos lists {duplicate} more than once. Merge its objects.")
    parsed = None if reference is None else CocoReference(reference)
    image_ids = parsed.match_images(root, keys) if parsed else assign_image_ids(keys, {})
    images, names = [], set[str]()
    for key, image, masks in zip(keys, paths, objects, strict=True):
        shape = photo_shape(image)
        annotations = {name: coco_annotation(m) for name, m in _decode(image, shape, masks).items()}
        images.append(CocoImage(image_ids[key], image, shape, annotations))
        names.update(annotations)
    get_category_ids = parsed.match_categories if parsed else assign_category_ids
    write_coco(path, images, get_category_ids(sorted(names)))


def save_labelme(path: PathLike, photo: PathLike, objects: Mapping[Any, Any]) -> None:
    """Write one photo's masks as polygons that LabelMe can edit.

    A polygon keeps within 0.6 pixels of its outline, or 0.3% of a large outline's extent. A hole is
    a polygon labelled ``_background_``, in the group of its object. An image that LabelMe cannot
    display as it is, such as a CMYK, 16-bit or HEIC file, is converted and embedded in the file.

    Parameters
    ----------
    path : path
        The JSON file. It appears whole or not at all, and names the photo relative to itself.
    photo : path
        The photo's file, which must exist.
    objects : mapping
        The mask of each class by its name. A class whose mask is None becomes a flag.

    Examples
    --------
    >>> import json
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec.datasets import make_scenes, save_labelme
    >>> (scene,) = make_scenes(1, random_state=0).data
    >>> with TemporaryDirectory() as folder:
    ...     photo, file = Path(folder, "1.png"), Path(folder, "1.json")
    ...     Image.fromarray(scene.image).save(photo)
    ...     save_labelme(file, photo, {"star": scene.mask})
    ...     content = json.loads(file.read_text())
    >>> content["imagePath"], content["shapes"][0]["label"]
    ('1.png', 'star')
    """
    shape, name, image_data = photo_shape(photo), os.fspath(photo), None
    if not is_labelme_compatible(photo, name):
        _, image_data = convert_for_labelme(photo, PER_IMAGE_OPTIONS, name)
    flags = {str(label): None for label, mask in objects.items() if mask is None}
    masks = {**_decode(photo, shape, objects), **flags}
    text = labelme_text(link_to(photo, path), shape, masks, image_data=image_data)
    with atomic_text(path) as file:
        file.write(text)


def _decode(photo: PathLike, shape: Shape, masks: Mapping[Any, Any]) -> dict[str, NDArray]:
    decoded = {str(name): read_mask(Sample(photo, mask), shape) for name, mask in masks.items()}
    return {name: mask.object for name, mask in decoded.items() if mask and mask.object.any()}


def coco_annotation(mask: NDArray[np.bool_]) -> dict[str, Any]:
    """The fields of a COCO annotation that follow from its mask."""
    encoded = run_lengths.encode(np.asfortranarray(mask, dtype=np.uint8))
    return {
        "segmentation": {"size": list(mask.shape), "counts": encoded["counts"].decode()},
        "area": int(run_lengths.area(encoded)),
        "bbox": run_lengths.toBbox(encoded).astype(int).tolist(),
        "iscrowd": 0,
    }


def write_coco(
    path: PathLike, images: Iterable[CocoImage], category_ids: Mapping[str, CocoId]
) -> None:
    """Write a COCO file, one image at a time."""
    annotation_count = 0
    with atomic_text(path) as file, TemporaryFile("w+") as annotations:
        file.write('{"info": {}, "licenses": [], "images": [')
        for index, image in enumerate(images):
            height, width = image.shape
            fields = {"file_name": link_to(image.path, path), "height": height, "width": width}
            file.write(_format_item(index, {"id": image.image_id, **fields}))
            for annotation in _iter_annotations(image, category_ids):
                annotation = {"id": annotation_count + 1, **annotation}
                annotations.write(_format_item(annotation_count, annotation))
                annotation_count += 1
        file.write('\n], "annotations": [')
        annotations.seek(0)
        file.writelines(annotations)
        file.write('\n], "categories": [')
        for index, (name, category_id) in enumerate(category_ids.items()):
            file.write(_format_item(index, {"id": category_id, "name": name}))
        file.write("\n]}\n")


def write_coco_results(
    path: PathLike, images: Iterable[CocoImage], category_ids: Mapping[str, CocoId]
) -> None:
    """Write the list of scored masks that pycocotools' ``COCO.loadRes`` reads."""
    # Given a "bbox", loadRes would take the area of the box for that of the mask.
    fields = ("image_id", "category_id", "segmentation", "score")
    annotations = (each for image in images for each in _iter_annotations(image, category_ids))
    with atomic_text(path) as file:
        file.write("[")
        for index, annotation in enumerate(annotations):
            file.write(_format_item(index, {name: annotation[name] for name in fields}))
        file.write("\n]\n")


def _iter_annotations(
    image: CocoImage, category_ids: Mapping[str, CocoId]
) -> Iterator[dict[str, Any]]:
    for name, fields in image.annotations.items():
        yield {"image_id": image.image_id, "category_id": category_ids[name], **fields}


def _format_item(index: int, fields: dict[str, Any]) -> str:
    return (",\n" if index else "\n") + json.dumps(fields)


def labelme_text(
    photo: str,
    shape: Shape,
    masks: Mapping[str, NDArray[np.bool_] | None],
    *,
    predicted: bool = False,
    image_data: bytes | None = None,
) -> str:
    """Return a LabelMe file for the relative path `photo`. A class without a mask is a flag."""
    flags = {name: True for name, mask in masks.items() if mask is None}
    shapes = [
        {
            "label": BACKGROUND if is_hole else name,
            "points": points.tolist(),
            "group_id": group,
            "description": "",
            "shape_type": "polygon",
            "flags": {},
            "mask": None,
        }
        for group, (name, mask) in enumerate(masks.items(), 1)
        if mask is not None
        for points, is_hole in _polygons(mask)
    ]
    content = {
        "version": _LABELME_VERSION,
        "flags": flags,
        "shapes": shapes,
        "imagePath": photo,
        "imageData": None if image_data is None else base64.b64encode(image_data).decode(),
        "imageHeight": shape[0],
        "imageWidth": shape[1],
    }
    if predicted:
        content[PREDICTED] = "sksubrec"
    return json.dumps(content) + "\n"


def _polygons(mask: NDArray[np.bool_]) -> Iterator[tuple[NDArray[np.float64], bool]]:
    """The (x, y) vertices of each blob and hole, after those of whatever encloses it."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    window = np.pad(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    corner = np.array([columns[0], rows[0]]) - 1
    contours = measure.find_contours(window, 0.75, positive_orientation="high")
    areas = [y[:-1] @ x[1:] - x[:-1] @ y[1:] for y, x in map(np.transpose, contours)]
    for index in np.argsort(-np.abs(areas), kind="stable"):
        contour, is_hole = contours[index], bool(areas[index] < 0)
        # LabelMe fills the pixels under a polygon's edge, so the edge runs through the last pixels
        # of the blob or hole. At this level, each point is nearer to the blob's.
        points = contour.round()
        if is_hole:
            points += np.sign(contour - points)
        tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_SHARE * np.ptp(points, axis=0).max())
        fewer = measure.approximate_polygon(points, tolerance)
        yield (fewer if len(fewer) > 3 else points)[:-1, ::-1] + corner, is_hole
