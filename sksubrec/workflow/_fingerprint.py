"""The digest that ties an output directory of `predict` to its model."""

from typing import Any

import joblib

from sksubrec._core.step import EXECUTION_PARAMETERS

_IGNORED_ATTRIBUTES = (*EXECUTION_PARAMETERS, "_sklearn_version", "_folders", "_from_train")
# Released output directories store the digest, so these two of its inputs never change.
_HASHED_ALGORITHM_VERSION = 2
_HASHED_MODEL_FORMAT = 1
# The weights' digest identifies a pretrained network. Format 1 hashed its location too.
_WEIGHT_LOCATION_ATTRIBUTES = ("model", "revision_", "_repository")


def compute_fingerprint(steps: list[Any], class_names: list[str]) -> str:
    """Return a digest of a model's fitted state, independent of the version that loads it."""
    states = [
        {
            name: _HASHED_MODEL_FORMAT if name == "_model_format" else value
            for name, value in step.__getstate__().items()
            if name not in _IGNORED_ATTRIBUTES
            and not (name in _WEIGHT_LOCATION_ATTRIBUTES and "revision_" in vars(step))
        }
        for step in steps
    ]
    return str(joblib.hash([_HASHED_ALGORITHM_VERSION, class_names, states], "sha1"))
