"""Each stage beside its peer, on photos of at most 300 pixels."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import _peers
import numpy as np
from _timing import Row, race
from numpy.typing import NDArray
from PIL import Image
from sklearn.metrics.pairwise import rbf_kernel

from sksubrec import SPMEncoder
from sksubrec._core.images import read_photo
from sksubrec.features import code_lasso, code_nearest, dense_sift, learn_dictionary
from sksubrec.features._codebook import _code_matrix
from sksubrec.features._whitening import whiten
from sksubrec.segmentation import propose_segments
from sksubrec.submodular import select_facilities

_PENALTY = 0.15


def _photos(options: Namespace, n: int, seed: int = 0) -> list[NDArray[np.uint8]]:
    paths = np.random.default_rng(seed).permutation(sorted(Path(options.data).rglob("*.jpg")))
    return [read_photo(path, 300).pixels for path in paths[:n]]


def _grays(options: Namespace, n: int, seed: int = 0) -> list[NDArray[np.float32]]:
    photos = _photos(options, n, seed)
    return [np.asarray(Image.fromarray(each).convert("L")) / np.float32(255) for each in photos]


def sift(options: Namespace) -> Iterator[Row]:
    pairs = [
        (partial(dense_sift, gray), _peers.vlfeat_sift(options.vlfeat, gray, 6, 16))
        for gray in _grays(options, 50)
    ]
    cosines = []
    for ours, theirs in pairs:
        (centres, descriptors), (their_centres, others) = ours(), theirs()
        np.testing.assert_array_equal(centres, their_centres)
        # VLFeat also normalises the patches that have almost no contrast.
        strong = np.linalg.norm(descriptors, axis=1) > 0.999
        cosines += np.vecdot(descriptors[strong], others[strong]).tolist()
    checks = {f"least cosine {min(cosines):.4f}": min(cosines) > 0.99}
    yield Row("`dense_sift`", "VLFeat `vl_dsift`, flat window", race(pairs, 9), 2, checks=checks)


def lasso(options: Namespace) -> Iterator[Row]:
    sample = np.concatenate([dense_sift(gray)[1][::5] for gray in _grays(options, 150, seed=1)])
    atoms = learn_dictionary(sample, 2048, _PENALTY, random_state=0)
    photos = [dense_sift(gray)[1] for gray in _grays(options, 10)]
    pairs = [
        (partial(code_lasso, each, atoms, _PENALTY), _peers.spams_lasso(each, atoms, _PENALTY))
        for each in photos
    ]
    objectives = np.zeros(2)
    for descriptors, (ours, theirs) in zip(photos, pairs, strict=True):
        for side, codes in enumerate([_code_matrix(*ours(), len(atoms)), theirs().T]):
            errors = descriptors - codes @ atoms.astype(float)
            objectives[side] += (errors**2).sum() / 2 + _PENALTY * abs(codes).sum()
    ratio = objectives[0] / objectives[1]
    checks = {f"objective {ratio:.4f} of theirs": ratio <= 1.01}
    yield Row("`code_lasso`, 2,048 atoms", "SPAMS", race(pairs, 3), 5, checks=checks)


def coder(options: Namespace) -> Iterator[Row]:
    photos = _photos(options, 50)
    encoder = SPMEncoder(random_state=0).fit(photos)
    cue, codebook, pairs = encoder._cues()["sift"], encoder.codebooks_["sift"], []
    for photo in photos:
        for _, descriptors in cue.describe(photo):
            whitened = whiten(descriptors, codebook["mean"], codebook["axes"])
            ours = partial(
                code_nearest, whitened, codebook["atoms"], cue.n_neighbors, beta=cue.beta
            )
            pairs.append((ours, partial(np.matmul, whitened, codebook["atoms"].T)))
    yield Row("the default coder", "descriptors x codebook", race(pairs, 5), at_most=1.5)


def proposals(options: Namespace) -> Iterator[Row]:
    def masks(photo: NDArray[np.uint8]) -> NDArray[np.bool_]:
        return propose_segments(photo).to_masks()

    pairs = [(partial(masks, each), _peers.selective_search(each)) for each in _photos(options, 50)]
    pairs[0][0]()
    yield Row("`propose_segments`, 100 masks", "OpenCV selective search, fast", race(pairs, 1), 3)


def greedy(options: Namespace) -> Iterator[Row]:
    for n, n_picks, repeats, target in [(100, 10, 200, 2), (2000, 50, 7, 5)]:
        kernels = [rbf_kernel(np.random.default_rng(i).normal(size=(n, 16))) for i in range(3)]
        pairs = [
            (partial(select_facilities, each, n_picks), _peers.submodlib_greedy(each, n_picks))
            for each in kernels
        ]
        same = all(ours()[0].tolist() == [i for i, _ in theirs()] for ours, theirs in pairs)
        yield Row(
            f"`select_facilities`, {n:,} choose {n_picks}",
            "submodlib lazy greedy",
            race(pairs, repeats),
            target,
            checks={"same picks" if same else "other picks": same},
        )
