"""Compact image signatures, and the test of whether two of them show the same content.

A signature is a contrast-stretched gray thumbnail followed by the image's dominant chroma. Two
thumbnails are compared on their detail maps: band-pass filtered and divided by the local contrast,
so that exposure, gamma and illumination cancel, and faint texture weighs as much as a contour.
Gauss-Newton steps (Lucas-Kanade) first fit a shift and a scale per axis, from coarse to fine.
``benchmarks/duplicates.py`` measures the thresholds.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

type Signatures = NDArray[np.uint8]
type Float32Array = NDArray[np.float32]

THUMBNAIL_SIDE = 48
SIGNATURE_SIZE = THUMBNAIL_SIDE**2 + 2
ORIENTATION_COUNT = 8

# Per pyramid level: the side of the detail map, the Gauss-Newton steps, the minimum correlation.
_LEVELS = ((16, 3, 0.7), (32, 2, 0.7), (THUMBNAIL_SIDE, 1, 0.82))
# In pixels of the detail map: both ends of the pass band, and the window of the local contrast.
_INNER_SIGMA, _OUTER_SIGMA, _WINDOW_SIGMA = 0.7, 1.4, 2.0
# The lower bound of the local contrast, as a fraction of its mean, so that flat regions stay flat.
_CONTRAST_FLOOR = 0.15
# A transform is (row shift, column shift, log row scale, log column scale), in image sides.
_MAX_TRANSFORM = np.array([0.12, 0.12, 0.22, 0.22], np.float32)
# Central differences and the missing overlap both shorten a Gauss-Newton step.
_STEP_GAIN = 1.3
_SUBPIXEL_COUNT = 32
# Two images differ if both have at least this chroma, and their hues are over 60 degrees apart.
_MIN_CHROMA, _MIN_HUE_COSINE = 12, 0.5
# For strict matches: the displacement in image sides, and the mean squared error in any window.
_MAX_STRICT_DISPLACEMENT, _MAX_STRICT_LOCAL_ERROR = 0.001, 0.5
# Detail maps with this mean energy have texture in most of the frame, which identifies a crop.
_MIN_TEXTURE_ENERGY = 0.42
_BATCH_SIZE = 128


def compute_signature(pixels: NDArray[np.uint8]) -> Signatures:
    """Return the signature of an RGB image, of shape (SIGNATURE_SIZE,)."""
    image, size = Image.fromarray(pixels), (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    width, height = (min(side, 8 * THUMBNAIL_SIDE) for side in image.size)
    image = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2.0)
    # Floats keep the faint texture of a dark image, which rounding would remove.
    gray = np.asarray(image.convert("F").resize(size, Image.Resampling.BILINEAR))
    gray = (gray - gray.min()) * (255 / max(np.ptp(gray), 1))
    chroma = np.asarray(image.resize(size).convert("YCbCr"))[..., 1:].reshape(-1, 2) - 128.0
    weights = np.linalg.norm(chroma, axis=1)
    dominant_chroma = weights @ chroma / max(weights.sum(), 1) + 128
    return np.rint(np.append(gray, dominant_chroma)).astype(np.uint8)


def compute_descriptors(signatures: Signatures, indices: NDArray[np.intp]) -> Float32Array:
    """Return 8 x 8 maps of unit norm, or 0 for a constant image, in which to search for pairs."""
    descriptors = np.empty((len(indices), 8, 8), np.float32)
    for start in range(0, len(indices), _BATCH_SIZE):
        batch = signatures[indices[start : start + _BATCH_SIZE]]
        maps = _blur_maps(compute_coarse_detail_maps(batch), 8, 0.5)
        norms = np.linalg.norm(maps, axis=(1, 2), keepdims=True)
        descriptors[start : start + _BATCH_SIZE] = np.where(norms > 0.01, maps / (norms + 1e-6), 0)
    return descriptors


def compute_coarse_detail_maps(signatures: Signatures) -> Float32Array:
    """Return 16 x 16 detail maps. The hashes in saved models depend on their exact definition."""
    return _compute_detail_maps(_get_thumbnails(signatures), 16)


def orient_maps[T: np.generic](maps: NDArray[T], orientation: int) -> NDArray[T]:
    """Return a view of square `maps` under one of the 8 flips and quarter turns."""
    maps = maps.swapaxes(-1, -2) if orientation & 4 else maps
    return maps[..., :: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]


def verify_pairs(
    signatures: Signatures, pairs: NDArray[np.intp], *, strict: bool = False
) -> NDArray[np.bool_]:
    """Return whether each pair is a near-duplicate.

    Parameters
    ----------
    signatures : ndarray of shape (n_images, SIGNATURE_SIZE)
    pairs : ndarray of shape (n_pairs, 3)
        Two indices into `signatures`, and the orientation to apply to the first image.
    strict : bool, default=False
        Accept no local difference, and no crop or shift of an object on a plain background.
    """
    is_match = np.zeros(len(pairs), bool)
    for orientation in range(ORIENTATION_COUNT):
        indices = np.flatnonzero(pairs[:, 2] == orientation)
        for start in range(0, len(indices), _BATCH_SIZE):
            batch = indices[start : start + _BATCH_SIZE]
            first, second = signatures[pairs[batch, 0]], signatures[pairs[batch, 1]]
            fixed, moving = (
                orient_maps(_get_thumbnails(first), orientation),
                _get_thumbnails(second),
            )
            is_match[batch[_match_thumbnails(fixed, moving, strict)]] = True
            is_match[batch[_has_different_hue(first, second)]] = False
    return is_match


def _get_thumbnails(signatures: Signatures) -> Float32Array:
    return signatures[:, :-2].reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE).astype(np.float32)


def _has_different_hue(first: Signatures, second: Signatures) -> NDArray[np.bool_]:
    chroma = np.stack([first[:, -2:], second[:, -2:]]) - 128.0
    norms = np.linalg.norm(chroma, axis=2)
    is_rotated = np.vecdot(chroma[0], chroma[1]) < _MIN_HUE_COSINE * norms.prod(axis=0)
    return np.asarray(is_rotated & (norms.min(axis=0) >= _MIN_CHROMA))


def _match_thumbnails(fixed: Float32Array, moving: Float32Array, strict: bool) -> NDArray[np.intp]:
    """Return the indices of the pairs that pass every pyramid level."""
    indices, transforms = np.arange(len(fixed)), np.zeros((len(fixed), 4), np.float32)
    for side, step_count, min_correlation in _LEVELS:
        target, source = (_compute_detail_maps(maps[indices], side) for maps in (fixed, moving))
        transforms = _fit_transforms(target, source, transforms, step_count)
        warped, overlap = _warp_maps(source, transforms)
        target, warped = target * overlap, warped * overlap
        norms = np.linalg.norm(target, axis=(1, 2)) * np.linalg.norm(warped, axis=(1, 2))
        is_match = (target * warped).sum(axis=(1, 2)) > min_correlation * norms
        if strict and side == THUMBNAIL_SIDE:
            displacements = (abs(transforms[:, :2]) + abs(transforms[:, 2:]) / 2).max(axis=1)
            errors = _blur_maps((target - warped) ** 2, side, _WINDOW_SIGMA).max(axis=(1, 2))
            is_textured = norms > _MIN_TEXTURE_ENERGY * overlap.sum(axis=(1, 2))
            is_match &= is_textured | (displacements < _MAX_STRICT_DISPLACEMENT)
            is_match &= errors < _MAX_STRICT_LOCAL_ERROR
        indices, transforms = indices[is_match], transforms[is_match]
        if not len(indices):
            break
    return indices


def _compute_detail_maps(thumbnails: Float32Array, side: int) -> Float32Array:
    smooth = _blur_maps(thumbnails, side, _INNER_SIGMA)
    detail = smooth - _blur_maps(smooth, side, _OUTER_SIGMA)
    energy = _blur_maps(detail**2, side, _WINDOW_SIGMA)
    floor = _CONTRAST_FLOOR**2 * energy.mean(axis=(1, 2), keepdims=True) + 0.01
    return np.asarray(detail / np.sqrt(energy + floor))


def _blur_maps(maps: Float32Array, side: int, sigma: float) -> Float32Array:
    """Resample square `maps` to `side`, with a Gaussian blur of `sigma` output pixels."""
    matrix = _make_gaussian_matrix(side, maps.shape[-1], sigma)
    return matrix @ (maps.reshape(-1, maps.shape[-1]) @ matrix.T).reshape(len(maps), -1, side)


@cache
def _make_gaussian_matrix(output_side: int, input_side: int, sigma: float) -> Float32Array:
    positions = (np.arange(input_side) + 0.5) * output_side / input_side - 0.5
    weights = np.exp(-0.5 * ((np.arange(output_side)[:, None] - positions) / sigma) ** 2)
    # Subnormal numbers would slow the products down.
    weights[weights < 1e-4] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _fit_transforms(
    target: Float32Array, source: Float32Array, transforms: Float32Array, step_count: int
) -> Float32Array:
    """Refine the `transforms` that map `source` onto `target`."""
    pair_count, side = target.shape[:2]
    grid = _make_centered_grid(side)
    dy, dx = np.gradient(target, axis=(1, 2))
    derivatives = [side * dy, side * dx, dy * grid[:, None], dx * grid]
    jacobian = np.stack(derivatives, axis=1).reshape(pair_count, 4, -1)
    inverse_hessian = np.linalg.inv(jacobian @ jacobian.mT + np.eye(4, dtype=np.float32))
    for _ in range(step_count):
        warped, overlap = _warp_maps(source, transforms)
        residuals = ((target - warped) * overlap).reshape(pair_count, -1)
        steps = np.matvec(inverse_hessian, np.matvec(jacobian, residuals))
        transforms = np.clip(transforms + _STEP_GAIN * steps, -_MAX_TRANSFORM, _MAX_TRANSFORM)
    return transforms


def _warp_maps(maps: Float32Array, transforms: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the transformed maps, and 1 where a pixel is inside both frames."""
    side = maps.shape[-1]
    grid = _make_centered_grid(side)
    positions = np.exp(transforms[:, 2:, None]) * grid + side * transforms[:, :2, None]
    # The filters are truncated in the outermost pixels, which are therefore excluded.
    is_inside = (np.maximum(abs(positions), abs(grid)) < side / 2 - 1).astype(np.float32)
    subpixels = np.rint(np.clip(positions - grid[0], 0, side - 1) * _SUBPIXEL_COUNT)
    matrices = _make_interpolation_table(side)[subpixels.astype(np.intp)]
    overlap = is_inside[:, 0, :, None] * is_inside[:, 1, None, :]
    return matrices[:, 0] @ maps @ matrices[:, 1].mT, overlap


def _make_centered_grid(side: int) -> Float32Array:
    return np.arange(side, dtype=np.float32) - np.float32((side - 1) / 2)


@cache
def _make_interpolation_table(side: int) -> Float32Array:
    """Return the weights of linear interpolation at each subpixel position."""
    positions = np.arange(_SUBPIXEL_COUNT * side)[:, None] / _SUBPIXEL_COUNT
    return np.asarray(np.maximum(1 - abs(positions - np.arange(side)), 0), np.float32)
