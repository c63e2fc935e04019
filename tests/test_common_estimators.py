"""What each of the estimators promises, on the input that it gets inside a pipeline."""

import copy
import pickle
import pickletools
from dataclasses import fields, is_dataclass
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, estimator_checks, get_tags

import sksubrec
from sksubrec._core import step as step_module
from sksubrec._core.records import Record

STEPS = ["propose", "encode", "regress", "select", "classify", "pool"]
CHECKS = [
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_valid_tag_types",
]
BAD_PARAMETERS = {
    "propose": {"n_segments": [0, 2.5], "max_side": [8, None], "memory": [3], "n_jobs": [0]},
    "encode": {
        "n_atoms": [0, 2**16 + 1, 1.5],
        "coder": ["omp", None, ["lasso"]],
        "lasso_penalty": [-1, 0],
        "patch_sizes": [(), 16, (0,), (10,), (400,)],
        "step": [0, 1.5],
        "mirror_weight": [-0.1, 0.6, np.nan],
        "levels": [(), 2, (1, 0), (1.5,)],
        "max_side": [8],
        "color": ["no"],
    },
    "regress": {
        "regressor": ["forest"],
        "alpha": [0, "1", np.nan, np.inf],
        "n_candidates": [0],
        "n_mining_rounds": [-1],
        "layout": ["no"],
    },
    "select": {
        "entropy_weight": [-1, np.nan],
        "facility_cost": [-1, np.nan],
        "max_selected": [0],
        "entropy": ["shannon"],
        "temperature": [0, np.nan],
        "threshold": [0, 1.1, np.nan],
    },
    "classify": {
        "alpha": [0, np.nan],
        "sources": ["mask", [], ["cues"], ["sky"], None],
        "class_weight": ["even", {"fish": -1}],
    },
    "pool": {"region": ["box"]},
}


def unpack(value):
    """Records and their results as nested builtins and arrays, for comparison."""
    if isinstance(value, Record):
        return {name: unpack(result) for name, result in value.results.items()}
    if is_dataclass(value):
        return {field.name: unpack(getattr(value, field.name)) for field in fields(value)}
    return [unpack(item) for item in value] if isinstance(value, list) else value


def apply(step, X):
    return unpack(step.transform(X) if hasattr(step, "transform") else step.predict_proba(X))


def leaves(value):
    if isinstance(value, dict):
        value = list(value.items())
    return [x for item in value for x in leaves(item)] if type(value) in (list, tuple) else [value]


@pytest.fixture(scope="module")
def find_case(fitted_model, inputs):
    @cache
    def find(name):
        step = fitted_model("pooler" if name == "pool" else "default")[name]
        given = inputs["classify" if name == "pool" else name]
        return Bunch(step=step, expected=apply(step, given.test), **given)

    return find


@pytest.fixture(params=STEPS)
def case(request, find_case):
    """A fitted step, its training and test input, and its output for the latter."""
    return find_case(request.param)


@pytest.mark.parametrize("check", CHECKS)
def test_scikit_learns_checks_that_need_no_table_pass(case, check):
    getattr(estimator_checks, check)(type(case.step).__name__, type(case.step)())


def test_unfitted_step_raises_unless_it_learns_nothing(case):
    if get_tags(case.step).requires_fit:
        with pytest.raises(NotFittedError):
            apply(clone(case.step), case.test)
    else:
        assert_equal(apply(clone(case.step), case.test), case.expected)


def test_refit_forgets_the_earlier_fit_and_keeps_the_parameters(case, scenes):
    step = clone(case.step)
    parameters = copy.deepcopy(step.get_params())
    earlier = np.flatnonzero(scenes.y != scenes.y[0])[:4]
    step.fit([case.train[i] for i in earlier], scenes.y[earlier])
    assert step.fit(case.train, scenes.y) is step
    assert step.get_params() == parameters
    assert_equal(apply(step, case.test), case.expected)


def test_output_ignores_the_order_and_company_of_photos(case):
    for rows in ([8, 3, 5, 0, 1, 7, 2, 6, 4], [4], [2, 2, 6]):
        output = apply(case.step, [case.test[i] for i in rows])
        assert_equal(list(output), [case.expected[i] for i in rows])


def test_inputs_stay_unchanged_and_may_be_read_only(case, scenes):
    train, test = copy.deepcopy((case.train, case.test))
    for leaf in leaves(unpack(train + test)):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
    assert_equal(apply(clone(case.step).fit(train, scenes.y), test), case.expected)
    assert_equal(unpack(train + test), unpack(case.train + case.test))


def test_applying_a_step_leaves_its_state(case):
    before = copy.deepcopy(vars(case.step))
    apply(case.step, case.train[:2])
    assert_equal(vars(case.step), before)


def test_pickled_step_gives_the_same_output(case):
    assert_equal(apply(pickle.loads(pickle.dumps(case.step)), case.test), case.expected)


def test_pickle_names_the_public_class_and_otherwise_only_numpy(case):
    operations = pickletools.genops(pickle.dumps(case.step, protocol=3))
    names = {argument for code, argument, _ in operations if code.name == "GLOBAL"}
    assert {name for name in names if not name.startswith("numpy")} == {
        f"sksubrec {type(case.step).__name__}"
    }
    assert type(case.step).__name__ in sksubrec.__all__


def test_fitted_state_is_arrays_and_builtins(case):
    for leaf in leaves(vars(case.step)):
        assert type(leaf) in (np.ndarray, str, int, float, bool, type(None))
        assert getattr(leaf, "dtype", None) != np.dtype(object)


def test_newer_model_format_is_refused(case, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(step_module, "MODEL_FORMAT", step_module.MODEL_FORMAT + 1)
        saved = pickle.dumps(case.step)
    with pytest.raises(ValueError, match=f"{type(case.step).__name__}.*Upgrade sksubrec"):
        pickle.loads(saved)


@pytest.mark.parametrize("verbose", [True, False, None])
def test_progress_shows_off_a_terminal_only_when_asked_for(case, capsys, verbose):
    step = copy.copy(case.step).set_params(verbose=verbose)
    if "memory" in step.get_params():
        step.set_params(memory=None)
    apply(step, case.test[:2])
    printed = capsys.readouterr()
    assert not printed.out
    assert "2/2" in printed.err if verbose else not printed.err


def test_no_photos_are_refused(case):
    with pytest.raises(ValueError, match="empty"):
        clone(case.step).fit([], [])
    with pytest.raises(ValueError, match="empty"):
        apply(case.step, [])


@pytest.mark.parametrize(
    ("name", "given", "missing"),
    [
        ("regress", "propose", "SegmentProposer and SPMEncoder"),
        ("regress", "encode", "SPMEncoder"),
        ("select", "regress", "OverlapRegressorBank"),
        ("classify", "encode", "SPMEncoder"),
        ("pool", "propose", "SPMEncoder"),
    ],
)
def test_step_says_which_step_must_come_before_it(find_case, inputs, scenes, name, given, missing):
    step = find_case(name).step
    message = f"{type(step).__name__} needs the output of {missing}"
    with pytest.raises(ValueError, match=message):
        clone(step).fit(inputs[given].train, scenes.y)
    with pytest.raises(ValueError, match=message):
        apply(step, inputs[given].test)


@pytest.mark.parametrize("name", ["classify", "pool"])
def test_step_fitted_on_masks_asks_for_a_selector(find_case, inputs, name):
    with pytest.raises(ValueError, match="needs the output of SubmodularSegmentSelector"):
        apply(find_case(name).step, inputs["select"].test)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        (name, parameter, value)
        for name, parameters in BAD_PARAMETERS.items()
        for parameter, values in parameters.items()
        for value in values
    ],
    ids=str,
)
def test_bad_parameter_is_refused_by_name(find_case, scenes, name, parameter, value):
    case = find_case(name)
    step = clone(case.step).set_params(**{parameter: value})
    # A message may speak of one item of a sequence.
    with pytest.raises((ValueError, TypeError), match=parameter.removesuffix("s")):
        apply(step.fit(case.train, scenes.y), case.test)
