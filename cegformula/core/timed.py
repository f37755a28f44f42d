"""What the situations of a censored outcome are scored on, in place of their counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cegformula.core.records import Records


@dataclass(frozen=True, eq=False)
class Timed:
    """`edge` and `situation` have an entry for each cell. `shape` is that of the counts."""

    records: Records
    edge: np.ndarray
    situation: np.ndarray
    shape: tuple[int, ...]

    @cached_property
    def sums(self) -> np.ndarray:
        """A row for each situation: its events in each interval, and then those expected."""
        records, (situations, edges) = self._through, self.shape
        edge, situation = self.edge[records.cell], self.situation[records.cell]
        return records.outcome.sums(edge, edges, records.design.mass, situation, situations)

    def score(self, sums: np.ndarray, cost: float | None) -> np.ndarray:
        """The score of stages with these sums, as `Outcome.score` gives it."""
        return self.records.outcome.score(sums, self._pooled, cost)

    def effective_counts(self, stage: np.ndarray) -> np.ndarray:
        """For each stage, the uncensored rows that would give its risks with the same precision.

        A stage with nobody left at risk takes the rest of its curves from the other stages.
        """
        records, edges, stages = self._through, self.shape[1], int(stage.max()) + 1
        outcome, design = records.outcome, records.design
        edge, group = self.edge[records.cell], stage[self.situation[records.cell]]
        each = [outcome.risk(edge, edge == e, design.mass, group, stages) for e in range(edges)]
        risks = np.column_stack([risk.mean for risk in each])
        variance = sum(design.variance(risk.influence, group, stages) for risk in each)
        spread = (risks * (1 - risks)).sum(axis=1)
        size = np.bincount(group, design.people * ~outcome.lost(edge), stages)
        np.divide(spread, variance, out=size, where=(spread > 1e-12) & (variance > 0))
        for own in np.flatnonzero(np.isnan(spread)):
            shares = outcome.shares(self.edge[:, None], records.cell, design.mass, edges)
            risks[own] = np.average(shares[group == own], 0, design.mass[group == own]).clip(0, 1)
        return risks * size[:, None]

    @cached_property
    def _through(self) -> Records:
        return self.records.among(self.situation >= 0)

    @cached_property
    def _pooled(self) -> np.ndarray:
        return self.sums.sum(axis=0)
