"""The classifier's ridge regressions on a view of the photo: its mask, or the whole of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import N_FOLDS, Labels
from sksubrec._core.records import Record
from sksubrec.recognition._describe import describe, describe_masks, describe_photos, stack_rows
from sksubrec.recognition._kernel_map import KernelMap
from sksubrec.recognition._ridge import Linear, cross_fit_ridge, predict_blocks

Pool = Callable[[Sequence[Record]], list[Floats]]

# Pooling several of a photo's masks at once costs little more than one, as far as memory allows.
_POOLED_BYTES = 600_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    """A ridge regression on some `columns` of a view's vector, and its held-out scores."""

    columns: slice
    linear: Linear
    held_out: Floats


@dataclass(frozen=True, eq=False)
class ViewTraining:
    """The training photos. `map_batches` applies a function to runs of them, under a title."""

    records: list[Record]
    labels: Labels
    weights: NDArray[np.float64]
    alpha: float
    map_batches: Callable[[Pool, list[Record], str], Iterable[list[Floats]]]

    def fit_photos(self, cues: bool) -> dict[str, Fit]:
        """Regress on the whole photo and, with `cues`, on each of its blocks."""
        return self._fit("photo", describe_photos, cues)

    def fit_masks(self, outline_map: KernelMap | None, cues: bool) -> dict[str, Fit]:
        """Regress on what lies under the mask. With presence labels, each class has its own."""
        if not self.labels.presence:
            return self._fit("mask", partial(describe_masks, outline_map=outline_map), cues)

        def pool(records: Sequence[Record], queries: range) -> list[Floats]:
            regions = [(record.encoding, record.selection.mask.take(queries)) for record in records]
            return describe(regions, outline_map)

        targets, n_photos = self.labels.indicators(), len(self.records)
        row_bytes = sum(block.nbytes for block in pool(self.records[:1], range(1)))
        at_once, fits = max(1, _POOLED_BYTES // (n_photos * row_bytes)), []
        for first in range(0, targets.shape[1], at_once):
            queries = range(targets.shape[1])[first : first + at_once]
            rows = self.map_batches(partial(pool, queries=queries), self.records, "Pooling masks")
            features = stack_rows(rows, n_photos * len(queries)).reshape(n_photos, len(queries), -1)
            fits += [
                self._ridge(np.ascontiguousarray(features[:, query - first]), targets[:, [query]])
                for query in queries
            ]
            del features
        linears, held_out = zip(*fits, strict=True)
        linear = {key: np.concatenate([each[key] for each in linears], -1) for key in linears[0]}
        return {"mask": Fit(slice(None), linear, np.hstack(held_out))}

    def _fit(self, view: str, pool: Pool, cues: bool) -> dict[str, Fit]:
        rows = self.map_batches(pool, self.records, f"Pooling {view}s")
        features, targets, fits = stack_rows(rows, len(self.records)), self.labels.indicators(), {}
        edges = np.cumsum([0] + [block.shape[1] for block in pool(self.records[:1])])
        for index, ends in enumerate(pairwise(edges) if cues and len(edges) > 2 else ()):
            part = features[:, slice(*ends)].copy()
            fits[f"cue {index}"] = Fit(slice(*ends), *self._ridge(part, targets))
        # It comes last, since it overwrites the features.
        return {**fits, view: Fit(slice(None), *self._ridge(features, targets))}

    def _ridge(self, features: Floats, targets: Floats) -> tuple[Linear, Floats]:
        folds = self.labels.folds()
        return cross_fit_ridge(features, targets, self.weights, folds, N_FOLDS, self.alpha)


def blend(fits: dict[str, Fit], view: str, mixture: dict[str, Any]) -> Linear:
    """One linear map that gives the sum of a view's scores, each times its weight in `mixture`."""
    total = {name: np.zeros_like(array) for name, array in fits[view].linear.items()}
    for name, fit in fits.items():
        total["coefs"][:, fit.columns] += mixture[name] * fit.linear["coefs"]
        total["intercepts"] += mixture[name] * fit.linear["intercepts"]
    return total


def score_view(record: Record, view: str, linear: Linear, outline_map: KernelMap | None) -> Floats:
    """The score of each class."""
    blocks = describe_photos([record]) if view == "photo" else describe_masks([record], outline_map)
    scores = predict_blocks(linear, blocks)
    # Where each class has a mask of its own, it is judged by that one.
    return scores[0] if len(scores) == 1 else scores.diagonal()
