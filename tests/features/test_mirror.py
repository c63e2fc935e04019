import numpy as np
import pytest

from sksubrec import SPMEncoder
from sksubrec._core.segments import Segments
from sksubrec.datasets import make_scenes
from sksubrec.features import dense_sift
from sksubrec.features._cues import Cue, learn_cue
from sksubrec.features._mirror import mirror_order
from sksubrec.features._outline import describe_outlines
from sksubrec.recognition._encoding import encode

MIRROR_ORDER = mirror_order((4, 4, 8), directions=True)


def cosines(first, second):
    return np.array(
        [
            a[0] @ b[0] / np.linalg.norm(a) / np.linalg.norm(b)
            for a, b in zip(first, second, strict=True)
        ]
    )


@pytest.mark.parametrize("whiten", [True, False])
def test_a_photo_resembles_its_mirror_more_as_the_blend_grows(whiten):
    photos = [scene.image for scene in make_scenes(3, size=132, random_state=0).data]

    def likeness(weight):
        encoder = SPMEncoder(64, whiten=whiten, mirror_weight=weight, random_state=0).fit(photos)
        pair = encoder.transform([photos[0], photos[0][:, ::-1]])
        return cosines(*(record.encoding.pool_photo() for record in pair))

    none, default, full = likeness(0), likeness(0.25), likeness(0.5)
    assert (none < default).all()
    assert (default < full).all()


@pytest.mark.parametrize("n_whitened", [None, 64])
def test_a_full_blend_gives_mirrored_descriptors_the_same_vectors(n_whitened):
    photo = make_scenes(1, size=130, random_state=0).data[0].image
    positions, descriptors = dense_sift(photo[..., 0], root=True)
    flipped = np.column_stack([positions[:, 0], 130 - positions[:, 1]])
    order = np.lexsort(flipped.T[::-1])
    sides = iter([(positions, descriptors), (flipped[order], descriptors[order][:, MIRROR_ORDER])])
    cue = Cue(
        lambda pixels: [next(sides)],
        MIRROR_ORDER,
        n_atoms=32,
        levels=(1, 3),
        weight=1.0,
        mirror_weight=0.5,
        n_whitened=n_whitened,
        residuals=True,
    )
    codebooks = {"sift": learn_cue(cue, descriptors, np.random.RandomState(0))}
    first, second = (encode(photo, {"sift": cue}, codebooks).pool_photo() for _ in range(2))
    assert (cosines(first, second) > 0.999).all()


def test_an_outline_is_nearer_to_its_mirror_than_to_its_upside_down_copy():
    flag = np.tri(48, dtype=bool)
    original, mirrored, inverted = (
        describe_outlines(Segments.from_mask(mask))[0] for mask in (flag, flag[:, ::-1], flag[::-1])
    )
    assert original @ inverted + 0.2 < original @ mirrored < 0.9
