"""Bad input gives an error that names the photo and the cause, before the long work."""

import numpy as np
import pandas as pd
import pytest

from sksubrec import Sample, make_recognizer


@pytest.fixture(params=["default", "whole image"])
def kind(request):
    return request.param


@pytest.fixture(params=["missing", "empty", "truncated", "text", "nan", "channels first"])
def bad_photo(request, scenes, save_samples):
    """A photo that cannot be read, and a pattern for its name when it comes second in X."""
    pixels = scenes.X[0].image
    if request.param == "nan":
        return np.where(pixels > 200, np.nan, pixels), r"X\[1\].*NaN"
    if request.param == "channels first":
        return pixels.transpose(2, 0, 1), r"X\[1\].*channels"
    path = save_samples(scenes.X[:1])[0].image
    contents = {"empty": b"", "truncated": path.read_bytes()[:2000], "text": b"Not found"}
    if request.param == "missing":
        path.unlink()
    else:
        path.write_bytes(contents[request.param])
    return path, r"0\.png"


def test_unreadable_photo_is_named(make_model, fitted_model, scenes, kind, bad_photo):
    photo, name = bad_photo
    with pytest.raises((OSError, ValueError), match=name):
        make_model(kind).fit([scenes.X[0], photo], [0, 1])
    with pytest.raises((OSError, ValueError), match=name):
        fitted_model(kind).predict([scenes.X[0], photo])


@pytest.mark.parametrize("cause", ["shape", "missing", "values", "mapping"])
def test_bad_mask_is_named_before_any_proposal(make_model, scenes, calls, tmp_path, cause):
    image, mask = scenes.X[1].image, scenes.X[1].mask
    bad, message = {
        "shape": (mask.T, r"X\[1\] is 72 x 64.*64 x 72"),
        "missing": (tmp_path / "lost.png", r"lost\.png"),
        "values": (np.indices(mask.shape)[1] // 20, r"X\[1\]"),
        "mapping": ({0: mask}, r"X\[1\]"),
    }[cause]
    with pytest.raises((OSError, ValueError, TypeError), match=message):
        make_model(propose__memory=None).fit([scenes.X[0], Sample(image, bad)], [0, 1])
    assert not calls


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["cat"] * 3, "one class only, 'cat'"),
        ([0, 1], "3 photos but y has 2"),
        ([0.5, 1.5, 0.25], "continuous"),
        ([0, 1, np.nan], "NaN"),
        (["cat", "dog", None], "lacks some"),
        (["cat", "dog", np.nan], "NaN|lacks some"),
        (pd.Series(["cat", "dog", np.nan]), "NaN|lacks some"),
        (pd.Series(["cat", "dog", None], dtype="string"), "NaN|lacks some"),
        (np.array(["cat", 1, 1], object), "several types"),
        (np.zeros((3, 2, 2)), "one label for each photo"),
    ],
)
def test_bad_labels_are_refused_before_any_proposal(make_model, scenes, calls, y, message):
    with pytest.raises(ValueError, match=message):
        make_model(propose__memory=None).fit(scenes.X[:3], y)
    assert not calls


def test_missing_labels_are_refused(make_model, scenes, kind):
    with pytest.raises(ValueError, match="requires y"):
        make_model(kind).fit(scenes.X[:2])


def test_one_photo_in_place_of_a_list_is_refused(fitted_model, scenes, kind):
    for X in ("cat.jpg", scenes.X[0], scenes.X[0].image):
        with pytest.raises(ValueError, match="list of photos"):
            fitted_model(kind).predict(X)


def test_unknown_features_are_refused():
    with pytest.raises(ValueError, match="features must be one of 'sift'"):
        make_recognizer("hog")
