"""Degenerate input for the kernels. tools/check_kernels.sh runs these tests under sanitizers."""

import zlib

import numpy as np
import pytest


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name and parameters."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(scope="session")
def frozen():
    """A read-only copy that fills its own allocation, so that a sanitizer sees any overrun."""

    def freeze(array, dtype=None, order="C"):
        copy = np.array(array, dtype, order=order)
        copy.flags.writeable = False
        return copy

    return freeze


@pytest.fixture(scope="session")
def layouts(frozen):
    """An array's values, read-only: in C order, in Fortran order, backwards and with gaps."""

    def lay_out(array):
        backwards = np.flip(frozen(np.flip(array)))
        spaced = frozen(np.repeat(array, 2, axis=-1))[..., ::2]
        return frozen(array), frozen(array, order="F"), backwards, spaced

    return lay_out


@pytest.fixture(params=["zeros", "ones", "ties", "impulse", "chequers", "noise"])
def pattern(request, rng):
    """Make an array of any shape, with values from 0 to 1."""

    def make(*shape):
        noise = rng.random(shape)
        return {
            "zeros": np.zeros(shape),
            "ones": np.ones(shape),
            "ties": np.round(2 * noise) / 2,
            "impulse": noise == noise.max(initial=0),
            "chequers": np.indices(shape).sum(axis=0) % 2,
            "noise": noise,
        }[request.param].astype(np.float64)

    return make
