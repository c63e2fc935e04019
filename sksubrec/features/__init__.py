"""Local descriptors, and their coding over a learned codebook."""

from sksubrec.features._codebook import learn_codebook, learn_dictionary
from sksubrec.features._coding import code_nearest
from sksubrec.features._lasso import code_lasso
from sksubrec.features._sift import dense_sift

__all__ = ["code_lasso", "code_nearest", "dense_sift", "learn_codebook", "learn_dictionary"]
