"""The step that turns a photo into local codes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from sksubrec._core.arrays import Floats
from sksubrec._core.cache import MemoryLike, digest
from sksubrec._core.parallel import one_blas_thread
from sksubrec._core.parameters import check_flags, check_number, check_option
from sksubrec._core.public import public
from sksubrec._core.records import Record
from sksubrec._core.step import ImageStep, RecordStep
from sksubrec.features._coding import MAX_ATOMS
from sksubrec.features._cues import (
    COLOR_PATCHES,
    COLORS,
    Codebook,
    Cue,
    learn_cue,
    sample_cues,
    sift_cue,
)
from sksubrec.recognition._encoding import PyramidEncoding, encode

# More photos than this do not make a better codebook.
_MAX_PHOTOS = 500


@public
class SPMEncoder(RecordStep, ImageStep):
    """Code each photo's local patches, ready for spatial pyramid pooling under any mask.

    ``fit`` learns the codebooks from a sample of the photos. It reads neither masks nor labels.

    Parameters
    ----------
    n_atoms : int, default=1024
        The size of the SIFT codebook; smaller if the photos hold fewer distinct patches.
    coder : {"nearest", "lasso"}, default="nearest"
        Soft assignment to the 5 nearest atoms of a k-means codebook, or the paper's sparse coding
        over a learned dictionary, which is several times slower.
    lasso_penalty : float, default=0.15
        The weight of the L1 term, for ``coder="lasso"``.
    patch_sizes : sequence of int, default=(16, 24)
        Sides of the SIFT patches in pixels, each a multiple of 4.
    step : int, default=6
        Pixels between SIFT patches.
    whiten : bool, default=True
        Use RootSIFT, partly whitened in 64 dimensions, in place of plain SIFT.
    levels : sequence of int, default=(1, 4)
        The SIFT pyramid. Level ``n`` has n x n cells.
    soft_cells : bool, default=True
        Let a SIFT code count in neighbouring cells too.
    mirror_weight : float, default=0.25
        The share of each pooled vector that comes from the photo's left-right mirror image: 0 for
        none, up to 0.5, at which the two differ only in where their patch grids fall.
    color : bool, default=True
        Also code colours and coloured texture.
    residuals : bool, default=True
        Also describe the whole photo by its descriptors' deviations from a small codebook (VLAD).
    max_side : int, default=300
        Larger photos are shrunk to this many pixels on their long side.
    memory : path or joblib.Memory, default=None
        Where to keep each photo's result and, if `random_state` is an int, the fit.
    n_jobs : int, default=None
        Threads; -1 for one a core.
    random_state : int or RandomState, default=None
        Seeds the sample and the codebooks.
    verbose : bool, default=None
        Whether to show a progress bar. By default long work shows one on a terminal.

    Attributes
    ----------
    codebooks_ : dict of dict of ndarray
        The arrays learned for each cue. ``codebooks_["sift"]["atoms"]`` is the SIFT codebook.

    Examples
    --------
    Followed by the classifier alone, it is spatial pyramid matching of whole photos:

    >>> from sklearn.pipeline import make_pipeline
    >>> from sksubrec import RidgeMaskClassifier, SPMEncoder
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=128, random_state=0)
    >>> model = make_pipeline(SPMEncoder(n_atoms=64, random_state=0), RidgeMaskClassifier())
    >>> model.fit(scenes.data, scenes.target).predict_proba(scenes.data).shape
    (4, 2)
    """

    def __init__(
        self,
        n_atoms: int = 1024,
        *,
        coder: Literal["nearest", "lasso"] = "nearest",
        lasso_penalty: float = 0.15,
        patch_sizes: Sequence[int] = (16, 24),
        step: int = 6,
        whiten: bool = True,
        levels: Sequence[int] = (1, 4),
        soft_cells: bool = True,
        mirror_weight: float = 0.25,
        color: bool = True,
        residuals: bool = True,
        max_side: int = 300,
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.coder = coder
        self.lasso_penalty = lasso_penalty
        self.patch_sizes = patch_sizes
        self.step = step
        self.whiten = whiten
        self.levels = levels
        self.soft_cells = soft_cells
        self.mirror_weight = mirror_weight
        self.color = color
        self.residuals = residuals
        self.max_side = max_side
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the codebooks.

        Parameters
        ----------
        X : list of Sample, path, ndarray, PIL image or Record
        y : ignored

        Returns
        -------
        self
        """
        cues = self._cues()
        records, decoding = self._as_training_records(X)
        rng = check_random_state(self.random_state)
        chosen = [records[i] for i in rng.permutation(len(records))[:_MAX_PHOTOS]]
        contents = [record.pixel_key for record in chosen]
        self.codebooks_ = self._cached_fit(
            (len(records), contents), partial(self._learn, chosen, cues, rng)
        )
        self._fingerprint, self._decoding = digest(self.codebooks_), decoding
        self._fix_settings()
        return self

    def transform(self, X: Any) -> list[Record]:
        """Add an ``encoding`` to each photo's record.

        Parameters
        ----------
        X : list of Sample, path, ndarray, PIL image or Record

        Returns
        -------
        list of Record
        """
        self._check_fitted()
        records = self._as_decodable_records(X)
        codebooks = self.codebooks_
        if self.coder == "lasso":
            atoms = codebooks["sift"]["atoms"]
            codebooks = {**codebooks, "sift": {**codebooks["sift"], "gram": atoms @ atoms.T.copy()}}
        work = partial(_encode, max_side=self.max_side, cues=self._cues(), codebooks=codebooks)
        return self._fill("encoding", work, records, self._photo_key(self._fingerprint), "Encoding")

    def _cues(self) -> dict[str, Cue]:
        check_scalar(self.n_atoms, "n_atoms", Integral, min_val=1, max_val=MAX_ATOMS)
        check_flags(self, "whiten", "soft_cells", "color", "residuals")
        check_option(self.coder, "coder", ("nearest", "lasso"))
        check_number(self.lasso_penalty, "lasso_penalty", zero=False)
        check_scalar(self.max_side, "max_side", Integral, min_val=32)
        check_number(self.mirror_weight, "mirror_weight", zero=True, at_most=0.5)
        sift = sift_cue(
            self.step,
            _check_counts(self.patch_sizes, "patch_sizes"),
            self.whiten,
            n_atoms=self.n_atoms,
            levels=_check_counts(self.levels, "levels"),
            soft_cells=self.soft_cells,
            lasso_penalty=self.lasso_penalty if self.coder == "lasso" else None,
            residuals=self.residuals,
        )
        colors = {"color_patches": COLOR_PATCHES, "colors": COLORS} if self.color else {}
        cues = {"sift": sift, **colors}
        return {name: replace(cue, mirror_weight=self.mirror_weight) for name, cue in cues.items()}

    def _learn(
        self, records: list[Record], cues: dict[str, Cue], rng: np.random.RandomState
    ) -> dict[str, Codebook]:
        def sample(job: tuple[Record, int]) -> list[Floats]:
            record, seed = job
            return sample_cues(
                record.read_unchanged(self.max_side), cues.values(), len(records), seed
            )

        jobs = list(zip(records, rng.randint(2**31, size=len(records)), strict=True))
        by_cue = zip(*self._map(sample, jobs, "Sampling patches"), strict=True)
        samples = dict(zip(cues, map(np.concatenate, by_cue), strict=True))
        if not len(samples["sift"]):
            raise ValueError(
                f"No photo is large enough for patch_sizes={self.patch_sizes}. Use smaller patches."
            )
        # Clustering turns a difference in rounding into other atoms.
        with one_blas_thread():
            return {name: learn_cue(cue, samples[name], rng) for name, cue in cues.items()}


def _encode(
    record: Record, max_side: int, cues: dict[str, Cue], codebooks: dict[str, Codebook]
) -> PyramidEncoding:
    return encode(record.read(max_side).pixels, cues, codebooks)


def _check_counts(values: Any, name: str) -> tuple[int, ...]:
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a sequence of integers, such as (4, 8); got {values!r}.")
    return tuple(int(check_scalar(value, name, Integral, min_val=1)) for value in values)
