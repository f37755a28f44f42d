"""The odds ratio that several 2 x 2 tables have in common.

A table has a exposed cases, b exposed others, c unexposed cases and d unexposed others, n in all.
With R = a d / n and S = b c / n, the estimate is sum R / sum S (Mantel and Haenszel 1959, Journal
of the National Cancer Institute 22, 719-748).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from cegformula.core.arrays import tabulate
from cegformula.core.design import Design, whole_df
from cegformula.stats.pooling import pool


@dataclass(frozen=True, eq=False)
class CommonOddsRatio:
    """`variance` is that of `log`. `sums` holds those of R, S and Sato's W."""

    log: float
    variance: float
    df: float
    sums: np.ndarray

    @classmethod
    def of(
        cls, stratum: np.ndarray, exposed: np.ndarray, case: np.ndarray, design: Design
    ) -> CommonOddsRatio:
        """From records. Plain counts get Robins, Breslow and Greenland's variance.

        References:
            Robins, Breslow and Greenland (1986). Biometrics 42, 311-323.
        """
        stratum = np.unique(stratum, return_inverse=True)[1]
        corner, strata = 2 * ~exposed + ~case, stratum.max() + 1
        tables = tabulate(design.mass, corner, stratum, shape=(4, strata))
        (a, b, c, d), n = tables, tables.sum(axis=0)
        r, s, p = a * d / n, b * c / n, (a + d) / n
        sums = np.array([r.sum(), s.sum(), (1 - p + 1 / n) @ r + (p + 1 / n) @ s])
        df = whole_df(design)
        if not sums[:2].all():
            return cls(np.nan, np.nan, df, sums)
        log = np.log(sums[0] / sums[1])
        if design.is_simple:
            variance = (r / sums[0] + s / sums[1]) @ (p / sums[0] + (1 - p) / sums[1]) / 2
        else:
            # The derivative of log R - log S in each corner of each table.
            slopes = np.array([d / sums[0], -c / sums[1], -b / sums[1], a / sums[0]])
            slopes = (slopes - (r / sums[0] - s / sums[1])) / n
            # A stratum's own rows understate its variance, a pair's by half.
            people = np.bincount(stratum, design.people)
            slopes *= np.sqrt(people / np.maximum(people - 1, 1))
            variance = design.covariance(slopes[corner, stratum, None])[0, 0]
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
