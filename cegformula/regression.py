"""The working model: a lightly penalised main-effects logistic or multinomial regression.

Stages know nothing of which situations are neighbours. This model does, so prediction, contrasts
and the MAR test lean on it where the rows are too few.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

# The precision of each coefficient's normal prior. Two levels differ by a log odds ratio of sd 2.
PENALTY = 0.5
# The intercept is all but free. This keeps it finite where an edge has no rows.
_INTERCEPT_PENALTY = 0.01
_MOST_STEPS = 100
_TOLERANCE = 1e-8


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
        matrix = np.ones((len(codes), self.width), order="F")
        start = 1
        for column, found in zip(codes.T, self.levels, strict=True):
            matrix[:, start : start + len(found)] = (found[:, None] == column).T
            start += len(found)
        return matrix


@dataclass(frozen=True, eq=False)
class Model:
    """Coefficients with a row per design column and a column per edge but one.

    `information` is the penalised information of `coefficients.T.ravel()`. With two edges, the
    coefficients are those of the second edge's log odds.
    """

    coefficients: np.ndarray
    information: np.ndarray

    def probabilities(self, design: np.ndarray) -> np.ndarray:
        """The probability of each edge, for each row of a design."""
        return np.exp(_log_probabilities(design @ self.coefficients))


def design(codes: np.ndarray) -> np.ndarray:
    """An intercept, and an indicator of each code that occurs in each column."""
    return MainEffects.of(codes).design(codes)


def fit(design: np.ndarray, counts: np.ndarray, penalty: Any = PENALTY) -> Model:
    """Fit counts, with a column per edge, on a design whose first column is the intercept.

    `penalty` is one number or one for each column, and suits columns of about unit scale.
    """
    basis = edge_basis(counts.shape[1])
    ridge = np.broadcast_to(penalty, design.shape[1]).astype(float)
    ridge[0] = _INTERCEPT_PENALTY
    n = counts.sum(axis=1)

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logs = _log_probabilities(design @ coefficients)
        return (counts * logs).sum() - (ridge @ coefficients**2).sum() / 2, np.exp(logs)

    coefficients = np.zeros((design.shape[1], basis.shape[1]))
    coefficients[0] = 2 * np.log(counts.sum(axis=0) + 0.5) @ basis
    value, fitted = objective(coefficients)
    for _ in range(_MOST_STEPS):
        gradient = design.T @ ((counts - n[:, None] * fitted) @ basis)
        gradient -= ridge[:, None] * coefficients
        information = _information(design, n, fitted) + np.diag(np.tile(ridge, basis.shape[1]))
        step = np.linalg.solve(information, gradient.T.ravel()).reshape(gradient.T.shape).T
        if (step * gradient).sum() < _TOLERANCE:
            return Model(coefficients + step, information)
        while (tried := objective(coefficients + step))[0] < value - 1e-12 * abs(value):
            step /= 2
        coefficients, (value, fitted) = coefficients + step, tried
    return Model(coefficients, information)


def edge_basis(edges: int) -> np.ndarray:
    """Orthogonal contrasts of the edges, so that the penalty favours no edge over another."""
    edge, contrast = np.arange(edges)[:, None], np.arange(1, edges)
    helmert = (edge == contrast) * contrast - (edge < contrast)
    return helmert / np.sqrt(2 * contrast * (contrast + 1))


def _log_probabilities(linear: np.ndarray) -> np.ndarray:
    logits = edge_basis(linear.shape[1] + 1) @ linear.T
    logits -= logits.max(axis=0)
    return (logits - np.log(np.exp(logits).sum(axis=0))).T


def _information(design: np.ndarray, n: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    basis = edge_basis(fitted.shape[1])
    centres = fitted @ basis
    free, width = basis.shape[1], design.shape[1]
    blocks = np.empty((free, width, free, width))
    for a in range(free):
        for b in range(a + 1):
            weight = n * (fitted @ (basis[:, a] * basis[:, b]) - centres[:, a] * centres[:, b])
            blocks[a, :, b] = blocks[b, :, a] = design.T @ (design * weight[:, None])
    return blocks.reshape(free * width, free * width)
