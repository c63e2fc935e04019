"""Features under which a linear model acts as one with a Gaussian kernel (Nystroem's method)."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.utils import gen_batches

from sksubrec._core.arrays import Floats

type KernelMap = dict[str, Floats]

# Keeps the landmarks' kernel matrix positive definite when some of them coincide.
_JITTER = 1e-3


def fit_kernel_map(points: Floats, n_landmarks: int, width: float) -> KernelMap:
    """Approximate ``exp(-|a - b|^2 / width)`` through evenly spaced rows of `points`."""
    chosen = np.linspace(0, len(points) - 1, min(n_landmarks, len(points))).astype(np.intp)
    scale = np.array(width**-0.5, np.float32)
    landmarks = points[chosen] * scale
    kernel = _gaussian(landmarks.astype(np.float64), landmarks.astype(np.float64))
    factor = linalg.cholesky(kernel + _JITTER * np.eye(len(kernel)))
    basis = linalg.solve_triangular(factor, np.eye(len(factor))).astype(np.float32, order="C")
    return {"scale": scale, "landmarks": landmarks, "basis": basis}


def apply_kernel_map(kernel_map: KernelMap, points: Floats) -> Floats:
    """Features of shape (n_points, n_landmarks), whose dot products approximate the kernel."""
    features = np.empty((len(points), len(kernel_map["basis"])), np.float32)
    for rows in gen_batches(len(points), 4096):
        features[rows] = landmark_similarities(kernel_map, points[rows]) @ kernel_map["basis"]
    return features


def landmark_similarities(kernel_map: KernelMap, points: Floats) -> Floats:
    """The kernel between each point and each landmark."""
    return _gaussian(points * kernel_map["scale"], kernel_map["landmarks"])


def _gaussian(a: NDArray, b: NDArray) -> NDArray:
    exponent = a @ b.T
    exponent *= 2
    exponent -= np.einsum("ij,ij->i", a, a)[:, None]
    exponent -= np.einsum("ij,ij->i", b, b)
    # The lower limit keeps products clear of subnormal numbers, which are slow.
    return np.exp(np.clip(exponent, -30, 0, out=exponent), out=exponent)
