"""The evidence that two sets of situations differ. Every split and every merge is judged here."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, members, sum_by
from cegformula.core.counts import Cells, Situations
from cegformula.core.outcome import Level, Outcome
from cegformula.core.panel import Panel
from cegformula.core.scores import parameter_cost
from cegformula.core.survey import Survey
from cegformula.search.design_effects import DesignEffects

# Takes the indices of two sets of situations, and gives the variance of their difference over
# what it would be for independent, fully recorded rows. Their sums are divided by it.
Discount = Callable[[np.ndarray, np.ndarray], float]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Scores sets of one node's situations from their sums, which lie along the last axis.

    With `prior_columns`, the second half of the sums is the user's table of prior weights.
    """

    sums: np.ndarray
    outcome: Outcome
    cost: float | None = None
    discount: Discount | None = None
    prior_columns: bool = False

    @classmethod
    def of(
        cls,
        cells: Cells,
        table: Situations,
        score: str = "bayes",
        prior: np.ndarray | None = None,
        completed: Sequence[Cells] = (),
    ) -> Evidence:
        """`prior` has the weights of a prior table, if the user gave one.

        Where `cells` holds expected counts, `completed` has the imputations that they average.
        """
        outcome = cells.outcome_at(table.node)
        evidence = cls(table.sums, outcome, discount=_discount(cells, table, completed))
        if score != "bayes":
            return replace(evidence, cost=parameter_cost(score, cells.total))
        if prior is None or outcome.is_timed:
            return evidence
        return replace(evidence, sums=np.hstack([table.sums, prior]), prior_columns=True)

    def score(self, sums: np.ndarray, effect: np.ndarray | None = None) -> np.ndarray:
        """The score of each set as one stage, with its data divided by a design `effect`."""
        data = sums[..., : len(self._pooled)]
        if effect is not None:
            data = data / effect[..., None]
        if not self.prior_columns:
            return self.outcome.score(data, self._pooled, self.cost)
        prior = sums[..., len(self._pooled) :]
        before = self.outcome.score(prior, self._pooled)
        return self.outcome.score(prior + data, self._pooled) - before

    def gain(
        self, first: np.ndarray, both: np.ndarray, effect: np.ndarray | None = None
    ) -> np.ndarray:
        """The log Bayes factor for parting the sums `first` from the rest of the sums `both`."""
        rest = both - first
        three = np.empty((3, *rest.shape))
        three[0], three[1], three[2] = first, np.maximum(rest, 0), both
        scores = self.score(three, effect)
        return scores[0] + scores[1] - scores[2]

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        """The discounted log Bayes factor for two sets of situations, against their union."""
        effect = None if self.discount is None else np.array(self.discount(first, second))
        sums = self.sums[first].sum(axis=0)
        return float(self.gain(sums, sums + self.sums[second].sum(axis=0), effect))

    def among(self, group: np.ndarray, block: np.ndarray) -> float:
        """The discounted log Bayes factor for groups of situations, against one for each block."""
        example, part = distinct(np.array([block, group]).T)
        if self.discount is None:
            sums = sum_by(part, self.sums)
            return float(self.score(sums).sum() - self.score(sum_by(block[example], sums)).sum())
        # Each group is parted from those before it in its block, the largest first.
        parts, total = members(part), 0.0
        for own in members(block[example]):
            rows = sorted((parts[i] for i in own), key=lambda rows: -self.sums[rows].sum())
            total += sum(
                self.between(np.concatenate(rows[:i]), rows[i]) for i in range(1, len(rows))
            )
        return total

    @cached_property
    def _pooled(self) -> np.ndarray:
        return self.sums.sum(axis=0)[: self.sums.shape[1] // (1 + self.prior_columns)]


def _sums(cells: Cells, table: Situations) -> np.ndarray:
    """The outcome's sums in each situation of a table that was counted on other cells."""
    of_cell = np.where(cells.codes[:, table.node] >= 0, table.locate(cells.codes), -1)
    records = cells.records
    through = np.flatnonzero((of_cell >= 0)[records.cell])
    cell, mass = records.cell[through], records.design.mass[through]
    outcome = cells.outcome_at(table.node).take(through)
    edge, edges = cells.codes[cell, table.node], table.counts.shape[1]
    return outcome.sums(edge, edges, mass, of_cell[cell], len(table))


def _discount(cells: Cells, table: Situations, completed: Sequence[Cells]) -> Discount | None:
    """All the reasons why the sums are worth less than as many independent rows."""
    discounts: list[Discount] = []
    if not cells.records.design.is_simple:
        discounts.append(_design_effects(cells, table))
    if len(completed) > 1:
        discounts.append(_Imputed.of(completed, table))
    if not discounts:
        return None
    return lambda first, second: math.prod(discount(first, second) for discount in discounts)


def _design_effects(cells: Cells, table: Situations) -> DesignEffects:
    records = cells.records.among(table.of_cell >= 0)
    assert isinstance(records.design, Survey | Panel)
    outcome = records.outcome if table.node == cells.codes.shape[1] - 1 else Level()
    codes, edges = cells.codes[:, : table.node + 1], table.counts.shape[1]
    shares = outcome.shares(codes, records.cell, records.design.mass, edges)
    likelihood = Evidence(table.sums, outcome, cost=0)
    situation = table.of_cell[records.cell]
    return DesignEffects.of(records.design, situation, shares, likelihood.between)


@dataclass(frozen=True, eq=False)
class _Imputed:
    """The rise in variance that is due to the unknown values.

    For m imputations and k parameters it is 1 + (m + 1) / (k (m - 1)) times the excess of the mean
    likelihood-ratio statistic over that of the mean (Meng and Rubin 1992, Biometrika 79, 103-111).
    """

    sums: np.ndarray  # situations, imputations, sums
    likelihood: Evidence
    parameters: float

    @classmethod
    def of(cls, completed: Sequence[Cells], table: Situations) -> _Imputed:
        sums = np.stack([_sums(own, table) for own in completed], axis=1)
        likelihood = Evidence(sums.mean(axis=1), completed[0].outcome_at(table.node), cost=0)
        total = likelihood.sums.sum(axis=0)
        parameters = likelihood.score(total) - replace(likelihood, cost=1).score(total)
        return cls(sums, likelihood, max(float(parameters), 1))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> float:
        one = self.sums[first].sum(axis=0)
        both, m = one + self.sums[second].sum(axis=0), len(one)
        gain = self.likelihood.gain
        excess = 2 * float(gain(one, both).mean() - gain(one.mean(axis=0), both.mean(axis=0)))
        return 1 + max(excess, 0) * (m + 1) / (self.parameters * (m - 1))
