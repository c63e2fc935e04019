"""Bounding boxes of segments."""

import numpy as np


def segment_boxes(
    const unsigned short[:, ::1] superpixels, const unsigned char[:, :] members
):
    """Boxes of shape (n_segments, 4). An empty segment gets the whole map."""
    cdef int height = superpixels.shape[0], width = superpixels.shape[1]
    cdef Py_ssize_t n_superpixels = members.shape[1], segment, label
    cdef int row, column, start
    nothing = np.array([height, width, 0, 0], np.int32)
    cdef int[:, ::1] parts = np.tile(nothing, (n_superpixels, 1))
    result = np.tile(nothing, (members.shape[0], 1))
    cdef int[:, ::1] boxes = result

    with nogil:
        for row in range(height):
            column = 0
            while column < width:
                start = column
                label = superpixels[row, column]
                while column < width and superpixels[row, column] == label:
                    column += 1
                grow(&parts[label, 0], row, start, row + 1, column)
        for segment in range(members.shape[0]):
            for label in range(n_superpixels):
                if members[segment, label]:
                    grow(
                        &boxes[segment, 0],
                        parts[label, 0], parts[label, 1], parts[label, 2], parts[label, 3],
                    )
            if boxes[segment, 2] == 0:
                grow(&boxes[segment, 0], 0, 0, height, width)
    return result


cdef inline void grow(int* box, int top, int left, int bottom, int right) noexcept nogil:
    box[0] = min(box[0], top)
    box[1] = min(box[1], left)
    box[2] = max(box[2], bottom)
    box[3] = max(box[3], right)
