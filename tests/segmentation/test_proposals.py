import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage.measure import label

from sksubrec.datasets import make_scenes
from sksubrec.segmentation import load_proposal_model, propose_segments

SHAPES = [(1, 1), (1, 2), (2, 1), (3, 3), (8, 8), (1, 400), (20, 5000), (5000, 20), (61, 47)]
FIELDS = ["superpixels", "members", "objectness", "prominence", "properties"]


def paint(kind, shape):
    rng = np.random.default_rng(0)
    if kind == "noise":
        return rng.integers(0, 256, (*shape, 3), dtype=np.uint8)
    if kind == "extremes":
        return 255 * rng.integers(0, 2, (*shape, 3), dtype=np.uint8)
    if kind == "chequers":
        return (np.indices(shape).sum(axis=0) % 2 * 255).astype(np.uint8)
    return np.full((*shape, 3), {"black": 0, "white": 255}[kind], np.uint8)


def blocks(shape, *boxes):
    """Coloured boxes on a grainy ground, and the mask of each."""
    photo = np.full((*shape, 3), (90, 130, 100), np.uint8)
    masks = np.zeros((len(boxes), *shape), bool)
    for mask, box, color in zip(masks, boxes, [(200, 40, 40), (30, 40, 190)], strict=False):
        mask[box] = True
        photo[box] = color
    return photo + paint("noise", shape) % 16, masks


def assert_valid(proposals, shape):
    members, n = proposals.members, len(proposals)
    assert 1 <= n <= 100
    assert proposals.photo_shape == shape
    assert proposals.superpixels.dtype == np.uint16
    assert members.dtype == bool
    assert members.flags.c_contiguous
    assert members.any(axis=1).all()
    assert len(np.unique(members, axis=0)) == n
    assert_array_equal(np.unique(proposals.superpixels), np.arange(members.shape[1]))
    assert label(proposals.superpixels, background=-1, connectivity=1).max() == members.shape[1]
    for scores in (proposals.objectness, proposals.prominence):
        assert (scores.shape, scores.dtype) == ((n,), np.float32)
        assert ((scores >= 0) & (scores <= 1)).all()
    assert (len(proposals.properties), proposals.properties.dtype) == (n, np.float32)
    assert np.isfinite(proposals.properties).all()


@pytest.fixture(scope="module")
def scenes():
    return make_scenes(10, n_classes=10, random_state=0).data


@pytest.mark.parametrize("kind", ["black", "white", "noise", "extremes", "chequers"])
@pytest.mark.parametrize("shape", SHAPES)
def test_degenerate_photos_give_valid_proposals(kind, shape):
    assert_valid(propose_segments(paint(kind, shape)), shape)


@pytest.mark.parametrize("seed", range(12))
def test_random_mosaics_give_valid_proposals(seed):
    rng = np.random.default_rng(seed)
    tiles = rng.integers(0, 256, (*rng.integers(1, 6, 2), 3), dtype=np.uint8)
    photo = tiles.repeat(rng.integers(1, 30), axis=0).repeat(rng.integers(1, 30), axis=1)
    max_side = int(rng.integers(32, 100))
    proposals = propose_segments(photo, max_side=max_side)
    assert_valid(proposals, photo.shape[:2])
    assert max(proposals.superpixels.shape) <= max_side


def test_objects_on_clutter_are_found_and_prominent(scenes):
    found = [propose_segments(scene.image) for scene in scenes]
    overlaps = [each.overlaps(scene.mask) for each, scene in zip(found, scenes, strict=True)]
    assert min(map(max, overlaps)) > 0.9
    top = [each[p.prominence.argmax()] for each, p in zip(overlaps, found, strict=True)]
    assert np.mean(top) > 0.7


def test_a_small_object_in_a_corner_is_found_but_not_prominent():
    photo, (large, small) = blocks((150, 200), np.s_[40:120, 60:150], np.s_[8:28, 8:30])
    proposals = propose_segments(photo)
    assert proposals.overlaps(small).max() > 0.9
    assert proposals.overlaps(large)[proposals.prominence.argmax()] > 0.9


@pytest.mark.parametrize("box", [np.s_[:, :], np.s_[3:-3, 3:-3], np.s_[10:, 8:]])
def test_an_object_that_fills_the_frame_is_found(box):
    photo, (mask,) = blocks((120, 160), box)
    assert propose_segments(photo).overlaps(mask).max() > 0.95


def test_a_file_and_its_pixels_give_the_same_result(scenes, tmp_path):
    Image.fromarray(scenes[0].image).save(tmp_path / "photo.png")
    first, second = propose_segments(scenes[0].image), propose_segments(tmp_path / "photo.png")
    for field in FIELDS:
        assert_array_equal(getattr(first, field), getattr(second, field))


def test_fewer_proposals_are_the_start_of_more(scenes):
    few, many = propose_segments(scenes[0].image, 7), propose_segments(scenes[0].image, 10**6)
    assert len(few) == 7
    assert len(many) > 100
    assert_array_equal(few.members, many.members[:7])


def test_a_given_model_is_used_and_leaves_the_shipped_one_alone(scenes):
    model = load_proposal_model()
    model["ranker.bias2"] -= 100
    assert propose_segments(scenes[0].image, model=model).objectness.max() < 1e-3
    assert propose_segments(scenes[0].image).objectness.max() > 0.5


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [("n_segments", 0, ValueError), ("n_segments", 2.5, TypeError), ("max_side", 0, ValueError)],
)
def test_bad_counts_are_refused_by_name(name, value, error):
    with pytest.raises(error, match=name):
        propose_segments(paint("black", (8, 8)), **{name: value})
