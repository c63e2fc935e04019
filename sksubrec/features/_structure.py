"""Two pixel statistics that separate an image with content from a blank frame and from noise."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec._core.arrays import Floats

_DETAIL_SIDE = 64
_COARSE_SIDE = 8
_VARIANCE_STRIDE = 3


def measure_structure(pixels: NDArray[np.uint8]) -> Floats:
    """Return the detail contrast and the coarse variance fraction of an RGB image.

    The first is the RMS of the Laplacian of a 64 x 64 thumbnail, in gray levels: near 0 for a blank
    frame or a smooth gradient. The second is the fraction of the pixel variance that an 8 x 8
    thumbnail retains: near 0 for uncorrelated noise.
    """
    thumbnail = Image.fromarray(pixels).resize((_DETAIL_SIDE,) * 2, Image.Resampling.BOX)
    fine = np.asarray(thumbnail, np.float32)
    neighbors = fine[:-2, 1:-1] + fine[2:, 1:-1] + fine[1:-1, :-2] + fine[1:-1, 2:]
    contrast = np.sqrt(np.mean((fine[1:-1, 1:-1] - neighbors / 4) ** 2))
    coarse = np.asarray(thumbnail.reduce(_DETAIL_SIDE // _COARSE_SIDE))
    pixel_variance = _compute_variance(pixels[::_VARIANCE_STRIDE, ::_VARIANCE_STRIDE])
    # One gray level of variance stands for quantization, and keeps a blank frame at 0.
    return np.array([contrast, _compute_variance(coarse) / (pixel_variance + 1)], np.float32)


def _compute_variance(pixels: NDArray[np.uint8]) -> float:
    channels = np.moveaxis(pixels, -1, 0).astype(np.float32, order="C")
    return float(channels.reshape(3, -1).var(axis=1).mean())
