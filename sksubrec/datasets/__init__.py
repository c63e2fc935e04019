"""Loaders and writers of photos and masks on disk, and generated scenes."""

from sksubrec.datasets._caltech101 import load_caltech101
from sksubrec.datasets._carts import make_carts
from sksubrec.datasets._classes import as_presence, select_classes
from sksubrec.datasets._coco import load_coco
from sksubrec.datasets._detect import load_dataset
from sksubrec.datasets._ethz import load_ethz
from sksubrec.datasets._export import save_coco, save_labelme
from sksubrec.datasets._fetch import fetch_caltech101
from sksubrec.datasets._folder import load_folder
from sksubrec.datasets._labelme import load_labelme
from sksubrec.datasets._scenes import make_scenes
from sksubrec.datasets._voc import load_voc

__all__ = [
    "as_presence",
    "fetch_caltech101",
    "load_caltech101",
    "load_coco",
    "load_dataset",
    "load_ethz",
    "load_folder",
    "load_labelme",
    "load_voc",
    "make_carts",
    "make_scenes",
    "save_coco",
    "save_labelme",
    "select_classes",
]
