"""The evidence that being missing shifts the response's log odds, given a fit under MAR."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from cegformula.core.arrays import sum_by, tabulate
from cegformula.core.design import Design
from cegformula.core.scores import log_mean
from cegformula.diagnostics.linearised import LinearisedScore

_PRIOR_VARIANCE = 0.5  # of each level's shift, so that a log odds ratio has unit variance
# All but no prior, which still keeps the shift finite where a group has no events.
_FLAT_VARIANCE = 1000
_LONGEST_STEP, _MOST_STEPS, _TOLERANCE = 0.7, 50, 0.01


@dataclass(frozen=True, eq=False)
class Score:
    """Weighted rows in numbered groups, each with its `response` and its `fitted` chances.

    `residual` is the part of a row's being missing that its predictors don't foresee, and
    `inflation` makes up for the variance that the fit took out of the response.
    """

    weights: np.ndarray
    response: np.ndarray
    fitted: np.ndarray
    residual: np.ndarray
    inflation: np.ndarray | float
    group: np.ndarray

    @classmethod
    def of_strata(
        cls, design: Design, group: np.ndarray, missing: np.ndarray, response: np.ndarray, k: int
    ) -> Score:
        """Each stratum is a group, fitted by its own shares of the k responses."""
        n, total = np.bincount(group, design.people), np.bincount(group, design.mass)
        fitted = tabulate(design.mass, group, response, shape=(len(n), k))
        residual = missing - (np.bincount(group, design.mass * missing) / total)[group]
        inflation = (n / np.maximum(n - 1, n / 2))[group]
        return cls(
            design.mass, response, (fitted / total[:, None])[group], residual, inflation, group
        )

    def pooled(self) -> Score:
        return replace(self, group=np.zeros_like(self.group))

    @cached_property
    def excess(self) -> np.ndarray:
        """The missing rows' observed minus expected responses, in each group."""
        return sum_by(self.group, (self.weights * self.residual)[:, None] * self._errors)

    def linearised(self, design: Design) -> LinearisedScore:
        """The score of one shared shift, for rows that are the records of a design."""
        influence = self.residual[:, None] * self._errors
        excess, covariance = self.excess.sum(axis=0), self.covariance.sum(axis=0)
        return LinearisedScore(excess, covariance, influence, design, _PRIOR_VARIANCE)

    @property
    def _errors(self) -> np.ndarray:
        return (self.response[:, None] == np.arange(self.fitted.shape[1])) - self.fitted

    @cached_property
    def covariance(self) -> np.ndarray:
        return self._covariance(self.fitted)

    def varying_pvalue(self) -> float:
        """The score test of a shift of its own in each group."""
        return _chi_squared_tail(*self._statistic())

    def common_pvalue(self) -> float:
        """For one shared shift, by the smaller of the score and likelihood ratio statistics.

        With few events the first overstates an excess of them, and the second a lack.
        """
        pooled = self.pooled()
        statistic, df = pooled._statistic()
        return _chi_squared_tail(min(statistic, 2 * pooled._peak(_FLAT_VARIANCE)[0]), df)

    def log_bayes_factor(self) -> float:
        """For no shift, against an even bet on one shared shift or one for each group."""
        against = [self._log_evidence()]
        if self.group.any():
            against.append(self.pooled()._log_evidence())
        return -float(log_mean(np.array(against)))

    def _statistic(self) -> tuple[float, int]:
        variances, axes = np.linalg.eigh(self.covariance)
        free = variances > 1e-9 * np.maximum(variances[:, -1:], 1)
        squares = np.einsum("gk,gkj->gj", self.excess, axes)[free] ** 2
        return (squares / variances[free]).sum(), free.sum()

    def _covariance(self, chances: np.ndarray) -> np.ndarray:
        spread = (self.weights * self.inflation * self.residual**2)[:, None] * chances
        rows = [sum_by(self.group, spread * column[:, None]) for column in chances.T]
        totals = sum_by(self.group, spread)[:, :, None] * np.eye(chances.shape[1])
        return totals - np.stack(rows, axis=1)

    def _log_evidence(self) -> float:
        """Laplace's approximation to the Bayes factor for a shift in each group."""
        peak, curvature = self._peak(_PRIOR_VARIANCE)
        return float(peak - np.linalg.slogdet(_PRIOR_VARIANCE * curvature)[1].sum() / 2)

    def _peak(self, prior_variance: float) -> tuple[float, np.ndarray]:
        """The greatest penalised log likelihood ratio, by Newton's method, and the curvature."""
        shift, weights = np.zeros_like(self.excess), self.weights * self.inflation
        for _ in range(_MOST_STEPS):
            tilt = self.residual[:, None] * shift[self.group]
            tilted = self.fitted * np.exp(tilt)
            total = np.einsum("ik->i", tilted)
            chances = tilted / total[:, None]
            moved = sum_by(self.group, (weights * self.residual)[:, None] * (chances - self.fitted))
            gradient = self.excess - moved - shift / prior_variance
            curvature = self._covariance(chances) + np.eye(shift.shape[1]) / prior_variance
            step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
            if abs(step).max() < _TOLERANCE:
                break
            shift += step / np.maximum(1, abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP)
        cumulant = weights @ (np.log(total) - np.einsum("ik,ik->i", tilt, self.fitted))
        peak = (shift * (self.excess - shift / prior_variance / 2) + step * gradient / 2).sum()
        return peak - cumulant, curvature


def _chi_squared_tail(statistic: float, df: int) -> float:
    return float(chdtrc(df, max(statistic, 0))) if df else np.nan
