"""Merge leaves into stages, which is what sets a decision graph apart from a plain tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import gammaln

from cegformula.core.arrays import members, renumbered, sum_by
from cegformula.core.rules import Constraints
from cegformula.core.splits import Splits
from cegformula.search.ahc import Pairs
from cegformula.search.blocks import Objective
from cegformula.search.evidence import Evidence

# Nats for each stage, beyond saying which leaves it holds. More gives fewer stages, each of them
# less alike within.
STAGE_COST = 1.0


def cost_of_splits(splits: Splits) -> float:
    """Minus the log prior odds of some splits and their stages, against no split."""
    stages = np.array([leaf.stage for leaf in splits.leaves])
    return sum(split.cost for split in splits.inner) + cost_of_stages(stages)


def cost_of_stages(stage: np.ndarray) -> float:
    """Minus the log prior odds of the leaves' stages against a single one.

    The prior is a Chinese restaurant's. A flat one would let many leaves sort themselves by chance.
    """
    sizes = np.bincount(stage)
    sizes = sizes[sizes > 0]
    return float(STAGE_COST * (len(sizes) - 1) + gammaln(len(stage)) - gammaln(sizes).sum())


def merge(
    leaves: Sequence[np.ndarray], evidence: Evidence, limits: Constraints | None
) -> np.ndarray:
    """Each leaf's stage. The pair that differs least is merged, until all clear their cost."""
    limits = limits or Constraints.free(len(evidence.sums))
    examples = [rows[0] for rows in leaves]
    unit = renumbered(limits.unit[examples])
    rows = [np.concatenate([leaves[i] for i in own]) for own in members(unit)]
    sums = [evidence.sums[own].sum(axis=0) for own in rows]
    items = np.column_stack([np.bincount(unit), sums, sum_by(unit, limits.marks[examples])]).T

    def score(stages: np.ndarray) -> np.ndarray:
        own = np.moveaxis(stages[1 : 1 + evidence.sums.shape[1]], 0, -1)
        return evidence.score(own) + gammaln(stages[0]) - STAGE_COST

    stage = np.arange(len(rows))
    for own in members(renumbered(limits.block[[first[0] for first in rows]])):
        pairs = Pairs(items[:, own], Objective.of(0, score, limits))
        best = pairs.best
        if evidence.discount is not None:
            best = _Discounted(pairs, [rows[i] for i in own], evidence).best
        while (pair := best())[2] > 0:
            pairs.merge(*pair[:2])
        stage[own] = own[pairs.stage]
    return renumbered(stage)[unit]


class _Discounted:
    """Each stage's nearest is found by the plain sums, and then judged with its own discount."""

    def __init__(self, pairs: Pairs, rows: Sequence[np.ndarray], evidence: Evidence) -> None:
        self.pairs, self.rows, self.evidence = pairs, rows, evidence
        self._changes: dict[tuple[int, ...], float] = {}

    def best(self) -> tuple[int, int, float]:
        nearest, gain = self.pairs.gains.argmax(axis=1), self.pairs.gains.max(axis=1)
        for a in np.flatnonzero(gain > -np.inf).tolist():
            gain[a] += self._change(*sorted([a, int(nearest[a])]))
        first = int(gain.argmax())
        return first, int(nearest[first]), gain[first]

    def _change(self, a: int, b: int) -> float:
        """How much less the evidence that two stages differ is, once it is discounted."""
        key = a, b, *self.pairs.sums[0, [a, b]].tolist()
        if key not in self._changes:
            first, second = (
                np.concatenate(list(compress(self.rows, self.pairs.stage == own))) for own in (a, b)
            )
            plain = replace(self.evidence, discount=None).between(first, second)
            self._changes[key] = plain - self.evidence.between(first, second)
        return self._changes[key]
