"""The working model: a lightly penalised main-effects logistic or multinomial regression.

Stages know nothing of which situations are neighbours. This model does, so prediction, contrasts
and the MAR test lean on it where the rows are too few.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cegformula.core.tree import Tree
from cegformula.errors import LimitError

# The precision of each coefficient's normal prior. Two levels differ by a log odds ratio of sd 2.
PENALTY = 0.5
# The intercept is all but free. This keeps it finite where an edge has no rows.
_INTERCEPT_PENALTY = 0.01
MOST_COEFFICIENTS = 3_000
MOST_DESIGN_VALUES = 250_000_000
_VALUES_AT_ONCE = 500_000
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

    `information` is the penalised information of `coefficients.T.ravel()`. With two edges, the
    coefficients are those of the second edge's log odds.
    """

    coefficients: np.ndarray
    information: np.ndarray

    def probabilities(self, design: np.ndarray) -> np.ndarray:
        """The probability of each edge, for each row of a design."""
        return edge_probabilities(design @ self.coefficients)


def telling_columns(tree: Tree, nodes: Sequence[int]) -> list[int]:
    """The places in `nodes` without each plain miss(x), which x's own skip already tells."""

    def is_told(j: int) -> bool:
        node = tree.nodes[j]
        plain = node.kind == "miss" and len(node.labels) <= 2 and node.gate is None
        value = tree.value_node(node.variable) if plain else None
        return value is not None and value in nodes and tree.gate_nodes(value) == (j,)

    return [place for place, j in enumerate(nodes) if not is_told(j)]


def design(codes: np.ndarray) -> np.ndarray:
    """An intercept, and an indicator of each code that occurs in each column."""
    return MainEffects.of(codes).design(codes)


def fit(
    design: np.ndarray, counts: np.ndarray, penalty: Any = PENALTY, start: np.ndarray | None = None
) -> Model:
    """Fit counts, with a column per edge, on a design whose first column is the intercept.

    `penalty` is one number or one for each column, and suits columns of about unit scale. `start`
    has coefficients near the answer, such as those of another imputation.
    """
    basis = edge_basis(counts.shape[1])
    if design.shape[1] * basis.shape[1] > MOST_COEFFICIENTS:
        raise LimitError(
            f"The working model needs {design.shape[1] * basis.shape[1]:,} coefficients, and may "
            f"have {MOST_COEFFICIENTS:,}. Merge the levels of the variables that have the most."
        )
    ridge = _ridge(design, penalty)
    n = counts.sum(axis=1)

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logs = _log_probabilities(design @ coefficients)
        return (counts * logs).sum() - (ridge @ coefficients**2).sum() / 2, np.exp(logs)

    coefficients = np.zeros((design.shape[1], basis.shape[1]))
    coefficients[0] = 2 * np.log(counts.sum(axis=0) + 0.5) @ basis
    coefficients = coefficients if start is None else start
    value, fitted = objective(coefficients)
    for _ in range(_MOST_STEPS):
        gradient = design.T @ ((counts - n[:, None] * fitted) @ basis)
        gradient -= ridge[:, None] * coefficients
        curvature = information(design, n, fitted, penalty)
        step = np.linalg.solve(curvature, gradient.T.ravel()).reshape(gradient.T.shape).T
        if (step * gradient).sum() < _TOLERANCE:
            return Model(coefficients + step, curvature)
        while (tried := objective(coefficients + step))[0] < value - 1e-12 * abs(value):
            step /= 2
        coefficients, (value, fitted) = coefficients + step, tried
    return Model(coefficients, curvature)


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
    design: np.ndarray, n: np.ndarray, fitted: np.ndarray, penalty: Any = PENALTY
) -> np.ndarray:
    """The penalised information in `n` rows of each design row, at their fitted probabilities."""
    ridge = np.tile(_ridge(design, penalty), fitted.shape[1] - 1)
    total = np.diag(ridge)
    size = max(2 * len(ridge), _VALUES_AT_ONCE // max(1, len(ridge)))
    for start in range(0, len(design), size):
        part = slice(start, start + size)
        total += _likelihood_information(design[part], n[part], fitted[part])
    return total


def _likelihood_information(design: np.ndarray, n: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    def gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
        scaled = matrix * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    if fitted.shape[1] == 2:
        return gram(design, n * fitted[:, 0] * fitted[:, 1])
    basis = edge_basis(fitted.shape[1])
    size = basis.shape[1] * design.shape[1]
    each = np.array([gram(design, n * chance) for chance in fitted.T])
    squares = np.tensordot(basis, basis[:, None, :, None] * each[:, :, None], (0, 0))
    centres = ((fitted @ basis)[:, :, None] * design[:, None]).reshape(len(design), size)
    return squares.reshape(size, size) - gram(centres, n)


def _ridge(design: np.ndarray, penalty: Any) -> np.ndarray:
    ridge = np.broadcast_to(penalty, design.shape[1]).astype(float)
    ridge[0] = _INTERCEPT_PENALTY
    return ridge
