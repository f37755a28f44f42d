"""Do missing and recorded rows differ within strata? Tests on stacks of 2 x k tables.

`tables[s, 0]` counts the recorded rows of stratum s by response, and `tables[s, 1]` the missing.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

# The level is shared between a common effect (Cochran-Mantel-Haenszel) and effects that vary.
COMMON_SHARE = 0.8
# Below this the p-value is drawn, which is more exact and slower, if the tables are few enough.
_AMPLE_EXPECTED_COUNT = 10
_MOST_DRAWN_CELLS = 100
_LARGEST_DRAWN_TOTAL = 1e9  # numpy's limit for hypergeometric draws
# The further draws are spared if the first give a p-value above `_CLEARLY_QUIET`.
_FIRST_DRAWS, _MORE_DRAWS = 500, 4500
_CLEARLY_QUIET = 0.15


def informative(tables: np.ndarray) -> np.ndarray:
    """The strata that have both kinds of row and more than one response."""
    return (tables.sum(axis=2) > 0).all(axis=1) & ((tables.sum(axis=1) > 0).sum(axis=1) > 1)


def excess(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The missing rows' observed minus expected counts in each stratum, and their covariance."""
    share = tables.sum(axis=1) / tables.sum(axis=(1, 2))[:, None]
    covariance = share[:, :, None] * (np.eye(share.shape[1]) - share[:, None, :])
    return (tables - _expected(tables))[:, 1], information(tables)[:, None, None] * covariance


def information(tables: np.ndarray) -> np.ndarray:
    """What each stratum is worth, in missing rows that have plenty of recorded rows to match."""
    recorded, missing = tables.sum(axis=2).T
    return recorded * missing / _less_one(recorded + missing)


def _less_one(n: np.ndarray) -> np.ndarray:
    # Fractional weights can leave a stratum with under two rows' weight.
    return np.maximum(n - 1, n / 2)


def combine(common: float, varying: float) -> float:
    """The chance of so small a weighted p-value, had the two tests been independent."""
    smaller = np.fmin(common / COMMON_SHARE, varying / (1 - COMMON_SHARE))
    return float(smaller * (1 - COMMON_SHARE * (1 - COMMON_SHARE) * smaller))


def pvalue(tables: np.ndarray, rng: np.random.Generator) -> float:
    """Against a shared effect and against varying ones, or NaN if nothing can be compared."""
    tables = tables[informative(tables)]
    if not len(tables):
        return np.nan
    tables = tables[:, :, tables.sum(axis=(0, 1)) > 0]
    approximate = _varying_pvalue(tables)
    if len(tables) > 1:
        approximate = combine(_common_pvalue(tables), approximate)
    if _needs_draws(tables):
        return _drawn_pvalue(_canonical(tables), rng, approximate)
    return approximate


def _canonical(tables: np.ndarray) -> np.ndarray:
    """Ordered by counts, so that renaming levels leaves the draws as they were."""
    tables = tables[:, :, np.lexsort(tables.sum(axis=0))]
    return tables[np.lexsort(np.hstack([tables[:, 0], tables[:, 1]]).T)]


def _expected(tables: np.ndarray) -> np.ndarray:
    rows, columns = tables.sum(axis=2, keepdims=True), tables.sum(axis=1, keepdims=True)
    return rows * columns / rows.sum(axis=1, keepdims=True)


def _needs_draws(tables: np.ndarray) -> bool:
    expected = _expected(tables)
    return bool(
        len(tables) * (tables.shape[2] - 1) <= _MOST_DRAWN_CELLS
        and expected[expected > 0].min() < _AMPLE_EXPECTED_COUNT
        and tables.sum() < _LARGEST_DRAWN_TOTAL
        and (tables == np.rint(tables)).all()
    )


def _pearson(tables: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Pearson's statistic times (n - 1) / n, added over strata, for deviations (..., s, k)."""
    columns = tables.sum(axis=1)
    inverse = np.divide(1, columns, out=np.zeros_like(columns), where=columns > 0)
    weight = inverse * (columns.sum(axis=1) / information(tables))[:, None]
    return (deviations**2 * weight).sum(axis=(-2, -1))


def pearson_moments(tables: np.ndarray) -> tuple[float, float]:
    """The exact mean and variance of `_pearson` given the margins (Haldane and Dawson)."""
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    n, k = rows.sum(axis=1), (columns > 0).sum(axis=1)
    if (tables != np.rint(tables)).any():
        return float((k - 1).sum()), float(2 * (k - 1).sum())
    inverse = np.divide(1, columns, out=np.zeros_like(columns), where=columns > 0)
    sigma = (n * (1 / rows).sum(axis=1) - 4) / np.maximum(n - 2, 1)
    tau = (n * inverse.sum(axis=1) - k**2) / np.maximum(n - 2, 1)
    nu, mu = (n - 2) / (n - 1), (k - 1) * (n - k) / (n - 1)
    variance = (
        2 * n / np.maximum(n - 3, 1) * (nu - sigma) * (mu - tau) + n**2 / (n - 1) * sigma * tau
    )
    return float((k - 1).sum()), float((variance * ((n - 1) / n) ** 2).sum())


def _cmh(tables: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The Cochran-Mantel-Haenszel statistic, for deviations (..., s, k)."""
    precision = np.linalg.pinv(excess(tables)[1].sum(axis=0), 1e-10, hermitian=True)
    total = deviations.sum(axis=-2)
    return (total @ precision * total).sum(axis=-1)


def _common_pvalue(tables: np.ndarray) -> float:
    deviations, covariance = excess(tables)
    df = np.linalg.matrix_rank(covariance.sum(axis=0), 1e-10 * covariance.sum(axis=0).max())
    return float(chdtrc(df, _cmh(tables, deviations)))


def _varying_pvalue(tables: np.ndarray) -> float:
    """From the scaled chi-squared distribution with the right mean and variance."""
    mean, variance = pearson_moments(tables)
    if variance < 1e-9:
        return 1.0
    scale = variance / (2 * mean)
    statistic = _pearson(tables, (tables - _expected(tables))[:, 1])
    return float(chdtrc(mean / scale, statistic / scale))


def _drawn_pvalue(tables: np.ndarray, rng: np.random.Generator, approximate: float) -> float:
    """The observed table's rank among tables with its margins; ties count a half."""
    expected = _expected(tables)[:, 1]
    deviations = (tables[:, 1] - expected)[None]
    for draws in (_FIRST_DRAWS, _MORE_DRAWS):
        deviations = np.concatenate([deviations, _draw(tables, draws, rng) - expected])
        common = _upper_tail(_cmh(tables, deviations))
        varying = _upper_tail(_pearson(tables, deviations))
        p = _upper_tail(-np.minimum(common / COMMON_SHARE, varying / (1 - COMMON_SHARE)))[0]
        if p > _CLEARLY_QUIET:
            break
    beyond_every_draw = p < 1 / len(deviations)
    return float(min(approximate, 1 / len(deviations)) if beyond_every_draw else p)


def _draw(tables: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
    """The missing rows' counts in random tables with the same margins."""
    columns = tables.sum(axis=1).astype(np.int64)
    rest = columns.sum(axis=1)
    left = np.tile(tables[:, 1].sum(axis=1).astype(np.int64), (draws, 1))
    drawn = []
    for column in columns.T[:-1]:
        rest = rest - column
        drawn.append(rng.hypergeometric(column, rest, left))
        left = left - drawn[-1]
    return np.stack([*drawn, left], axis=2)


def _upper_tail(values: np.ndarray) -> np.ndarray:
    _, place, ties = np.unique(values.round(9), return_inverse=True, return_counts=True)
    return 1 - (np.cumsum(ties) - ties / 2)[place] / len(values)
