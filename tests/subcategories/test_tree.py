import numpy as np
import pytest

from sksubrec._core.images import read_photo
from sksubrec.datasets import make_carts
from sksubrec.segmentation import load_proposal_model
from sksubrec.subcategories._tree import build_tree, nest

RNG = np.random.default_rng(0)
PHOTOS = {
    "cart": make_carts(1, random_state=0).data[0].image,
    "blank": np.zeros((40, 60, 3), np.uint8),
    "tiny": RNG.integers(256, size=(8, 8, 3), dtype=np.uint8),
    "strip": RNG.integers(256, size=(20, 5000, 3), dtype=np.uint8),
    "noise": RNG.integers(256, size=(90, 70, 3), dtype=np.uint8),
}


def grow(photo):
    return build_tree(read_photo(photo, 300), load_proposal_model())


@pytest.mark.parametrize("name", PHOTOS)
def test_regions_nest_exactly_as_the_parents_say(name):
    tree = grow(PHOTOS[name])
    members = tree.regions.members
    assert members[0].all()
    assert members.any(axis=1).all()
    for region, own in enumerate(members):
        later = np.arange(region + 1, len(tree))
        below = tree.descendants(region)
        assert later[(members[later] & own).any(axis=1)].tolist() == below.tolist()
        assert not (members[below] & ~own).any()
        assert (members[below].sum(axis=1) < own.sum()).all()
    assert np.allclose(tree.areas, members @ tree.regions.areas / tree.regions.superpixels.size)
    assert np.isfinite(np.column_stack([tree.frames, tree.properties, tree.salience])).all()


def test_an_object_and_its_part_are_regions_one_above_the_other(carts):
    for sample, parts in zip(carts.test.data[:4], carts.test.parts, strict=False):
        tree = grow(sample)
        whole, load = (tree.regions.overlaps(mask) for mask in (sample.mask, parts["load"]))
        assert min(whole.max(), load.max(), whole[tree.salience.argmax()]) > 0.9
        assert load.argmax() in tree.descendants(whole.argmax())
        centre = np.argwhere(parts["load"]).mean(axis=0) - 80
        assert np.allclose(tree.frames[load.argmax(), :2], centre, atol=2)


def test_nest_orders_sets_and_drops_empty_and_repeated_ones():
    rows = ["00010", "11100", "00000", "11111", "01000", "00011", "11100"]
    members, parents = nest(np.array([[bit == "1" for bit in row] for row in rows]))
    ordered = ["".join(map(str, row)) for row in members.astype(int)]
    assert ordered == ["11111", "11100", "01000", "00011", "00010"]
    assert parents.tolist() == [-1, 0, 1, 0, 3]


def test_carts_are_repeatable_and_their_parts_tile_the_mask():
    carts, again = (make_carts(6, size=64, random_state=3) for _ in range(2))
    assert np.unique(carts.target, return_counts=True)[1].tolist() == [2, 2, 2]
    for sample, same, parts in zip(carts.data, again.data, carts.parts, strict=True):
        assert np.array_equal(sample.image, same.image)
        assert np.array_equal(np.sum(list(parts.values()), axis=0), sample.mask)
        assert all(mask.any() for mask in parts.values())
