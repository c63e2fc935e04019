"""The two ways to score the classes, given their relevances."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec.subcategories._relief import distances

# The mean distance to all samples is estimated from this many.
_N_REFERENCES = 128
_ROWS_A_BATCH = 256
_TINY = 1e-20
_TIE = 1e-6


def thin(items: NDArray, count: int) -> NDArray:
    """At most `count` of the items, evenly spaced."""
    return items if len(items) <= count else items[np.arange(count) * len(items) // count]


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """Relevances (n_classes, n_features), and training samples with their classes and weights."""

    relevances: Floats
    samples: Floats
    numbers: NDArray[np.intp]
    mass: NDArray[np.float64]

    @abstractmethod
    def scores(self, rows: Floats) -> NDArray[np.float64]:
        """Higher for likelier, of shape (n_rows, n_classes)."""

    @abstractmethod
    def terms(self, rows: Floats, numbers: NDArray[np.intp]) -> NDArray[np.float64]:
        """Each feature's share of each row's score for one class: (n_rows, n_features)."""

    def break_ties(self, rows: Floats, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """What to add to the logits of classes that share the best score. The winner gets 0."""
        return np.zeros_like(scores)

    def _weigh(self, rows: Floats) -> NDArray[np.float64]:
        # Unlike BLAS, einsum rounds a row alike whichever rows come with it.
        return np.einsum("if,cf->ic", rows, self.relevances).astype(np.float64)


class LinearRule(Rule):
    """The score is w . x."""

    def scores(self, rows: Floats) -> NDArray[np.float64]:
        return self._weigh(rows)

    def terms(self, rows: Floats, numbers: NDArray[np.intp]) -> NDArray[np.float64]:
        return (rows * self.relevances[numbers]).astype(np.float64)


class NeighborRule(Rule):
    """The score is 1 - d(x, the class's nearest sample) / mean of d(x, any sample).

    Each class has a distance of its own, and one that looks at few features finds everything near.
    The ratio makes them comparable. With equal relevances it is the plain nearest neighbour.
    """

    def scores(self, rows: Floats) -> NDArray[np.float64]:
        batches = np.split(rows, range(_ROWS_A_BATCH, len(rows), _ROWS_A_BATCH))
        usual = np.vstack([self._weigh(self._usual_gaps(batch)) for batch in batches])
        nearest = np.empty_like(usual)
        for number, weights in enumerate(self.relevances):
            own = self.samples[self.numbers == number]
            nearest[:, number] = np.concatenate(
                [distances(batch, own, weights).min(axis=1) for batch in batches]
            )
        return (usual - nearest) / (usual + _TINY)

    def terms(self, rows: Floats, numbers: NDArray[np.intp]) -> NDArray[np.float64]:
        terms = np.empty(rows.shape)
        for out, row, gaps, number in zip(
            terms, rows, self._usual_gaps(rows), numbers, strict=True
        ):
            own, weights = self.samples[self.numbers == number], self.relevances[number]
            hit = own[distances(row[None], own, weights).argmin()]
            out[:] = weights * (gaps - np.abs(row - hit)) / (weights @ gaps + _TINY)
        return terms

    def break_ties(self, rows: Floats, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """In a table of few distinct values, each class is as likely as its nearest are many."""
        tied = scores >= scores.max(axis=1, keepdims=True) - _TIE
        tied &= tied.sum(axis=1, keepdims=True) > 1
        votes = np.zeros_like(scores)
        for number, weights in enumerate(self.relevances):
            own, asked = self.numbers == number, np.flatnonzero(tied[:, number])
            for start in range(0, len(asked), _ROWS_A_BATCH):
                batch = asked[start : start + _ROWS_A_BATCH]
                apart = distances(rows[batch], self.samples[own], weights)
                nearest = apart <= apart.min(axis=1, keepdims=True) + _TIE
                votes[batch, number] = nearest @ self.mass[own]
        most = votes.max(axis=1, keepdims=True)
        return np.log(np.divide(votes, most, out=np.ones_like(votes), where=tied))

    def _usual_gaps(self, rows: Floats) -> Floats:
        """The mean of ``abs(row - sample)`` over the samples: (n_rows, n_features)."""
        references = thin(self.samples, _N_REFERENCES)
        gaps = np.zeros_like(rows)
        for sample in references:
            gaps += np.abs(rows - sample)
        gaps /= len(references)
        return gaps


RULES: dict[str, type[Rule]] = {"neighbor": NeighborRule, "linear": LinearRule}
