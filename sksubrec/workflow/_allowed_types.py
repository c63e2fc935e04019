"""The allow-list of `load_model`: which names a model file may contain, and how it may use them.

Before adding a class, check that neither its ``__setstate__`` nor its prediction methods evaluate
strings, open paths or call methods by a name taken from its state.
"""

import re
from enum import Enum, auto
from importlib import import_module
from typing import Any

from sklearn import metrics as sklearn_metrics
from sklearn.base import BaseEstimator

import sksubrec
from sksubrec import metrics
from sksubrec.workflow._reconstructors import (
    FUNCTIONS,
    PLACEHOLDERS,
    DisallowedContentError,
    DistributionFamily,
)


class Permission(Enum):
    """What the unpickler may do with a global."""

    REFERENCE = auto()  # Store it as a value.
    INSTANTIATE = auto()  # Also create an instance without calling __init__, and set its state.
    CALL = auto()  # Also call it with arguments from the file.


# A key is a module or the package of a private module, so that private modules may be renamed.
_CLASSES = {
    "sklearn._loss.link": "Interval LogitLink MultinomialLogit HalfLogitLink",
    "sklearn._loss.loss": "ExponentialLoss HalfBinomialLoss HalfMultinomialLoss",
    "sklearn.calibration": """CalibratedClassifierCV _CalibratedClassifier _SigmoidCalibration
        _TemperatureScaling""",
    "sklearn.decomposition": "FastICA IncrementalPCA KernelPCA NMF PCA TruncatedSVD",
    "sklearn.discriminant_analysis": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
    "sklearn.dummy": "DummyClassifier",
    "sklearn.ensemble": """AdaBoostClassifier BaggingClassifier ExtraTreesClassifier
        GradientBoostingClassifier RandomForestClassifier StackingClassifier VotingClassifier""",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.gradient_boosting": "HistGradientBoostingClassifier",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection": "SelectKBest SelectPercentile VarianceThreshold",
    "sklearn.frozen": "FrozenEstimator",
    "sklearn.gaussian_process": "GaussianProcessClassifier _BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum",
    "sklearn.isotonic": "IsotonicRegression",
    "sklearn.kernel_approximation": "AdditiveChi2Sampler Nystroem RBFSampler SkewedChi2Sampler",
    "sklearn.linear_model": """LogisticRegression LogisticRegressionCV Perceptron RidgeClassifier
        RidgeClassifierCV SGDClassifier""",
    "sklearn.metrics": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection": """FixedThresholdClassifier GridSearchCV GroupKFold GroupShuffleSplit
        HalvingGridSearchCV HalvingRandomSearchCV KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut
        LeavePOut PredefinedSplit RandomizedSearchCV RepeatedKFold RepeatedStratifiedKFold
        ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit
        TunedThresholdClassifierCV _CVIterableWrapper""",
    "sklearn.multiclass": "OneVsOneClassifier OneVsRestClassifier _ConstantPredictor",
    "sklearn.multioutput": "ClassifierChain MultiOutputClassifier",
    "sklearn.naive_bayes": "BernoulliNB ComplementNB GaussianNB MultinomialNB",
    "sklearn.neighbors": "KNeighborsClassifier NearestCentroid RadiusNeighborsClassifier",
    "sklearn.neural_network": "AdamOptimizer MLPClassifier SGDOptimizer",
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": """Binarizer KernelCenterer LabelBinarizer LabelEncoder MaxAbsScaler
        MinMaxScaler Normalizer PowerTransformer QuantileTransformer RobustScaler StandardScaler""",
    "sklearn.random_projection": "GaussianRandomProjection",
    "sklearn.svm": "LinearSVC NuSVC SVC",
    "sklearn.tree": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier",
    "sklearn.utils": "Bunch MetadataRequest MethodMetadataRequest",
}
# Extension types, and the functions that create them.
_CALLABLES = {
    "numpy.random.bit_generator": "__pyx_unpickle_SeedSequence",
    "sklearn._loss": """CyExponentialLoss CyHalfBinomialLoss CyHalfMultinomialLoss
        __pyx_unpickle_CyExponentialLoss __pyx_unpickle_CyHalfMultinomialLoss""",
    "sklearn.linear_model": "Hinge ModifiedHuber SquaredHinge",
    "sklearn.metrics": "newObj",
    "sklearn.neighbors": "newObj",
    "sklearn.tree": "Tree",
}
_REFERENCES = {
    "numpy": "float32 float64 int32 int64",
    "numpy.random": "MT19937 PCG64 PCG64DXSM Philox SFC64",
    "numpy.random.bit_generator": "SeedSequence",
    "sklearn.feature_selection": "chi2 f_classif mutual_info_classif",
    "sklearn.metrics": """ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64
        MinkowskiDistance64""",
    "sklearn.metrics.pairwise": "additive_chi2_kernel chi2_kernel",
    "sklearn.neighbors": "BallTree KDTree",
}
_PERMISSIONS = {
    (module, name): permission
    for permission, table in (
        (Permission.INSTANTIATE, _CLASSES),
        (Permission.CALL, _CALLABLES),
        (Permission.REFERENCE, _REFERENCES),
    )
    for module, names in table.items()
    for name in names.split()
}
# The names that pickle protocol 2 and scikit-learn 1.8 write.
_MODULE_ALIASES = {"__builtin__": "builtins", "_loss": "sklearn._loss._loss"}
_METRIC_MODULES = ("sklearn.metrics._classification", "sklearn.metrics._ranking")
_DISTRIBUTION_MODULES = ("scipy.stats._continuous_distns", "scipy.stats._discrete_distns")


def resolve_global(module: str, name: str) -> tuple[Any, Permission]:
    """Return the object that `module.name` loads as. Import nothing for a disallowed name."""
    module = _MODULE_ALIASES.get(module, module)
    qualified_name = f"{module}.{name}"
    if qualified_name in FUNCTIONS:
        return FUNCTIONS[qualified_name], Permission.CALL
    if qualified_name in PLACEHOLDERS:
        return PLACEHOLDERS[qualified_name], Permission.INSTANTIATE
    if module in _DISTRIBUTION_MODULES and name.endswith("_gen"):
        return DistributionFamily, Permission.INSTANTIATE
    if module == "sksubrec" and name in sksubrec.__all__:
        value = getattr(sksubrec, name)
        if isinstance(value, type) and issubclass(value, BaseEstimator):
            return value, Permission.INSTANTIATE
    if module == metrics.__name__ and name in metrics.__all__:
        return getattr(metrics, name), Permission.REFERENCE
    if module in _METRIC_MODULES and name in sklearn_metrics.__all__:
        return getattr(sklearn_metrics, name), Permission.REFERENCE
    package = re.sub(r"\._[a-z]\w*$", "", module)
    if permission := _PERMISSIONS.get((package, name)):
        return getattr(import_module(module), name), permission
    raise DisallowedContentError(f"{qualified_name:.200}")
