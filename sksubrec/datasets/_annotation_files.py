"""Finding and loading the COCO or LabelMe annotations in a directory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from sksubrec.datasets._annotations import read_json
from sksubrec.datasets._coco import is_coco, read_coco
from sksubrec.datasets._files import COCO_FILE, RUN_STATE
from sksubrec.datasets._inventory import PREDICT_OUTPUTS, Inventory
from sksubrec.datasets._labelme import check_has_objects, is_labelme, list_json_files, read_labelme
from sksubrec.datasets._merge import ImageSource, merge_annotations


@dataclass(frozen=True)
class AnnotationFormat:
    """The name of a format, its first file, and its parsed content."""

    name: str
    file: Path
    content: Any


def find_annotation_format(
    root: Path, source: ImageSource, inventory: Inventory
) -> AnnotationFormat | None:
    """Return LabelMe if `root` or the masks have such a file, else the only COCO file, if any."""
    coco, errors = list[AnnotationFormat](), {}
    for file in list_json_files(root, source, inventory):
        try:
            content = read_json(file)
        except ValueError as error:
            errors[file] = f"{error} If it is no annotation, remove it."
            continue
        if is_labelme(content):
            return AnnotationFormat("LabelMe", file, content)
        if is_coco(content):
            coco.append(AnnotationFormat("COCO", file, None if coco else content))
    if len(coco) > 1:
        is_roboflow = coco[0].file.name == "_annotations.coco.json"
        raise ValueError(
            f"{root} contains several COCO files{' (Roboflow splits)' if is_roboflow else ''}, "
            f"such as {coco[0].file} and {coco[1].file}. Pass one of them."
        )
    # A damaged file may be the annotations, without which directories would pass for classes.
    for file, message in errors.items():
        if not coco and source.mask_root is None:
            raise ValueError(message)
        if not coco:
            inventory.report(message, file)
    return coco[0] if coco else None


def has_readable_format(file: Path) -> bool:
    """Return whether a JSON file is COCO or LabelMe."""
    try:
        content = read_json(file)
    except ValueError:
        return False
    return is_labelme(content) or is_coco(content)


def load_annotated(
    found: AnnotationFormat, root: Path, source: ImageSource, inventory: Inventory
) -> Bunch:
    """Load the annotations in `root`, and add what `source` has for the other images."""
    if (root / RUN_STATE).is_dir():
        inventory.skip(PREDICT_OUTPUTS, [root / COCO_FILE])
    if found.name == "COCO":
        photos = None if source.root == root else source.root
        annotations = read_coco(found.file, found.content, photos, inventory)
    else:
        annotations = read_labelme(list_json_files(root, source, inventory), source.root, inventory)
        if source.mask_root is None:
            check_has_objects(annotations, root)
    return merge_annotations(annotations, source, inventory)
