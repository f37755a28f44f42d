"""A design matrix whose blocks of columns each have few distinct rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np


class Lookup:
    """Stands for `hstack([table[row] for table, row in zip(tables, rows)])`, and never builds it.

    A product takes one pass over the rows for each block, or each pair of them, however wide.
    """

    __array_ufunc__ = None  # so that `array @ self` comes here

    def __init__(self, tables: Sequence[np.ndarray], rows: Sequence[np.ndarray]) -> None:
        ends = np.cumsum([0, *(table.shape[1] for table in tables)])
        self.shape = len(rows[0]), int(ends[-1])
        places = (slice(*each) for each in pairwise(ends))
        self._blocks = list(zip(places, tables, rows, strict=True))

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        first, *others = ((t @ columns[at]).take(row, axis=0) for at, t, row in self._blocks)
        return sum(others, first)

    def __rmatmul__(self, weights: np.ndarray) -> np.ndarray:
        return np.hstack(
            [[np.bincount(row, own, len(t)) for own in weights] @ t for _, t, row in self._blocks]
        )

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """X' diag(weights) X."""
        total = np.empty((self.shape[1], self.shape[1]))
        for at, table, row in self._blocks:
            scaled = table * np.sqrt(np.bincount(row, weights, len(table)))[:, None]
            total[at, at] = scaled.T @ scaled
        for (i, one, _), (j, other, _), both in self._pairs():
            crossed = np.bincount(both, weights, len(one) * len(other)).reshape(len(one), -1)
            total[i, j] = one.T @ (crossed @ other)
            total[j, i] = total[i, j].T
        return total

    def quadratic(self, matrix: np.ndarray) -> np.ndarray:
        """The diagonal of X matrix X', for a symmetric matrix."""
        total = np.zeros(self.shape[0])
        for at, table, row in self._blocks:
            total += (table @ matrix[at, at] * table).sum(axis=1)[row]
        for (i, one, _), (j, other, _), both in self._pairs():
            total += (one @ (2 * matrix[i, j] @ other.T)).take(both)
        return total

    def _pairs(self) -> Iterator[tuple[tuple, tuple, np.ndarray]]:
        for one, other in combinations(self._blocks, 2):
            yield one, other, one[2] * len(other[1]) + other[2]
