"""Dense SIFT in one pass down the image.

Orientation bin o of the cell centred on pixel (r, c) holds

    sum over (y, x) of  tent(y - r) tent(x - c) |g(y, x)| max(0, 1 - |t(y, x) - o|),

where g is the gradient, t its direction in eighths of a turn, |t - o| is taken round the circle and
tent(u) = max(0, 1 - |u| / cell_size). The sum is separable and does not depend on the patch that
asks for it, so it is taken once for each cell centre. A pixel's eight bins lie side by side and
fill one vector register, and only the rows under the current tent are kept.
"""

import numpy as np

from libc.math cimport fabsf, sqrtf

from sksubrec._core.simd cimport vectorized

cdef enum:
    N_ORIENTATIONS = 8
    N_CELLS = 4
    N_FEATURES = 128


cdef vectorized _bin_gradients(
    const float* image, Py_ssize_t height, Py_ssize_t width, Py_ssize_t y,
    float* scratch, float* bins,
) noexcept nogil:
    """Fill bins (width, 8) with the gradients of row y, using scratch (2, width)."""
    cdef const float* row = image + y * width
    cdef const float* above = row - width if y > 0 else row
    cdef const float* below = row + width if y < height - 1 else row
    cdef float one = 1, half = 0.5, zero = 0, two = 2, four = 4, eight = 8
    cdef float vertical_scale = half if 0 < y < height - 1 else one
    cdef float* magnitude = scratch
    cdef float* direction = scratch + width
    cdef float gx, gy, ax, ay, ratio, square, t, m, distance
    cdef float[N_ORIENTATIONS] centres
    cdef Py_ssize_t x, o

    magnitude[0] = row[1] - row[0]
    magnitude[width - 1] = row[width - 1] - row[width - 2]
    for x in range(1, width - 1):
        magnitude[x] = half * (row[x + 1] - row[x - 1])

    for x in range(width):
        gx = magnitude[x]
        gy = vertical_scale * (below[x] - above[x])
        ax = fabsf(gx)
        ay = fabsf(gy)
        ratio = min(ax, ay) / max(max(ax, ay), <float>1e-30)
        square = ratio * ratio
        # A minimax fit of (4 / pi) arctan on [0, 1], within 0.0002 of a bin.
        t = ratio * (<float>1.272240 + square * (
            <float>-0.408932 + square * (<float>0.186230 + square * <float>-0.049538)
        ))
        t = two - t if ay > ax else t
        t = four - t if gx < zero else t
        direction[x] = eight - t if gy < zero else t
        magnitude[x] = sqrtf(gx * gx + gy * gy)

    for o in range(N_ORIENTATIONS):
        centres[o] = o
    for x in range(width):
        t = direction[x]
        m = magnitude[x]
        for o in range(N_ORIENTATIONS):
            # 1 - (distance round the circle) = |4 - |t - o|| - 3.
            distance = fabsf(four - fabsf(t - centres[o]))
            bins[x * N_ORIENTATIONS + o] = m * max(distance - <float>3, zero)


cdef vectorized _sum_under_tent(
    const float** taps, Py_ssize_t cell_size, Py_ssize_t size, float* out
) noexcept nogil:
    """Sum the 2 * cell_size - 1 arrays of `taps`, the middle one at full weight."""
    cdef const float* before = taps[cell_size - 1]
    cdef const float* after
    cdef float weight
    cdef Py_ssize_t i, u
    for i in range(size):
        out[i] = before[i]
    for u in range(1, cell_size):
        before = taps[cell_size - 1 - u]
        after = taps[cell_size - 1 + u]
        weight = <float>(cell_size - u) / cell_size
        for i in range(size):
            out[i] += weight * (before[i] + after[i])


cdef vectorized _copy_cells(
    const float* cells, const float* window, Py_ssize_t cell_size, Py_ssize_t step,
    Py_ssize_t n_patches, float* descriptors,
) noexcept nogil:
    """Give each patch of one grid row its four cells from one row of cell centres."""
    cdef float[N_CELLS * N_ORIENTATIONS] values
    cdef Py_ssize_t patch, j, o
    for patch in range(n_patches):
        for j in range(N_CELLS):
            for o in range(N_ORIENTATIONS):
                values[j * N_ORIENTATIONS + o] = (
                    window[j] * cells[(patch * step + j * cell_size) * N_ORIENTATIONS + o]
                )
        for o in range(N_CELLS * N_ORIENTATIONS):
            descriptors[patch * N_FEATURES + o] = values[o]


cdef vectorized _normalize(
    float* descriptors, Py_ssize_t n_patches, float contrast_threshold, bint root
) noexcept nogil:
    """Clip each descriptor and scale it to length min(1, contrast / contrast_threshold)."""
    cdef float* values
    cdef float total, contrast, ceiling, scale
    cdef Py_ssize_t patch, i
    for patch in range(n_patches):
        values = descriptors + patch * N_FEATURES
        total = 0
        for i in range(N_FEATURES):
            total += values[i] * values[i]
        contrast = sqrtf(total)
        ceiling = <float>0.2 * contrast
        total = 0
        if root:
            for i in range(N_FEATURES):
                values[i] = min(values[i], ceiling)
                total += values[i]
                values[i] = sqrtf(values[i])
        else:
            for i in range(N_FEATURES):
                values[i] = min(values[i], ceiling)
                total += values[i] * values[i]
        # A sum of subnormal squares is too coarse to divide by, so such a patch counts as blank.
        scale = 0
        if total > 1e-30:
            scale = contrast / max(contrast, contrast_threshold) / sqrtf(total)
        for i in range(N_FEATURES):
            values[i] *= scale


def describe_grid(
    const float[:, ::1] image,
    Py_ssize_t top,
    Py_ssize_t left,
    Py_ssize_t step,
    Py_ssize_t cell_size,
    const float[:, ::1] window,
    float contrast_threshold,
    bint root,
    float[:, :, ::1] descriptors,
):
    """Fill descriptors (n_rows, n_columns, 128), for a grid that is not empty.

    (top, left) is the centre of the first patch's first cell, and every cell centre lies inside
    the image. window (4, 4) weights the cells. The border's gradients repeat beyond it.
    """
    cdef Py_ssize_t height = image.shape[0], width = image.shape[1]
    cdef Py_ssize_t n_rows = descriptors.shape[0], n_columns = descriptors.shape[1]
    cdef Py_ssize_t reach = cell_size - 1, n_taps = 2 * cell_size - 1
    cdef Py_ssize_t span = (n_columns - 1) * step + (N_CELLS - 1) * cell_size + 1
    cdef float[:, ::1] recent = np.empty((n_taps, width * N_ORIENTATIONS), np.float32)
    cdef float[:, ::1] columns = np.empty((width + 2 * reach, N_ORIENTATIONS), np.float32)
    cdef float[::1] cells = np.empty(span * N_ORIENTATIONS, np.float32)
    cdef float[::1] scratch = np.empty(2 * width, np.float32)
    cdef size_t[::1] addresses = np.empty(n_taps, np.uintp)
    cdef const float** taps = <const float**>&addresses[0]
    cdef Py_ssize_t y, i, u, o, offset, row, n_binned = 0
    cdef bint summed

    with nogil:
        for y in range(top, top + (n_rows - 1) * step + (N_CELLS - 1) * cell_size + 1):
            summed = False
            for i in range(N_CELLS):
                offset = y - top - i * cell_size
                row = offset // step
                if offset < 0 or offset % step or row >= n_rows:
                    continue
                if not summed:
                    summed = True
                    while n_binned <= min(y + reach, height - 1):
                        _bin_gradients(
                            &image[0, 0], height, width, n_binned,
                            &scratch[0], &recent[n_binned % n_taps, 0],
                        )
                        n_binned += 1
                    for u in range(n_taps):
                        taps[u] = &recent[min(max(y - reach + u, 0), height - 1) % n_taps, 0]
                    _sum_under_tent(taps, cell_size, width * N_ORIENTATIONS, &columns[reach, 0])
                    for u in range(reach):
                        for o in range(N_ORIENTATIONS):
                            columns[u, o] = columns[reach, o]
                            columns[reach + width + u, o] = columns[reach + width - 1, o]
                    for u in range(n_taps):
                        taps[u] = &columns[left + u, 0]
                    _sum_under_tent(taps, cell_size, span * N_ORIENTATIONS, &cells[0])
                _copy_cells(
                    &cells[0], &window[i, 0], cell_size, step, n_columns,
                    &descriptors[row, 0, i * N_CELLS * N_ORIENTATIONS],
                )
                if i == N_CELLS - 1:
                    _normalize(&descriptors[row, 0, 0], n_columns, contrast_threshold, root)
