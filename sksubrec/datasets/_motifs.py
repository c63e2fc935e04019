"""The classes of the generated scenes: an outline and a texture for each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_TURN = 2 * np.pi
_ANGLES = np.linspace(0, _TURN, 120, endpoint=False)

Texture = Callable[[NDArray, NDArray], NDArray]


@dataclass(frozen=True, eq=False)
class Motif:
    """What the objects of one class have in common.

    Attributes
    ----------
    name : str
        The class.
    outline : ndarray of shape (n_vertices,), dtype complex
        A polygon of area 1 around the origin, as x + iy with y pointing down.
    texture : callable
        Maps x and y, in periods, to about the distance inside the ink, negative on the ground.
        A distance gives smooth edges at any scale.
    """

    name: str
    outline: NDArray[np.complex128]
    texture: Texture


def unit_outline(points: NDArray) -> NDArray[np.complex128]:
    """A polygon centred on its box and scaled to area 1."""
    centre = complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max())
    area = abs(np.sum(points.conj() * np.roll(points, 1)).imag) / 2
    return (points - centre / 2) / np.sqrt(area)


def _rounded(points: NDArray) -> NDArray:
    """Round a polygon by cutting its corners. A vertex that is listed twice stays sharp."""
    for _ in range(3):
        following = np.roll(points, -1)
        points = np.column_stack([3 * points + following, points + 3 * following]).ravel() / 4
    return points


def _mirrored(*right_half: complex) -> NDArray:
    half = np.array(right_half)
    return np.concatenate([half, -half[::-1].conj()])


def _polar(radii: NDArray) -> NDArray:
    """The outline with `radii` at even angles, starting from the top."""
    return -1j * radii * np.exp(1j * np.linspace(0, _TURN, len(radii), endpoint=False))


def _offset(t: NDArray) -> NDArray:
    """The distance to the nearest integer."""
    return np.abs(t - np.rint(t))


def _dots(x: NDArray, y: NDArray) -> NDArray:
    return 0.27 - np.hypot(_offset(x + np.rint(y) / 2), _offset(y))


def _stripes(x: NDArray, y: NDArray) -> NDArray:
    return 0.21 - _offset(x)


def _checks(x: NDArray, y: NDArray) -> NDArray:
    return 0.3 * np.sin(0.7 * _TURN * x) * np.sin(0.7 * _TURN * y)


def _zigzags(x: NDArray, y: NDArray) -> NDArray:
    return 0.7 * (0.2 - _offset(y + 1.4 * _offset(x / 1.4)))


def _rings(x: NDArray, y: NDArray) -> NDArray:
    return 0.1 - np.abs(1.6 * np.hypot(_offset(x / 1.6), _offset(y / 1.6)) - 0.48)


def _bricks(x: NDArray, y: NDArray) -> NDArray:
    course = y / 0.9
    return 0.1 - np.minimum(0.9 * _offset(course), 1.8 * _offset(x / 1.8 + np.floor(course) / 2))


def _waves(x: NDArray, y: NDArray) -> NDArray:
    return 0.17 - _offset(y + 0.13 * np.sin(_TURN * x / 1.8))


def _crosses(x: NDArray, y: NDArray) -> NDArray:
    across, down = 1.4 * _offset(x / 1.4), 1.4 * _offset(y / 1.4)
    return np.minimum(0.12 - np.minimum(across, down), 0.45 - np.maximum(across, down))


def _lattice(x: NDArray, y: NDArray) -> NDArray:
    return 0.1 - np.minimum(_offset(0.7 * (x + y)), _offset(0.7 * (x - y)))


def _scales(x: NDArray, y: NDArray) -> NDArray:
    row = np.floor(y / 0.8)
    return 0.1 - np.abs(np.hypot(1.5 * _offset(x / 1.5 + row / 2), y - 0.8 * row) - 0.68)


_STAR = _polar(np.tile([1, 0.52], 5))
_FISH = 1j * _rounded(_mirrored(-12j, 5 - 8j, 6.5 - 1j, 2 + 6j, 2 + 6j, 6 + 12j, 6 + 12j, 9.5j))
_HEART = _rounded(_mirrored(-4.5j, 3 - 9j, 9 - 9j, 11 - 3j, 7 + 4j, 10j))
_TREE = _mirrored(-12j, 6 - 4j, 3.5 - 4j, 8 + 2j, 5 + 2j, 10 + 8j, 2 + 8j, 2 + 12j)
_FLOWER = _polar(0.62 + 0.38 * np.abs(np.cos(3 * _ANGLES)))
_HOUSE = _mirrored(-10j, 11 - 1j, 8 - 1j, 8 + 10j, 2 + 10j, 2 + 4j)
_BUTTERFLY = _rounded(_mirrored(-3j, 5 - 9j, 13 - 10j, 12 - 2j, 5 + 1j, 11 + 5j, 7 + 12j, 4j))
_MOON = _rounded(
    np.array([5 - 10j, 5 - 10j, -4 - 11j, -11 - 4j, -10 + 6j, -1 + 12j, 8 + 9j, 11 + 2j, 11 + 2j,
              3 + 5j, -2 - 3j])
)  # fmt: skip
_MUSHROOM = _rounded(_mirrored(4 - 10j, 10 - 6j, 13 + 2j, 3 + 1j, 3 + 1j, 5 + 11j, 2 + 11j))
_CAT = _rounded(_mirrored(3 - 6j, 3 - 6j, 9 - 12j, 9 - 12j, 9.5 - 3j, 12 + 4j, 5 + 10j))

MOTIFS = tuple(
    Motif(name, unit_outline(outline), texture)
    for name, outline, texture in [
        ("star", _STAR, _dots),
        ("fish", _FISH, _stripes),
        ("heart", _HEART, _checks),
        ("tree", _TREE, _zigzags),
        ("flower", _FLOWER, _rings),
        ("house", _HOUSE, _bricks),
        ("butterfly", _BUTTERFLY, _waves),
        ("moon", _MOON, _crosses),
        ("mushroom", _MUSHROOM, _lattice),
        ("cat", _CAT, _scales),
    ]
)
