import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec._core.arrays import unit_rows
from sksubrec._core.segments import Segments
from sksubrec.features._pooling import _MARGIN, CodeGrid, count_atoms, pool_pyramid

N_ATOMS = 7


def random_grid(rng, shape, n_neighbors=3):
    rows, columns = (np.sort(rng.random(side, np.float32)) for side in shape)
    atoms = rng.integers(N_ATOMS, size=(*shape, n_neighbors), dtype=np.uint16)
    weights = np.sort(rng.integers(-60, 256, atoms.shape).clip(0))[..., ::-1].astype(np.uint8)
    for array in (rows, columns, atoms, weights):
        array.flags.writeable = False
    return CodeGrid(rows, columns, atoms, weights)


def plain_shares(position, start, stop, n_cells, soft):
    at = (position - start) / (stop - start) * n_cells
    at = np.clip(at - 0.5 if soft else np.floor(at), 0, n_cells - 1)
    return np.sqrt(np.maximum(1 - np.abs(at - np.arange(n_cells)), 0))


def plain_pool(grids, mask, levels, soft):
    pooled = np.zeros((N_ATOMS, sum(n * n for n in levels)))
    if not mask.any():
        return pooled.ravel()
    (top, left), (bottom, right) = np.argwhere(mask).min(0), np.argwhere(mask).max(0) + 1
    steps = _MARGIN * max(mask.shape) * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    for grid in grids:
        for row, column in np.ndindex(grid.atoms.shape[:2]):
            y, x = np.multiply([grid.rows[row], grid.columns[column]], mask.shape)
            probes = np.clip(np.add([y, x], steps), 0, np.subtract(mask.shape, 1)).astype(int)
            if not mask[*probes.T].any():
                continue
            cells = [
                np.outer(
                    plain_shares(y, top, bottom, n, soft), plain_shares(x, left, right, n, soft)
                )
                for n in levels
            ]
            shares = np.concatenate(cells, axis=None)
            code = zip(grid.atoms[row, column], grid.weights[row, column], strict=True)
            for atom, weight in code:
                pooled[atom] = np.maximum(pooled[atom], weight * shares)
    return pooled.ravel()


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("levels", [(1,), (4,), (1, 2, 4), (6, 1)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (150, 2), (90, 130)])
def test_pooling_equals_a_plain_loop(random_segments, shape, levels, soft):
    rng = np.random.default_rng([*shape, *levels])
    segments = random_segments(rng, shape)
    grids = [random_grid(rng, (5, 6)), random_grid(rng, (1, 3), n_neighbors=1)]
    pooled = pool_pyramid(grids, N_ATOMS, segments, levels, soft_cells=soft)
    expected = [plain_pool(grids, mask, levels, soft) for mask in segments.to_masks()]
    # The root magnifies the rounding of a share near 0.
    assert_allclose(pooled, expected, atol=0.2 if soft else 1e-3)


@pytest.mark.parametrize("n_segments", [8, 9, 17, 32, 33, 70])
def test_a_segment_pools_alike_in_any_company(random_segments, n_segments):
    rng = np.random.default_rng(n_segments)
    segments, grids = random_segments(rng, (40, 50), n_segments), [random_grid(rng, (8, 9))]

    def pool(members):
        some = segments.with_members(members)
        return pool_pyramid(grids, N_ATOMS + 1, some, (1, 4), soft_cells=True, mirror_weight=0.25)

    alone = np.concatenate([pool(row[None]) for row in segments.members])
    assert_allclose(pool(segments.members), alone, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_counting_equals_a_plain_loop(random_segments, seed):
    rng = np.random.default_rng(seed)
    segments = random_segments(rng, (30, 41), 11)
    grids = [random_grid(rng, (5, 6)), random_grid(rng, (1, 3), n_neighbors=1)]
    expected, masks = np.zeros((len(segments), N_ATOMS)), segments.to_masks()
    for grid in grids:
        for (row, column, rank), atom in np.ndenumerate(grid.atoms):
            inside = masks[:, int(grid.rows[row] * 30), int(grid.columns[column] * 41)]
            expected[inside, atom] += grid.weights[row, column, rank]
    assert_array_equal(count_atoms(grids, N_ATOMS, segments), expected)


def test_code_falls_into_its_cell_of_the_segments_box():
    mask = np.zeros((100, 100), bool)
    mask[50:, :40] = True
    atoms = np.array([[[0], [0]], [[1], [0]]], np.uint16)
    grid = CodeGrid(
        np.float32([0.1, 0.6]), np.float32([0.3, 0.9]), atoms, np.full((2, 2, 1), 200, np.uint8)
    )
    pooled = pool_pyramid([grid], 2, Segments.from_mask(mask), (1, 2), soft_cells=False)
    assert_allclose(pooled.reshape(2, 5), [[0, 0, 0, 0, 0], [200, 0, 200, 0, 0]], atol=1e-3)


def test_segments_are_pooled_independently_in_any_memory_order(random_segments):
    rng = np.random.default_rng(0)
    segments, grids = random_segments(rng, (40, 50)), [random_grid(rng, (8, 8))]
    pooled = pool_pyramid(grids, N_ATOMS, segments, (1, 3), soft_cells=True)
    others = segments.with_members(np.asfortranarray(segments.members)[::-2])
    assert_array_equal(pool_pyramid(grids, N_ATOMS, others, (1, 3), soft_cells=True), pooled[::-2])


@pytest.mark.parametrize("shapes", [[], [(0, 4)], [(4, 0)]])
def test_no_codes_give_zeros(random_segments, shapes):
    rng = np.random.default_rng(0)
    grids = [random_grid(rng, shape) for shape in shapes]
    pooled = pool_pyramid(grids, N_ATOMS, random_segments(rng, (9, 9)), (2,), soft_cells=True)
    assert_array_equal(pooled, np.zeros((6, 4 * N_ATOMS)))


def test_no_segments_give_no_rows(random_segments):
    rng = np.random.default_rng(0)
    segments = random_segments(rng, (9, 9))
    none = segments.with_members(segments.members[:0])
    pooled = pool_pyramid([random_grid(rng, (3, 3))], N_ATOMS, none, (2,), soft_cells=True)
    assert pooled.shape == (0, 4 * N_ATOMS)


def test_atom_beyond_the_codebook_is_refused(random_segments):
    rng = np.random.default_rng(0)
    grids, segments = [random_grid(rng, (5, 5))], random_segments(rng, (9, 9))
    with pytest.raises(ValueError, match="beyond"):
        pool_pyramid(grids, N_ATOMS - 1, segments, (1,), soft_cells=False)


def test_unit_rows_keeps_directions_and_zeros():
    assert_allclose(unit_rows(np.float32([[3, -4], [0, 0]]), 10), [[6, -8], [0, 0]], rtol=1e-6)


@pytest.mark.parametrize("weight", [0.2, 0.5])
def test_mirror_weight_blends_in_the_other_halfs_atoms_from_opposite_cells(random_segments, weight):
    rng = np.random.default_rng(0)
    arguments = [random_grid(rng, (8, 8))], N_ATOMS + 1, random_segments(rng, (40, 50)), (1, 2, 3)
    plain = pool_pyramid(*arguments, soft_cells=True)
    swapped = plain.reshape(6, 2, -1, 14)[:, ::-1]
    mirrored = swapped[..., [0, 2, 1, 4, 3, 7, 6, 5, 10, 9, 8, 13, 12, 11]].reshape(plain.shape)
    blended = pool_pyramid(*arguments, soft_cells=True, mirror_weight=weight)
    assert_allclose(blended, plain + weight * (mirrored - plain), atol=1e-3)
