"""Name the object in a photo and cut it out, from a few labelled photos a class."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sksubrec import datasets, features, metrics, segmentation, submodular
    from sksubrec._core.masks import SelectedValuesMask
    from sksubrec._core.sample import Sample
    from sksubrec._inference import FoundObject, Recognition, explain, recognize
    from sksubrec.pipeline import (
        make_paper_recognizer,
        make_recognizer,
        make_subcategory_recognizer,
    )
    from sksubrec.recognition import (
        MaskPooler,
        OverlapRegressorBank,
        PretrainedEncoder,
        RidgeMaskClassifier,
        SegmentProposer,
        SPMEncoder,
        SubmodularSegmentSelector,
    )
    from sksubrec.subcategories import RelevanceClassifier, SubcategoryEncoder

__version__ = "0.1.0.dev1"

__all__ = [
    "FoundObject",
    "MaskPooler",
    "OverlapRegressorBank",
    "PretrainedEncoder",
    "Recognition",
    "RelevanceClassifier",
    "RidgeMaskClassifier",
    "SPMEncoder",
    "Sample",
    "SegmentProposer",
    "SelectedValuesMask",
    "SubcategoryEncoder",
    "SubmodularSegmentSelector",
    "datasets",
    "explain",
    "features",
    "make_paper_recognizer",
    "make_recognizer",
    "make_subcategory_recognizer",
    "metrics",
    "recognize",
    "segmentation",
    "submodular",
]

_SUBMODULES = (
    *("datasets", "features", "metrics", "pipeline", "plot", "recognition", "segmentation"),
    *("subcategories", "submodular", "workflow"),
)
# Where the other public names are defined.
_HOMES = (
    *("_core.sample", "_core.masks", "_inference", "pipeline", "recognition"),
    "subcategories",
)


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES, "__version__"})


# Type checkers would accept any misspelt name of a module in which they saw this.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # scikit-learn takes a second to load. The command's --help need not wait for that, and its
        # handler of Ctrl-C must be in place before.
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = (import_module(f"{__name__}.{home}") for home in _HOMES)
        globals()[name] = next(getattr(home, name) for home in homes if hasattr(home, name))
        return globals()[name]
