"""The working model: a lightly penalised main-effects logistic or multinomial regression.

Stages know nothing of which situations are neighbours. This model does, so prediction, contrasts
and the MAR test lean on it where the rows are too few.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack

from cegformula.errors import LimitError, warn
from cegformula.stats.lookup import Lookup

# The precision of each coefficient's normal prior. Two levels differ by a log odds ratio of sd 2.
PENALTY = 0.5
# The intercept is all but free. This keeps it finite where an edge has no rows.
_INTERCEPT_PENALTY = 0.01
MOST_COEFFICIENTS = 3_000
MOST_DESIGN_VALUES = 250_000_000
_VALUES_AT_ONCE = 500_000
_MOST_STEPS = 100
_TOLERANCE = 1e-8
# A longer step in a log odds may overshoot, so it is checked against the likelihood.
_SAFE_STEP = 2.0
# Up to so many, a new information matrix costs less than the steps that it saves.
_FEW_COEFFICIENTS = 20

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True, eq=False)
class MainEffects:
    """A design's columns: the intercept, then an indicator of each code in `levels`."""

    levels: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, codes: np.ndarray) -> MainEffects:
        """The codes that occur in each column. Negative codes are levels like any other."""
        seen = (np.flatnonzero(np.bincount(column.astype(np.intp) + 2)) - 2 for column in codes.T)
        return cls(tuple(found if len(found) > 1 else found[:0] for found in seen))

    @property
    def width(self) -> int:
        return 1 + sum(map(len, self.levels))

    def design(self, codes: np.ndarray) -> np.ndarray:
        """A row for each row of codes. A code that never occurred has no effect."""
        if len(codes) * self.width > MOST_DESIGN_VALUES:
            raise LimitError(
                f"The working model has {len(codes):,} distinct rows of {self.width:,} levels, and "
                f"may hold {MOST_DESIGN_VALUES:,} values. Merge levels, or use fewer variables."
            )
        matrix = np.ones((len(codes), self.width), order="F")
        start = 1
        for column, found in zip(codes.T, self.levels, strict=True):
            matrix[:, start : start + len(found)] = (found[:, None] == column).T
            start += len(found)
        return matrix


@dataclass(frozen=True, eq=False)
class Model:
    """Coefficients with a row per design column and a column per edge but one.

    `information` is the penalised information of `coefficients.T.ravel()`, and `factor` its lower
    Cholesky factor. With two edges, they are those of the second edge's log odds.
    """

    coefficients: np.ndarray
    information: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, coefficients: np.ndarray, information: np.ndarray) -> Model:
        # Redundant indicators leave only the penalty, which rounding can swamp in a census.
        raised = information.copy()
        raised.flat[:: len(raised) + 1] *= 1 + 1e-12
        return cls(coefficients, information, cholesky(raised.T, True, True, check_finite=False))

    def solved(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of the information times a vector, or some columns."""
        return lapack.dpotrs(self.factor, scores, lower=1)[0]

    def errors(self, normal: np.ndarray) -> np.ndarray:
        """Columns of standard normal numbers, made to vary as the coefficients do."""
        return lapack.dtrtrs(self.factor, normal, lower=1, trans=1)[0]

    def probabilities(self, design: Matrix | Lookup) -> np.ndarray:
        """The probability of each edge, for each row of a design."""
        return edge_probabilities(design @ self.coefficients)


def fit(
    design: np.ndarray | Lookup,
    counts: np.ndarray,
    penalty: Any = PENALTY,
    start: np.ndarray | Model | None = None,
    tolerance: float = _TOLERANCE,
) -> Model:
    """Fit counts, with a column per edge, on a design whose first column is the intercept.

    `penalty` is one number or one for each column, and suits columns of about unit scale. `start`
    is near the answer: the model of another imputation, or just its coefficients.
    """
    if (size := design.shape[1] * (counts.shape[1] - 1)) > MOST_COEFFICIENTS:
        raise LimitError(
            f"The working model needs {size:,} coefficients, and may have {MOST_COEFFICIENTS:,}. "
            "Merge the levels of the variables that have the most."
        )
    model = climb(design, counts, penalty, start, tolerance)
    if size > _FEW_COEFFICIENTS or isinstance(start, Model):
        # Once more, for the information at the mode itself.
        return climb(design, counts, penalty, model.coefficients, np.inf)
    return model


def climb(
    design: Matrix | Lookup,
    counts: np.ndarray,
    penalty: Any,
    start: np.ndarray | Model | None,
    tolerance: float,
) -> Model:
    """Newton's method, until a step would gain under half of `tolerance` nats.

    An information matrix, such as that of a `start` that is a model, is kept for as long as it
    serves. That saves most of the cost, but the answer's is then only near right.
    """
    basis, ridge, n = edge_basis(counts.shape[1]), _ridge(design, penalty), counts.sum(axis=1)

    def height(coefficients: np.ndarray, logs: np.ndarray) -> float:
        return (counts * logs).sum() - (ridge @ coefficients**2).sum() / 2

    if not basis.size:
        return Model(np.empty((len(ridge), 0)), np.empty((0, 0)), np.empty((0, 0)))
    if start is None:
        start = np.zeros((design.shape[1], basis.shape[1]))
        start[0] = 2 * np.log(counts.sum(axis=0) + 0.5) @ basis
    kept, coefficients = (start, start.coefficients) if isinstance(start, Model) else (None, start)
    logs, last_gain = _log_probabilities(design @ coefficients), np.inf
    for _ in range(_MOST_STEPS):
        fitted = np.exp(logs)
        model = kept or Model.of(coefficients, information(design, n, fitted, penalty))
        gradient = (((counts - n[:, None] * fitted) @ basis).T @ design).T
        gradient -= ridge[:, None] * coefficients
        step = model.solved(gradient.T.ravel()).reshape(gradient.T.shape).T
        gain = (step * gradient).sum()
        if gain < tolerance and np.abs(step).max() < _SAFE_STEP:
            return replace(model, coefficients=coefficients + step)
        least = height(coefficients, logs)
        least -= 1e-12 * abs(least)
        logs = _log_probabilities(design @ (coefficients + step))
        while height(coefficients + step, logs) < least:
            step /= 2
            logs = _log_probabilities(design @ (coefficients + step))
        coefficients = coefficients + step
        serves = step.size > _FEW_COEFFICIENTS and gain < last_gain / 3
        kept, last_gain = (model, gain) if serves else (None, np.inf)
    warn(f"A regression has not converged in {_MOST_STEPS} steps, so the result may be inexact.")
    return replace(model, coefficients=coefficients)


@cache
def edge_basis(edges: int) -> np.ndarray:
    """Orthogonal contrasts of the edges, so that the penalty favours no edge over another."""
    edge, contrast = np.arange(edges)[:, None], np.arange(1, edges)
    helmert = (edge == contrast) * contrast - (edge < contrast)
    return helmert / np.sqrt(2 * contrast * (contrast + 1))


def edge_probabilities(linear: np.ndarray) -> np.ndarray:
    """From rows of `design @ coefficients`."""
    return np.exp(_log_probabilities(linear))


def _log_probabilities(linear: np.ndarray) -> np.ndarray:
    logits = edge_basis(linear.shape[1] + 1) @ linear.T
    logits -= logits.max(axis=0)
    return (logits - np.log(np.exp(logits).sum(axis=0))).T


def information(
    design: Matrix | Lookup, n: np.ndarray, fitted: np.ndarray, penalty: Any = PENALTY
) -> np.ndarray:
    """The penalised information in `n` rows of each design row, at their fitted probabilities."""
    ridge = np.tile(_ridge(design, penalty), fitted.shape[1] - 1)
    total = np.diag(ridge)
    if isinstance(design, Lookup):  # which serves two edges only
        return total + design.gram(n * fitted[:, 0] * fitted[:, 1])
    for part, block in blocks(design, len(ridge)):
        total += _likelihood_information(block, n[part], fitted[part])
    return total


def blocks(design: Matrix, width: int) -> Iterator[tuple[slice, np.ndarray]]:
    """A design as dense matrices, of as many rows as there is room for at some width."""
    size = max(2 * width, _VALUES_AT_ONCE // max(1, width))
    for start in range(0, design.shape[0], size):
        block = design[part := slice(start, start + size)]
        yield part, block if isinstance(block, np.ndarray) else block.toarray()


def _likelihood_information(design: np.ndarray, n: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    def gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
        scaled = matrix * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    if fitted.shape[1] == 2:
        return gram(design, n * fitted[:, 0] * fitted[:, 1])
    basis, width = edge_basis(fitted.shape[1]), design.shape[1]
    centres = ((fitted @ basis)[:, :, None] * design[:, None]).reshape(len(design), -1)
    total = gram(centres, n)
    total *= -1
    each = np.array([gram(design, n * chance).ravel() for chance in fitted.T])
    by_contrast = total.reshape(basis.shape[1], width, basis.shape[1], width)
    for rows, contrast in zip(by_contrast, basis.T, strict=True):
        rows += ((basis.T * contrast) @ each).reshape(-1, width, width).swapaxes(0, 1)
    return total


def _ridge(design: Matrix | Lookup, penalty: Any) -> np.ndarray:
    ridge = np.full(design.shape[1], penalty, dtype=float)
    ridge[0] = _INTERCEPT_PENALTY
    return ridge
