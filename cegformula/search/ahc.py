"""The paper's agglomerative hierarchical clustering."""

from __future__ import annotations

import numpy as np

from cegformula.core.arrays import renumbered
from cegformula.core.progress import track
from cegformula.search.blocks import TOLERANCE, Objective

# The gains of all pairs are kept, which takes half a gigabyte at this size.
MOST_ITEMS = 8_192
_NUMBERS_AT_ONCE = 2**15


def ahc(items: np.ndarray, objective: Objective, through_losses: bool = True) -> np.ndarray:
    """Merge the best pair until one stage is left, and keep the best staging seen.

    Without `through_losses`, stop at the first merge that gains nothing.
    """
    pairs = Pairs(items, objective)
    best, gained = pairs.stage.copy(), 0.0
    for _ in track(range(len(best) - 1), "Merging stages"):
        first, second, gain = pairs.best()
        if gain <= (-np.inf if through_losses else TOLERANCE):
            break
        pairs.merge(first, second)
        gained += gain
        if gained > TOLERANCE:
            best, gained = pairs.stage.copy(), 0.0
    return renumbered(best)


def merge_gains(sums: np.ndarray, objective: Objective) -> np.ndarray:
    """What merging each two stages would gain; -inf on the diagonal."""
    size, scores = sums.shape[1], objective(sums)
    gains = np.empty((size, size))
    step = max(1, _NUMBERS_AT_ONCE // sums.size)
    for start in track(range(0, size, step), "Scoring pairs"):
        rows = slice(start, start + step)
        merged = objective(sums[:, rows, None] + sums[:, None, start:])
        gains[rows, start:] = merged - (scores[rows, None] + scores[start:])
        gains[start:, rows] = gains[rows, start:].T
    np.fill_diagonal(gains, -np.inf)
    return gains


class Pairs:
    """The gain of each pair of stages, and a ceiling on each stage's best gain.

    `stage` is each item's, named by one of its items.
    """

    def __init__(self, items: np.ndarray, objective: Objective) -> None:
        self.objective = objective
        self.sums, self.stage = items.copy(), np.arange(items.shape[1])
        self.scores = objective(items)
        self.gains = merge_gains(items, objective)
        self.ceiling = self.gains.max(axis=1)
        self.alive = np.ones(items.shape[1], dtype=bool)

    def best(self) -> tuple[int, int, float]:
        """The first of the pairs with the largest gain."""
        while True:
            first = int(self.ceiling.argmax())
            second = int(self.gains[first].argmax())
            gain = self.gains[first, second]
            if gain >= self.ceiling[first]:
                return first, second, gain
            self.ceiling[first] = gain

    def merge(self, first: int, second: int) -> None:
        self.sums[:, first] += self.sums[:, second]
        self.scores[first] += self.scores[second] + self.gains[first, second]
        self.alive[second], self.stage[self.stage == second] = False, first
        others = np.flatnonzero(self.alive)
        merged = self.objective(self.sums[:, others] + self.sums[:, first, None])
        gains = np.full(len(self.alive), -np.inf)
        gains[others] = merged - (self.scores[others] + self.scores[first])
        gains[first] = -np.inf
        self.gains[first] = self.gains[:, first] = gains
        self.gains[second] = self.gains[:, second] = -np.inf
        np.maximum(self.ceiling, gains, out=self.ceiling)
        self.ceiling[second] = -np.inf
        self.ceiling[first] = gains.max()
