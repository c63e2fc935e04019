import numpy as np
import pytest
from sklearn.utils import Bunch

from sksubrec import make_subcategory_recognizer
from sksubrec._core.arrays import unit_rows
from sksubrec.datasets import make_carts
from sksubrec.subcategories._matching import DescribedTree


@pytest.fixture(scope="session")
def carts():
    return Bunch(train=make_carts(30, random_state=0), test=make_carts(12, random_state=1))


@pytest.fixture(scope="session")
def cart_model(carts):
    """The default pipeline, fitted without masks. Copy it before changing it."""
    photos = [sample.image for sample in carts.train.data]
    return make_subcategory_recognizer().fit(photos, carts.train.target)


@pytest.fixture(scope="session")
def make_small():
    """Build a pipeline for the small `scenes`."""

    def make(memory=None, **params):
        model = make_subcategory_recognizer(memory=memory)
        model["encode"].set_params(n_clusters=4, n_atoms=32, n_components=24, max_side=72)
        return model.set_params(**params)

    return make


@pytest.fixture(scope="session")
def small(make_small, scenes):
    return make_small().fit(scenes.X, scenes.y)


@pytest.fixture(scope="session")
def make_tree():
    """A tree without pixels, from its parents in preorder and its descriptors."""

    def make(parents, descriptors, frames=None):
        n = len(parents)
        areas = np.ones(n, np.float32)
        for region in range(1, n):
            areas[region] = areas[parents[region]] / 2
        frames = np.ones((n, 3)) if frames is None else frames
        descriptors = unit_rows(np.array(descriptors, np.float32))
        parents = np.array(parents, np.int32)
        return DescribedTree(
            None, parents, areas, frames.astype("f"), None, 0 * areas, None, descriptors
        )

    return make
