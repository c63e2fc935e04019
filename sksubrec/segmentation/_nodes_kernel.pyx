"""Kernels on a graph of regions, given as an array of edges (n_edges, 2)."""

import numpy as np

from libc.math cimport INFINITY, powf

from sksubrec._core.simd cimport vectorized


cdef vectorized add_rows(
    const float[:, ::1] values, const int[::1] groups, float[:, ::1] sums
) noexcept nogil:
    cdef Py_ssize_t i, j, group
    for i in range(values.shape[0]):
        group = groups[i]
        for j in range(values.shape[1]):
            sums[group, j] += values[i, j]


def sum_groups(const float[:, ::1] values, const int[::1] groups, int n_groups):
    """Add up the rows of `values` (n, n_columns) by group, into (n_groups, n_columns)."""
    out = np.zeros((n_groups, values.shape[1]), np.float32)
    cdef float[:, ::1] sums = out
    with nogil:
        add_rows(values, groups, sums)
    return out


cdef inline void set_cost(float* costs, int* winner, int size, int edge, float cost) noexcept nogil:
    # A tournament tree: node i holds the cheaper edge of nodes 2i and 2i + 1.
    cdef int a, b, i = (size + edge) // 2
    costs[edge] = cost
    while i:
        a, b = winner[2 * i], winner[2 * i + 1]
        a = a if costs[a] <= costs[b] else b
        if a == winner[i] and a != edge:
            break
        winner[i] = a
        i //= 2


def agglomerate(
    const int[:, ::1] edges, const float[::1] strengths, const float[::1] lengths,
    const float[::1] areas, int n_groups, float size_power,
):
    """Merge neighbours, cheapest first, until `n_groups` are left.

    A merge costs the length-weighted mean strength of the shared boundary, times
    ``(a * b / (a + b)) ** size_power`` for areas a and b. The first edge wins a tie.
    Returns each node's group (n_nodes,), numbered in order of first appearance.
    """
    cdef int n = areas.shape[0], n_edges = edges.shape[0], size = 2
    while size < n_edges:
        size *= 2
    out = np.full(n, -1, np.int32)
    cdef int[::1] groups = out, parent = np.arange(n, dtype=np.int32)
    cdef int[::1] ends = np.array(edges).ravel()  # half-edges 2e and 2e + 1 make up edge e
    cdef int[::1] first = np.full(n, -1, np.int32), seen = np.full(n, -1, np.int32)
    cdef int[::1] following = np.empty(2 * n_edges, np.int32), winner = np.empty(2 * size, np.int32)
    cdef float[::1] length = np.array(lengths), total = np.multiply(strengths, lengths)
    cdef float[::1] area = np.array(areas), costs = np.full(size, INFINITY, np.float32)
    cdef int a, b, e, i, half, after, other, side, kept, _merge, n_found = 0
    with nogil:
        for half in range(2 * n_edges):
            following[half], first[ends[half]] = first[ends[half]], half
        for e in range(n_edges):
            a, b = ends[2 * e], ends[2 * e + 1]
            costs[e] = strengths[e] * powf(area[a] * area[b] / (area[a] + area[b]), size_power)
        for e in range(size):
            winner[size + e] = e
        for i in range(size - 1, 0, -1):
            a, b = winner[2 * i], winner[2 * i + 1]
            winner[i] = a if costs[a] <= costs[b] else b

        for _merge in range(n - n_groups):
            e = winner[1]
            if costs[e] == INFINITY:
                break
            a, b = min(ends[2 * e], ends[2 * e + 1]), max(ends[2 * e], ends[2 * e + 1])
            set_cost(&costs[0], &winner[0], size, e, INFINITY)
            parent[b] = a
            area[a] += area[b]
            kept = -1
            for side in range(2):
                half = first[b if side else a]
                while half >= 0:
                    after, e, other = following[half], half // 2, ends[half ^ 1]
                    if costs[e] < INFINITY:
                        if seen[other] < 0:
                            seen[other], ends[half] = e, a
                            following[half], kept = kept, half
                        else:
                            total[seen[other]] += total[e]
                            length[seen[other]] += length[e]
                            set_cost(&costs[0], &winner[0], size, e, INFINITY)
                    half = after
            first[a] = half = kept
            while half >= 0:
                e, b = half // 2, ends[half ^ 1]
                seen[b] = -1
                set_cost(
                    &costs[0], &winner[0], size, e,
                    total[e] / length[e] * powf(area[a] * area[b] / (area[a] + area[b]), size_power),
                )
                half = following[half]

        for i in range(n):
            if parent[i] == i:
                groups[i] = n_found
                n_found += 1
            else:
                groups[i] = groups[parent[i]]
    return out


cdef vectorized relax(
    const int[:, ::1] edges, const float[::1] costs, float[:, ::1] distances
) noexcept nogil:
    cdef Py_ssize_t i, e, s, n_edges = edges.shape[0]
    cdef int changed = 1
    cdef float u, v, cost
    cdef float* a
    cdef float* b
    while changed:
        changed = 0
        for i in range(2 * n_edges):
            e = i if i < n_edges else 2 * n_edges - 1 - i
            a, b, cost = &distances[edges[e, 0], 0], &distances[edges[e, 1], 0], costs[e]
            for s in range(distances.shape[1]):
                u, v = a[s], b[s]
                changed |= (v + cost < u) | (u + cost < v)
                a[s] = min(u, v + cost)
                b[s] = min(v, u + cost)


def geodesic_distances(const int[:, ::1] edges, const float[::1] costs, sources):
    """The cheapest path to each node from each set of `sources`, bool (n_nodes, n_sets).

    Edges, of non-negative cost, are swept forwards and backwards until nothing changes, for all
    sets at once. With edges in reading order a few sweeps do. Returns (n_nodes, n_sets).
    """
    out = np.ascontiguousarray(np.where(sources, np.float32(0), np.float32(INFINITY)))
    cdef float[:, ::1] distances = out
    if out.size:
        with nogil:
            relax(edges, costs, distances)
    return out


def largest_components(
    const int[:, ::1] edges, const float[::1] areas, const unsigned char[:, ::1] members
):
    """Keep the connected piece of largest area in each row of `members` (n_sets, n_nodes)."""
    cdef int n = members.shape[1]
    out = np.zeros((members.shape[0], n), np.bool_)
    cdef unsigned char[:, ::1] kept = out
    ends = np.asarray(edges).ravel()
    order = np.argsort(ends, kind="stable")
    cdef int[::1] neighbours = ends[order ^ 1]
    cdef Py_ssize_t[::1] starts = np.searchsorted(ends[order], np.arange(n + 1))
    cdef int[::1] queue = np.empty(n + 1, np.int32)
    cdef unsigned char[::1] waiting = np.empty(n, np.uint8)
    cdef Py_ssize_t row, k
    cdef int i, node, head, tail, begin, best_begin, best_end
    cdef float area, best
    with nogil:
        for row in range(members.shape[0]):
            for i in range(n):
                waiting[i] = members[row, i] != 0
            head = tail = best_begin = best_end = 0
            best = 0
            for i in range(n):
                if not waiting[i]:
                    continue
                begin, area = tail, 0
                queue[tail], waiting[i] = i, 0
                tail += 1
                while head < tail:
                    node = queue[head]
                    head += 1
                    area += areas[node]
                    for k in range(starts[node], starts[node + 1]):
                        queue[tail] = neighbours[k]
                        tail += waiting[neighbours[k]]
                        waiting[neighbours[k]] = 0
                if area > best:
                    best, best_begin, best_end = area, begin, tail
            for i in range(best_begin, best_end):
                kept[row, queue[i]] = 1
    return out


cdef vectorized raise_maxima(
    const float[:, ::1] members, const float[:, ::1] values, float[:, ::1] maxima
) noexcept nogil:
    cdef Py_ssize_t i, j, c
    cdef float value
    for i in range(members.shape[0]):
        for c in range(values.shape[1]):
            value = values[i, c]
            for j in range(members.shape[1]):
                maxima[c, j] = max(maxima[c, j], members[i, j] * value)


def member_maxima(const float[:, ::1] members, const float[:, ::1] values):
    """The largest of the non-negative `values` (n_nodes, n_columns) in each set.

    `members` (n_nodes, n_sets) holds 0 and 1. Returns (n_columns, n_sets).
    """
    out = np.zeros((values.shape[1], members.shape[1]), np.float32)
    cdef float[:, ::1] maxima = out
    with nogil:
        raise_maxima(members, values, maxima)
    return out
