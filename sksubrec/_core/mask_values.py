"""Which stored values of a mask are the object: inferred, or selected by the user."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.raster import Raster, split_alpha
from sksubrec._core.soft_edges import RINGING_FRACTION, binarize_soft_mask, get_foreground_value

type MaskValues = Literal["nonzero"] | tuple[int, ...]

VOID_INDEX = 255
_VOC_VOID_COLOR = (224, 224, 192)
# These programs store the object as nonzero, even in a TIFF that displays it black on white.
_VALUE_WRITERS = ("tifffile", "ImageJ")
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)


@dataclass(frozen=True, eq=False)
class Mask:
    """A decoded mask.

    Attributes
    ----------
    object : ndarray of shape (height, width), dtype bool
        The object's pixels. None of them is void.
    void : ndarray of shape (height, width), dtype bool, or None
        Pixels that count as neither object nor background; None if there are none.
    """

    object: NDArray[np.bool_]
    void: NDArray[np.bool_] | None = None


def infer_mask(raster: Raster, name: str) -> Mask:
    """Return the mask in `raster`. Raise `ValueError` if its values have several readings."""
    if raster.palette is not None:
        return _infer_palette_mask(raster, raster.palette, name)
    raster = _resolve_fax_polarity(raster)
    if raster.min_is_white and not _is_from_value_writer(raster):
        raise _make_polarity_error(name, "is a TIFF that stores white as 0")
    return Mask(_binarize_plane(_get_plane(raster.values, name), raster.lossy, name))


def select_mask(raster: Raster, values: MaskValues, name: str) -> Mask:
    """Return the mask of the pixels whose stored value or palette index is in `values`."""
    if raster.palette is not None:
        indices = raster.values[..., 0]
        used_indices = _find_used_indices(indices)
        if _has_label_indices(raster, raster.palette, used_indices):
            is_object = indices != 0 if values == "nonzero" else np.isin(indices, values)
            is_void_selected = values != "nonzero" and VOID_INDEX in values
            if is_void_selected or not _has_void_index(raster.palette, used_indices):
                return Mask(is_object)
            return _exclude_void(is_object, indices == VOID_INDEX)
        raster = Raster(raster.palette[indices], raster.shape)
    raster = _resolve_fax_polarity(raster)
    plane = _get_plane(raster.values, name)  # This also rejects NaN.
    if values != "nonzero":
        return Mask(_select_values(raster, values, name))
    color, alpha = split_alpha(raster.values)
    if raster.lossy:
        return Mask(_binarize_plane(plane, True, name))
    if color.shape[2] == 3 and (alpha is None or alpha.min() == alpha.max()):
        return _exclude_void(plane != 0, (color == _VOC_VOID_COLOR).all(axis=2))
    return Mask(np.not_equal(plane, 0, order="C"))


def _select_values(raster: Raster, values: tuple[int, ...], name: str) -> NDArray[np.bool_]:
    color, alpha = split_alpha(raster.values)
    is_visible = True if alpha is None else alpha[..., 0] != 0
    if not _is_gray(color) and any(values) and not raster.lossy:
        raise ValueError(
            f"{name} is color-coded, but mask_values={values} (--mask-values) selects gray values "
            "or palette indices. Pass 'nonzero' for all colors but black, or save it as a gray or "
            "palette PNG."
        )
    plane = _get_brightness(color)
    if raster.bilevel or plane.dtype == np.bool_:
        return np.where(plane != 0, 1 in values or 255 in values, 0 in values) & is_visible
    if raster.lossy:
        is_foreground = _binarize_plane(plane, True, name)
    elif not _is_binary(plane) and (soft_mask := binarize_soft_mask(plane, False)) is not None:
        is_foreground = soft_mask
    else:
        return np.isin(plane, values) & is_visible
    # The edge pixels of a soft mask belong to the nearer of its two values.
    level = get_foreground_value(plane) if is_foreground.any() else 0
    is_selected = any(abs(value - level) <= RINGING_FRACTION * level for value in values)
    return np.where(is_foreground, is_selected, 0 in values) & is_visible


def _exclude_void(is_object: NDArray[np.bool_], is_void: NDArray[np.bool_]) -> Mask:
    return Mask(is_object & ~is_void, is_void if is_void.any() else None)


def _is_from_value_writer(raster: Raster) -> bool:
    return any(writer in raster.writer for writer in _VALUE_WRITERS)


def _resolve_fax_polarity(raster: Raster) -> Raster:
    """Return a fax TIFF as displayed: it stores white as 0 whatever the object's color is."""
    if raster.min_is_white and raster.fax_compressed and not _is_from_value_writer(raster):
        return replace(raster, values=~raster.values, min_is_white=False)
    return raster


def _find_used_indices(indices: NDArray[np.uint8]) -> NDArray[np.intp]:
    is_used = np.zeros(256, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used)


def _has_void_index(palette: NDArray[np.uint8], used_indices: NDArray[np.intp]) -> bool:
    if used_indices[-1] != VOID_INDEX:
        return False
    # Beside other labels, 255 is void unless it continues their numbering.
    is_beside_labels = len(used_indices) > 2 and used_indices[-2] != VOID_INDEX - 1
    return is_beside_labels or tuple(palette[VOID_INDEX, :3]) == _VOC_VOID_COLOR


def _has_label_indices(
    raster: Raster, palette: NDArray[np.uint8], used_indices: NDArray[np.intp]
) -> bool:
    """Return False if the palette only compresses the colors, so that its order is arbitrary."""
    colors = palette[used_indices]
    is_label = used_indices != 0
    if _has_void_index(palette, used_indices):
        is_label &= used_indices != VOID_INDEX
    if len(np.unique(colors, axis=0)) < len(colors):
        return True
    if (colors[is_label, 3] < 255).any():
        return False
    if _is_gray(colors[:, :3]) and raster.file_format == "GIF":
        return False  # GIF has no gray mode, and its writers renumber the gray values.
    is_background_black = not palette[0, :3].any() or palette[0, 3] == 0
    return is_background_black or bool(colors[is_label, :3].any(axis=1).all())


def _infer_palette_mask(raster: Raster, palette: NDArray[np.uint8], name: str) -> Mask:
    indices = raster.values[..., 0]
    used_indices = _find_used_indices(indices)
    has_void = _has_void_index(palette, used_indices)
    labels = [index for index in used_indices if index and not (has_void and index == VOID_INDEX)]
    colors = palette[used_indices]
    if (palette[labels, 3] < 255).any():
        return Mask(_binarize_plane(_get_plane(palette[indices], name), False, name))
    if len(labels) > 1:
        is_gray = _is_gray(colors[:, :3])
        if is_gray and (is_object := binarize_soft_mask(palette[indices, 0], False)) is not None:
            return Mask(is_object)
        has_indices = _has_label_indices(raster, palette, used_indices)
        raise _make_values_error(
            name, used_indices if has_indices else np.unique(_get_brightness(colors[None, :, :3]))
        )
    if has_void:
        return _exclude_void(indices != 0, indices == VOID_INDEX)
    if not _is_background_first(raster, palette, labels[0] if labels else 1):
        raise _make_polarity_error(name, "has a color other than black at palette index 0")
    return Mask(indices != 0)


def _is_background_first(raster: Raster, palette: NDArray[np.uint8], label: int) -> bool:
    """Return True if index 0 is certain to be the background of a mask with one label."""
    background, foreground = palette[0], palette[label]
    if not background[:3].any() or background[3] == 0:
        return True
    # A quantizer orders the colors arbitrarily, and writes only those in use (TIFF and GIF pad
    # them). An annotation tool writes its whole colormap, with a neutral or dark background.
    is_colormap = raster.palette_size == 256 and raster.file_format in ("PNG", None)
    is_neutral = _is_gray(background[:3]) or background[:3].max() < foreground[:3].max()
    return is_colormap and is_neutral and not _is_gray(foreground[:3])


def _is_gray(colors: NDArray) -> bool:
    return colors.shape[-1] == 1 or bool((colors == colors[..., :1]).all())


def _get_brightness(color: NDArray) -> NDArray:
    if _is_gray(color):
        return color[..., 0]
    brightness = np.zeros(color.shape[:2], np.float32)
    for channel, weight in enumerate(_LUMA_WEIGHTS):
        brightness += np.float32(weight) * color[..., channel]
    return brightness


def _get_plane(values: NDArray, name: str) -> NDArray:
    """Return the alpha channel if it varies, else the brightness."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(
            f"{name} contains NaN or infinity. If they mark void pixels, pass "
            "np.ma.masked_invalid(mask)."
        )
    color, alpha = split_alpha(values)
    brightness = _get_brightness(color)
    if alpha is None or alpha.min() == alpha.max() != 0:
        return brightness
    visible = brightness[alpha[..., 0] != 0]
    if visible.any() and not visible.all() and _is_binary(visible):
        raise ValueError(
            f"{name} draws one shape in its transparency and another in its colors. Save only "
            "the object, in white on black."
        )
    return alpha[..., 0]


def _is_binary(plane: NDArray) -> bool:
    """Return True if `plane` has no values but 0 and one positive value."""
    maximum = plane.max()
    return bool(maximum >= 0 and ((plane == 0) | (plane == maximum)).all())


def _binarize_plane(plane: NDArray, lossy: bool, name: str) -> NDArray[np.bool_]:
    if plane.dtype == np.bool_:
        # Pillow stores True as 255, where the kernels expect 1.
        return np.not_equal(plane.view(np.uint8), 0, order="C")
    if _is_binary(plane):
        return np.not_equal(plane, 0, order="C")
    if (is_object := binarize_soft_mask(plane, lossy)) is None:
        raise _make_values_error(name, np.unique(plane), lossy)
    return is_object


def _make_polarity_error(name: str, cause: str) -> ValueError:
    return ValueError(
        f"{name} {cause}, so either color could be the object. Pass mask_values='nonzero' or "
        "mask_values=[0] to the loader (or --mask-values nonzero, --mask-values 0), or save it "
        "as a gray PNG with the object in white."
    )


def _make_values_error(name: str, levels: NDArray, lossy: bool = False) -> ValueError:
    listed = ", ".join(f"{level:g}" for level in levels[:6]) + (", ..." if len(levels) > 6 else "")
    remedy = (
        "Lossy compression does not preserve labels: save it as PNG, then pass" if lossy else "Pass"
    )
    return ValueError(
        f"{name} has values that do not make one object on a background of 0: {listed}. {remedy} "
        "mask_values='nonzero' to the loader (or --mask-values nonzero) for the union of all "
        "labels, or list the object's values. For an array, pass mask == value or mask > "
        "threshold; np.ma.masked_equal(mask, value) marks a value as void."
    )
