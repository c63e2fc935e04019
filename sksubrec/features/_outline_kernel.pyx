"""Histograms of the direction of a segment's outline."""

import numpy as np

from libc.math cimport sqrtf

cdef enum:
    # The largest gradient that the filter gives along an axis.
    STEEPEST = 16

# The direction of each gradient (down, across), from 0.5 to 1.5 turns.
cdef float[:, ::1] TURNS = np.float32(
    1 + np.arctan2(*np.mgrid[-STEEPEST : STEEPEST + 1, -STEEPEST : STEEPEST + 1]) / (2 * np.pi)
)


def outline_histograms(
    const unsigned short[:, ::1] superpixels,
    const unsigned char[:, :] members,
    const int[:, ::1] boxes,
    int side,
    float[:, :, :, ::1] histograms,
):
    """Add each segment's outline to `histograms`: (n_segments, n_cells, n_cells, n_directions).

    The segment's box is stretched to side x side pixels. The gradient of that silhouette, under
    a 4 x 4 binomial filter, votes with its length in the nearest cells and directions.
    """
    # Three blank pixels round the silhouette give the filter room.
    cdef unsigned char[:, ::1] inside = np.zeros((side + 6, side + 6), np.uint8)
    cdef int[::1] columns = np.empty(side, np.int32)
    cdef short[::1] smooth = np.empty(side + 6, np.int16)
    cdef short[::1] slope = np.empty(side + 6, np.int16)
    cdef int n_cells = histograms.shape[1], n_directions = histograms.shape[3]
    cdef int row, column, source, down, across, r, c, d, next_d, i, j
    cdef Py_ssize_t segment
    cdef float length, y, x, turn, vote

    with nogil:
        for segment in range(members.shape[0]):
            for column in range(side):
                columns[column] = sample(boxes[segment, 1], boxes[segment, 3], column, side)
            for row in range(side):
                source = sample(boxes[segment, 0], boxes[segment, 2], row, side)
                for column in range(side):
                    inside[row + 3, column + 3] = (
                        members[segment, superpixels[source, columns[column]]] != 0
                    )
            for row in range(side + 3):
                for column in range(side + 6):
                    smooth[column] = (
                        inside[row, column] + inside[row + 3, column]
                        + 3 * (inside[row + 1, column] + inside[row + 2, column])
                    )
                    slope[column] = (
                        inside[row + 3, column] + inside[row + 2, column]
                        - inside[row + 1, column] - inside[row, column]
                    )
                y = in_cells(row, side, n_cells)
                r = min(<int>y, n_cells - 2)
                for column in range(side + 3):
                    down = (
                        slope[column] + slope[column + 3]
                        + 3 * (slope[column + 1] + slope[column + 2])
                    )
                    across = (
                        smooth[column + 3] + smooth[column + 2]
                        - smooth[column + 1] - smooth[column]
                    )
                    if down == 0 and across == 0:
                        continue
                    length = sqrtf(down * down + across * across)
                    turn = TURNS[STEEPEST + down, STEEPEST + across] * n_directions
                    d = <int>turn
                    turn -= d
                    d = d - n_directions if d >= n_directions else d
                    next_d = d + 1 if d + 1 < n_directions else 0
                    x = in_cells(column, side, n_cells)
                    c = min(<int>x, n_cells - 2)
                    for i in range(2):
                        for j in range(2):
                            vote = (
                                length
                                * (y - r if i else 1 - (y - r))
                                * (x - c if j else 1 - (x - c))
                            )
                            histograms[segment, r + i, c + j, d] += vote * (1 - turn)
                            histograms[segment, r + i, c + j, next_d] += vote * turn


cdef inline int sample(int start, int stop, int index, int side) noexcept nogil:
    """The pixel from start to stop under the centre of pixel `index` of `side`."""
    return start + (2 * index + 1) * (stop - start) // (2 * side)


cdef inline float in_cells(int index, int side, int n_cells) noexcept nogil:
    """Where filter output `index` lies, with 0 at the centre of the first cell."""
    cdef float position = <float>(index - 1) * n_cells / side - <float>0.5
    return min(max(position, <float>0), <float>(n_cells - 1))
