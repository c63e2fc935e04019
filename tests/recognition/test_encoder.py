import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less

from sksubrec import Sample, SPMEncoder
from sksubrec._core.segments import Segments


@pytest.fixture
def photos(scenes):
    return [sample.image for sample in scenes.X[:3]]


def make_encoder(**params):
    return SPMEncoder(**{"n_atoms": 16, "max_side": 72, "random_state": 0} | params)


def vectors(records):
    return np.vstack([np.hstack(record.encoding.pool_photo()) for record in records])


def test_fit_reads_neither_masks_nor_labels(photos, tmp_path):
    X = [Sample(photo, tmp_path / "nothing.png") for photo in photos]
    expected = vectors(make_encoder().fit_transform(photos))
    assert_array_equal(vectors(make_encoder().fit_transform(X, object())), expected)


@pytest.mark.parametrize(
    "params",
    [
        {"n_atoms": 1},
        {"n_atoms": 7},
        {"coder": "lasso"},
        {"coder": "lasso", "lasso_penalty": 100},
        {"patch_sizes": np.array([8, 400])},
        {"step": 500},
        {"whiten": False},
        {"levels": [3, 5]},
        {"soft_cells": False},
        {"mirror_weight": 0},
        {"color": False},
        {"residuals": False},
        {"max_side": 32},
    ],
    ids=str,
)
def test_each_setting_gives_other_finite_vectors(photos, params):
    changed = vectors(make_encoder(**params).fit_transform(photos[:1]))
    assert np.isfinite(changed).all()
    assert not np.array_equal(changed, vectors(make_encoder().fit_transform(photos[:1])))


def test_pooling_ignores_what_lies_far_outside_the_mask(photos):
    edited = photos[0].copy()
    edited[:, 56:] = photos[1][:, 56:]
    mask = np.zeros(edited.shape[:2], bool)
    mask[10:50, :24] = True
    encodings = [r.encoding for r in make_encoder().fit(photos).transform([photos[0], edited])]
    inside, outside = (
        [np.hstack(encoding.pool(Segments.from_mask(region))) for encoding in encodings]
        for region in (mask, ~mask)
    )
    assert_allclose(*inside, atol=0.01)
    assert not np.allclose(*outside, atol=0.01)


def test_histograms_are_not_negative_and_grow_with_the_segment(fitted_model, scenes):
    for kind in ("default", "paper"):
        (record,) = fitted_model(kind)[:2].transform(scenes.X_test[:1])
        proposals = record.proposals
        frame = proposals.with_members(np.ones_like(proposals.members[:1]))
        histograms = record.encoding.histograms(proposals)
        assert histograms.min() >= 0
        assert histograms.any()
        assert (histograms <= record.encoding.histograms(frame)).all()


@pytest.mark.parametrize("whiten", [False, True])
def test_even_mirror_weight_makes_every_cue_nearly_blind_to_mirroring(photos, whiten):
    def distances(mirror_weight):
        encoder = make_encoder(mirror_weight=mirror_weight, whiten=whiten)
        by_width = []
        # Each cue's grid of patches is its own mirror image at one of these widths.
        for width in (70, 71, 72):
            photo = photos[0][:, :width]
            encoder.set_params(max_side=width).fit(photos)
            records = encoder.transform([photo, photo[:, ::-1]])
            blocks = zip(*(record.encoding.pool_photo() for record in records), strict=True)
            by_width.append([np.linalg.norm(a - b) for a, b in blocks])
        return np.min(by_width, axis=0)

    assert_array_less(distances(0.5), 0.3 * distances(0))
