"""What the package's estimators share: saving, caching and the loop over photos."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from itertools import chain
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksubrec._core.cache import Cache, digest
from sksubrec._core.decoding import decode, is_high_bit_depth
from sksubrec._core.images import FORMAT_1_OPTIONS, PER_IMAGE_OPTIONS
from sksubrec._core.intensity import DecodingOptions, Peak, fit_white_levels, measure_peak
from sksubrec._core.parallel import TASK_SIZE, apply_each, map_batches, map_photos
from sksubrec._core.records import Record, as_records, set_decoding_options

# The layout of fitted state in a saved model. Format 2 only adds attributes to format 1. Each has a
# class-level default that gives the behavior of format 1, so a loaded state stays unchanged.
MODEL_FORMAT = 2
# Part of every cache key. Raise it whenever the same inputs give another result.
ALGORITHM_VERSION = 4
# Parameters that say how the work is done, and not what it gives.
EXECUTION_PARAMETERS = ("memory", "n_jobs", "verbose")
_BATCH_SIZE = 32


class NewerFormatError(ValueError):
    """A model was saved by a later version of the package."""


class Step(BaseEstimator):
    """An estimator over photos, whose fitted state is arrays and builtins."""

    # The fields of a record that the step reads.
    _needs: ClassVar[tuple[str, ...]] = ()
    # Whether the fitted state is the one that `workflow.train` made.
    _from_train = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_model_format": MODEL_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved_format = state.pop("_model_format")
        if saved_format > MODEL_FORMAT:
            raise NewerFormatError(
                f"This {type(self).__name__} was saved in model format {saved_format}, but this "
                f"version of sksubrec reads formats up to {MODEL_FORMAT}. Upgrade sksubrec."
            )
        super().__setstate__(state)

    def _as_records(self, X: Any) -> list[Record]:
        return as_records(X, needs=self._needs, reader=type(self).__name__)

    def _suits_workers(self) -> bool:
        """Whether several processes can each run a copy of the step."""
        return True

    def _execution(self, parameter: str) -> Any:
        if parameter == "n_jobs" and not self._suits_workers():
            return 1
        return getattr(self, parameter, None)

    def _settings(self) -> dict[str, Any]:
        """The parameters that say what the step gives."""
        return {
            name: value
            for name, value in self.get_params(deep=False).items()
            # A generator's effect shows in the fitted state, and it has no stable text.
            if name not in (*EXECUTION_PARAMETERS, "random_state")
        }

    def _note_new_fit(self) -> None:
        self.__dict__.pop("_from_train", None)

    def _fix_settings(self) -> None:
        """Note that the fitted state is new, and holds only for the present settings."""
        self._note_new_fit()
        self._fitted_settings = {k: np.asarray(v).tolist() for k, v in self._settings().items()}

    def _check_fitted(self) -> None:
        """Refuse to work if the step cannot, whatever the photo."""
        check_is_fitted(self)
        for name, value in getattr(self, "_fitted_settings", {}).items():
            if not np.array_equal(value, getattr(self, name)):
                raise ValueError(
                    f"This {type(self).__name__} was fitted with {name}={value!r}. Fit again."
                )

    def _key(self, *inputs: Any) -> str:
        """A digest of this step's settings and of `inputs`."""
        return digest(ALGORITHM_VERSION, type(self).__qualname__, self._settings(), inputs)

    def _cached_fit[R](self, inputs: Any, fit: Callable[[], R]) -> R:
        """The result of `fit()`, kept in the cache if it depends on `inputs` and settings alone."""
        seed = getattr(self, "random_state", 0)
        cache = Cache(self._execution("memory") if isinstance(seed, Integral) else None)
        if cache.problem:
            warnings.warn(f"Nothing is cached: {cache.problem}", stacklevel=3)
        return cache.fetch(self._key("fit", str(seed), inputs), fit)

    def _map_batches[T, R](
        self,
        work: Callable[[Sequence[T]], R],
        items: Sequence[T],
        title: str,
        size: int = _BATCH_SIZE,
        prefer: Literal["processes", "threads"] = "threads",
    ) -> Iterator[R]:
        """Yield `work(batch)` for runs of items, for work that shares a large matrix product."""
        n_jobs, verbose = self._execution("n_jobs"), self._execution("verbose")
        return map_batches(
            work, items, size, title=title, n_jobs=n_jobs, verbose=verbose, prefer=prefer
        )

    def _map[T, R](
        self,
        work: Callable[[T], R],
        items: Sequence[T],
        title: str,
        prefer: Literal["processes", "threads"] = "threads",
    ) -> Iterator[R]:
        n_jobs, verbose = self._execution("n_jobs"), self._execution("verbose")
        return map_photos(work, items, title=title, n_jobs=n_jobs, verbose=verbose, prefer=prefer)


class ImageStep(Step):
    """A step that reads pixels, with decoding options that are fixed at fit."""

    # The fields of `DecodingOptions`. The default is for models of format 1.
    _decoding: dict[str, Any] = asdict(FORMAT_1_OPTIONS)

    def _get_decoding_options(self) -> DecodingOptions | None:
        """Return the fitted options, or None for a step that transforms without a fit."""
        return DecodingOptions(**self._decoding)

    def _as_decodable_records(self, X: Any) -> list[Record]:
        """Return the records of `X`, set to the fitted options."""
        records, options = self._as_records(X), self._get_decoding_options()
        return records if options is None else set_decoding_options(records, options)

    def _as_training_records(self, X: Any) -> tuple[list[Record], dict[str, Any]]:
        """Return the records of `X`, set to options that suit them, and the new `_decoding`.

        The options of an earlier fitted step are kept, so that a pipeline has one scale.
        """
        records = self._as_records(X)
        options, *other_options = {record.decoding for record in records}
        if options is None or other_options:
            candidates = [
                each for each in records if is_high_bit_depth(each.sample.image, each.name)
            ]
            measure = partial(_fetch_peak, Cache(self._execution("memory")))
            peaks = self._map(measure, candidates, "Measuring intensities") if candidates else ()
            options = fit_white_levels(peaks)
        return set_decoding_options(records, options), asdict(options)


def _fetch_peak(cache: Cache, record: Record) -> Peak:
    def measure() -> Peak:
        peak = measure_peak(decode(record.sample.image, record.name), record.name)
        record.check_unchanged()
        return peak

    if not cache.is_on:
        return measure()
    return cache.fetch(digest(ALGORITHM_VERSION, "peak", record.content), measure)


def get_decoding_options(steps: Sequence[Any]) -> DecodingOptions:
    """Return the options with which the fitted `steps` of a model read images."""
    options = (step._get_decoding_options() for step in steps if isinstance(step, ImageStep))
    return next(filter(None, options), PER_IMAGE_OPTIONS)


class RecordStep(TransformerMixin, Step, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A step that adds a result to each photo's record."""

    def __init_subclass__(cls) -> None:
        # Records never become data frames, whatever scikit-learn's transform_output says.
        super().__init_subclass__(auto_wrap_output_keys=None)

    def fit_transform(self, X: Any, y: Any = None) -> list[Record]:
        """Fit, then transform. `X` is read once, so it may be a generator."""
        records = self._as_records(X)
        transformed: list[Record] = self.fit(records, y).transform(records)
        return transformed

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output is always a list of records. A pipeline calls it on each step."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The one name "record". `input_features` is ignored."""
        return np.array(["record"], dtype=object)

    def _fill(
        self,
        field: str,
        work: Callable[[Record], Any],
        records: list[Record],
        key_of: Callable[[Record], str],
        title: str,
        prefer: Literal["processes", "threads"] = "threads",
    ) -> list[Record]:
        """Add `work(record)` to each record, reading it from the cache where its key is there."""
        each = partial(apply_each, work)
        return self._fill_batches(field, each, records, key_of, title, TASK_SIZE, prefer)

    def _fill_batches(
        self,
        field: str,
        work: Callable[[Sequence[Record]], list[Any]],
        records: list[Record],
        key_of: Callable[[Record], str],
        title: str,
        size: int,
        prefer: Literal["processes", "threads"] = "processes",
    ) -> list[Record]:
        """Do as `_fill`, with `work` that takes up to `size` records at once."""
        if records[0].reader is not None:
            # A streamed image is never cached, so its file is not hashed.
            pairs = zip(records, work(records), strict=True)
            return [record.with_result(field, result, "") for record, result in pairs]
        cache, keys = Cache(self._execution("memory")), [key_of(record) for record in records]
        by_key = dict(zip(keys, records, strict=True))
        missing = {key: record for key, record in by_key.items() if key not in cache}
        results = {}
        batches = self._map_batches(work, list(missing.values()), title, size, prefer)
        computed = chain.from_iterable(batches)
        for (key, record), result in zip(missing.items(), computed, strict=True):
            # A step that needs no other's result reads the photo itself. Its key may reach a later
            # step's cache even if its own is off.
            if not self._needs:
                record.check_unchanged()
            cache.store(key, result)
            results[key] = result
        for key, record in by_key.items():
            if key not in results:
                results[key] = cache.fetch(key, partial(_alone, work, record))
        return [
            record.with_result(field, results[key], key)
            for key, record in zip(keys, records, strict=True)
        ]

    def _photo_key(self, state: Any) -> Callable[[Record], str]:
        """Keys for a result that depends on the photo, this step's settings and `state`."""
        step_key = lru_cache(partial(self._key, state))
        return lambda record: digest(step_key(), record.pixel_key)


def _alone[T, R](work: Callable[[Sequence[T]], list[R]], item: T) -> R:
    return work([item])[0]
