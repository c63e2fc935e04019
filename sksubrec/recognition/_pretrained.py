"""The step that turns a photo into the tokens of a pretrained network."""

import os
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from sklearn.utils import check_scalar

from sksubrec._core.cache import MemoryLike
from sksubrec._core.parameters import check_option
from sksubrec._core.public import public
from sksubrec._core.records import Record
from sksubrec._core.step import ImageStep, RecordStep
from sksubrec.features._structure import measure_structure
from sksubrec.recognition._token_encoding import TokenEncoding

if TYPE_CHECKING:
    from sksubrec.features._vision_transformer import VisionTransformer

# Attention takes time with the fourth power of the side.
_MAX_SIDE = 1024


@public
class PretrainedEncoder(RecordStep, ImageStep):
    """Describe each photo by the tokens of a pretrained vision transformer.

    It takes the place of :class:`SPMEncoder`, and needs the extra ``sksubrec[pretrained]``. The
    network is not trained further. A saved model contains the weights' digest and hub revision, not
    the weights. It loads them from the local cache, downloads that revision only if they are not
    cached, and rejects any other weights.

    Parameters
    ----------
    model : str or path, default="facebook/dinov2-small"
        A name on huggingface.co, or a folder with ``config.json``, ``preprocessor_config.json`` and
        the weights. DINOv2, with or without registers, ViT and DeiT work. It may be changed after
        ``fit`` to another place that holds the same weights.
    side : int, default=224
        Each photo is resized to about this many pixels squared. It keeps its proportions and is
        not cropped. A larger side helps with small objects, and takes longer.
    batch_size : int, default=16
        Photos that are read together. Those of like proportions go through the network at once.
    device : str, default="cpu"
        Where torch runs the network, such as "cuda" or "mps".
    precision : {"auto", "float32", "bfloat16", "float16"}, default="auto"
        That of the matrix products. By default 16 bits on CUDA and on processors with bfloat16
        instructions, and 32 elsewhere. It may be changed after ``fit``, as `device` may.
    memory : path or joblib.Memory, default=None
        Where to keep each photo's result. Nothing is learned, so it serves all folds.
    n_jobs : int, default=None
        Worker processes, each with a copy of the network, if `device` is "cpu". Without workers,
        torch uses as many threads as it is set to.
    verbose : bool, default=None
        Whether to show a progress bar. By default long work shows one on a terminal.

    Attributes
    ----------
    weights_digest_ : str
        Identifies the weights that the pipeline was fitted with.
    revision_ : str or None
        The commit hash of those weights on the hub. None if `model` was a directory, and in a
        model of format 1.

    Examples
    --------
    >>> from sksubrec import make_recognizer
    >>> make_recognizer(features="dinov2").set_params(encode__side=336)["encode"]
    PretrainedEncoder(side=336)
    """

    revision_: str | None = None
    # The repository that `revision_` belongs to, since `model` may change after fit.
    _repository: str | None = None

    def __init__(
        self,
        model: str | os.PathLike[str] = "facebook/dinov2-small",
        *,
        side: int = 224,
        batch_size: int = 16,
        device: str = "cpu",
        precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto",
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.model = model
        self.side = side
        self.batch_size = batch_size
        self.device = device
        self.precision = precision
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the network, downloading it unless it is cached, and record its weights' digest.

        Parameters
        ----------
        X : list of Sample, path, ndarray, PIL image or Record
        y : ignored

        Returns
        -------
        self
        """
        _, decoding = self._as_training_records(X)
        network, self.revision_ = self._load_network()
        self.weights_digest_ = network.fingerprint
        self._repository = str(self.model) if self.revision_ else None
        self._decoding = decoding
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
        records = self._as_decodable_records(X)
        key_of = self._photo_key((self._fitted_network().precision, self.weights_digest_))
        return self._fill_batches(
            "encoding", partial(_encode, self), records, key_of, "Encoding", self.batch_size
        )

    def __getstate__(self) -> dict[str, Any]:
        # A worker, or the program that opens a saved model, may have another working directory.
        return {**super().__getstate__(), "_folders": {str(self.model): self._source()}}

    def _source(self) -> str:
        """The absolute path of the folder that `model` names, or else the name itself."""
        name = str(self.model)
        if (folder := Path(name).expanduser()).is_dir():
            return str(folder.resolve())
        source: str = getattr(self, "_folders", {}).get(name, name)
        return source if Path(source).is_dir() else name

    def _load_network(
        self, revision: str | None = None, expected_digest: str | None = None
    ) -> tuple[VisionTransformer, str | None]:
        check_scalar(self.model, "model", (str, os.PathLike))
        check_scalar(self.side, "side", Integral, min_val=32, max_val=_MAX_SIDE)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=1)
        check_option(self.precision, "precision", ("auto", "float32", "bfloat16", "float16"))
        from sksubrec.features._vision_transformer import load_transformer

        return load_transformer(
            self._source(), str(self.device), self.precision, revision, expected_digest
        )

    def _check_fitted(self) -> None:
        self._fitted_network()

    def _fitted_network(self) -> VisionTransformer:
        super()._check_fitted()
        revision = self.revision_ if str(self.model) == self._repository else None
        network, _ = self._load_network(revision, self.weights_digest_)
        if network.fingerprint != self.weights_digest_:
            raise ValueError(
                f"The weights of {os.fspath(self.model)!r} are not those that this model was "
                "fitted with. Set the encoder's `model` to a directory that contains those, cache "
                "their hub revision with `hf download NAME --revision COMMIT`, or fit again."
            )
        return network

    def _settings(self) -> dict[str, Any]:
        # The weights and the precision in use reach the cache's key as the fitted state.
        return {"side": self.side}

    def _suits_workers(self) -> bool:
        return str(self.device) == "cpu"


def _encode(encoder: PretrainedEncoder, records: Sequence[Record]) -> list[TokenEncoding]:
    # With twice the side, a photo of up to 4 to 1 is never shrunk further than the network needs.
    photos = [record.read(2 * encoder.side).pixels for record in records]
    tokens = encoder._fitted_network().describe(photos, encoder.side)
    return [
        TokenEncoding.quantize(each.summary, each.patches, measure_structure(pixels))
        for each, pixels in zip(tokens, photos, strict=True)
    ]
