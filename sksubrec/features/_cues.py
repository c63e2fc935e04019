"""A cue is one kind of local descriptor: how to learn its codebook, and code a photo with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec._core.segments import Segments
from sksubrec.features._codebook import learn_codebook, learn_dictionary
from sksubrec.features._coding import code_nearest
from sksubrec.features._lasso import code_lasso
from sksubrec.features._mirror import learn_mirrored, mirror_order
from sksubrec.features._patches import dense_color_patches, dense_colors
from sksubrec.features._pooling import CodeGrid, pool_pyramid
from sksubrec.features._sift import dense_sift
from sksubrec.features._whitening import learn_whitening, whiten

# "atoms", and where a cue has them "mean", "axes", "residual_atoms" and "residual_mirror".
type Codebook = dict[str, Floats]
# The centres and the descriptors of each grid of patches.
type Grids = list[tuple[Floats, Floats]]

# More descriptors than this do not make a better codebook.
_DESCRIPTORS_AN_ATOM = 40
_N_WHITENED_SIFT = 64
_RESIDUAL_SHAPE = (64, 40)


@dataclass(frozen=True, eq=False)
class Cue:
    """One kind of local descriptor, with the settings that code and pool it."""

    # From RGB pixels to grids, with their centres in pixels.
    describe: Callable[[NDArray[np.uint8]], Grids]
    mirror_order: NDArray[np.intp]
    n_atoms: int
    levels: tuple[int, ...]
    # The squared length of its block in a pooled vector.
    weight: float = 1.0
    soft_cells: bool = True
    mirror_weight: float = 0.0
    # None leaves descriptors as they are.
    n_whitened: int | None = None
    # None chooses soft assignment, with the two settings below.
    lasso_penalty: float | None = None
    n_neighbors: int = 5
    beta: float = 5.0
    residuals: bool = False


@dataclass(frozen=True, eq=False)
class CueCodes:
    """A photo's codes for one cue, and how to pool them."""

    grids: list[CodeGrid]
    n_atoms: int
    levels: tuple[int, ...]
    soft_cells: bool
    mirror_weight: float
    weight: float

    def pool(self, segments: Segments) -> Floats:
        """Each segment's pyramid: (n_segments, n_atoms * n_cells)."""
        pooled = pool_pyramid(
            self.grids,
            self.n_atoms,
            segments,
            self.levels,
            soft_cells=self.soft_cells,
            mirror_weight=self.mirror_weight,
        )
        return unit_rows(pooled, self.weight**0.5)


def _describe_sift(
    pixels: NDArray[np.uint8], step: int, patch_sizes: tuple[int, ...], root: bool
) -> Grids:
    gray = np.asarray(Image.fromarray(pixels).convert("L"))
    return [
        dense_sift(gray, step, size, root=root, contrast_threshold=0.01) for size in patch_sizes
    ]


def sift_cue(step: int, patch_sizes: tuple[int, ...], whitened: bool, **settings: Any) -> Cue:
    """Plain SIFT, or RootSIFT that is `whitened`. `settings` are further fields of the cue."""
    return Cue(
        partial(_describe_sift, step=step, patch_sizes=patch_sizes, root=whitened),
        mirror_order((4, 4, 8), directions=True),
        n_whitened=_N_WHITENED_SIFT if whitened else None,
        **settings,
    )


def _one_grid(describe: Callable[..., tuple[Floats, Floats]], pixels: NDArray[np.uint8]) -> Grids:
    return [describe(pixels)]


COLOR_PATCHES = Cue(
    partial(_one_grid, dense_color_patches),
    mirror_order((3, 5, 5), directions=False),
    n_atoms=512,
    levels=(1, 3),
    weight=0.3,
    n_whitened=32,
    n_neighbors=4,
)
COLORS = Cue(
    partial(_one_grid, dense_colors),
    mirror_order((3, 2, 2), directions=False),
    n_atoms=256,
    levels=(1, 2),
    weight=0.1,
    n_neighbors=3,
    beta=30.0,
)


def sample_cues(
    pixels: NDArray[np.uint8], cues: Iterable[Cue], n_photos: int, seed: int
) -> list[Floats]:
    """For each cue, this photo's share of the descriptors that `n_photos` give its codebook."""
    samples = []
    for cue in cues:
        descriptors = np.concatenate([each for _, each in cue.describe(pixels)])
        share = -(-cue.n_atoms * _DESCRIPTORS_AN_ATOM // n_photos)
        order = np.random.default_rng(seed).permutation(len(descriptors))
        samples.append(descriptors[order[:share]])
    return samples


def learn_cue(cue: Cue, descriptors: Floats, rng: np.random.RandomState) -> Codebook:
    """Learn the codebook of a cue from a sample of its descriptors."""
    codebook = {}
    mirror = np.eye(descriptors.shape[1], dtype=np.float32)[cue.mirror_order]
    if cue.n_whitened is not None:
        both = np.vstack([descriptors, descriptors @ mirror]) if cue.mirror_weight else descriptors
        mean, axes = codebook["mean"], codebook["axes"] = learn_whitening(both, cue.n_whitened)
        descriptors = whiten(descriptors, mean, axes)
        # Mirroring keeps or negates each principal axis of data that holds its own mirror image.
        mirror = np.diag(np.copysign(np.float32(1), np.diag(axes.T @ mirror @ axes)))

    def learn(method: Callable[..., Floats], samples: Floats, n_atoms: int) -> Floats:
        seeded, width = partial(method, random_state=rng), samples.shape[1]
        if not cue.mirror_weight:
            return seeded(samples, n_atoms)
        return learn_mirrored(seeded, samples, n_atoms, mirror[:width, :width])

    sparse = partial(learn_dictionary, penalty=cue.lasso_penalty or 0.0)
    method = learn_codebook if cue.lasso_penalty is None else sparse
    codebook["atoms"] = learn(method, descriptors, cue.n_atoms)
    if cue.residuals:
        n_atoms, width = _RESIDUAL_SHAPE
        width = len(mirror) if cue.n_whitened is None else width
        leading = unit_rows(descriptors[:, :width].copy())
        codebook["residual_atoms"] = learn(learn_codebook, leading, n_atoms)
        codebook["residual_mirror"] = mirror[:width, :width].copy()
    return codebook


def describe_cue(cue: Cue, codebook: Codebook, pixels: NDArray[np.uint8]) -> Grids:
    """A photo's descriptors, ready to be coded, with centres as shares of its height and width."""
    size = np.array(pixels.shape[:2], np.float32)
    grids = [(centres / size, descriptors) for centres, descriptors in cue.describe(pixels)]
    if cue.n_whitened is None:
        return grids
    return [(at, whiten(each, codebook["mean"], codebook["axes"])) for at, each in grids]


def code_cue(cue: Cue, codebook: Codebook, grids: Grids) -> CueCodes:
    """Code what `describe_cue` gave."""
    coded = [_code_grid(cue, codebook, *grid) for grid in grids if len(grid[0])]
    pooling = (cue.levels, cue.soft_cells, cue.mirror_weight, cue.weight)
    return CueCodes(coded, len(codebook["atoms"]), *pooling)


def _code_grid(cue: Cue, codebook: Codebook, positions: Floats, descriptors: Floats) -> CodeGrid:
    if cue.lasso_penalty is None:
        atoms, weights = code_nearest(
            descriptors, codebook["atoms"], cue.n_neighbors, beta=cue.beta
        )
    else:
        atoms, weights = code_lasso(
            descriptors, codebook["atoms"], cue.lasso_penalty, gram=codebook["gram"]
        )
        order = np.argsort(-np.abs(weights), axis=1, kind="stable")
        atoms = np.take_along_axis(atoms, order, axis=1)
        weights = np.take_along_axis(np.abs(weights), order, axis=1)
    rows, columns = np.unique(positions[:, 0]), np.unique(positions[:, 1])
    shape = (len(rows), len(columns), -1)
    quantised = np.rint(np.minimum(weights, 1) * 255).astype(np.uint8)
    return CodeGrid(rows, columns, atoms.reshape(shape), quantised.reshape(shape))
