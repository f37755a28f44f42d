"""Rubin's rules: one estimate and its variance, from those of several imputations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cegformula.stats.risks import Risks


@dataclass(frozen=True, eq=False)
class Pooled:
    """`df` and `fmi`, the fraction of missing information, have an entry for each estimate."""

    mean: np.ndarray
    covariance: np.ndarray
    df: np.ndarray
    fmi: np.ndarray


def pool(means: Any, covariances: Any, df: Any = np.inf) -> Pooled:
    """The mean of m estimates, with the covariance T = W + (1 + 1/m) B.

    W is the mean of their covariances, and B the covariance between them. One estimate is
    returned as it is.

    Args:
        means: Of shape (m, estimates).
        covariances: Of shape (m, estimates, estimates).
        df: The degrees of freedom that complete data would have.

    References:
        Rubin (1987). Multiple Imputation for Nonresponse in Surveys. Wiley. Section 3.3.
    """
    means, within = np.asarray(means, dtype=float), np.mean(covariances, axis=0)
    m, centred = len(means), means - means.mean(axis=0)
    between = (1 + 1 / m) * centred.T @ centred / max(m - 1, 1)
    df, share = _degrees_of_freedom(within.diagonal(), between.diagonal(), m, df)
    fmi = np.where(share > 0, share + (1 - share) * 2 / (df + 3), 0)
    return Pooled(means.mean(axis=0), within + between, df, fmi)


def pool_risks(each: Sequence[Risks]) -> Risks:
    """Groups' risks over the imputations. Their rows and events are the average numbers.

    An imputation counts by the rows that it puts in the group, so that the risk is the average
    events over the average rows, and one that leaves the group empty has no say.
    """
    if len(each) == 1:
        return each[0]
    m, n = len(each), np.array([risks.n for risks in each])
    means = np.array([risks.mean for risks in each])
    counted = np.where(np.isnan(means), 0, n)
    with np.errstate(invalid="ignore"):
        weights = counted / counted.sum(axis=0)

    def average(values: Any) -> np.ndarray:
        return (weights * np.where(counted > 0, values, 0)).sum(axis=0)

    mean, within = average(means), average([risks.variance for risks in each])
    between = (m + 1) / (m - 1) * average((means - mean) ** 2)
    df, _ = _degrees_of_freedom(within, between, m, np.max([r.df for r in each], axis=0))
    count = np.mean([risks.count for risks in each], axis=0)
    size = np.nan_to_num([risks.size for risks in each]).mean(axis=0)
    late = np.nan_to_num(average([risks.late for risks in each]))
    return Risks(n.mean(axis=0), count, mean, within + between, size, df, late)


def _degrees_of_freedom(
    within: np.ndarray, between: np.ndarray, m: int, complete: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Barnard and Rubin's (1999, Biometrika 86, 948-955), and the share g of T that is between.

    1 / df = g^2 / (m - 1) + 1 / (v (1 - g) (v + 1) / (v + 3)), for v degrees on complete data.
    """
    total = within + between
    share = np.divide(between, total, out=np.zeros_like(total), where=between > 1e-12 * total)
    complete = np.asarray(complete, dtype=float)
    observed = complete * (1 - 2 / (complete + 3)) * np.maximum(1 - share, 1e-12)
    with np.errstate(divide="ignore"):
        df = 1 / (share**2 / max(m - 1, 1) + 1 / observed)
    return np.where(share > 0, df, complete), share
