"""Weighted quantiles that agree with those of the rows that a count table stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from cegformula.data.grouping import is_fractional


def quantiles(
    values: np.ndarray,
    weights: np.ndarray | None,
    proportions: Sequence[float],
    between: bool = True,
) -> np.ndarray:
    """numpy's default quantiles of the finite values, each repeated as often as its weight."""
    keep = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    values = values[keep]
    if not len(values):
        return np.empty(0)
    if weights is None:
        values.sort()
        return interpolate(
            lambda ranks: values[ranks.astype(int)], len(values), proportions, between
        )
    order = np.lexsort((weights[keep], values))
    values, reached = values[order], np.cumsum(weights[keep][order])

    def at(ranks: np.ndarray) -> np.ndarray:
        return values[np.searchsorted(reached[:-1], ranks, side="right")]

    return interpolate(at, reached[-1], proportions, between and not is_fractional(reached))


def interpolate(
    at: Callable[[np.ndarray], np.ndarray],
    total: float,
    proportions: Sequence[float],
    between: bool,
) -> np.ndarray:
    """Quantiles from `at`, which gives the value that has a given weight of rows before it.

    Fractional weights are not rows, so they leave nothing to interpolate `between`.
    """
    if not between:
        return at(np.asarray(proportions) * total).astype(float)
    rank = np.round(np.asarray(proportions) * (total - 1), 7)
    below, above = at(np.concatenate([np.floor(rank), np.ceil(rank)])).astype(float).reshape(2, -1)
    return below + (above - below) * (rank - np.floor(rank))
