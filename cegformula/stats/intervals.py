"""The one place where an estimate and its variance become an interval."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import betaincinv, logit, ndtr, ndtri, stdtrit

# A mean this near to 0 or 1 is that number, but for rounding.
_ROUNDING = 1e-12
# Each round narrows the search round an ellipse eightfold. Four leave an error near 1e-7.
_ANGLES, _ROUNDS = np.linspace(-1, 1, 17), 4


def proportion_interval(
    mean: Any, variance: Any, size: Any, alpha: float, df: Any = np.inf, allowance: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's limits, at the effective number of rows.

    With n = p (1 - p) / variance, they are the alpha/2 quantile of Beta(n p, n (1 - p) + 1) and
    the 1 - alpha/2 quantile of Beta(n p + 1, n (1 - p)). On plain counts n is the number of rows.
    A variance on few degrees of freedom shrinks n by (t[size - 1] / t[df]) ** 2.

    Args:
        mean: The proportions. NaN gives NaN.
        variance: Their variances.
        size: The number of rows, which stands in for n where there is no variance.
        alpha: One minus the level.
        df: The variances' degrees of freedom.
        allowance: What the normal quantile is multiplied by, where a search chose the group.

    Examples:
        >>> lower, upper = proportion_interval(0.0, 0.0, 20, 0.05)
        >>> print(f"{lower:.4f} {upper:.4f}")
        0.0000 0.1684

    References:
        Korn and Graubard (1998). Confidence intervals for proportions with small expected number
        of positive counts estimated from survey data. Survey Methodology 24(2), 193-201.
    """
    mean, tail = np.clip(mean, 0.0, 1.0), ndtr(allowance * ndtri(alpha / 2))
    n = effective_size(mean, variance, size, 2 * tail, df)
    events, others = n * mean, n * (1 - mean)
    lower = np.where(mean < _ROUNDING, 0, betaincinv(events, others + 1, tail))
    upper = np.where(mean > 1 - _ROUNDING, 1, betaincinv(events + 1, others, 1 - tail))
    return lower, upper


def effective_size(mean: Any, variance: Any, size: Any, alpha: Any, df: Any) -> np.ndarray:
    """The number of independent rows that would give the interval of `proportion_interval`."""
    spread, variance = mean * (1 - mean), np.asarray(variance, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        n = np.where((spread > _ROUNDING) & (variance > _ROUNDING**2), spread / variance, size)
    if not np.isfinite(df).any():
        return n
    ratio = stdtrit(np.maximum(size - 1, 1), alpha / 2) / stdtrit(np.maximum(df, 1), alpha / 2)
    return n * np.minimum(ratio, 1) ** 2


def padded_size(mean: Any, variance: Any, weight: Any) -> np.ndarray:
    """The effective number of rows, had there been one more event of some weight w.

    With few events, or few people left to have one, p (1 - p) / variance can be far too large. This
    is (p (1 - p) + w) / (variance + w^2), which for a plain proportion and w = 1 / n is still n.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return (mean * (1 - mean) + weight) / (variance + weight**2)


def compare(one: Any, other: Any, scale: str) -> Any:
    """The "difference", "ratio" or "odds_ratio" of two proportions. 0/0 is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if scale == "difference":
            return np.subtract(one, other)
        return np.divide(one, other) if scale == "ratio" else np.exp(logit(one) - logit(other))


def contrast_interval(
    one: tuple[Any, Any, Any],
    other: tuple[Any, Any, Any],
    scale: str = "difference",
    correlation: Any = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The limits of `compare`, recovered from each proportion's (mean, lower, upper): MOVER.

    The two intervals are the axes of an ellipse round the two means, and the limits are the least
    and the greatest contrast on it. With no correlation, a difference's lower limit is thus
    p1 - p2 - sqrt((p1 - l1)^2 + (u2 - p2)^2), and a ratio's is the R at which that of p1 - R p2
    is 0. Arrays are compared element by element.

    Examples:
        >>> lower, upper = contrast_interval((0.5, 0.47, 0.6), (0.2, 0.1, 0.24))
        >>> print(f"{lower:.4f} {upper:.4f}")
        0.2500 0.4414

    References:
        Newcombe (1998). Statistics in Medicine 17, 873-890, for the difference.
        Donner and Zou (2012). Statistical Methods in Medical Research 21, 347-359, for the ratio.
    """
    *figures, lag = (
        each[..., None]
        for each in np.broadcast_arrays(*one, *other, np.arccos(np.clip(correlation, -1, 1)))
    )

    def moved(step: np.ndarray, mean: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Any:
        return np.clip(mean + step * np.where(step > 0, upper - mean, mean - lower), 0, 1)

    def least(sign: int) -> np.ndarray:
        best, reach = np.zeros(lag.shape), np.pi
        for _ in range(_ROUNDS):
            angle = best + reach * _ANGLES
            pair = moved(np.cos(angle), *figures[:3]), moved(np.cos(angle - lag), *figures[3:])
            values = sign * compare(*pair, scale)
            at = np.where(np.isnan(values), np.inf, values).argmin(axis=-1, keepdims=True)
            best, reach = np.take_along_axis(angle, at, -1), reach * (_ANGLES[1] - _ANGLES[0])
        return sign * np.fmin.reduce(values, axis=-1)

    return least(1), least(-1)
