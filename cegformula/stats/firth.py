"""Logistic regression without its bias of order 1 / n (Firth 1993, Biometrika 80, 27-38)."""

from __future__ import annotations

import numpy as np

from cegformula.stats import regression
from cegformula.stats.lookup import Lookup
from cegformula.stats.regression import Model

_MOST_STEPS = 100
# The steps shrink only geometrically. They end at a thousandth of a standard error.
_TOLERANCE = 1e-6


def fit(
    design: Lookup, counts: np.ndarray, penalty: np.ndarray, start: Model | None = None
) -> tuple[Model, np.ndarray]:
    """The model, and the variance of each row's log odds.

    Each row gets half of its leverage as further events, and half as non-events. The model's
    information counts them too, or its variances would be too wide where coefficients are many.
    """
    n = counts.sum(axis=1)
    model = start or regression.climb(design, counts, penalty + regression.PENALTY, None, 1e-2)
    for _ in range(_MOST_STEPS):
        fitted = model.probabilities(design)
        last = Model.of(model.coefficients, regression.information(design, n, fitted, penalty))
        spread = design.quadratic(last.solved(np.eye(design.shape[1])))
        padded = counts + (n * fitted[:, 0] * fitted[:, 1] * spread)[:, None] / 2
        model = regression.climb(design, padded, penalty, last.coefficients, np.inf)
        step = (model.coefficients - last.coefficients)[:, 0]
        if step @ last.information @ step < _TOLERANCE:
            break
    return model, spread
