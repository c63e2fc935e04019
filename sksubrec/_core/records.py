"""What flows between the steps of a pipeline: one frozen record a photo."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.cache import digest
from sksubrec._core.decoding import is_path
from sksubrec._core.images import PER_IMAGE_OPTIONS, Photo, PhotoReader, photo_digest
from sksubrec._core.intensity import DecodingOptions
from sksubrec._core.novelty import NoveltyFeatures
from sksubrec._core.sample import Sample, as_samples, photo_name
from sksubrec._core.segments import Proposals, Segments

# The step that fills each attribute of a record.
_PRODUCERS = {
    "proposals": "SegmentProposer",
    "encoding": "SPMEncoder (or PretrainedEncoder)",
    "scores": "OverlapRegressorBank",
    "selection": "SubmodularSegmentSelector",
}
# Among several objects of high quality, only the class score tells which one is asked for.
_PRESENCE_EMPHASIS = 6


class Encoding(ABC):
    """A photo's local features, whatever their kind.

    Pooled vectors come in blocks, one for each cue (texture, colour). A block is scaled so that
    blocks laid side by side weigh in good proportion.
    """

    @abstractmethod
    def pool(self, segments: Segments) -> list[NDArray[np.float32]]:
        """Blocks of shape (n_segments, n_features) that describe what lies in each segment."""

    @abstractmethod
    def pool_photo(self) -> list[NDArray[np.float32]]:
        """Blocks of shape (1, n_features) that describe the whole photo."""

    @abstractmethod
    def histograms(self, segments: Segments) -> NDArray[np.float32]:
        """A short, non-negative description of each segment, of shape (n_segments, n_bins)."""

    @abstractmethod
    def extract_novelty_features(self, mask: Segments | None) -> NoveltyFeatures:
        """Describe the image, and its object under `mask`, for out-of-distribution detection."""

    def patches(self) -> NDArray[np.float32] | None:
        """Vectors (rows, columns, n_features) that tile the photo, if one alone tells an object."""
        return None


@dataclass(frozen=True, eq=False)
class SegmentScores:
    """What the regressors make of a photo's proposals.

    Attributes
    ----------
    quality : ndarray of shape (n_segments,), dtype float32
        Each proposal's predicted overlap with the object, whatever its class.
    candidates : ndarray of shape (n_candidates,), dtype intp
        The proposals that the class regressors judged, the one of highest quality first.
    overlaps : ndarray of shape (n_candidates, n_classes), dtype float32
        Predicted overlap with an object of each class.
    classes : ndarray of shape (n_classes,)
        The label of each column of `overlaps`. They stand in the order of their first appearance
        in the training labels, so that no result depends on what the classes are called.
    presence : bool
        Whether a photo may hold any number of the classes. Then each class is a query, with a
        foreground and a selection of its own. Otherwise the one query is the photo's object.
    foreground : ndarray of shape (n_queries, n_superpixels), dtype float32, or None
        The share of each superpixel that the object is expected to cover.
    """

    quality: NDArray[np.float32]
    candidates: NDArray[np.intp]
    overlaps: NDArray[np.float32]
    classes: NDArray
    presence: bool = False
    foreground: NDArray[np.float32] | None = None

    def class_scores(self) -> NDArray[np.float32]:
        """Each candidate's score for each query: (n_queries, n_candidates)."""
        return self.overlaps.T if self.presence else self.overlaps.max(axis=1)[None]

    def merits(self, class_scores: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Each candidate's quality plus its class score, by default for each query."""
        class_scores = self.class_scores() if class_scores is None else class_scores
        emphasis = _PRESENCE_EMPHASIS if self.presence else 1
        return self.quality[self.candidates] + emphasis * class_scores


@dataclass(frozen=True, eq=False)
class Selection:
    """The segments chosen for each query of a photo, and the masks that they vote for.

    There is one query, or with presence/absence labels one for each class.

    Attributes
    ----------
    indices : list of ndarray of shape (n_selected,), dtype intp
        The chosen proposals, in the order of their choice.
    gains : list of ndarray of shape (n_selected,), dtype float64
        What each added to the objective, net of its cost.
    confidence : ndarray of shape (n_queries, n_superpixels), dtype float32
        The votes for each superpixel, from 0 to 1. Index it with the superpixel map to draw it.
    mask : Segments
        One segment a query, never empty: the superpixels of high confidence.
    """

    indices: list[NDArray[np.intp]]
    gains: list[NDArray[np.float64]]
    confidence: NDArray[np.float32]
    mask: Segments


class _Result[T]:
    """An attribute of a record that a step fills."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: Record, owner: type) -> T:
        if record is None or self.name not in record.results:
            raise AttributeError(f"A record has no {self.name} before {_PRODUCERS[self.name]}.")
        result: T = record.results[self.name]
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A photo and what the steps so far have found out about it.

    Attributes
    ----------
    sample : Sample
        The input. Only ``fit`` and the mask scorer read its mask.
    name : str
        What messages call the photo.
    keys : dict of str
        For each result below, a digest of everything that it depends on.
    reader : PhotoReader or None
        Holds the decoded photo from step to step, for a caller that takes one photo at a time.
    decoding : DecodingOptions or None
        Those of the last fitted step that read the image; None before such a step.
    proposals, encoding, scores, selection
        The result of each step. Before that step, the attribute is absent.
    """

    sample: Sample
    name: str
    results: Mapping[str, Any] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    reader: PhotoReader | None = None
    decoding: DecodingOptions | None = None
    # Shared with the copies that later steps make, so that a photo is read for it only once.
    _content: list[str] = field(default_factory=list)

    proposals = _Result[Proposals]()
    encoding = _Result[Encoding]()
    scores = _Result[SegmentScores]()
    selection = _Result[Selection]()

    def with_result(self, name: str, result: Any, key: str) -> Record:
        """A copy that holds one more result, which depends on nothing but `key`."""
        return replace(self, results={**self.results, name: result}, keys={**self.keys, name: key})

    @property
    def key(self) -> str:
        """A digest of everything that the results so far depend on."""
        return digest(self.keys)

    @property
    def content(self) -> str:
        """A digest of the photo, as it was when this was first asked for."""
        if not self._content:
            self._content.append(photo_digest(self.sample, name=self.name))
        return self._content[0]

    @property
    def pixel_key(self) -> str:
        """A digest of everything that `read` depends on."""
        return digest(self.content, vars(self.decoding or PER_IMAGE_OPTIONS))

    def read(self, max_side: int | None = None) -> Photo:
        """The photo at a working size, or at its own. Its pixels must not be changed."""
        reader = self.reader or PhotoReader(self.sample, self.name)
        return reader.read(max_side, self.decoding or PER_IMAGE_OPTIONS)

    def read_unchanged(self, max_side: int) -> NDArray[np.uint8]:
        """The pixels at a working size, for a fit that is cached under `pixel_key`."""
        pixels = self.read(max_side).pixels
        self.check_unchanged()
        return pixels

    def check_unchanged(self) -> None:
        """Refuse a photo that has changed since its `content` was taken."""
        if self._content and photo_digest(self.sample, name=self.name) != self.content:
            raise ValueError(f"{self.name} changed while it was being read. Run again.")

    def __repr__(self) -> str:
        return f"<Record of {self.name}: {', '.join(self.results) or 'no results'}>"


def new_record(sample: Sample, index: int) -> Record:
    """The first record of the photo at `index` of X."""
    # Worker processes outlive a change of the working directory, and do not follow it.
    image, mask = (
        Path(part).absolute() if is_path(part) else part for part in (sample.image, sample.mask)
    )
    return Record(Sample(image, mask), photo_name(sample, index))


def set_decoding_options(records: list[Record], options: DecodingOptions) -> list[Record]:
    """Return copies of `records` whose images are read with `options`."""
    return [replace(record, decoding=options) for record in records]


def is_records(X: Any) -> bool:
    """Whether X is the output of one of the package's steps."""
    return isinstance(X, list | tuple | np.ndarray) and len(X) > 0 and isinstance(X[0], Record)


def as_records(X: Any, *, needs: tuple[str, ...] = (), reader: str = "This step") -> list[Record]:
    """Turn photos or records into records, and check that they hold the results in `needs`."""
    if is_records(X):
        records = list(X)
        if not all(isinstance(record, Record) for record in records):
            raise TypeError("X mixes photos with the output of a step. Pass one or the other.")
    else:
        records = [new_record(sample, index) for index, sample in enumerate(as_samples(X))]
    require(records, needs, reader)
    return records


def require(records: list[Record], needs: tuple[str, ...], reader: str) -> None:
    """Check that the records hold the results that the step called `reader` needs."""
    missing = [_PRODUCERS[name] for name in needs if any(name not in r.results for r in records)]
    if missing:
        raise ValueError(
            f"{reader} needs the output of {' and '.join(missing)}, which must come before it in "
            "the pipeline. make_recognizer() builds a complete one."
        )
