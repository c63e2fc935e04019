"""Max pooling and counting of sparse codes, under many masks at once.

Segments are the lanes of a vector: a code updates a cell for 8 or 32 of them in one step, with a
weight of 0 where it lies outside. The codes are first sorted by atom, so that the cells being
updated stay in the fastest cache and each output is written once.
"""

import numpy as np

from libc.math cimport fabsf, floorf, sqrtf
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from sksubrec._core.simd cimport add_scaled, inlined, vectorized

cdef enum:
    NARROW = 8
    WIDE = 32
    # Maxima are taken in fixed point, since compilers do not vectorise those of floats.
    ONE = 1 << 22

cdef uint32_t[WIDE] BITS = [1 << lane for lane in range(WIDE)]


cdef struct Entry:
    uint32_t lanes  # Bit i is set if the code lies in segment i.
    int32_t row, column
    uint16_t atom
    uint8_t weight


def pool_codes(
    const uint16_t[::1] atoms,
    const uint8_t[::1] weights,
    const Py_ssize_t[:, ::1] shapes,
    const float[::1] rows,
    const float[::1] columns,
    const uint16_t[:, ::1] superpixels,
    const uint8_t[:, :] members,
    const int[:, ::1] boxes,
    const int[::1] sides,
    double margin,
    bint soft,
    float mirror_weight,
    float[:, :, ::1] pooled,
):
    """Set `pooled` to each atom's largest weight times share in each cell.

    Parameters
    ----------
    atoms, weights : (n_entries,)
        The grids' codes, flattened and joined. Each lists its strongest first; a 0 ends it.
    shapes : (n_grids, 3)
        The rows, columns and neighbours of each grid.
    rows, columns
        The grids' centres in pixels, joined.
    superpixels : (height, width)
    members, boxes : (n_segments, n_superpixels) and (n_segments, 4)
    sides : (n_levels,)
    margin
        A code is in a segment if its centre, or a point this far from it along an axis, is.
    soft, mirror_weight
        As in `pool_pyramid`.
    pooled : (n_segments, n_atoms, n_cells)
    """
    cdef Py_ssize_t n_atoms = pooled.shape[1], n_cells = pooled.shape[2], n_slots = np.sum(sides)
    cdef Py_ssize_t first = 0, n_lanes, width, n_entries, atom
    # An atom and its mirror image are pooled together, so that they can be blended.
    cdef Py_ssize_t n_twins = 2 if mirror_weight else 1, apart = n_atoms // n_twins, twin
    cdef Py_ssize_t[:, ::1] row_probes = _probes(rows, margin, superpixels.shape[0])
    cdef Py_ssize_t[:, ::1] column_probes = _probes(columns, margin, superpixels.shape[1])
    cdef uint32_t[::1] holders = np.empty(members.shape[1], np.uint32)
    cdef uint8_t[:, ::1] storage = np.empty((2, (atoms.shape[0] + 1) * sizeof(Entry)), np.uint8)
    cdef Entry* found = <Entry*>&storage[0, 0]
    cdef Entry* entries = <Entry*>&storage[1, 0]
    cdef Py_ssize_t[::1] starts = np.empty(n_atoms + 2, np.intp)
    cdef float[::1] row_shares = np.zeros((rows.shape[0] + 1) * n_slots * WIDE, np.float32)
    cdef float[::1] column_shares = np.zeros((columns.shape[0] + 1) * n_slots * WIDE, np.float32)
    cdef int32_t[:, ::1] maxima = np.empty((n_twins, n_cells * WIDE), np.int32)
    cdef Py_ssize_t[::1] opposite = _opposite_cells(sides)

    with nogil:
        while first < members.shape[0]:
            width = WIDE if members.shape[0] - first > 2 * NARROW else NARROW
            n_lanes = min(width, members.shape[0] - first)
            mark_holders(members, first, n_lanes, holders)
            n_entries = find_entries(
                atoms, weights, shapes, row_probes, column_probes, superpixels, holders, found
            )
            sort_by_atom(found, n_entries, starts, entries)
            fill_shares(rows, &boxes[first, 0], n_lanes, width, sides, soft, &row_shares[0])
            fill_shares(columns, &boxes[first, 1], n_lanes, width, sides, soft, &column_shares[0])
            for atom in range(apart):
                for twin in range(n_twins):
                    pool_atom(
                        entries, &starts[atom + twin * apart], &row_shares[0], &column_shares[0],
                        sides, n_slots, n_cells, width, &maxima[twin, 0],
                    )
                for twin in range(n_twins):
                    write_cells(
                        &maxima[twin, 0], &maxima[n_twins - 1 - twin, 0], &opposite[0], n_cells,
                        mirror_weight, width, n_lanes, &pooled[first, atom + twin * apart, 0],
                        n_atoms * n_cells,
                    )
            first += n_lanes


def _probes(centres, double margin, Py_ssize_t length):
    """Each centre's pixel along an axis, and those `margin` before and after it: (n, 3)."""
    return np.add.outer(centres, (0.0, -margin, margin)).clip(0, length - 1).astype(np.intp)


def _opposite_cells(sides):
    """The cell that each cell of the pyramid mirrors."""
    cells = []
    for side in sides:
        for _ in range(side):
            cells += range(len(cells) + side - 1, len(cells) - 1, -1)
    return np.array(cells, np.intp)


cdef void mark_holders(
    const uint8_t[:, :] members, Py_ssize_t first, Py_ssize_t n_lanes, uint32_t[::1] holders
) noexcept nogil:
    """For each superpixel, set the bits of the segments that hold it."""
    cdef Py_ssize_t lane, label
    holders[:] = 0
    for lane in range(n_lanes):
        for label in range(members.shape[1]):
            holders[label] |= <uint32_t>(members[first + lane, label] != 0) << lane


cdef Py_ssize_t find_entries(
    const uint16_t[::1] atoms,
    const uint8_t[::1] weights,
    const Py_ssize_t[:, ::1] shapes,
    const Py_ssize_t[:, ::1] row_probes,
    const Py_ssize_t[:, ::1] column_probes,
    const uint16_t[:, ::1] superpixels,
    const uint32_t[::1] holders,
    Entry* found,
) noexcept nogil:
    """List the atoms of the codes that lie in some segment, and return their number."""
    cdef Py_ssize_t grid, row, column, probe, at, top = 0, left = 0, code = 0, n_found = 0
    cdef uint32_t lanes
    for grid in range(shapes.shape[0]):
        for row in range(top, top + shapes[grid, 0]):
            for column in range(left, left + shapes[grid, 1]):
                lanes = 0
                for probe in range(3):
                    lanes |= holders[superpixels[row_probes[row, probe], column_probes[column, 0]]]
                    lanes |= holders[superpixels[row_probes[row, 0], column_probes[column, probe]]]
                for at in range(code, code + shapes[grid, 2] * (lanes != 0)):
                    if weights[at] == 0:
                        break
                    found[n_found] = Entry(lanes, row, column, atoms[at], weights[at])
                    n_found += 1
                code += shapes[grid, 2]
        top += shapes[grid, 0]
        left += shapes[grid, 1]
    return n_found


cdef void sort_by_atom(
    const Entry* found, Py_ssize_t n_entries, Py_ssize_t[::1] starts, Entry* entries
) noexcept nogil:
    """A counting sort. Atom `a` ends up in entries[starts[a]:starts[a + 1]]."""
    cdef Py_ssize_t i
    starts[:] = 0
    for i in range(n_entries):
        starts[found[i].atom + 2] += 1
    for i in range(2, starts.shape[0]):
        starts[i] += starts[i - 1]
    for i in range(n_entries):
        entries[starts[found[i].atom + 1]] = found[i]
        starts[found[i].atom + 1] += 1


cdef void fill_shares(
    const float[::1] centres, const int* edges, Py_ssize_t n_lanes, Py_ssize_t width,
    const int[::1] sides, bint soft, float* shares,
) noexcept nogil:
    """Along one axis, each centre's share in each slot of each level: (n, n_slots, width).

    The pyramid is laid over a segment's own box, from edges[4 * lane] to edges[4 * lane + 2], so
    that an object's parts fall into the same cells wherever it stands.
    """
    cdef Py_ssize_t centre, level, lane, slot
    cdef float offset, at, side
    for centre in range(centres.shape[0]):
        for level in range(sides.shape[0]):
            side = sides[level]
            for lane in range(n_lanes):
                offset = centres[centre] - edges[4 * lane]
                at = offset * side / (edges[4 * lane + 2] - edges[4 * lane])
                at = min(max(at - <float>0.5 if soft else floorf(at), <float>0), side - 1)
                for slot in range(sides[level]):
                    shares[slot * width + lane] = sqrtf(max(1 - fabsf(at - slot), <float>0))
            shares += sides[level] * width


cdef vectorized pool_atom(
    const Entry* entries, const Py_ssize_t* span, const float* row_shares,
    const float* column_shares, const int[::1] sides, Py_ssize_t n_slots, Py_ssize_t n_cells,
    Py_ssize_t width, int32_t* maxima,
) noexcept nogil:
    """Pool entries[span[0]:span[1]] into maxima (n_cells, width)."""
    cdef Py_ssize_t i
    cdef const float* down
    cdef const float* across
    memset(maxima, 0, n_cells * width * sizeof(int32_t))
    for i in range(span[0], span[1]):
        down = row_shares + entries[i].row * n_slots * width
        across = column_shares + entries[i].column * n_slots * width
        # A constant width lets the compiler unroll the lanes.
        if width == WIDE:
            raise_cells(&entries[i], down, across, &sides[0], sides.shape[0], WIDE, maxima)
        else:
            raise_cells(&entries[i], down, across, &sides[0], sides.shape[0], NARROW, maxima)


cdef inline inlined raise_cells(
    const Entry* entry, const float* down, const float* across, const int* sides,
    Py_ssize_t n_levels, Py_ssize_t width, int32_t* maxima,
) noexcept nogil:
    cdef float[WIDE] strengths, in_row
    cdef int32_t[WIDE] values
    cdef int32_t weight = entry.weight * ONE
    cdef Py_ssize_t level, row, column, lane, side
    for lane in range(width):
        strengths[lane] = weight & -<int32_t>(entry.lanes & BITS[lane] != 0)
    for level in range(n_levels):
        side = sides[level]
        for row in range(side):
            for lane in range(width):
                in_row[lane] = strengths[lane] * down[row * width + lane]
            for column in range(side):
                for lane in range(width):
                    values[lane] = <int32_t>(in_row[lane] * across[column * width + lane])
                for lane in range(width):
                    maxima[lane] = max(maxima[lane], values[lane])
                maxima += width
        down += side * width
        across += side * width


cdef inline void write_cells(
    const int32_t* own, const int32_t* twin, const Py_ssize_t* opposite, Py_ssize_t n_cells,
    float mirror_weight, Py_ssize_t width, Py_ssize_t n_lanes, float* out, Py_ssize_t stride,
) noexcept nogil:
    """Blend an atom's maxima with its twin's opposite cells, into each segment's row."""
    cdef float kept = (1 - mirror_weight) / ONE, taken = mirror_weight / ONE
    cdef Py_ssize_t lane, cell
    for lane in range(n_lanes):
        for cell in range(n_cells):
            out[lane * stride + cell] = (
                kept * own[cell * width + lane] + taken * twin[opposite[cell] * width + lane]
            )


def count_codes(
    const uint16_t[:, :, ::1] atoms,
    const uint8_t[:, :, ::1] weights,
    const uint16_t[:, ::1] labels,
    const float[:, ::1] members,
    float[:, ::1] counts,
):
    """Add each code's weights to `counts` (n_atoms, n_segments), for the segments that hold it.

    `labels` (n_rows, n_columns) gives each code's row of `members` (n_superpixels, n_segments).
    """
    if counts.shape[1]:
        with nogil:
            count_grid(atoms, weights, labels, members, counts)


cdef vectorized count_grid(
    const uint16_t[:, :, ::1] atoms,
    const uint8_t[:, :, ::1] weights,
    const uint16_t[:, ::1] labels,
    const float[:, ::1] members,
    float[:, ::1] counts,
) noexcept nogil:
    cdef Py_ssize_t row, column, neighbor
    for row in range(atoms.shape[0]):
        for column in range(atoms.shape[1]):
            for neighbor in range(atoms.shape[2]):
                if weights[row, column, neighbor] == 0:
                    break
                add_scaled(
                    &counts[atoms[row, column, neighbor], 0], &members[labels[row, column], 0],
                    weights[row, column, neighbor], counts.shape[1],
                )
