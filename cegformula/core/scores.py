"""What a stage scores. Arrays have the edges along their last axis, and any axes before it."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.special import gammaln

_TINY = np.finfo(float).tiny
# A table of terms is worth making for so many counts, and of this size it stays in the cache.
_FEWEST_LOOKED_UP, _MOST_TABLED = 384, 2**16


class Dirichlet:
    """`log_marginal` under one prior, for a search that scores many sets of up to `rows` rows.

    The terms of small whole counts are looked up, which is five times quicker.
    """

    def __init__(self, weights: np.ndarray, rows: float) -> None:
        self._weights, self._size = weights, weights.sum()
        self._empty = gammaln(weights).sum() - gammaln(self._size)
        self._length = min(int(rows) + 1, _MOST_TABLED // len(weights))

    def log_marginal(self, counts: np.ndarray) -> np.ndarray:
        if counts.size >= _FEWEST_LOOKED_UP * len(self._weights):
            by_edge = counts.transpose(-1, *range(counts.ndim - 1))
            whole = by_edge.astype(np.intp, order="C")
            total = whole.sum(axis=0)
            if total.max() < self._length and (whole == by_edge).all():
                scores = self._tables[-1].take(total)
                for table, own in zip(self._tables, whole, strict=False):
                    scores += table.take(own)
                return scores
        terms = np.add.reduce(gammaln(counts + self._weights), axis=-1)
        return terms - (gammaln(np.add.reduce(counts, axis=-1) + self._size) + self._empty)

    @cached_property
    def _tables(self) -> np.ndarray:
        """The term of each count: a row for each edge, and the last for their total."""
        tables = gammaln(np.append(self._weights, self._size)[:, None] + np.arange(self._length))
        tables[-1] = -(tables[-1] + self._empty)
        return tables


def log_marginal(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The Dirichlet-multinomial log marginal likelihood. An edge that weighs 0 doesn't exist."""
    edges = log_rising(np.maximum(prior, _TINY), counts).sum(axis=-1)
    return edges - log_rising(np.maximum(prior.sum(axis=-1), _TINY), counts.sum(axis=-1))


def log_rising(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The log of start (start + 1) ... (start + steps - 1)."""
    return gammaln(start + steps) - gammaln(start)


def log_mean(logs: np.ndarray) -> np.ndarray:
    """The log of the mean of some numbers, from their logs along the first axis."""
    return np.logaddexp.reduce(logs) - math.log(len(logs))


def poisson_fit(events: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The part of a Poisson log-likelihood, at the observed rate, that depends on the grouping."""
    return x_log_x(events) - events * np.log(np.where(time > 0, time, 1))


def log_likelihood(counts: np.ndarray) -> np.ndarray:
    """The multinomial log-likelihood at the observed proportions."""
    return x_log_x(counts).sum(axis=-1) - x_log_x(counts.sum(axis=-1))


def x_log_x(x: np.ndarray) -> np.ndarray:
    # Several times quicker than scipy's xlogy.
    return x * np.log(np.maximum(x, _TINY))


def free_parameters(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """One fewer than a stage's edges, or none if it has no rows."""
    return np.where(counts.sum(axis=-1) > 0, np.count_nonzero(prior, axis=-1) - 1, 0)


def parameter_cost(score: str, nobs: float) -> float:
    """What BIC or AIC charges for a parameter, in nats."""
    return math.log(nobs) / 2 if score == "bic" else 1.0


def information_criteria(llf: float, df: int, nobs: float) -> tuple[float, float]:
    """AIC and BIC."""
    return 2 * df - 2 * llf, df * math.log(nobs) - 2 * llf


def stage_scores(score: str, counts: np.ndarray, prior: np.ndarray, nobs: float) -> np.ndarray:
    """The named score in nats, higher being better: BIC and AIC are -2 times its sum."""
    if score == "bayes":
        return log_marginal(counts, prior)
    return log_likelihood(counts) - parameter_cost(score, nobs) * free_parameters(counts, prior)
