"""The model of censoring: strata of cells, in each of which people are lost at one rate.

`sums` has a row for each cell: its mass that is lost, the mass that the pooled hazard of censoring
expects to be, and its mass that is in sight at the horizon.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from cegformula.core.arrays import sum_by
from cegformula.core.scores import poisson_fit

# A stratum keeps this many people in sight at the horizon, lest a few stand for all the rest. But
# those who are lost fastest are the fewest there, and most need a curve of their own. So one is
# enough where the parting gains so many nats: less would add noise, and more would leave a bias.
_FEWEST_FOLLOWED, _CLEAR_GAIN = 5, 3.0
# How often idle nodes are taken to drive censoring. That costs a needless note, or for the parts
# of a bin a little precision. A lower rate would overlook more of the real ones.
_FALSE_ALARMS = 0.02
# Halves of a bin would leave a quarter of its bias, and more parts would blunt the test.
_PARTS_OF_A_BIN = 4


def drivers(codes: np.ndarray, sums: np.ndarray, arm: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The columns that censoring depends on in any `arm`, by log-rank tests `within` groups."""
    lost, clock = sums[:, 0], sums[:, 1]
    rate = np.bincount(within, lost) / np.maximum(np.bincount(within, clock), 1e-300)
    tally, chances = np.column_stack([lost, clock * rate[within]]), []
    arms = arm.max() + 1
    for level in _levels(codes).T:
        seen, expected = sum_by(arms * level + arm, tally, arms * (level.max() + 1)).T
        met = expected > 0
        df = met.sum() - met.reshape(-1, arms).any(axis=0).sum()
        deviance = 2 * poisson_fit(seen[met], expected[met]).sum()
        chances += [chdtrc(df, max(deviance, 0)) if df else np.nan]
    return np.flatnonzero(np.array(chances) * np.isfinite(chances).sum() < _FALSE_ALARMS)


def strata(
    codes: np.ndarray, sums: np.ndarray, start: np.ndarray, decisive: float = np.inf
) -> np.ndarray:
    """Part the groups in `start` for as long as each part is in sight at the horizon.

    The level that most changes the rate of censoring is parted from the rest first, so that where
    the rows run out it is the idle columns that are left pooled. A parting that gains more than
    `decisive` nats is made even if nobody is.
    """
    if not codes.size:
        return start
    levels = _levels(codes)
    widths = levels.max(axis=0) + 1
    column = np.repeat(np.arange(len(widths)), widths)
    level = np.concatenate([np.arange(width) for width in widths])
    found, cell, own, done = start.copy(), np.arange(len(codes)), start, 0
    while len(cell):
        groups, amounts = int(own.max()) + 1, sums[cell]
        each = [
            sum_by(at * groups + own, amounts, groups * width)
            for at, width in zip(levels[cell].T, widths, strict=True)
        ]
        part = np.concatenate(each).reshape(len(level), groups, -1).T
        whole = part[..., : widths[0]].sum(axis=2, keepdims=True)
        rest = np.maximum(whole - part, 0)
        gain = poisson_fit(*part[:2]) + poisson_fit(*rest[:2]) - poisson_fit(*whole[:2])
        fewest = np.where(gain > _CLEAR_GAIN, 1e-6, _FEWEST_FOLLOWED)
        allowed = (np.minimum(part[2], rest[2]) >= fewest) | (gain > decisive)
        found[cell], done = done + own, done + groups
        parted, best = allowed.any(axis=1), np.where(allowed, gain, -np.inf).argmax(axis=1)
        cell, own = cell[parted[own]], own[parted[own]]
        leaves = levels[cell, column[best[own]]] == level[best[own]]
        own = 2 * (np.cumsum(parted) - 1)[own] + leaves
    return np.unique(found, return_inverse=True)[1]


def parts_of_bins(slices: np.ndarray, bins: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Which of a few equal parts of its bin each record's slice lies in."""
    held = np.bincount(at := slices + 1, mass)
    own = np.zeros(len(held), dtype=np.intp)
    own[at] = bins
    same = own[:, None] == own
    share = (np.tril(same) @ held - held / 2) / np.maximum(same @ held, 1e-300)
    return (_PARTS_OF_A_BIN * share).astype(np.intp)[at]


def _levels(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.intp) - codes.min(axis=0)
