"""The sum over all stagings of a few units, by dynamic programming over subsets."""

from __future__ import annotations

from functools import cache

import numpy as np

from cegformula.posterior.averaging.target import Target
from cegformula.search.exact import disjoint_pairs

# The time triples with each unit. Past this, stagings are sampled.
MOST_UNITS = 12


class Exact:
    """Subsets of the units are bit masks. `_total[s]` sums the weights of all stagings of s.

    With w a stage's weight, T(S) = sum of w(A) T(S - A) over the subsets A that hold the last unit
    of S, and A is a stage with probability w(A) T(all - A) / T(all). That takes 3^units steps.
    """

    converged = True

    def __init__(self, target: Target) -> None:
        self.target = target
        subsets = np.arange(2 ** len(target))
        self._members = subsets[:, None] >> np.arange(len(target)) & 1
        tallies = self._members @ target.units
        self._weight = target.log_weight(tallies)
        self._total = np.zeros(len(subsets))
        for top in range(len(target)):
            stage, rest, starts = _splits(top)
            terms = self._weight[stage] + self._total[rest]
            self._total[2**top : 2 ** (top + 1)] = np.logaddexp.reduceat(terms, starts)
        self._is_stage = np.exp(self._weight + self._total[::-1] - self._total[-1])
        stage_means = target.moments(tallies[1:])[0]
        self.mean = self._members[1:].T @ (self._is_stage[1:, None] * stage_means)

    def under(self, target: Target, rng: np.random.Generator) -> Exact:
        """The same units under another prior."""
        return Exact(target)

    def coclustering(self) -> np.ndarray:
        return (self._members.T * self._is_stage) @ self._members

    def stagings(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Independent draws: the last unit that is left picks its stage, until none is left."""
        stagings = np.zeros((n, len(self.target)), dtype=np.intp)
        left, stages = np.full(n, len(self._total) - 1), np.zeros(n, dtype=np.intp)
        for top in reversed(range(len(self.target))):
            stage, rest, starts = _splits(top)
            chances = np.exp(self._weight[stage] + self._total[rest] - self._total[stage | rest])
            rows = np.flatnonzero(left >> top)
            # Each subset's chances add up to 1, so subset i owns the stretch from i to i + 1.
            subset = left[rows] - 2**top
            pick = np.searchsorted(chances.cumsum(), subset + rng.random(len(rows)))
            ends = np.append(starts[1:], len(stage)) - 1
            picked = stage[pick.clip(starts[subset], ends[subset])]
            stagings[rows] += self._members[picked] * stages[rows, None]
            left[rows] -= picked
            stages[rows] += 1
        return stagings


@cache
def _splits(top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each way to part a subset whose last unit is `top` into that unit's stage and the rest.

    They are sorted by subset, and the third array says where each subset starts.
    """
    others, rest, starts = disjoint_pairs(top)
    return others | 2**top, rest, starts[:-1]
