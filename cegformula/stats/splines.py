"""A smooth curve in a binned measurement, from the slices that its bins were cut into."""

from __future__ import annotations

import numpy as np

# At these quantiles. More knots follow a sharper bend, and add variance in a small study.
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)


def linear_spline(centres: np.ndarray, slices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Straight pieces through the slices' values, each rising from 0 to 1; 0 with no value."""
    known = slices >= 0
    weight = np.bincount(slices[known], weights[known], len(centres))
    finite = np.flatnonzero(np.isfinite(centres) & (weight > 0))
    if len(finite) < 2:
        return np.zeros((len(slices), 0))
    reached = np.cumsum(weight[finite]) / weight[finite].sum()
    knots = np.unique(centres[finite[[0, *np.searchsorted(reached, _KNOTS), -1]]])
    pieces = np.clip((centres[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    return np.nan_to_num(pieces)[np.maximum(slices, 0)] * known[:, None]
