"""The odds ratio that several 2 x 2 tables have in common.

A table has a exposed cases, b exposed others, c unexposed cases and d unexposed others, n in all.
With R = a d / n and S = b c / n, the estimate is sum R / sum S (Mantel and Haenszel 1959, Journal
of the National Cancer Institute 22, 719-748).

That is also the minimum in b of a sum over the pairs of a case i and another j in one stratum,

    sum of exp(-b (x[i] - x[j]) / 2) / n,

with x the exposure and b its log odds ratio. Its gradient has mean 0 under a logistic model with an
intercept for each stratum, however small the strata are, and also where x has more columns. So a
curve in each binned measurement adjusts within the bins, and no stratum has to be split.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from cegformula.core.counts import sum_by
from cegformula.core.design import Design, whole_df
from cegformula.stats.pooling import pool

_MOST_STEPS, _TOLERANCE = 100, 1e-10


@dataclass(frozen=True, eq=False)
class CommonOddsRatio:
    """`variance` is that of `log`. `sums` holds those of R, S and Sato's W."""

    log: float
    variance: float
    df: float
    sums: np.ndarray

    @classmethod
    def of(
        cls,
        stratum: np.ndarray,
        exposed: np.ndarray,
        case: np.ndarray,
        design: Design,
        splines: Sequence[np.ndarray] = (),
    ) -> CommonOddsRatio:
        """From records. Plain counts with no splines get Robins, Breslow and Greenland's variance.

        References:
            Robins, Breslow and Greenland (1986). Biometrics 42, 311-323.
        """
        stratum = np.unique(stratum, return_inverse=True)[1]
        corner, strata = 2 * ~exposed + ~case, stratum.max() + 1
        tables = np.bincount(corner * strata + stratum, design.mass, 4 * strata).reshape(4, -1)
        (a, b, c, d), n = tables, tables.sum(axis=0)
        r, s, p = a * d / n, b * c / n, (a + d) / n
        sums = np.array([r.sum(), s.sum(), (1 - p + 1 / n) @ r + (p + 1 / n) @ s])
        df = whole_df(design)
        if not sums[:2].all():
            return cls(np.nan, np.nan, df, sums)
        log = np.log(sums[0] / sums[1])
        if splines or not design.is_simple:
            # The curves are as free as the data bear: few pairs would overfit them, which inflates
            # the odds ratio. A piece's prior variance is the sum over pairs of 1 / n, per piece.
            pieces = max(sum(spline.shape[1] for spline in splines), 1)
            rise = np.sqrt((a + c) @ ((b + d) / n) / pieces)
            x = np.column_stack([exposed, *(rise * spline for spline in splines)])
            return cls(*_by_pairs(stratum, x, case, design, log), df, sums)
        variance = (r / sums[0] + s / sums[1]) @ (p / sums[0] + (1 - p) / sums[1]) / 2
        return cls(log, variance, df, sums)

    @classmethod
    def pooled(cls, each: Sequence[CommonOddsRatio]) -> CommonOddsRatio:
        """Over imputations, by Rubin's rules on the log scale."""
        rubin = pool([[one.log] for one in each], [[[one.variance]] for one in each], each[0].df)
        sums = np.mean([one.sums for one in each], axis=0)
        return cls(rubin.mean[0], rubin.covariance[0, 0], rubin.df[0], sums)

    def figures(self, alpha: float) -> tuple[float, float, float, float]:
        """The odds ratio, its standard error and its limits.

        Where R or S is 0 it has no logarithm. The limits are then Sato's (1990, Biometrics 46,
        71-80): the roots in x of (R - x S)^2 = t^2 W x.
        """
        t = -stdtrit(max(self.df, 1), alpha / 2)
        if np.isfinite(self.log):
            ratio, sd = np.exp(self.log), np.sqrt(self.variance)
            return ratio, ratio * sd, ratio * np.exp(-t * sd), ratio * np.exp(t * sd)
        r, s, w = self.sums
        if not w:
            return np.nan, np.nan, 0.0, np.inf
        far = r * s + t**2 * w / 2 + np.sqrt(t**2 * w * (r * s + t**2 * w / 4))
        with np.errstate(divide="ignore"):
            return r / s, np.nan, r**2 / far, far / s**2


def _by_pairs(
    stratum: np.ndarray, x: np.ndarray, case: np.ndarray, design: Design, start: float
) -> tuple[float, float]:
    """The first column's coefficient and its linearised variance. The others have unit priors.

    Twice the sum over pairs stands for minus the log-likelihood. In a stratum that sum is the
    cases' total of exp(-b x / 2) times the others' total of exp(b x / 2), so no pair is listed.
    """
    mass, n = design.mass, np.bincount(stratum, design.mass)
    x = x - (sum_by(stratum, mass[:, None] * x) / n[:, None])[stratum]
    z, side = np.where(case, -0.5, 0.5)[:, None] * x, 2 * stratum + case
    ridge = np.arange(x.shape[1]) > 0
    coefficients = np.where(ridge, 0, start)
    for _ in range(_MOST_STEPS):
        odds = np.exp(z @ coefficients)
        totals = np.bincount(side, mass * odds, 2 * len(n))
        moments = sum_by(side, (mass * odds)[:, None] * z, 2 * len(n))
        scores = 2 * (moments[::2] * totals[1::2, None] + moments[1::2] * totals[::2, None])
        scores /= n[:, None]
        crossed = (moments[::2].T / n) @ moments[1::2]
        own = (z.T * (mass * odds * totals[side ^ 1] / n[stratum])) @ z
        curvature = 2 * (own + crossed + crossed.T) + np.diag(ridge)
        step = np.linalg.solve(curvature, scores.sum(axis=0) + ridge * coefficients)
        if np.abs(step).max() < _TOLERANCE:
            break
        coefficients = coefficients - step / max(np.abs(step).max(), 1)
    leverage = np.linalg.inv(curvature)[0]
    pairs = 2 * odds * (z @ leverage * totals[side ^ 1] + (moments @ leverage)[side ^ 1])
    # A stratum's own rows understate its variance, a pair's by half.
    people = np.bincount(stratum, design.people)
    scale = np.sqrt(people / np.maximum(people - 1, 1)) / n
    influence = (pairs - (scores @ leverage)[stratum]) * scale[stratum]
    return coefficients[0], design.covariance(influence[:, None])[0, 0] + ridge @ leverage**2
