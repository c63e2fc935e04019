"""The part of the encoder that reads no labels: from photos to trees of described regions."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.extmath import randomized_svd

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec._core.cache import MemoryLike, digest
from sksubrec._core.parallel import one_blas_thread
from sksubrec._core.records import Record
from sksubrec._core.step import ALGORITHM_VERSION, RecordStep
from sksubrec.features._cues import Codebook, Cue, learn_cue, sample_cues
from sksubrec.segmentation import load_proposal_model
from sksubrec.segmentation._network import Model, standardize
from sksubrec.subcategories._appearance import pool_regions, region_cues
from sksubrec.subcategories._matching import DescribedTree
from sksubrec.subcategories._tree import RegionTree, build_tree

# The "segmenter" and the "codebooks", and the "axes" and scales that shorten what they give.
Vocabulary = dict[str, Any]

_PHOTOS_FOR_CODEBOOKS = 400
_PHOTOS_FOR_AXES = 1500
_REGIONS_FOR_AXES = 7500
# With fewer regions an axis, the last axes would fit the sample and not new photos.
_REGIONS_AN_AXIS = 8
# Each axis is divided by this power of its standard deviation.
_WHITENING = 0.65
# The usual length of a region's properties, beside its appearance of length 1.
_PROPERTY_LENGTH = 0.35


class TreeDescriber(RecordStep):
    """Grows and describes trees. It is a step of its own so that its cache keys are.

    Trees then serve every fit, and descriptors every setting of what the encoder does with them.
    """

    def __init__(
        self,
        n_atoms: int,
        n_components: int,
        max_side: int,
        memory: MemoryLike,
        n_jobs: int | None,
        random_state: int | np.random.RandomState | None,
        verbose: bool | None,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_components = n_components
        self.max_side = max_side
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def learn(self, records: list[Record]) -> tuple[Vocabulary, list[Record]]:
        """The vocabulary, and the records with their trees."""
        segmenter = load_proposal_model()
        records = self.grow(records, segmenter)
        contents = [record.pixel_key for record in records]
        learned = self._cached_fit(contents, partial(self._learn, records))
        vocabulary = {"segmenter": segmenter, **learned}
        return {**vocabulary, "digest": digest(vocabulary)}, records

    def grow(self, records: list[Record], segmenter: Model) -> list[Record]:
        """Add a "tree" to each record."""
        work = partial(_grow, max_side=self.max_side, segmenter=segmenter)

        def key_of(record: Record) -> str:
            return digest(ALGORITHM_VERSION, "tree", self.max_side, model_key(), record.pixel_key)

        model_key = cache(partial(digest, segmenter))
        return self._fill("tree", work, records, key_of, "Growing trees", prefer="processes")

    def describe(self, records: list[Record], vocabulary: Vocabulary) -> list[DescribedTree]:
        """The trees of records that have been through `grow`, with their descriptors."""
        cues = region_cues(self.n_atoms)
        work = partial(_describe, max_side=self.max_side, cues=cues, vocabulary=vocabulary)
        key_of = self._photo_key(vocabulary["digest"])
        return [
            DescribedTree(**vars(record.results["tree"]), descriptors=record.results["descriptors"])
            for record in self._fill("descriptors", work, records, key_of, "Describing regions")
        ]

    def _learn(self, records: list[Record]) -> Vocabulary:
        rng = check_random_state(self.random_state)
        chosen = [records[i] for i in rng.permutation(len(records))[:_PHOTOS_FOR_AXES]]
        jobs = list(enumerate(chosen[:_PHOTOS_FOR_CODEBOOKS], rng.randint(2**30)))
        cues = region_cues(self.n_atoms)

        def sample(job: tuple[int, Record]) -> list[Floats]:
            seed, record = job
            return sample_cues(record.read_unchanged(self.max_side), cues, len(jobs), seed)

        by_cue = zip(cues, *self._map(sample, jobs, "Sampling patches"), strict=True)
        # Clustering turns a difference in rounding into other atoms.
        with one_blas_thread():
            codebooks = [learn_cue(cue, np.vstack(samples), rng) for cue, *samples in by_cue]
            pooled = self._sample_regions(chosen, codebooks, rng)
            mean = pooled.mean(axis=0)
            pooled -= mean
            n_axes = min(self.n_components, -(-len(pooled) // _REGIONS_AN_AXIS))
            _, lengths, axes = randomized_svd(
                pooled, n_axes, n_iter=1, n_oversamples=n_axes // 8 + 10, random_state=rng
            )
        axes /= (lengths[:, None] + 1e-3) ** _WHITENING
        properties = np.vstack([record.results["tree"].properties for record in chosen])
        return {
            "codebooks": codebooks,
            "mean": mean,
            "axes": np.ascontiguousarray(axes.T),
            "properties.mean": properties.mean(axis=0),
            "properties.scale": properties.std(axis=0) + 1e-2,
        }

    def _sample_regions(
        self, records: list[Record], codebooks: list[Codebook], rng: np.random.RandomState
    ) -> Floats:
        """The pooled codes of some regions, mostly of salient and large ones."""
        count, cues = -(-_REGIONS_FOR_AXES // len(records)), region_cues(self.n_atoms)

        def pool(job: tuple[Record, NDArray[np.intp]]) -> Floats:
            record, rows = job
            regions = record.results["tree"].regions.take(rows)
            return pool_regions(record.read_unchanged(self.max_side), regions, cues, codebooks)

        jobs = []
        for record in records:
            tree = record.results["tree"]
            chances = tree.salience**4 + 0.15 * tree.areas**2 + 0.002
            jobs.append((record, np.argsort(rng.exponential(size=len(tree)) / chances)[:count]))
        return np.vstack(list(self._map(pool, jobs, "Sampling regions")))


def _grow(record: Record, max_side: int, segmenter: Model) -> RegionTree:
    return build_tree(record.read(max_side), segmenter)


def _describe(record: Record, max_side: int, cues: list[Cue], vocabulary: Vocabulary) -> Floats:
    tree = record.results["tree"]
    pooled = pool_regions(record.read(max_side).pixels, tree.regions, cues, vocabulary["codebooks"])
    appearance = unit_rows((pooled - vocabulary["mean"]) @ vocabulary["axes"])
    properties = standardize(vocabulary, "properties", tree.properties).clip(-3, 3)
    properties *= _PROPERTY_LENGTH / properties.shape[1] ** 0.5
    return unit_rows(np.hstack([appearance, properties]))
