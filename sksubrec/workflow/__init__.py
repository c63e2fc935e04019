"""From labelled photos to a report, a table and cut-outs: what the ``sksubrec`` command calls."""

from sksubrec._fitted import class_names
from sksubrec.workflow._check import DatasetCheck, check
from sksubrec.workflow._dask import dask_cluster
from sksubrec.workflow._evaluate import cross_evaluate, evaluate
from sksubrec.workflow._evaluation import Evaluation
from sksubrec.workflow._models import load_model, save_model
from sksubrec.workflow._predict import Tally, predict
from sksubrec.workflow._train import make_model, train

__all__ = [
    "DatasetCheck",
    "Evaluation",
    "Tally",
    "check",
    "class_names",
    "cross_evaluate",
    "dask_cluster",
    "evaluate",
    "load_model",
    "make_model",
    "predict",
    "save_model",
    "train",
]
