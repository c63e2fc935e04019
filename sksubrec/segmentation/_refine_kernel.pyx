"""The per-pixel steps of outline refinement. `_refine.py` has the mathematics.

A field is a uint8 map on which 0 is background, 255 is object and the outline runs at 127.5.
"""

import numpy as np
from scipy import ndimage

from libc.math cimport logf
from libc.string cimport memset

from sksubrec._core.simd cimport inlined, vectorized

cdef enum:
    # The pixels of a square cell of this side share one set of colour samples.
    CELL = 4
    # Work is skipped a square tile of this side at a time. It is a multiple of CELL.
    TILE = 32
    GRID = 8
    N_SAMPLES = GRID * GRID

# The colour kernel is 1 / (1 + (distance / BANDWIDTH)^2)^2. Its heavy tail makes the odds depend
# on ratios of distances, so one bandwidth serves faint and strong edges alike.
cdef float BANDWIDTH = 4
# Added to both densities, so that a colour unlike any sample has even odds.
cdef float FLOOR = 1e-6


cdef struct Samples:
    float red[N_SAMPLES]
    float green[N_SAMPLES]
    float blue[N_SAMPLES]
    float inside[N_SAMPLES]
    float outside[N_SAMPLES]


cdef inline Py_ssize_t clamp(Py_ssize_t index, Py_ssize_t length) noexcept nogil:
    return min(max(index, 0), length - 1)


def halve(const unsigned char[:, :, ::1] pixels):
    """Average the 2 x 2 blocks of a (height, width, 3) photo. An odd last line counts twice."""
    cdef Py_ssize_t height = pixels.shape[0], width = pixels.shape[1], row
    halved = np.empty(((height + 1) // 2, (width + 1) // 2, 3), dtype=np.uint8)
    cdef unsigned char[:, :, ::1] out = halved
    with nogil:
        for row in range(out.shape[0]):
            halve_rows(
                &pixels[2 * row, 0, 0], &pixels[clamp(2 * row + 1, height), 0, 0], width,
                &out[row, 0, 0],
            )
    return halved


cdef vectorized halve_rows(
    const unsigned char* upper, const unsigned char* lower, Py_ssize_t width, unsigned char* out
) noexcept nogil:
    cdef Py_ssize_t column, channel, k
    for column in range(width // 2):
        for channel in range(3):
            k = 6 * column + channel
            out[3 * column + channel] = (upper[k] + upper[k + 3] + lower[k] + lower[k + 3] + 2) >> 2
    if width % 2:
        for channel in range(3):
            k = 3 * (width - 1) + channel
            out[3 * (width // 2) + channel] = (upper[k] + lower[k] + 1) >> 1


def enlarge(const unsigned char[:, ::1] field, Py_ssize_t height, Py_ssize_t width):
    """Enlarge a field bilinearly to the (height, width) that `halve` takes to its shape."""
    enlarged = np.empty((height, width), dtype=np.uint8)
    cdef unsigned char[:, ::1] out = enlarged
    cdef Py_ssize_t row, other
    with nogil:
        for row in range(height):
            other = clamp(row // 2 + (1 if row % 2 else -1), field.shape[0])
            enlarge_row(&field[row // 2, 0], &field[other, 0], width, &out[row, 0])
    return enlarged


cdef vectorized enlarge_row(
    const unsigned char* near, const unsigned char* far, Py_ssize_t width, unsigned char* out
) noexcept nogil:
    cdef Py_ssize_t k, last = (width - 1) // 2
    cdef unsigned short left, right
    out[0] = (3 * near[0] + far[0] + 2) >> 2
    for k in range(last):
        left, right = 3 * near[k] + far[k], 3 * near[k + 1] + far[k + 1]
        out[2 * k + 1] = <unsigned short> (3 * left + right + 8) >> 4
        out[2 * k + 2] = <unsigned short> (left + 3 * right + 8) >> 4
    if width % 2 == 0:
        out[width - 1] = (3 * near[last] + far[last] + 2) >> 2


def _tile_extremes(const unsigned char[:, ::1] field):
    """The least and the greatest value in each square of TILE pixels."""
    shape = ((field.shape[0] + TILE - 1) // TILE, (field.shape[1] + TILE - 1) // TILE)
    lows, highs = np.full(shape, 255, np.uint8), np.zeros(shape, np.uint8)
    cdef unsigned char[:, ::1] low = lows, high = highs
    cdef unsigned char[:, ::1] by_column = np.empty((2, field.shape[1]), np.uint8)
    cdef Py_ssize_t tile, column
    with nogil:
        for tile in range(low.shape[0]):
            column_extremes(field, tile * TILE, &by_column[0, 0], &by_column[1, 0])
            for column in range(field.shape[1]):
                low[tile, column // TILE] = min(low[tile, column // TILE], by_column[0, column])
                high[tile, column // TILE] = max(high[tile, column // TILE], by_column[1, column])
    return lows, highs


cdef vectorized column_extremes(
    const unsigned char[:, ::1] field, Py_ssize_t top, unsigned char* low, unsigned char* high
) noexcept nogil:
    cdef Py_ssize_t row, column, width = field.shape[1]
    cdef const unsigned char* values
    memset(low, 255, width)
    memset(high, 0, width)
    for row in range(top, min(top + TILE, field.shape[0])):
        values = &field[row, 0]
        for column in range(width):
            low[column] = min(low[column], values[column])
            high[column] = max(high[column], values[column])


def find_band(const unsigned char[:, ::1] field):
    """The rows and columns of the pixels that are neither 0 nor 255, cell by cell."""
    lows, highs = _tile_extremes(field)
    cdef Py_ssize_t[:, :] corners = TILE * np.argwhere((highs > 0) & (lows < 255))
    band = np.empty((2, corners.shape[0] * TILE * TILE), np.intp)
    cdef Py_ssize_t[:, ::1] found = band
    cdef Py_ssize_t tile, cell, top, left, row, column, n_found = 0, across = TILE // CELL
    with nogil:
        for tile in range(corners.shape[0]):
            for cell in range(across * across):
                top = corners[tile, 0] + cell // across * CELL
                left = corners[tile, 1] + cell % across * CELL
                for row in range(top, min(top + CELL, field.shape[0])):
                    for column in range(left, min(left + CELL, field.shape[1])):
                        found[0, n_found], found[1, n_found] = row, column
                        n_found += 0 < field[row, column] < 255
    return band[0, :n_found], band[1, :n_found]


def blur(const unsigned char[:, ::1] field, const unsigned char[::1] taps):
    """Filter both axes with an odd number of taps that sum to 256, repeating the border.

    Tiles whose surroundings hold one value are copied, so most time goes to the outline.
    """
    lows, highs = _tile_extremes(field)
    size = 1 + 2 * ((taps.shape[0] // 2 + TILE - 1) // TILE)
    varied = ndimage.minimum_filter(lows, size) != ndimage.maximum_filter(highs, size)
    # The tile row, first tile and end of each run of varied tiles.
    edges = np.argwhere(np.diff(varied, prepend=False, append=False))
    cdef Py_ssize_t[:, :] runs = TILE * np.column_stack([edges[::2], edges[1::2, 1]])
    blurred = np.array(field)
    cdef unsigned char[:, ::1] out = blurred
    cdef unsigned short[::1] sums = np.empty(field.shape[1], dtype=np.uint16)
    cdef unsigned char[::1] line = np.empty(field.shape[1] + taps.shape[0], dtype=np.uint8)
    cdef Py_ssize_t run, row, stop
    with nogil:
        for run in range(runs.shape[0]):
            stop = min(runs[run, 2], field.shape[1])
            for row in range(runs[run, 0], min(runs[run, 0] + TILE, field.shape[0])):
                blur_span(field, taps, row, runs[run, 1], stop, &sums[0], &line[0], &out[row, 0])
    return blurred


cdef vectorized blur_span(
    const unsigned char[:, ::1] field,
    const unsigned char[::1] taps,
    Py_ssize_t row,
    Py_ssize_t start,
    Py_ssize_t stop,
    unsigned short* sums,
    unsigned char* line,
    unsigned char* out,
) noexcept nogil:
    cdef Py_ssize_t width = field.shape[1], radius = taps.shape[0] // 2, k, column, source
    cdef Py_ssize_t left = max(start - radius, 0), right = min(stop + radius, width)
    for column in range(left, right):
        sums[column] = 128
    for k in range(taps.shape[0]):
        source = clamp(row + k - radius, field.shape[0])
        add_scaled(sums + left, &field[source, left], taps[k], right - left)
    for column in range(left, right):
        line[radius + column] = sums[column] >> 8
        sums[column] = 128
    for k in range(radius):
        line[left + k], line[radius + right + k] = line[radius + left], line[radius + right - 1]
    for k in range(taps.shape[0]):
        add_scaled(sums + start, line + start + k, taps[k], stop - start)
    for column in range(start, stop):
        out[column] = sums[column] >> 8


cdef inline inlined add_scaled(
    unsigned short* sums, const unsigned char* values, unsigned short scale, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(length):
        sums[k] += scale * values[k]


def colour_odds(
    const unsigned char[:, :, ::1] pixels,
    const unsigned char[:, ::1] field,
    const unsigned char[:, ::1] prior,
    const Py_ssize_t[::1] rows,
    const Py_ssize_t[::1] columns,
    Py_ssize_t spacing,
):
    """The log ratio of the local object and background colour densities, at each listed pixel.

    Samples lie `spacing` apart on a square grid round the pixel's cell; listing the pixels cell
    by cell saves gathering them again. A sample counts for the object by field * prior^2, and for
    the background by the same product of their complements. `pixels` is (height, width, 3), the
    two fields are (height, width), and `rows`, `columns` and the result are (n_listed,).
    """
    odds = np.empty(rows.shape[0], dtype=np.float32)
    cdef float[::1] out = odds
    cdef Samples samples
    cdef Py_ssize_t k, cell_row = -1, cell_column = -1
    with nogil:
        for k in range(rows.shape[0]):
            if rows[k] // CELL != cell_row or columns[k] // CELL != cell_column:
                cell_row, cell_column = rows[k] // CELL, columns[k] // CELL
                gather(pixels, field, prior, cell_row, cell_column, spacing, &samples)
            weigh_colour(&pixels[rows[k], columns[k], 0], &samples, &out[k])
    return odds


cdef vectorized gather(
    const unsigned char[:, :, ::1] pixels,
    const unsigned char[:, ::1] field,
    const unsigned char[:, ::1] prior,
    Py_ssize_t cell_row,
    Py_ssize_t cell_column,
    Py_ssize_t spacing,
    Samples* samples,
) noexcept nogil:
    cdef Py_ssize_t start = CELL // 2 - ((GRID - 1) * spacing + 1) // 2, i, j, k, row, column
    cdef float labels[N_SAMPLES]
    cdef float beliefs[N_SAMPLES]
    cdef float total_inside = 0, total_outside = 0
    for i in range(GRID):
        row = clamp(cell_row * CELL + start + i * spacing, field.shape[0])
        for j in range(GRID):
            column = clamp(cell_column * CELL + start + j * spacing, field.shape[1])
            k = i * GRID + j
            samples.red[k] = pixels[row, column, 0]
            samples.green[k] = pixels[row, column, 1]
            samples.blue[k] = pixels[row, column, 2]
            labels[k], beliefs[k] = field[row, column], prior[row, column]
    # Samples close to the outline are the likeliest to be on the wrong side, so they count least.
    for k in range(N_SAMPLES):
        samples.inside[k] = labels[k] * beliefs[k] * beliefs[k]
        samples.outside[k] = (255 - labels[k]) * (255 - beliefs[k]) * (255 - beliefs[k])
        total_inside += samples.inside[k]
        total_outside += samples.outside[k]
    for k in range(N_SAMPLES):
        samples.inside[k] /= max(total_inside, 1)
        samples.outside[k] /= max(total_outside, 1)


cdef vectorized weigh_colour(
    const unsigned char* colour, const Samples* samples, float* odds
) noexcept nogil:
    cdef float inside = FLOOR, outside = FLOOR, width = BANDWIDTH * BANDWIDTH
    cdef float red, green, blue, likeness
    cdef Py_ssize_t k
    for k in range(N_SAMPLES):
        red, green = colour[0] - samples.red[k], colour[1] - samples.green[k]
        blue = colour[2] - samples.blue[k]
        likeness = width / (width + red * red + green * green + blue * blue)
        inside += samples.inside[k] * (likeness * likeness)
        outside += samples.outside[k] * (likeness * likeness)
    odds[0] = logf(inside / outside)
