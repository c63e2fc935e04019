"""The step that proposes segments."""

from functools import partial
from numbers import Integral
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.utils import Tags, check_scalar

from sksubrec._core.cache import Cache, MemoryLike
from sksubrec._core.intensity import DecodingOptions
from sksubrec._core.labels import check_labels
from sksubrec._core.public import public
from sksubrec._core.records import Record
from sksubrec._core.segments import Proposals
from sksubrec._core.step import ImageStep, RecordStep
from sksubrec.recognition._truth import annotate, check_annotations
from sksubrec.segmentation import load_proposal_model
from sksubrec.segmentation._proposals import propose_in


@public
class SegmentProposer(RecordStep, ImageStep):
    """Propose the regions of each photo that may be an object.

    It learns nothing from your data but the white level of images of more than 8 bits, so with
    `memory` each image is proposed once, whichever folds it is in. See
    :func:`sksubrec.segmentation.propose_segments` for the method.

    Parameters
    ----------
    n_segments : int, default=100
        The most proposals for a photo (N in the paper).
    max_side : int, default=300
        Larger photos are shrunk to this many pixels on their long side.
    memory : path or joblib.Memory, default=None
        Where to keep each photo's result.
    n_jobs : int, default=None
        Worker processes; -1 for one a core.
    verbose : bool, default=None
        Whether to show a progress bar. By default long work shows one on a terminal.

    Attributes
    ----------
    model_ : dict of ndarray
        A copy of the package's boundary and ranking models, so that a saved pipeline keeps them.

    Examples
    --------
    >>> from sksubrec import SegmentProposer
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(1, size=128, random_state=0)
    >>> (record,) = SegmentProposer(n_segments=20).transform(scenes.data)
    >>> record.proposals.to_masks().shape
    (20, 128, 128)
    """

    def __init__(
        self,
        n_segments: int = 100,
        *,
        max_side: int = 300,
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_segments = n_segments
        self.max_side = max_side
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the intensity scale, and validate the images, masks and labels before the long work.

        Parameters
        ----------
        X : list of Sample, path, ndarray or PIL image
        y : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Without it, the masks are not checked.

        Returns
        -------
        self
        """
        self._check_parameters()
        records, decoding = self._as_training_records(X)
        if y is not None:
            annotations = annotate(records, check_labels(y, len(records)))
            check_annotations(annotations, Cache(self._execution("memory")))
        self.model_, self._decoding = load_proposal_model(), decoding
        return self

    def transform(self, X: Any) -> list[Record]:
        """Add ``proposals`` to each photo's record.

        Parameters
        ----------
        X : list of Sample, path, ndarray or PIL image

        Returns
        -------
        list of Record
        """
        self._check_parameters()
        records = self._as_decodable_records(X)
        model = self.model_ if hasattr(self, "model_") else load_proposal_model()
        work = partial(_propose, n_segments=self.n_segments, max_side=self.max_side, model=model)
        # PyMaxflow holds the GIL.
        return self._fill(
            "proposals", work, records, self._photo_key(model), "Proposing", prefer="processes"
        )

    def _get_decoding_options(self) -> DecodingOptions | None:
        return super()._get_decoding_options() if hasattr(self, "model_") else None

    def _check_parameters(self) -> None:
        check_scalar(self.n_segments, "n_segments", Integral, min_val=1)
        check_scalar(self.max_side, "max_side", Integral, min_val=32)


def _propose(
    record: Record, n_segments: int, max_side: int, model: dict[str, NDArray]
) -> Proposals:
    return propose_in(record.read(max_side), n_segments, model)
