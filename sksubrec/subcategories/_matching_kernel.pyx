"""The best ancestry-preserving match of a small pattern tree inside a region's subtree.

A match pairs parts of the pattern with regions, one to one, so that a part lies above another
exactly if its region lies above the other's. Either side may skip nodes, and siblings have no
order. That is NP-hard in general, but only the pattern's size has to enter the exponent.

Call a set of parts an antichain if none lies above another. For a region v and an antichain A, let
best[v][A] be the largest gain of a match between v's subtree and the parts at or below A. Going
from the leaves up:

- sibling regions share out A:  best[v][A] = max over B in A of best[v][A - B] + best[child][B];
- v itself takes a part u:      best[v][{u}] = gain(u, v) + max over A below u of best[v][A].

Each entry carries its pairs along, a byte for each part, so nothing is traced back.
"""

import numpy as np

from libc.stdint cimport uint64_t
from libc.string cimport memset

cdef enum:
    # With the root, which is not in any set.
    MOST_PARTS = 8
    N_SETS = 1 << (MOST_PARTS - 1)
    MOST_REGIONS = 256

MAX_PARTS = MOST_PARTS
MAX_REGIONS = MOST_REGIONS


cdef struct Table:
    float[N_SETS] gains
    uint64_t[N_SETS] pairs  # Byte u is the region of part u; 0, which lies below no root, is none.


cdef struct Shape:
    int n_parts, n_antichains
    int[MOST_PARTS] below  # The set of parts under each. Part u is bit u - 1.
    int[N_SETS] antichains  # Descending, without the empty one.


def match_pairs(
    const int[::1] parents,
    const float[:, :, ::1] placements,
    const float[:, :, ::1] similarities,
    const int[:, ::1] part_parents,
    const float[:, :, ::1] part_placements,
    const float[:, ::1] part_weights,
    const Py_ssize_t[::1] patterns,
    const Py_ssize_t[::1] roots,
):
    """Match pattern ``patterns[i]`` with its root on region ``roots[i]``, for each i.

    A pair gains its part's weight times the similarity less the squared change of placement.

    Parameters
    ----------
    parents : (n_regions,)
        In preorder, for at most MAX_REGIONS regions.
    placements : (n_regions, n_regions, n_coordinates)
        Where the second region stands in the first.
    similarities : (n_regions, n_patterns, n_parts)
    part_parents : (n_patterns, n_parts)
        Parents come first. -1 for the root and for the padding at the end.
    part_placements, part_weights : (n_patterns, n_parts, n_coordinates) and (n_patterns, n_parts)
    patterns, roots : (n_pairs,)

    Returns
    -------
    gains, partners : (n_pairs, n_parts)
        What each part gains, and its region; 0 and -1 if it has none.
    """
    gains_out = np.zeros((roots.shape[0], part_parents.shape[1]), np.float32)
    partners_out = np.full((roots.shape[0], part_parents.shape[1]), -1, np.int32)
    cdef float[:, ::1] gains = gains_out
    cdef float[:, ::1] offers = np.empty((parents.shape[0], MOST_PARTS), np.float32)
    cdef int[:, ::1] partners = partners_out
    cdef uint64_t[:, ::1] storage = np.empty((parents.shape[0], sizeof(Table) // 8), np.uint64)
    cdef Table* tables = <Table*>&storage[0, 0]
    cdef Shape shape
    cdef Py_ssize_t i, k, root, end, region, part, axis, best
    cdef float gain, change
    with nogil:
        for i in range(roots.shape[0]):
            k, root = patterns[i], roots[i]
            if i == 0 or k != patterns[i - 1]:
                read_shape(&part_parents[k, 0], part_parents.shape[1], &shape)
            end = root + 1
            while shape.n_parts > 1 and end < parents.shape[0] and parents[end] >= root:
                end += 1
            memset(&tables[root], 0, (end - root) * sizeof(Table))
            for region in range(end - 1, root, -1):
                # Upper parts go first, so that they never see this region taken by a lower one.
                for part in range(1, shape.n_parts):
                    gain = similarities[region, k, part]
                    for axis in range(placements.shape[2]):
                        change = placements[root, region, axis] - part_placements[k, part, axis]
                        gain -= change * change
                    offers[region, part] = gain * part_weights[k, part]
                    if gain > 0:
                        take_part(&tables[region], &shape, part, region, offers[region, part])
                share_out(&tables[parents[region]], &tables[region], &shape)
            best = best_within(&tables[root], &shape, shape.below[0])
            gains[i, 0], partners[i, 0] = part_weights[k, 0] * similarities[root, k, 0], root
            for part in range(1, shape.n_parts):
                region = tables[root].pairs[best] >> 8 * part & 255
                if region:
                    gains[i, part], partners[i, part] = offers[region, part], region
    return gains_out, partners_out


cdef void read_shape(const int* parents, int width, Shape* shape) noexcept nogil:
    cdef int part, parts, covered
    shape.n_parts, shape.n_antichains = 1, 0
    while shape.n_parts < width and parents[shape.n_parts] >= 0:
        shape.n_parts += 1
    memset(shape.below, 0, sizeof(shape.below))
    for part in range(shape.n_parts - 1, 0, -1):
        shape.below[parents[part]] |= shape.below[part] | 1 << part - 1
    for parts in range(shape.below[0], 0, -1):
        covered = 0
        for part in range(1, shape.n_parts):
            covered |= shape.below[part] * (parts >> part - 1 & 1)
        if not covered & parts:
            shape.antichains[shape.n_antichains] = parts
            shape.n_antichains += 1


cdef inline int best_within(const Table* table, const Shape* shape, int allowed) noexcept nogil:
    cdef int i, parts, best = 0
    for i in range(shape.n_antichains if allowed else 0):
        parts = shape.antichains[i]
        if not parts & ~allowed and table.gains[parts] > table.gains[best]:
            best = parts
    return best


cdef inline void take_part(
    Table* table, const Shape* shape, int part, uint64_t region, float gain
) noexcept nogil:
    cdef int under = best_within(table, shape, shape.below[part]), alone = 1 << part - 1
    if gain + table.gains[under] > table.gains[alone]:
        table.gains[alone] = gain + table.gains[under]
        table.pairs[alone] = table.pairs[under] | region << 8 * part


cdef inline void share_out(Table* parent, const Table* child, const Shape* shape) noexcept nogil:
    """Larger sets go first, so that they read the smaller ones as they were without this child."""
    cdef int i, parts, given
    cdef float gain
    for i in range(shape.n_antichains):
        parts = given = shape.antichains[i]
        while given:
            gain = parent.gains[parts ^ given] + child.gains[given]
            if gain > parent.gains[parts]:
                parent.gains[parts] = gain
                parent.pairs[parts] = parent.pairs[parts ^ given] | child.pairs[given]
            given = (given - 1) & parts
