"""Logistic regression without its bias of order 1 / n (Firth 1993, Biometrika 80, 27-38)."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import expit

from cegformula.core.arrays import sum_by
from cegformula.core.design import Design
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


def fit_matched(
    x: np.ndarray,
    case: np.ndarray,
    sets: np.ndarray,
    design: Design,
    penalty: np.ndarray,
    contrasts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Contrasts of the coefficients within matched sets of records, and their variances.

    An intercept for each set would bias them. So each case is compared with each control in its
    set of n, at a weight of 2 / n. For pairs that is conditional logistic regression. Larger
    sets need the linearised variance, but with few sets that can fall short of the likelihood's.

    References:
        Liang (1987). Extended Mantel-Haenszel estimating procedure for multivariate logistic
        regression models. Biometrics 43, 289-299.
    """
    mass, records = design.mass, np.arange(len(sets))
    cases, controls = (sparse.csr_array((1.0 * own, (records, sets))) for own in (case, ~case))
    i, j = (cases @ controls.T).nonzero()
    n, people = np.bincount(sets, mass)[sets], np.bincount(sets, design.people)[sets]
    difference, weight = x[i] - x[j], 2 * mass[i] * mass[j] / n[i]
    pairs = Lookup([difference], [np.arange(len(i))])
    model = fit(pairs, np.outer(weight, [0, 1]), penalty)[0]
    chance, leverage = expit(difference @ model.coefficients[:, 0]), model.solved(contrasts)
    moves = (weight * (1 - chance))[:, None] * difference @ leverage
    influence = (sum_by(i, moves, len(x)) + sum_by(j, moves, len(x))) / mass[:, None]
    influence -= sum_by(sets[i], moves, sets.max() + 1)[sets] / n[:, None]
    # A set's own rows understate its variance, a pair's by half.
    influence *= np.sqrt(people / np.maximum(people - 1, 1))[:, None]
    linearised = design.covariance(influence).diagonal()
    nominal = (contrasts * leverage).sum(axis=0)
    return model.coefficients[:, 0] @ contrasts, np.maximum(linearised, nominal)
