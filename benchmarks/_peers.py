"""Other programs that do a stage's work. Each loader raises ImportError if its peer is missing."""

import ctypes
from collections.abc import Callable
from ctypes.util import find_library
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _DsiftFilter(ctypes.Structure):
    """The head of VLFeat's VlDsiftFilter. Its accessors are inline, so the library lacks them."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("width", "height", "step_x", "step_y")),
        *((name, ctypes.c_int) for name in ("left", "top", "right", "bottom")),
        ("geometry", ctypes.c_int * 5),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("n_frames", ctypes.c_int),
        ("descriptor_size", ctypes.c_int),
        ("frames", ctypes.POINTER(ctypes.c_double)),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


def vlfeat_sift(
    library: str | None, gray: NDArray[np.float32], step: int, patch_size: int
) -> Callable[[], tuple[NDArray, NDArray]]:
    """A call that gives vl_dsift's centres and descriptors on the grid of `dense_sift`."""
    try:
        vl, cell = ctypes.CDLL(library or find_library("vl") or "libvl"), patch_size // 4
    except OSError as error:
        raise ImportError(str(error), name="VLFeat") from error
    vl.vl_dsift_new_basic.restype = ctypes.POINTER(_DsiftFilter)
    handle = vl.vl_dsift_new_basic(gray.shape[1], gray.shape[0], step, cell)
    state = handle.contents
    state.flat_window = 1
    state.top, state.left = ((n - patch_size) % step // 2 + cell // 2 for n in gray.shape)
    state.bottom, state.right = (n - patch_size + cell // 2 + 3 * cell for n in gray.shape)
    vl._vl_dsift_update_buffers(handle)

    def run() -> tuple[NDArray, NDArray]:
        vl.vl_dsift_process(handle, gray.ctypes.data_as(ctypes.c_void_p))
        frames = np.ctypeslib.as_array(state.frames, (state.n_frames, 4))
        return frames[:, 1::-1], np.ctypeslib.as_array(state.descriptors, (state.n_frames, 128))

    return run


def spams_lasso(descriptors: NDArray, atoms: NDArray, penalty: float) -> Callable[[], Any]:
    """A call that gives sparse codes, one to a column."""
    import spams

    return partial(spams.lasso, descriptors.T, D=atoms.T, lambda1=penalty, mode=2, numThreads=1)


def submodlib_greedy(similarity: NDArray, n_picks: int) -> Callable[[], list[tuple[int, float]]]:
    """A call of `maximize` alone, which gives the picks and their gains."""
    from submodlib import FacilityLocationFunction

    function = FacilityLocationFunction(
        n=len(similarity), mode="dense", sijs=similarity, separate_rep=False
    )
    return partial(function.maximize, budget=n_picks, optimizer="LazyGreedy", show_progress=False)


def selective_search(pixels: NDArray[np.uint8]) -> Callable[[], NDArray]:
    """A call that gives the boxes of OpenCV's selective search, in its fast mode."""
    cv2 = _opencv()
    if not hasattr(cv2, "ximgproc"):
        raise ImportError("This OpenCV lacks selective search", name="opencv-contrib")

    def run() -> NDArray:
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(pixels[..., ::-1].copy())
        search.switchToSelectiveSearchFast()
        return search.process()

    return run


def grabcut(pixels: NDArray[np.uint8]) -> Callable[[], Any]:
    """A call of OpenCV's GrabCut: 5 rounds from a border of 3 pixels."""
    cv2, (height, width) = _opencv(), pixels.shape[:2]
    box = (3, 3, width - 6, height - 6)
    return lambda: cv2.grabCut(pixels, None, box, None, None, 5, cv2.GC_INIT_WITH_RECT)


def _opencv() -> Any:
    import cv2

    cv2.setNumThreads(1)
    return cv2
