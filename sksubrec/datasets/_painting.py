"""Painting textured polygons on a canvas of shape (3, rows, columns), with values from 0 to 1."""

from colorsys import hsv_to_rgb

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec.datasets._motifs import Texture
from sksubrec.datasets._polygons import polygon_cover

_PERIOD = 0.06  # Of a texture, as a share of the scene's side.

Window = tuple[slice, slice]


def develop(canvas: NDArray, rng: np.random.RandomState) -> NDArray[np.uint8]:
    """Add grain, and give the photo as bytes with its channels last."""
    canvas += rng.uniform(-0.012, 0.012, canvas.shape[1:]).astype(np.float32)
    pixels = np.rint(255 * canvas.clip(0, 1)).astype(np.uint8)
    return np.ascontiguousarray(np.moveaxis(pixels, 0, -1))


def hsv(hue: float, saturation: float, value: float) -> NDArray[np.float32]:
    """An RGB colour, shaped to broadcast against a canvas of shape (3, rows, columns)."""
    return np.array(hsv_to_rgb(hue % 1, saturation, value), np.float32)[:, None, None]


def backdrop(size: int, hue: float, rng: np.random.RandomState) -> NDArray[np.float32]:
    """Soft clouds of two pale colours."""
    clouds = Image.fromarray(rng.uniform(size=(4, 4)).astype(np.float32))
    mix = np.asarray(clouds.resize((size, size), Image.Resampling.BICUBIC))
    light, dark = hsv(hue - 0.04, 0.1, 0.96), hsv(hue + 0.04, 0.3, 0.8)
    return light + mix * (dark - light)


def rasterise(outline: NDArray, size: int, margin: int) -> tuple[Window, NDArray[np.float32]]:
    """A window of the canvas around a polygon, and the share of each of its pixels inside."""
    rows, columns = (
        slice(max(int(v.min()) - margin, 0), min(int(v.max()) + 1 + margin, size))
        for v in (outline.imag, outline.real)
    )
    vertices = np.column_stack([outline.real - columns.start, outline.imag - rows.start])
    shape = (rows.stop - rows.start, columns.stop - columns.start)
    return (rows, columns), polygon_cover(vertices, shape)


def ink_shares(
    texture: Texture, window: Window, centre: complex, turn: complex, size: int
) -> NDArray[np.float32]:
    """The share of ink at each pixel of a window."""
    rows, columns = np.ogrid[window]
    period = _PERIOD * size
    points = ((columns + 1j * rows - centre) / (turn * period)).astype(np.complex64)
    return np.clip(0.5 + period * texture(points.real, points.imag), 0, 1)


def blend(canvas: NDArray, window: Window, colours: NDArray, opacity: NDArray) -> None:
    """Lay `colours` over a window of the canvas, in place."""
    below = canvas[:, *window]
    below += opacity * (colours - below)
