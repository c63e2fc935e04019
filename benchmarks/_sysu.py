"""SYSU-Shapes (Lin, Wang, Yang and Lai) in its original layout."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from skimage.draw import polygon2mask
from sklearn.utils import Bunch

from sksubrec import Sample
from sksubrec._core.images import photo_shape
from sksubrec._core.masks import LazyMask, Mask


@dataclass(frozen=True)
class _Outlines(LazyMask):
    photo: Path
    annotation: Path

    def draw(self) -> Mask:
        shape = photo_shape(self.photo)
        polygons = [
            item["obj_contour"][::-1].T + item["box_coord"].ravel()[[0, 2]].astype(float) - 1
            for item in loadmat(self.annotation)["object"].ravel()
        ]
        return Mask(np.any([polygon2mask(shape, points) for points in polygons], axis=0))


def load_sysu(root: Path) -> Bunch:
    """With presence/absence labels. A photo's one mask is the union of its outlines."""
    annotations = sorted(root.glob("*/annotations/*.mat"))
    photos = [path.parents[1] / "images" / f"{path.stem}.jpg" for path in annotations]
    labels = np.array([path.parents[1].name for path in annotations])
    return Bunch(
        data=[Sample(pair[0], _Outlines(*pair)) for pair in zip(photos, annotations, strict=True)],
        target=(labels[:, None] == np.unique(labels)).astype(int),
        target_names=np.unique(labels),
    )
