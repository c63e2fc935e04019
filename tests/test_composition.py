"""The steps inside and around scikit-learn's other tools."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sksubrec import recognize
from sksubrec.metrics import mask_iou_scorer


def test_a_search_inside_the_pipeline_keeps_its_masks(make_model, fitted, scenes):
    model = make_model()
    search = GridSearchCV(model[3:], {"select__facility_cost": [2.0]}, cv=2)
    nested = make_pipeline(model[:3], search).fit(scenes.X, scenes.y)
    assert mask_iou_scorer(nested, scenes.X_test) == mask_iou_scorer(fitted, scenes.X_test)


def test_a_frozen_pipeline_recognises_as_the_pipeline_does(fitted, scenes):
    frozen, plain = (next(recognize(m, scenes.X_test)) for m in (FrozenEstimator(fitted), fitted))
    assert_array_equal(frozen.mask, plain.mask)


def test_a_hidden_selector_is_an_error_and_not_a_whole_frame(make_model, scenes):
    model = make_model()
    nested = make_pipeline(model[:3], CalibratedClassifierCV(model[3:], cv=2))
    with pytest.raises(ValueError, match="selector is inside a CalibratedClassifierCV"):
        recognize(nested.fit(scenes.X, scenes.y), scenes.X_test)


def test_routed_weights_reach_the_score_of_a_search(make_model, scenes):
    search = GridSearchCV(make_model(), {"select__facility_cost": [2]}, cv=2, error_score="raise")
    with config_context(enable_metadata_routing=True):
        search.fit(scenes.X, scenes.y, sample_weight=1.0 + (scenes.y == scenes.y[0]))
    assert search.best_score_ > 0.5


def test_set_output_makes_the_pooled_matrix_a_named_frame(make_model, scenes):
    pooling = make_model("pooler")[:-1].set_output(transform="pandas")
    frame = pooling.fit_transform(scenes.X, scenes.y)
    assert isinstance(frame, pd.DataFrame)
    assert_array_equal(frame.columns, pooling.get_feature_names_out())


def test_fit_takes_a_generator(make_model, fitted, scenes, outcome):
    model = make_model().fit(iter(scenes.X), scenes.y)
    assert_array_equal(outcome(model, scenes.X_test), outcome(fitted, scenes.X_test))


def test_codebooks_refuse_settings_that_changed_after_the_fit(fitted, scenes):
    encoder = clone(fitted["encode"]).fit(scenes.X).set_params(patch_sizes=(8,))
    with pytest.raises(ValueError, match=r"patch_sizes=\[16, 24\]. Fit again"):
        encoder.transform(scenes.X_test)
