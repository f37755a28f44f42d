"""Random changes to chances that leave their mean as it is.

Noise in a log odds pulls the average chance towards a half, and so weakens every association in
what is imputed. Here a level is read off a standard normal number, by cuts. If a part of that
number with variance t^2 / (1 + t^2) is held fixed, the cut c becomes sqrt(1 + t^2) c + u, where
u is normal with variance t^2, and on average over u the chances are the same (Heagerty 1999,
Biometrics 55, 688-698).
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

_TINY = 1e-15


def cuts(chances: np.ndarray, ordered: bool = False) -> np.ndarray:
    """For rows of chances, an array of shape (normal numbers, cuts, rows).

    Ordered levels lie along one number. Otherwise each level but the last has a number of its
    own, which parts it from those that follow.
    """
    if ordered:
        return ndtri(np.clip(_running(chances.T[:-1]), _TINY, 1 - _TINY))[None]
    return ndtri(_hazards(chances))[:, None]


def chances(cut: np.ndarray) -> np.ndarray:
    """The inverse of `cuts`."""
    below, found = ndtr(cut), np.ones((len(cut) * cut.shape[1] + 1, cut.shape[2]))
    if len(cut) == 1:
        found[:-1] = below[0]
        found[1:] -= below[0]
        return np.maximum(found, 1e-300).T
    for level, own in enumerate(below[:, 0]):
        found[level + 1] = found[level] * (1 - own)
        found[level] *= own
    return np.maximum(found, 1e-300).T


def moved(start: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Chances after a random change in their logs: its effect to first order, and no bias.

    `changes` has shape (draws, levels, rows). The first draw is made, and the others tell its
    variance.
    """
    hazard, change = _hazards(start), np.empty_like(changes[:, :-1])
    later = changes[:, -1]  # the mean change of the levels that follow
    for level in reversed(range(len(hazard))):
        own = np.subtract(changes[:, level], later, out=change[:, level])
        later = later + hazard[level] * own if level else later
    cut = ndtri(hazard)
    slope = hazard * (1 - hazard) * np.sqrt(2 * np.pi) * np.exp(cut**2 / 2)
    variance = np.einsum("dlr,dlr->lr", change[1:], change[1:]) + _TINY
    # A share 1 - exp(-v) of the normal number is held, for a first-order variance of v.
    held = np.expm1(np.minimum(variance * slope**2, 5))
    return chances((np.sqrt(1 + held) * cut + np.sqrt(held / variance) * change[0])[:, None])


def _hazards(chances: np.ndarray) -> np.ndarray:
    """The chance of each level but the last, among itself and those that follow."""
    left = _running(chances.T[::-1])[:0:-1] + 1e-300
    return np.clip(chances.T[:-1] / left, _TINY, 1 - _TINY)


def _running(values: np.ndarray) -> np.ndarray:
    """Cumulative sums down a short first axis, for which numpy's own are several times slower."""
    totals = values.copy()
    for i in range(1, len(totals)):
        totals[i] += totals[i - 1]
    return totals
