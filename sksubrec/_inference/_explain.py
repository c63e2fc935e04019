"""The regions that decided an image's class in a subcategory recognizer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sksubrec._core.records import as_records
from sksubrec._inference._localizers import RelevanceLocalizer
from sksubrec._inference._predictor import Predictor, iterate_batch_slices
from sksubrec.subcategories import Explanation


def get_subcategory_localizer(predictor: Predictor) -> RelevanceLocalizer:
    """Return the localizer of a model that must have subcategories and their relevances."""
    if not isinstance(predictor.localizer, RelevanceLocalizer):
        raise TypeError(
            "The pipeline must end in a SubcategoryEncoder and a RelevanceClassifier. "
            "make_subcategory_recognizer() builds one."
        )
    return predictor.localizer


def explain(model: Any, X: Any, y: Any = None) -> Iterator[Explanation]:
    """Compute how much each region of each image contributes to its class.

    Parameters
    ----------
    model : Pipeline or search
        A fitted :func:`make_subcategory_recognizer`. Its cache is used.
    X : list of Sample, path, ndarray or PIL image
    y : array-like of shape (n_samples,), default=None
        The class to explain in each image. By default, the predicted one.

    Yields
    ------
    Explanation
        One for each image, in order, with its ``label``, ``region_relevances`` and
        ``relevance_map()``.

    Examples
    --------
    >>> from sksubrec import explain, make_subcategory_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(8, n_classes=2, size=128, random_state=0)
    >>> model = make_subcategory_recognizer().set_params(encode__n_atoms=64)
    >>> (explanation,) = explain(model.fit(scenes.data, scenes.target), scenes.data[:1])
    >>> explanation.relevance_map().shape
    (128, 128)
    """
    predictor = Predictor.from_model(model)
    localizer, records = get_subcategory_localizer(predictor), as_records(X)
    if y is not None and np.shape(y) != (len(records),):
        raise ValueError(f"X has {len(records)} images, but y has shape {np.shape(y)}.")

    def generate_explanations() -> Iterator[Explanation]:
        for rows in iterate_batch_slices(records):
            labels = None if y is None else np.asarray(y)[rows]
            yield from localizer.explain(*predictor.transform(records[rows]), labels)

    return generate_explanations()
