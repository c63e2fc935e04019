"""The allow-list of load_model. A payload only creates a marker directory in tmp_path."""

import copyreg
import io
import os
import pickle
import sys
import tracemalloc
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as numpy_strategies
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import ensemble, linear_model, model_selection, naive_bayes, neighbors, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

from sksubrec import PretrainedEncoder, RidgeMaskClassifier, SPMEncoder
from sksubrec._fitted import fitted_steps
from sksubrec.metrics import mask_iou_scorer
from sksubrec.workflow import load_model, save_model
from sksubrec.workflow._fingerprint import compute_fingerprint
from sksubrec.workflow._reconstructors import DisallowedContentError
from sksubrec.workflow._unpickler import load_restricted

COMPRESSORS = [0, "zlib", "gzip", "bz2", "lzma", "xz", *(["lz4"] if find_spec("lz4") else [])]
SAVED_MODELS = sorted(Path(__file__).parents[1].glob("saved_models/*/*.joblib"))
FEATURES = np.random.default_rng(0).random((24, 4))


class Call:
    """Pickles as a call of `function`, followed by BUILD if there is a `state`."""

    def __init__(self, function, *arguments, state=None):
        self.reduction = function, arguments, state

    def __reduce__(self):
        return self.reduction


class CustomClassifier(LogisticRegression):
    pass


def dump_bytes(value, **options):
    joblib.dump(value, file := io.BytesIO(), **options)
    return file.getvalue()


def round_trip(value, **options):
    return load_restricted(io.BytesIO(dump_bytes(value, **options)))


def encode_global(module, name):
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def encode_value(value):
    return pickle.dumps(value, 2)[2:-1]


@pytest.fixture
def marker(tmp_path):
    path = tmp_path / "marker"
    yield path
    assert not path.exists()


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize("container", ["none", "object array", "masked array", "structured array"])
def test_disallowed_call_is_rejected_before_it_runs(tmp_path, marker, compress, container):
    payload = Call(os.mkdir, str(marker))
    content = {
        "none": payload,
        "object array": np.array([payload]),
        "masked array": np.ma.array([payload]),
        "structured array": np.array([(1, payload)], "i4,O"),
    }[container]
    joblib.dump(content, tmp_path / "model", compress=compress)
    with pytest.raises(ValueError, match=r"model contains \w+\.mkdir.*trusted=True.*--trust-model"):
        load_model(tmp_path / "model")


OPCODE_PAYLOADS = {
    "dotted name": lambda path: (
        encode_global("sksubrec.workflow._models", "os.mkdir") + encode_value((path,)) + b"R"
    ),
    "attribute of an allowed class": lambda path: encode_global("sksubrec", "SPMEncoder.fit"),
    "import of an allowed module": lambda path: encode_global("sklearn.pipeline", "check_memory"),
    "INST": lambda path: b"(" + encode_value(path) + b"ios\nmkdir\n",
    "OBJ": lambda path: b"(" + encode_global("joblib.memory", "Memory") + encode_value(path) + b"o",
    "Memory": lambda path: encode_value(Call(joblib.Memory, path)),
    "memmap": lambda path: encode_value(Call(np.memmap, path, "u1", "w+", 0, 1)),
    "ndarray": lambda path: encode_value(Call(np.ndarray, 1, "O")),
    "getattr": lambda path: encode_value(Call(getattr, Path(path), "mkdir")),
    "scorer call": lambda path: encode_value(Call(mask_iou_scorer, None, [path])),
    "BUILD on a class": lambda path: (
        encode_global("sksubrec", "SPMEncoder") + encode_value((None, {"marker": 1})) + b"b"
    ),
    "BUILD on a function": lambda path: (
        encode_value(mask_iou_scorer) + encode_value({"marker": 1}) + b"b"
    ),
    "second BUILD": lambda path: encode_value(np.dtype("f8")) + encode_value({}) + b"b",
    "BUILD on an array": lambda path: pickle.dumps(np.zeros(1), 5)[11:-1] + b")b",
    "slot state": lambda path: (
        encode_value(model_selection.KFold) + b")\x81" + encode_value((None, {"split": 1})) + b"b"
    ),
    "APPEND": lambda path: encode_value(Bunch(append=f1_score)) + b"Na",
    "APPENDS": lambda path: encode_value(Bunch(extend=f1_score)) + b"(Ne",
    "ADDITEMS": lambda path: encode_value(Bunch(add=f1_score)) + b"(N\x90",
    "SETITEM": lambda path: encode_value(np.zeros(1)) + b"K\x00K\x01s",
}


@pytest.mark.parametrize("name", OPCODE_PAYLOADS)
def test_indirect_use_of_a_global_is_rejected(marker, name):
    content = b"\x80\x04" + OPCODE_PAYLOADS[name](str(marker)) + b"."
    with pytest.raises(DisallowedContentError):
        load_restricted(io.BytesIO(content))
    assert not hasattr(SPMEncoder, "marker")
    assert not hasattr(mask_iou_scorer, "marker")


def test_disallowed_module_is_not_imported(tmp_path, marker, monkeypatch):
    (tmp_path / "payload_module.py").write_text(f"import os; os.mkdir({str(marker)!r})")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(DisallowedContentError, match=r"payload_module\.Model"):
        load_restricted(io.BytesIO(encode_global("payload_module", "Model") + b"."))
    assert "payload_module" not in sys.modules


def test_cached_extension_code_is_rejected(marker):
    extension = os.mkdir.__module__, "mkdir", 240
    copyreg.add_extension(*extension)
    try:
        assert pickle.loads(pickle.dumps(os.mkdir)) is os.mkdir
        with pytest.raises(DisallowedContentError, match="extension code 240"):
            round_trip(Call(os.mkdir, str(marker)))
    finally:
        copyreg.remove_extension(*extension)


@pytest.mark.parametrize(
    "content", [b"ZF0x10", encode_global("joblib.numpy_pickle_compat", "NDArrayWrapper") + b"."]
)
def test_legacy_joblib_formats_are_rejected(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=r"is not a model|NDArrayWrapper"):
        load_model(tmp_path / "model")


def test_text_file_is_not_reported_as_an_untrusted_model(tmp_path):
    (tmp_path / "labels.csv").write_text("class,image\ncat,1.png\n")
    with pytest.raises(ValueError, match="is not a model"):
        load_model(tmp_path / "labels.csv")


def test_source_code_in_a_distribution_is_not_executed(marker):
    distribution = stats.loguniform(1, 4)
    distribution.dist._parse_arg_template += f"\nimport os; os.mkdir({str(marker)!r})"
    assert round_trip(distribution).median() == pytest.approx(2)


def test_dtype_flags_cannot_turn_bytes_into_objects():
    dtype = Call(np.dtype, "O8", False, True, state=(3, "|", None, None, None, -1, -1, 0))
    assert round_trip(dtype).hasobject
    with pytest.raises(DisallowedContentError, match="raw bytes"):
        round_trip(Call(np.float64().__reduce__()[0], dtype, bytes(8)))


@pytest.mark.parametrize("name", ["predict", "_execution", "__reduce_ex__", "set_score_request"])
def test_attribute_cannot_shadow_a_method(name):
    content = encode_value(RidgeMaskClassifier) + b")\x81" + encode_value({name: f1_score}) + b"b."
    with pytest.raises(DisallowedContentError, match=f"replaces RidgeMaskClassifier.{name}"):
        load_restricted(io.BytesIO(content))


def test_state_cannot_select_a_method_or_provide_a_writable_path(marker):
    stacking = ensemble.StackingClassifier([])
    stacking.estimators_, stacking.stack_method_ = [marker], ["write_bytes"]
    with pytest.raises(DisallowedContentError, match="write_bytes"):
        round_trip(stacking)
    assert type(round_trip(marker)) is PurePosixPath


def test_path_of_pretrained_weights_keeps_the_fingerprint(tmp_path):
    encoder = PretrainedEncoder(tmp_path)
    assert compute_fingerprint([round_trip(encoder)], []) == compute_fingerprint([encoder], [])


@pytest.mark.parametrize(
    "content",
    [
        pickle.BYTEARRAY8 + (2**28).to_bytes(8, "little"),
        encode_value(Call(bytearray, 2**28)),
        encode_value(Call(set, range(2**22))),
        encode_value(
            Call(*(np.zeros(1).__reduce__()[:1]), state=(1, (2**26,), np.dtype("O"), False, []))
        ),
    ],
    ids=["BYTEARRAY8", "bytearray", "set", "object array"],
)
def test_declared_size_is_not_allocated(content):
    tracemalloc.start()
    try:
        with pytest.raises((EOFError, pickle.UnpicklingError)):
            load_restricted(io.BytesIO(content + b"."))
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("memory_type", [str, Path, joblib.Memory])
def test_cache_directory_is_used_only_if_trusted(fitted_model, scenes, tmp_path, memory_type):
    model = deepcopy(fitted_model("whole image"))
    model.set_params(memory=str(tmp_path), encode__memory=memory_type(tmp_path / "cache"))
    expected = model.predict_proba(scenes.X_test[:1])
    save_model(model, tmp_path / "model")
    entries = list(tmp_path.rglob("*.pkl"))
    assert entries
    for entry in entries:
        entry.write_bytes(pickle.dumps(Call(os.mkdir, str(tmp_path / "marker"))))
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(scenes.X_test[:1]), expected)
    assert (loaded.memory, loaded["encode"].memory) == (None, None)
    assert not (tmp_path / "marker").exists()
    assert isinstance(load_model(tmp_path / "model", trusted=True)["encode"].memory, memory_type)


def test_parameter_grid_cannot_restore_a_cache_directory():
    search = model_selection.GridSearchCV(None, [{"encode__memory": ["cache"], "C": [1]}])
    assert round_trip(search).param_grid == [{"encode__memory": [None], "C": [1]}]


def test_custom_class_loads_only_if_trusted(fitted_model, tmp_path):
    classifier = CustomClassifier().fit(FEATURES, np.arange(24) % 2)
    model = Pipeline([*fitted_model("whole image").steps[:1], ("classify", classifier)])
    save_model(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"contains .*\.CustomClassifier, .*trusted=True"):
        load_model(tmp_path / "model")
    assert isinstance(load_model(tmp_path / "model", trusted=True)[-1], CustomClassifier)


@pytest.mark.parametrize(
    "options",
    [*({"compress": name} for name in COMPRESSORS), *({"protocol": n} for n in (2, 3, 4))],
    ids=str,
)
def test_every_joblib_encoding_loads(options):
    value = [np.array([{1}, b"", None]), np.eye(3)[::2], np.str_(""), np.random.RandomState(0)]
    objects, matrix, text, random_state = round_trip(value, **options)
    assert (objects.tolist(), text) == ([{1}, b"", None], "")
    assert_array_equal(matrix, value[1])
    assert random_state.rand() == value[3].rand()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    numpy_strategies.arrays(
        numpy_strategies.floating_dtypes()
        | numpy_strategies.integer_dtypes()
        | numpy_strategies.boolean_dtypes()
        | numpy_strategies.unicode_string_dtypes()
        | numpy_strategies.array_dtypes(numpy_strategies.integer_dtypes(), allow_subarrays=True),
        numpy_strategies.array_shapes(min_dims=0, min_side=0, max_side=3),
    )
)
def test_arrays_load_with_their_values_and_layout(array):
    for original in (array, array.T, np.moveaxis(array, 0, -1) if array.ndim else array):
        for content in (dump_bytes(original), pickle.dumps(original), pickle.dumps(original, 4)):
            loaded, expected = (
                load_restricted(io.BytesIO(content)),
                joblib.load(io.BytesIO(content)),
            )
            assert_array_equal(loaded, original)
            assert loaded.flags.f_contiguous == expected.flags.f_contiguous
            assert loaded.flags.writeable
            if original.dtype.isnative:
                assert joblib.hash(loaded) == joblib.hash(expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", SAVED_MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_model_has_the_fingerprint_that_joblib_gives(path):
    steps, expected_steps = (fitted_steps(load(path)) for load in (load_model, joblib.load))
    assert compute_fingerprint(steps, []) == compute_fingerprint(expected_steps, [])


def test_truncated_array_is_rejected():
    with pytest.raises(EOFError):
        load_restricted(io.BytesIO(dump_bytes(np.zeros(100))[:-50]))


def test_memory_mapped_arrays_load(tmp_path):
    joblib.dump(FEATURES, tmp_path / "array")
    assert_array_equal(round_trip(joblib.load(tmp_path / "array", mmap_mode="r")), FEATURES)


@pytest.mark.parametrize("labels", ["object", "category", "string"])
def test_search_over_a_recognizer_loads(make_model, scenes, tmp_path, labels):
    model = make_model("whole image", encode__random_state=np.random.RandomState(0))
    y = pd.Series(scenes.y[:6], dtype=labels)
    grid = {"classify__class_weight": [dict.fromkeys(np.unique(scenes.y), 2)]}
    scoring = {"accuracy": "accuracy"}
    cv = [(np.arange(6), np.arange(2))]
    search = model_selection.GridSearchCV(model, grid, scoring=scoring, refit="accuracy", cv=cv)
    search.fit(scenes.X[:6], y).scoring["iou"] = mask_iou_scorer
    save_model(FrozenEstimator(search), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.predict(scenes.X_test[:2]), search.predict(scenes.X_test[:2]))
    assert loaded.scoring["iou"] is mask_iou_scorer
    (expected,) = grid.values()
    assert loaded.cv_results_["param_classify__class_weight"].tolist() == expected


SKLEARN_MODELS = [
    make_pipeline(StandardScaler(), PCA(2), LogisticRegression(class_weight={0: 2})),
    linear_model.SGDClassifier("log_loss"),
    linear_model.SGDClassifier("modified_huber"),
    *(CalibratedClassifierCV(svm.SVC(), method=name, cv=2) for name in ("isotonic", "temperature")),
    CalibratedClassifierCV(svm.LinearSVC(), cv=2),
    ensemble.AdaBoostClassifier(n_estimators=2),
    ensemble.BaggingClassifier(n_estimators=2),
    ensemble.ExtraTreesClassifier(2),
    ensemble.GradientBoostingClassifier(n_estimators=2),
    ensemble.HistGradientBoostingClassifier(max_iter=2),
    ensemble.RandomForestClassifier(2, random_state=np.random.RandomState(0)),
    ensemble.StackingClassifier([("a", naive_bayes.GaussianNB())], cv=2),
    ensemble.VotingClassifier([("a", LinearDiscriminantAnalysis())], voting="soft"),
    *(neighbors.KNeighborsClassifier(algorithm=name) for name in ("kd_tree", "ball_tree", "brute")),
    GaussianProcessClassifier(optimizer=None),
    MLPClassifier(2, max_iter=2),
    OneVsRestClassifier(LogisticRegression()),
    model_selection.GridSearchCV(
        LogisticRegression(),
        [{"tol": np.logspace(-2, -1, 2)}, {"max_iter": range(50, 51)}],
        scoring=make_scorer(f1_score, average="macro"),
        cv=model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=1),
    ),
    model_selection.RandomizedSearchCV(
        linear_model.SGDClassifier("log_loss", random_state=0),
        {
            "alpha": stats.loguniform(1, 2),
            "tol": stats.uniform(scale=1),
            "max_iter": stats.randint(8, 9),
        },
        n_iter=1,
        scoring="neg_log_loss",
        cv=model_selection.StratifiedShuffleSplit(1, test_size=6),
        random_state=0,
    ),
    model_selection.HalvingGridSearchCV(LogisticRegression(), {"tol": [0.1, 0.2]}, cv=2),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", SKLEARN_MODELS, ids=lambda model: type(model).__name__)
def test_common_scikit_learn_models_load(estimator):
    for class_count in (2, 3):
        y = np.arange(len(FEATURES)) % class_count
        model = clone(estimator).fit(FEATURES, y)
        loaded = round_trip(model)
        assert_array_equal(loaded.predict_proba(FEATURES), model.predict_proba(FEATURES))
    if isinstance(loaded, model_selection.RandomizedSearchCV):
        assert loaded.fit(FEATURES, y).best_params_ == model.best_params_
