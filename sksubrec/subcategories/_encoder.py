"""The step that turns a photo into the posteriors of subcategories."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from sksubrec._core.arrays import Floats
from sksubrec._core.cache import MemoryLike
from sksubrec._core.labels import Labels, check_labels, make_single_class_labels
from sksubrec._core.novelty import NoveltyFeatures
from sksubrec._core.novelty_step import NoveltyStep
from sksubrec._core.parallel import one_blas_thread
from sksubrec._core.parameters import check_number
from sksubrec._core.public import public
from sksubrec._core.records import Record, is_records
from sksubrec._core.step import ImageStep
from sksubrec.features._coding import MAX_ATOMS
from sksubrec.subcategories._describer import TreeDescriber, Vocabulary
from sksubrec.subcategories._detections import Detections
from sksubrec.subcategories._discovery import cluster_subtrees, join_clusters
from sksubrec.subcategories._likelihood import learn_likelihood, posteriors
from sksubrec.subcategories._matching import Comparison, DescribedTree, Patterns
from sksubrec.subcategories._matching_kernel import MAX_PARTS

# Only this many photos' trees are held at a time, outside of fitting.
_PHOTOS_A_BATCH = 1024


@public
class SubcategoryEncoder(TransformerMixin, ImageStep, NoveltyStep):
    """Discover the parts that recur in photos, and give the posterior of each in any photo.

    A photo is a tree of nested regions. A subcategory is a cluster of similar subtrees, modelled
    by a small tree of average parts, a likelihood and a prior. No mask is ever read.

    ``fit_transform`` scores each training photo as if it had not helped to make the subcategories,
    so that the next step learns from honest values. It differs from ``fit(X, y).transform(X)``.
    That needs two photos a class: a class of one is often missed.

    Parameters
    ----------
    n_clusters : int, default=None
        The clusters sought among each class's subtrees. More of them find smaller parts. By
        default 8, and up to 16 for fewer than 8 classes.
    n_parts : int, default=5
        The most regions in a subcategory's model, with its root; up to 8. With 1 no trees are
        matched, and regions are compared by their descriptors alone.
    merge_similarity : float, default=0.5
        Clusters that match this well, from 0 to 1, are one subcategory, whatever their classes.
    temperature : float, default=6.0
        Divides the log-odds. With 1 the posteriors are nearly all 0 or 1, which hides how well a
        part matched and costs much accuracy.
    n_atoms : int, default=1024
        The size of the SIFT codebook. That of coloured texture is half as large.
    n_components : int, default=512
        The most principal axes that a region's pooled codes and outline are shortened to.
    max_side : int, default=300
        Larger photos are shrunk to this many pixels on their long side.
    memory : path or joblib.Memory, default=None
        Where to keep each photo's tree and descriptors and, if `random_state` is an int, the fit.
    n_jobs : int, default=None
        Workers; -1 for one a core.
    random_state : int or RandomState, default=None
        Seeds the samples and the clustering.
    verbose : bool, default=None
        Whether to show progress bars. By default long work shows one on a terminal.

    Attributes
    ----------
    n_subcategories_ : int
    classes_ : ndarray of shape (n_classes,)
        Without labels, the one class 0.
    sharing_ : ndarray of shape (n_classes, n_subcategories)
        The share of each class's training photos that gave the subcategory a member.
    priors_ : ndarray of shape (n_subcategories,)
        The probability that a photo holds each, if the classes with it are as likely as the rest.
    likelihood_ : dict of ndarray
        The model of the matches' scores in photos with and without each subcategory.
    patterns_ : dict of ndarray
        The ``parents``, ``weights``, ``placements`` and ``descriptors`` of each one's parts.
    vocabulary_ : dict
        The arrays that segment a photo and describe its regions.

    Examples
    --------
    >>> from sksubrec import SubcategoryEncoder
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=128, random_state=0)
    >>> encoder = SubcategoryEncoder(n_atoms=64, random_state=0)
    >>> posteriors = encoder.fit_transform(scenes.data, scenes.target)
    >>> posteriors.shape == (4, encoder.n_subcategories_)
    True
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_parts: int = 5,
        merge_similarity: float = 0.5,
        temperature: float = 6.0,
        n_atoms: int = 1024,
        n_components: int = 512,
        max_side: int = 300,
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_parts = n_parts
        self.merge_similarity = merge_similarity
        self.temperature = temperature
        self.n_atoms = n_atoms
        self.n_components = n_components
        self.max_side = max_side
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Discover the subcategories, and learn their likelihoods and priors.

        Parameters
        ----------
        X : list of Sample, path, ndarray or PIL image
        y : array-like of shape (n_samples,), default=None
            One label a photo. Without labels, all photos are clustered as one class.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and give held-out posteriors of shape (n_samples, n_subcategories)."""
        self._check_parameters()
        records, decoding = self._as_training_records(X)
        labels = _read_labels(y, len(records))
        vocabulary, records = self._describer().learn(records)
        state = self._cached_fit(
            (vocabulary["digest"], [record.pixel_key for record in records], labels.numbers),
            partial(self._discover, records, vocabulary, labels.numbers),
        )
        self.vocabulary_, self.patterns_ = vocabulary, state["patterns"]
        self.likelihood_, self.priors_ = state["likelihood"], state["priors"]
        self.n_subcategories_ = len(self.priors_)
        order = labels.classes.argsort()
        self.classes_ = labels.classes[order]
        self.sharing_ = np.array(
            [state["present"][rows].mean(axis=0) for rows in labels.present.T[order]]
        )
        self._fit_novelty_model(state["novelty_features"], records, labels)
        self._decoding = decoding
        self._fix_settings()
        return state["posteriors"]

    def transform(self, X: Any) -> Floats:
        """The posterior of each subcategory in each photo.

        Parameters
        ----------
        X : list of Sample, path, ndarray or PIL image

        Returns
        -------
        ndarray of shape (n_samples, n_subcategories), dtype float32
        """
        # `_transform_with_records` passes its detections through here, where `set_output` applies.
        has_detections = is_records(X) and "detections" in X[0].results
        detections = (
            [each.results["detections"] for each in X] if has_detections else self.detect(X)
        )
        return np.array([each.posteriors for each in detections])

    def detect(self, X: Any) -> Iterator[Detections]:
        """Find the best match of every subcategory in each photo.

        Parameters
        ----------
        X : list of Sample, path, ndarray or PIL image

        Yields
        ------
        Detections
            One for each photo, in order: its ``regions``, and each subcategory's
            ``posteriors`` and ``matches``.
        """
        self._check_fitted()
        return self._detect_all(self._as_decodable_records(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names "subcategory0", "subcategory1" and so on. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array([f"subcategory{i}" for i in range(self.n_subcategories_)], dtype=object)

    def _transform_with_records(self, X: Any) -> tuple[list[Record], Floats]:
        """Transform, and also return records with the "detections" that masks are made from."""
        self._check_fitted()
        records = self._as_decodable_records(X)
        pairs = zip(records, self._detect_all(records), strict=True)
        records = [record.with_result("detections", each, "") for record, each in pairs]
        return records, self.transform(records)

    def _check_parameters(self) -> None:
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.n_parts, "n_parts", Integral, min_val=1, max_val=MAX_PARTS)
        check_number(self.merge_similarity, "merge_similarity", zero=False, at_most=1)
        check_number(self.temperature, "temperature", zero=False)
        check_scalar(self.n_atoms, "n_atoms", Integral, min_val=2, max_val=MAX_ATOMS)
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.max_side, "max_side", Integral, min_val=32)

    def _describer(self) -> TreeDescriber:
        return TreeDescriber(
            self.n_atoms,
            self.n_components,
            self.max_side,
            self.memory,
            self.n_jobs,
            self.random_state,
            self.verbose,
        )

    def _discover(
        self, records: list[Record], vocabulary: Vocabulary, groups: NDArray[np.intp]
    ) -> dict[str, Any]:
        trees = self._describer().describe(records, vocabulary)
        by_class = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        seeds = check_random_state(self.random_state).randint(2**31, size=len(by_class))
        n_clusters = self.n_clusters or min(max(64 // len(by_class), 8), 16)
        with one_blas_thread():
            found = [
                cluster_subtrees([trees[i] for i in rows], n_clusters, self.n_parts, seed)
                for rows, seed in zip(by_class, seeds, strict=True)
            ]
            clusters = join_clusters(found, self.merge_similarity)
            patterns = clusters.patterns()
            places: Sequence[int] = np.argsort(np.concatenate(by_class)).tolist()
            work = partial(clusters.held_out_gains, patterns=patterns)
            gains = np.array(list(self._map(work, places, "Matching")))
            scores, present = gains.sum(axis=2), clusters.presence()[places]
            _temper_lone_photos(scores, present, groups)
            likelihood, priors = learn_likelihood(scores, present, groups)
            rows = [posteriors(row, likelihood, priors, self.temperature) for row in scores]
        return {
            "novelty_features": [tree.extract_novelty_features() for tree in trees],
            "patterns": vars(patterns),
            "likelihood": {**likelihood, "usual_gains": gains.mean(axis=0)},
            "priors": priors,
            "present": present,
            "posteriors": np.array(rows),
        }

    def _detect_all(self, records: list[Record]) -> Iterator[Detections]:
        describer, vocabulary = self._describer(), self.vocabulary_
        for start in range(0, len(records), _PHOTOS_A_BATCH):
            batch = describer.grow(records[start:][:_PHOTOS_A_BATCH], vocabulary["segmenter"])
            # Finished before it is yielded, since `_map` limits the process's threads meanwhile.
            yield from list(
                self._map(self._detect, describer.describe(batch, vocabulary), "Matching")
            )

    def _detect(self, tree: DescribedTree) -> Detections:
        gains, partners = Comparison(tree, Patterns(**self.patterns_)).search()
        found = posteriors(gains.sum(axis=1), self.likelihood_, self.priors_, self.temperature)
        excess = np.maximum(gains - self.likelihood_["usual_gains"], 0)
        excess[:, 0] += 1e-9
        shares = (excess / excess.sum(axis=1, keepdims=True)).astype(np.float32)
        features = tree.extract_novelty_features()
        return Detections(
            tree.regions, tree.parents, tree.salience, found, partners, shares, features
        )

    def _extract_novelty_features(self, record: Record) -> NoveltyFeatures:
        detections: Detections = record.results["detections"]
        return detections._novelty_features


def _temper_lone_photos(scores: Floats, present: NDArray[np.bool_], groups: NDArray) -> None:
    """A class's only photo matches its own subcategories far better than a new one will."""
    alone = present & (np.bincount(groups)[groups] == 1)[:, None] & (present.sum(axis=0) == 1)
    for photo, subcategory in zip(*np.nonzero(alone), strict=True):
        rest = np.delete(scores[:, subcategory], photo)
        scores[photo, subcategory] = min(scores[photo, subcategory], rest.mean() + 2 * rest.std())


def _read_labels(y: Any, n_photos: int) -> Labels:
    if y is None:
        return make_single_class_labels(n_photos)
    labels = check_labels(y, n_photos)
    if labels.presence:
        raise ValueError(
            f"y has shape {labels.present.shape}, but subcategories need one label a photo. For "
            "presence/absence labels, use make_recognizer()."
        )
    return labels
