"""Kernels that visit every pixel: colour conversion, superpixels and their measurements."""

import numpy as np

from libc.math cimport INFINITY, fabsf, sqrtf

from sksubrec._core.simd cimport vectorized

cdef enum:
    ROOT_STEPS = 4096
    WINDOW = 8  # search windows are a multiple of this wide, to fill whole vectors
    N_MOMENTS = 17
    N_LIGHTNESS = 12
    N_CHROMA = 6
    N_TEXTURE = 16
    N_SCALES = 4

cdef float[256] LINEAR
cdef float[ROOT_STEPS + 2] ROOT
cdef int[N_SCALES] RADII = [1, 2, 5, 11]

for _i in range(256):
    _v = _i / 255.0
    LINEAR[_i] = ROOT_STEPS * (((_v + 0.055) / 1.055) ** 2.4 if _v > 0.04045 else _v / 12.92)
for _i in range(ROOT_STEPS + 2):
    _v = _i / float(ROOT_STEPS)
    ROOT[_i] = _v ** (1 / 3.0) if _v > 0.008856 else 7.787 * _v + 16 / 116.0


cdef inline float cube_root(float value) noexcept nogil:
    cdef int i = <int>value
    return ROOT[i] + (value - i) * (ROOT[i + 1] - ROOT[i])


def to_lab(const unsigned char[:, :, ::1] pixels):
    """Convert sRGB (rows, columns, 3) to CIELAB planes (3, rows, columns)."""
    out = np.empty((3, pixels.shape[0], pixels.shape[1]), np.float32)
    cdef float[:, :, ::1] lab = out
    cdef Py_ssize_t i, j
    cdef float r, g, b, x, y, z
    with nogil:
        for i in range(pixels.shape[0]):
            for j in range(pixels.shape[1]):
                r = LINEAR[pixels[i, j, 0]]
                g = LINEAR[pixels[i, j, 1]]
                b = LINEAR[pixels[i, j, 2]]
                x = cube_root(<float>0.433946 * r + <float>0.376214 * g + <float>0.189826 * b)
                y = cube_root(<float>0.212671 * r + <float>0.715160 * g + <float>0.072169 * b)
                z = cube_root(<float>0.017757 * r + <float>0.109468 * g + <float>0.872701 * b)
                lab[0, i, j] = 116 * y - 16
                lab[1, i, j] = 500 * (x - y)
                lab[2, i, j] = 200 * (y - z)
    return out


cdef vectorized claim_window(
    const float* lab, Py_ssize_t plane, Py_ssize_t stride, const float* centre, int label,
    int top, int bottom, int left, int width, float spatial, float* best, int* labels,
) noexcept nogil:
    cdef int i, j
    cdef Py_ssize_t at
    cdef float l = centre[0], a = centre[1], b = centre[2], x = centre[4] - left
    cdef float vertical, dl, da, db, dx, distance, old
    cdef int owner
    for i in range(top, bottom):
        vertical = spatial * (i - centre[3]) * (i - centre[3])
        at = i * stride + left
        for j in range(width):
            dl = lab[at + j] - l
            da = lab[plane + at + j] - a
            db = lab[2 * plane + at + j] - b
            dx = j - x
            distance = dl * dl + 2 * (da * da + db * db) + spatial * dx * dx + vertical
            old = best[at + j]
            owner = labels[at + j]
            labels[at + j] = label if distance < old else owner
            best[at + j] = distance if distance < old else old


def cluster_pixels(const float[:, :, ::1] lab, int n_down, int n_across, float spatial, int n_iter):
    """Run local k-means on colour and position from an `n_down` x `n_across` grid.

    Returns each pixel's cluster, (rows, columns). Clusters may be empty or in several pieces.
    """
    cdef int rows = lab.shape[1], columns = lab.shape[2], n = n_down * n_across
    cdef int reach = rows // n_down + 1
    cdef int width = min(columns, (2 * columns // n_across + WINDOW - 1) // WINDOW * WINDOW)
    out = np.add.outer(
        (np.arange(rows) * n_down // rows * n_across).astype(np.int32),
        (np.arange(columns) * n_across // columns).astype(np.int32),
    )
    cdef int[:, ::1] labels = out
    cdef float[:, ::1] best = np.empty((rows, columns), np.float32)
    cdef float[:, ::1] centres = np.empty((n, 6), np.float32)
    cdef float* centre
    cdef int i, j, k, c, _round
    with nogil:
        for _round in range(n_iter):
            centres[:, :] = 0
            best[:, :] = INFINITY
            for i in range(rows):
                # A chequerboard of pixels places the centres as well as all of them do.
                for j in range(i & 1, columns, 2):
                    centre = &centres[labels[i, j], 0]
                    for c in range(3):
                        centre[c] += lab[c, i, j]
                    centre[3] += i
                    centre[4] += j
                    centre[5] += 1
            for k in range(n):
                centre = &centres[k, 0]
                if centre[5] == 0:
                    continue
                for c in range(5):
                    centre[c] /= centre[5]
                i = <int>(centre[3] + 0.5)
                j = max(0, min(columns - width, <int>centre[4] + 1 - width // 2))
                claim_window(
                    &lab[0, 0, 0], <Py_ssize_t>rows * columns, columns, centre, k,
                    max(0, i - reach), min(rows, i + reach + 1), j, width, spatial,
                    &best[0, 0], &labels[0, 0],
                )
    return out


cdef inline int find(int* parent, int i) noexcept nogil:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


cdef inline void join(int* parent, float* sums, int a, int b) noexcept nogil:
    cdef int c
    a, b = find(parent, a), find(parent, b)
    if a != b:
        a, b = min(a, b), max(a, b)
        parent[b] = a
        for c in range(4):
            sums[4 * <Py_ssize_t>a + c] += sums[4 * <Py_ssize_t>b + c]


def connect_clusters(const float[:, :, ::1] lab, const int[:, ::1] clusters, int min_area):
    """Split clusters into 4-connected pieces, and give small ones to their likest neighbour.

    Returns labels (rows, columns), numbered from 0 in order of first appearance.
    """
    cdef int rows = clusters.shape[0], columns = clusters.shape[1], size = rows * columns
    out = np.empty((rows, columns), np.int32)
    cdef int[:, ::1] labels = out
    cdef int[::1] parent = np.empty(size, np.int32), choice = np.empty(size, np.int32)
    cdef float[::1] nearest = np.empty(size, np.float32)
    cdef float[:, ::1] sums = np.zeros((size, 4), np.float32)
    cdef int[:, ::1] contacts = np.empty((2 * <Py_ssize_t>size, 2), np.int32)
    cdef Py_ssize_t e, n_contacts = 0, n_kept
    cdef int i, j, a, b, c, n = 0, n_final = 0
    cdef float distance, gap
    with nogil:
        for i in range(rows):
            for j in range(columns):
                if j == 0 or clusters[i, j] != clusters[i, j - 1]:
                    parent[n] = n
                    if j > 0:
                        contacts[n_contacts, 0], contacts[n_contacts, 1] = n - 1, n
                        n_contacts += 1
                    n += 1
                labels[i, j] = n - 1
                for c in range(3):
                    sums[n - 1, c] += lab[c, i, j]
                sums[n - 1, 3] += 1
        for i in range(1, rows):
            for j in range(columns):
                a, b = labels[i - 1, j], labels[i, j]
                if j > 0 and a == labels[i - 1, j - 1] and b == labels[i, j - 1]:
                    continue
                if clusters[i, j] == clusters[i - 1, j]:
                    join(&parent[0], &sums[0, 0], a, b)
                else:
                    contacts[n_contacts, 0], contacts[n_contacts, 1] = a, b
                    n_contacts += 1

        while n_contacts:
            nearest[:n] = INFINITY
            n_kept = 0
            for e in range(n_contacts):
                a, b = find(&parent[0], contacts[e, 0]), find(&parent[0], contacts[e, 1])
                if a == b or min(sums[a, 3], sums[b, 3]) >= min_area:
                    continue
                contacts[n_kept, 0], contacts[n_kept, 1] = a, b
                n_kept += 1
                distance = 0
                for c in range(3):
                    gap = sums[a, c] / sums[a, 3] - sums[b, c] / sums[b, 3]
                    distance += gap * gap
                if distance < nearest[a]:
                    nearest[a], choice[a] = distance, b
                if distance < nearest[b]:
                    nearest[b], choice[b] = distance, a
            n_contacts = n_kept
            for a in range(n):
                if nearest[a] < INFINITY and sums[find(&parent[0], a), 3] < min_area:
                    join(&parent[0], &sums[0, 0], a, choice[a])

        for a in range(n):
            if parent[a] == a:
                choice[a] = n_final
                n_final += 1
            else:
                choice[a] = choice[parent[a]]
        for i in range(rows):
            for j in range(columns):
                labels[i, j] = choice[labels[i, j]]
    return out


cdef inline float chroma_bin(float value) noexcept nogil:
    # Most colours are nearly grey, so bins are narrowest there.
    return <float>(0.5 * (N_CHROMA - 1)) * (1 + value / (fabsf(value) + 18))


def measure_regions(const float[:, :, ::1] lab, const int[:, ::1] labels, int n_regions):
    """Sum pixel measurements over each region.

    Returns the sums (n_regions, 81), laid out as `_graph` describes, and the gradient magnitude
    of each pixel (rows, columns).
    """
    cdef int rows = labels.shape[0], columns = labels.shape[1]
    out = np.zeros((n_regions, N_MOMENTS + N_LIGHTNESS + N_CHROMA * N_CHROMA + N_TEXTURE), "f")
    magnitudes = np.empty((rows, columns), np.float32)
    cdef float[:, ::1] sums = out, gradient = magnitudes
    cdef float* row
    cdef float* bins
    cdef int i, j, c, u, v
    cdef float x, y, dx, dy, size, s, t
    with nogil:
        for i in range(rows):
            y = (2 * i + 1 - rows) / <float>rows
            for j in range(columns):
                x = (2 * j + 1 - columns) / <float>columns
                dy = lab[0, min(i + 1, rows - 1), j] - lab[0, max(i - 1, 0), j]
                dx = lab[0, i, min(j + 1, columns - 1)] - lab[0, i, max(j - 1, 0)]
                size = sqrtf(dx * dx + dy * dy)
                gradient[i, j] = size
                row = &sums[labels[i, j], 0]
                row[0] += 1
                row[1] += y
                row[2] += x
                row[3] += y * y
                row[4] += x * x
                row[5] += x * y
                for c in range(3):
                    row[6 + c] += lab[c, i, j]
                    row[9 + c] += lab[c, i, j] * lab[c, i, j]
                row[12] += size

                s = min(max(lab[0, i, j], <float>0), <float>99.99) * <float>(0.01 * (N_LIGHTNESS - 1))
                u = <int>s
                bins = row + N_MOMENTS + u
                bins[0] += 1 - (s - u)
                bins[1] += s - u

                s, t = chroma_bin(lab[1, i, j]), chroma_bin(lab[2, i, j])
                u, v = <int>s, <int>t
                s, t = s - u, t - v
                bins = row + N_MOMENTS + N_LIGHTNESS + u * N_CHROMA + v
                bins[0] += (1 - s) * (1 - t)
                bins[1] += (1 - s) * t
                bins[N_CHROMA] += s * (1 - t)
                bins[N_CHROMA + 1] += s * t

                u = (size > 1.5) + (size > 5) + (size > 15)
                s, t = dx * dx - dy * dy, 2 * dx * dy
                v = 2 * (s + t < 0) + (s - t < 0)
                row[N_MOMENTS + N_LIGHTNESS + N_CHROMA * N_CHROMA + 4 * u + v] += 1
        for j in range(columns):
            sums[labels[0, j], 13] += <float>1 / columns
            sums[labels[rows - 1, j], 14] += <float>1 / columns
        for i in range(rows):
            sums[labels[i, 0], 15] += <float>1 / rows
            sums[labels[i, columns - 1], 16] += <float>1 / rows
    return out, magnitudes


cdef inline void add_box(
    float* total, const float* integral, int rows, int columns,
    int top, int bottom, int left, int right, float sign,
) noexcept nogil:
    top, bottom, left, right = max(top, 0), min(bottom, rows), max(left, 0), min(right, columns)
    cdef const float* upper = integral + 4 * <Py_ssize_t>top * (columns + 1)
    cdef const float* lower = integral + 4 * <Py_ssize_t>bottom * (columns + 1)
    cdef float weight = sign / ((bottom - top) * (right - left))
    cdef int c
    for c in range(4):
        total[c] += weight * (
            lower[4 * right + c] - lower[4 * left + c] - upper[4 * right + c] + upper[4 * left + c]
        )


def measure_boundaries(
    const float[:, :, ::1] lab, const float[:, ::1] gradient, const int[:, ::1] labels, int n_regions
):
    """Sum the contrast across each boundary between 4-connected regions.

    Returns the pairs of neighbours (n_edges, 2), lower number first, and their sums (n_edges, 20):
    length, gradient magnitude, net vertical and horizontal normal, and the step in lightness, a, b
    and gradient magnitude between boxes on either side, at four box sizes. Normals and steps are
    signed, from the first region to the second, so that texture cancels along the boundary.
    """
    cdef int rows = labels.shape[0], columns = labels.shape[1]
    # The graph of connected regions is planar, which bounds its edges.
    pairs = np.empty((3 * n_regions, 2), np.int32)
    out = np.zeros((3 * n_regions, 4 + 4 * N_SCALES), np.float32)
    cdef int[:, ::1] edges = pairs
    cdef float[:, ::1] sums = out
    cdef int[::1] first = np.full(n_regions, -1, np.int32)
    cdef int[::1] following = np.empty(3 * n_regions, np.int32)
    cdef float[:, :, ::1] integral = np.zeros((rows + 1, columns + 1, 4), np.float32)
    cdef const float* table = &integral[0, 0, 0]
    cdef float[4] running
    cdef float[4 * N_SCALES] step
    cdef int i, j, c, a, b, e, r, h, scale, down, n_edges = 0
    cdef float sign
    with nogil:
        for i in range(rows):
            for c in range(4):
                running[c] = 0
            for j in range(columns):
                # Centred values keep the table small, and so its rounding error.
                running[0] += lab[0, i, j] - 50
                running[1] += lab[1, i, j]
                running[2] += lab[2, i, j]
                running[3] += gradient[i, j] - 5
                for c in range(4):
                    integral[i + 1, j + 1, c] = integral[i, j + 1, c] + running[c]
        for i in range(rows):
            for down in range(2 if i > 0 else 1):
                for j in range(1 - down, columns):
                    a, b = labels[i - down, j - 1 + down], labels[i, j]
                    if a == b:
                        continue
                    sign = 1 if a < b else -1
                    a, b = min(a, b), max(a, b)
                    e = first[b]
                    while e >= 0 and edges[e, 0] != a:
                        e = following[e]
                    if e < 0:
                        e = n_edges
                        n_edges += 1
                        edges[e, 0], edges[e, 1] = a, b
                        following[e], first[b] = first[b], e
                    sums[e, 0] += 1
                    sums[e, 1] += gradient[i, j] + gradient[i - down, j - 1 + down]
                    sums[e, 3 - down] += sign
                    for c in range(4 * N_SCALES):
                        step[c] = 0
                    for scale in range(N_SCALES):
                        r = RADII[scale]
                        h = r // 2
                        c = 4 * scale
                        if down:
                            add_box(step + c, table, rows, columns, i, i + r, j - h, j + h + 1, 1)
                            add_box(step + c, table, rows, columns, i - r, i, j - h, j + h + 1, -1)
                        else:
                            add_box(step + c, table, rows, columns, i - h, i + h + 1, j, j + r, 1)
                            add_box(step + c, table, rows, columns, i - h, i + h + 1, j - r, j, -1)
                    for c in range(4 * N_SCALES):
                        sums[e, 4 + c] += sign * step[c]
    return pairs[:n_edges], out[:n_edges]
