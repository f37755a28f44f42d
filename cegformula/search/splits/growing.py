"""Split a node's situations in two, again and again, for as long as the splits pay their cost.

Each split is chosen with the best next split on either side in view, over all pairs of
conditions, so an interaction is found even where neither of its variables matters alone.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cegformula.core.splits import Split
from cegformula.search.evidence import Evidence
from cegformula.search.splits.conditions import SPLIT_COST, Conditions, Offer
from cegformula.search.splits.merging import STAGE_COST

# The loss, in nats, past which a branch is still followed in case deeper splits repay it. More
# finds smaller groups with longer rules, and wastes more time on noise.
PATIENCE = 4.0
# Pairs of conditions times the width of the sums: the work of looking ahead at the first split. A
# later one gets its share by rows, since among few rows only a pair with some effect alone can pay.
_LOOK_AHEAD = 60_000
_LEAST_SHARE = 0.04
# Whole numbers up to this size survive a product in single precision, which takes half the time.
_MOST_SINGLE = 2**17
# Gains this near, in nats, differ only by rounding.
_TIE = 1e-6
MOST_DEPTH = 40


@dataclass(frozen=True, eq=False)
class Branch:
    """Splits with a 0 at every leaf, each leaf's situations, and their evidence less their cost."""

    root: Split | int
    leaves: list[np.ndarray]
    value: float = 0.0

    @classmethod
    def leaf(cls, rows: np.ndarray) -> Branch:
        return cls(0, [rows])


@dataclass(frozen=True, eq=False)
class Grower:
    conditions: Conditions
    evidence: Evidence

    def grow(
        self, rows: np.ndarray, totals: np.ndarray | None = None, owed: float = 0.0, depth: int = 0
    ) -> Branch:
        """The best splits found for some situations. `owed` is the loss so far on the way here."""
        if len(rows) < 2 or depth == MOST_DEPTH:
            return Branch.leaf(rows)
        conditions = self.conditions
        totals = conditions.totals(rows) if totals is None else totals
        offer = conditions.offer(totals)
        if not len(offer):
            return Branch.leaf(rows)
        offer, gain, ahead = self._judged(offer, rows, conditions.total(totals))
        # Two orders of the same splits tie, and then the stronger split goes first.
        best = int(np.where(ahead > ahead.max() - _TIE, gain.round(6), -np.inf).argmax())
        if ahead[best] - owed < -PATIENCE:
            return Branch.leaf(rows)

        parts, value = conditions.parts(offer, best, rows), float(gain[best])
        if self.evidence.discount is not None:
            value = self.evidence.between(*parts) - offer.cost[best]
        # Predictors are in a formula because they may matter, so a first split has even odds.
        spared = 0 if depth else SPLIT_COST
        value += spared
        smaller = min(parts, key=len)
        counted = conditions.totals(smaller)
        rest, owed = np.maximum(totals - counted, 0), max(owed - value, 0)
        one, other = (
            self.grow(own, counted if own is smaller else rest, owed, depth + 1) for own in parts
        )
        value += one.value + other.value
        if value <= (0 if depth else STAGE_COST):
            return Branch.leaf(rows)
        split = conditions.split(offer, best, parts)
        root = Split(split.node, split.codes, (one.root, other.root), max(split.cost - spared, 0))
        return Branch(root, one.leaves + other.leaves, value)

    def _judged(
        self, offer: Offer, rows: np.ndarray, total: np.ndarray
    ) -> tuple[Offer, np.ndarray, np.ndarray]:
        """The likelier conditions, the net gain of each, and that with the best next splits."""
        gain = self.evidence.gain(offer.sums, total) - offer.cost
        question, effect = self.conditions.question[offer.condition], None
        if self.evidence.discount is not None:
            # While choosing, each question's best split lends its design effect to the others.
            effects = np.ones(len(self.conditions.nodes))
            for i in np.flatnonzero(_rank_within(question, gain) == 0).tolist():
                effects[question[i]] = self.evidence.discount(
                    *self.conditions.parts(offer, i, rows)
                )
            effect = effects[question]
            gain = self.evidence.gain(offer.sums, total, effect) - offer.cost
        mass = self.conditions.mass.take(rows).sum()
        share = max(mass / self._mass, _LEAST_SHARE)
        most = max(2, math.isqrt(int(_LOOK_AHEAD * share / len(total))))
        if len(offer) > most:
            kept = np.lexsort([-gain, _rank_within(question, gain)])[:most]
            offer, gain = offer.take(kept), gain[kept]
            effect = None if effect is None else effect[kept]
        if len(rows) == 2:
            return offer, gain, gain
        return offer, gain, gain + self._next_splits(offer, rows, total, effect)

    def _next_splits(
        self, offer: Offer, rows: np.ndarray, total: np.ndarray, effect: np.ndarray | None
    ) -> np.ndarray:
        """What the best splits of each condition's two sides would add."""
        is_exact = self._is_whole and total.max() <= _MOST_SINGLE
        both = self.conditions.pairs(offer, rows, np.float32 if is_exact else float)
        # Of two conditions, both accept, only the first does, or neither. The sums come first in
        # memory, so that adding them up runs through it in order.
        own, cells = offer.sums.T[:, :, None], np.empty((len(total), 3, *both.shape[1:]))
        cells[:, 0] = np.rint(both) if self._is_whole else both
        np.subtract(own, cells[:, 0], out=cells[:, 1])
        np.subtract((total[:, None, None] - own).swapaxes(1, 2), cells[:, 1], out=cells[:, 2])
        if not self._is_whole:
            np.maximum(cells, 0, out=cells)
        pairs = None if effect is None else np.maximum.outer(effect, effect)
        scores = self.evidence.score(cells.transpose(1, 2, 3, 0), pairs)
        sides = np.array([offer.sums, np.maximum(total - offer.sums, 0)])[:, :, None]
        gain = np.array([scores[0] + scores[1], scores[1].T + scores[2]])
        gain -= self.evidence.score(sides, pairs)
        gain -= offer.cost
        return gain.max(axis=2, initial=0).sum(axis=0)

    @cached_property
    def _mass(self) -> float:
        return self.conditions.mass.sum()

    @cached_property
    def _is_whole(self) -> bool:
        return bool((self.evidence.sums == self.evidence.sums.round()).all())


def _rank_within(group: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """0 for the best in each group, and so on. The groups come in sorted order."""
    return np.lexsort([-gain, group]).argsort() - group.searchsorted(group)
