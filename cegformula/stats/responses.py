"""What the working model is fitted to, under any design and whether or not there is censoring."""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np

from cegformula.core.arrays import sum_by
from cegformula.core.counts import Cells, Situations
from cegformula.core.design import whole_df
from cegformula.stats.regression import edge_basis
from cegformula.stats.shares import outcome_shares

_VALUES_AT_ONCE = 4_000_000
_ROUNDING = 1e-9


class Responses:
    """The edges that were taken in each of a table's situations.

    `are_counts` says that they are plain counts of independent people, as a likelihood takes them.
    """

    def __init__(self, cells: Cells, table: Situations) -> None:
        self._cells, self._table = cells, table
        records = cells.records
        self._through = np.flatnonzero(table.of_cell[records.cell] >= 0)
        self._design = records.design.take(self._through)
        self._cell = records.cell[self._through]
        self._situation = table.of_cell[self._cell]
        self._edge = cells.codes[self._cell, table.node]
        self._censored = cells.outcome_at(table.node).take(self._through).lost(self._edge).any()
        self.are_counts = self._design.is_simple and not self._censored
        self.df = whole_df(self._design)

    @cached_property
    def counts(self) -> np.ndarray:
        """Weighted, adjusted for censoring, and scaled to their effective size."""
        if self.are_counts:
            return self._table.counts
        weighted = self._design.mass[:, None] * self._shares
        return sum_by(self._situation, weighted, len(self._table)) / self._design_effect

    def score_covariance(self, design: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """The design-based covariance of a regression's score: the middle of its sandwich."""
        residuals = (self._shares - fitted[self._situation]) @ edge_basis(fitted.shape[1])
        width = design.shape[1] * residuals.shape[1]

        def covariance(some: np.ndarray) -> np.ndarray:
            scores = residuals[some, :, None] * design[self._situation[some], None]
            return self._design.take(some).covariance(scores.reshape(len(some), width))

        # Only independent rows can be added up a batch at a time.
        batches = 1 + len(residuals) * width // _VALUES_AT_ONCE if self._design.is_simple else 1
        parts = np.array_split(np.arange(len(residuals)), batches)
        return reduce(np.add, map(covariance, parts)) / self._design_effect**2

    @cached_property
    def _shares(self) -> np.ndarray:
        edges = self._table.counts.shape[1]
        if self._censored:
            return outcome_shares(self._cells, edges)[self._through]
        return np.eye(edges)[self._edge]

    @cached_property
    def _design_effect(self) -> float:
        """The variance of the edges' totals in each situation, over the multinomial's.

        It is the mean design effect of the cells (Rao and Scott 1981, Journal of the American
        Statistical Association 76, 221-230), and at least 1. A margin's can be far greater, which
        the sandwich allows for. Scaling by that would shrink real differences away.
        """
        mass, situation = self._design.mass, self._situation
        total, actual, multinomial = np.bincount(situation, mass), 0.0, 0.0
        for share in self._shares.T:
            mean = np.bincount(situation, mass * share) / total
            actual += self._design.variance(share - mean[situation], situation, len(total)).sum()
            multinomial += float(total @ np.maximum(mean * (1 - mean), 0))
        return max(actual / multinomial, 1.0) if multinomial > _ROUNDING else 1.0
