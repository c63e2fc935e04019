"""The step that selects a few segments and overlays them into a mask."""

from functools import partial
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.utils import Tags, check_scalar

from sksubrec._core.arrays import row_keys
from sksubrec._core.cache import Cache, MemoryLike, digest
from sksubrec._core.parameters import check_number, check_option
from sksubrec._core.public import public
from sksubrec._core.records import Record, SegmentScores, Selection
from sksubrec._core.segments import Coverage, Proposals
from sksubrec._core.step import ALGORITHM_VERSION, RecordStep
from sksubrec.segmentation._coverage import pairwise_overlaps
from sksubrec.submodular import chi2_similarity, select_facilities

# What weighted clients add up to. It sets the scale of `facility_cost`, so that the paper's value
# selects about ten segments.
_TOTAL_WEIGHT = 400
# With presence/absence labels, a segment is of a class from this share of its best score on.
_AGREEING_SHARE = 0.7


@public
class SubmodularSegmentSelector(RecordStep):
    """Select the segments that best represent a photo's proposals, and overlay them.

    Each proposal is a client, served by the selected segment most like it: chi-squared similarity
    of their codes plus their intersection over union. Greedy selection maximises that service,
    less `facility_cost` for each segment, plus `entropy_weight` times a reward for segments of one
    class. The step learns nothing and never reads ``y``. If the bank was trained on
    presence/absence labels, there is one selection for each class, driven by its regressor.

    Parameters
    ----------
    entropy_weight : float, default=1.5
        The weight of the class-purity term (lambda in the paper).
    facility_cost : float, default=2.0
        The price of selecting a segment (delta). A higher price selects fewer.
    max_selected : int, default=15
        The most segments to select (K). At least one always is.
    entropy : {"agreement", "class_numbers"}, default="agreement"
        The purity term: log(1 + selected segments of the photo's leading class), which is
        submodular, or the paper's literal equations 5 and 6, which are not.
    temperature : float or None, default=0.1
        A client's weight grows by a factor e with this much more expected overlap with the
        object. None weighs all clients alike, as the paper does.
    threshold : float, default=0.45
        The mask is where the confidence reaches this share of its maximum, so it is never empty.
    memory : path or joblib.Memory, default=None
        Where to keep each photo's similarities, which none of the parameters change.
    n_jobs : int, default=None
        Threads; -1 for one a core.
    verbose : bool, default=None
        Whether to show a progress bar. By default long work shows one on a terminal.

    Notes
    -----
    The selected segments' outlines cut the photo into pieces. If the bank predicted a foreground,
    a piece's confidence is the mean foreground in it, and 0 outside all selected segments.
    Otherwise it is the paper's sum of the class scores of the segments that hold it.

    Examples
    --------
    >>> from sksubrec import SubmodularSegmentSelector, make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=128, random_state=0)
    >>> records = make_recognizer()[:3].fit_transform(scenes.data, scenes.target)
    >>> selector = SubmodularSegmentSelector(facility_cost=0, max_selected=3)
    >>> selection = selector.transform(records)[0].selection
    >>> len(selection.indices[0]), selection.mask.to_masks().shape
    (3, (1, 128, 128))
    """

    _needs = ("proposals", "encoding", "scores")

    def __init__(
        self,
        entropy_weight: float = 1.5,
        facility_cost: float = 2.0,
        *,
        max_selected: int = 15,
        entropy: Literal["agreement", "class_numbers"] = "agreement",
        temperature: float | None = 0.1,
        threshold: float = 0.45,
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.entropy_weight = entropy_weight
        self.facility_cost = facility_cost
        self.max_selected = max_selected
        self.entropy = entropy
        self.temperature = temperature
        self.threshold = threshold
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the input. Nothing is learned."""
        self._check_parameters()
        self._as_records(X)
        return self

    def transform(self, X: Any) -> list[Record]:
        """Add a ``selection`` to each record.

        Parameters
        ----------
        X : list of Record
            With proposals, an encoding and scores.

        Returns
        -------
        list of Record
        """
        self._check_parameters()
        records, key = self._as_records(X), self._key()
        select = partial(self._select, cache=Cache(self._execution("memory")))
        selections = self._map(select, records, "Selecting")
        return [
            record.with_result("selection", selection, digest(key, record.keys))
            for record, selection in zip(records, selections, strict=True)
        ]

    def _check_parameters(self) -> None:
        check_number(self.entropy_weight, "entropy_weight", zero=True)
        check_number(self.facility_cost, "facility_cost", zero=True)
        check_scalar(self.max_selected, "max_selected", Integral, min_val=1)
        check_option(self.entropy, "entropy", ("agreement", "class_numbers"))
        check_number(self.threshold, "threshold", zero=False, at_most=1)
        if self.temperature is not None:
            check_number(self.temperature, "temperature", zero=False)

    def _select(self, record: Record, cache: Cache) -> Selection:
        proposals, scores = record.proposals, record.scores
        sources = record.keys["proposals"], record.keys["encoding"]
        key = digest(ALGORITHM_VERSION, "similarity", sources)
        similarity = cache.fetch(key, partial(_similarity, record))
        indices, gains, confidences = [], [], []
        for query, judged in enumerate(scores.class_scores()):
            # Proposals that the regressors did not judge have no score.
            class_scores = np.zeros(len(proposals), np.float32)
            class_scores[scores.candidates] = judged
            foreground = None if scores.foreground is None else scores.foreground[query]
            weights = None
            if self.temperature is not None:
                merits = _expected_overlaps(proposals, scores, judged, foreground)
                weights = _TOTAL_WEIGHT * softmax(merits / self.temperature)
            numbers, wanted = _class_numbers(scores, judged)
            literal = self.entropy == "class_numbers"
            chosen, gained = select_facilities(
                similarity,
                self.max_selected,
                self.facility_cost,
                client_weights=weights,
                entropy_weight=self.entropy_weight,
                agrees=None if literal else numbers == wanted,
                class_numbers=numbers if literal else None,
            )
            indices.append(chosen)
            gains.append(gained)
            confidences.append(_overlay(proposals, chosen, class_scores, foreground))
        confidence = np.array(confidences)
        mask = proposals.with_members(confidence >= self.threshold)
        return Selection(indices, gains, confidence, mask)


def _similarity(record: Record) -> NDArray[np.float32]:
    proposals = record.proposals
    overlaps = pairwise_overlaps(proposals.members, proposals.areas.astype(np.float32))
    return chi2_similarity(record.encoding.histograms(proposals)) + overlaps


def _class_numbers(
    scores: SegmentScores, judged: NDArray[np.float32]
) -> tuple[NDArray[np.intp], int]:
    """Each proposal's class, counted from 1, and the class that the selection should keep to."""
    if scores.presence:
        # The paper asks for a score above 0.5, which almost no segment of a new photo reaches.
        agrees = judged >= min(_AGREEING_SHARE * judged.max(), judged.max())
        known, n_classes, wanted = 2 - agrees, 1, 1
    else:
        known, n_classes = scores.overlaps.argmax(axis=1) + 1, len(scores.classes)
        wanted = int(scores.overlaps.max(axis=0).argmax()) + 1
    numbers = np.full(len(scores.quality), n_classes + 1)
    numbers[scores.candidates] = known
    return numbers, wanted


def _expected_overlaps(
    proposals: Proposals,
    scores: SegmentScores,
    judged: NDArray[np.float32],
    foreground: NDArray[np.float32] | None,
) -> NDArray[np.floating]:
    if foreground is not None:
        return Coverage(foreground * proposals.areas, proposals.areas).overlaps(proposals.members)
    merits = scores.quality.copy()
    merits[scores.candidates] = scores.merits(judged)
    return merits


def _overlay(
    proposals: Proposals,
    indices: NDArray[np.intp],
    class_scores: NDArray[np.float32],
    foreground: NDArray[np.float32] | None,
) -> NDArray[np.float32]:
    """The confidence of each superpixel, with a maximum of 1."""
    members, areas = proposals.members[indices], proposals.areas
    # The floors keep the maximum inside the selected segments when nothing speaks for them.
    if foreground is None:
        confidence = np.maximum(class_scores[indices], 1e-3) @ members
    else:
        pieces = np.unique(row_keys(np.packbits(members, axis=0).T), return_inverse=True)[1]
        means = np.bincount(pieces, foreground * areas) / np.bincount(pieces, areas)
        confidence = np.maximum(means[pieces], 1e-3) * members.any(axis=0)
    return (confidence / confidence.max()).astype(np.float32)
