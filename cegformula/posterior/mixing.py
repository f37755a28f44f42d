"""A fit's posterior, with the uncertainty from its unknown values mixed in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import sum_by
from cegformula.core.counts import Cells
from cegformula.core.staging import Fit, StagedNode
from cegformula.core.streams import dirichlet
from cegformula.incomplete.completions import tallies
from cegformula.incomplete.imputations import imputations
from cegformula.posterior import averaging
from cegformula.posterior.averaging.nodes import Averaged
from cegformula.posterior.given import (
    Drawn,
    GivenStaging,
    NodePosterior,
    Nodewise,
    Posterior,
    conditional,
)


def posterior(fit: Fit, averaged: bool) -> Posterior:
    """Estimates from the expected counts, and intervals from the imputations."""
    plain = averaging.averaged(fit) if averaged else conditional(fit)
    return Nodewise(fit, averaged, _Imputed(plain).estimate)


@dataclass(frozen=True, eq=False)
class _Imputed:
    """Imputations that all nodes share, so that draw d of each belongs to the same one."""

    plain: Posterior

    def estimate(
        self, fit: Fit, node: int, rng: np.random.Generator, n_draws: int
    ) -> NodePosterior:
        staged = fit.nodes[node]
        if not staged.approximate or staged.situations.timed or not len(staged.stage):
            return self.plain.node(node)
        counts = tallies(staged.situations, self._tables)
        if staged.fixed or staged.splits or not self.plain.averaged:
            return _GivenStagingImputed(staged, rng, n_draws, counts)
        staged = replace(staged, situations=replace(staged.situations, counts=counts.mean(axis=0)))
        return Averaged(staged, fit.prior.kind == "table", rng, n_draws, counts)

    @cached_property
    def _tables(self) -> list[Cells]:
        summed = imputations(self.plain.fit)
        if self.plain.fit.options.ignorability == "partial":
            # That speaks of all the rows, each filled in from its own situation.
            return [table.cells for table in summed.completed]
        return [summed.ended(table) for table in summed.completed]


class _GivenStagingImputed(Drawn):
    """Given the staging, a mixture of one Dirichlet for each imputation."""

    def __init__(
        self,
        staged: StagedNode,
        rng: np.random.Generator,
        n_draws: int,
        imputed: np.ndarray,
    ) -> None:
        super().__init__(staged, rng, n_draws)
        given = GivenStaging(staged, rng, n_draws)
        self.mean, self.stage_mean = given.mean, given.stage_mean
        self.coclustering, self._imputed = given.coclustering, imputed

    @cached_property
    def stage_sd(self) -> np.ndarray:
        return self._stage_draws.std(axis=0)

    def stage_interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = np.quantile(self._stage_draws, [alpha / 2, 1 - alpha / 2], axis=0)
        return lower, upper

    @cached_property
    def _stage_draws(self) -> np.ndarray:
        return self.draws[:, [members[0] for members in self.staged.members]]

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        staged = self.staged
        counts = np.array([sum_by(staged.stage, table) for table in self._imputed])
        weights = staged.stage_prior + counts
        # The imputations know no staging, so they are centred on the estimate that does.
        mean = weights.mean(axis=0)
        weights *= self.stage_mean * mean.sum(axis=1, keepdims=True) / np.maximum(mean, 1e-300)
        return dirichlet(rng, weights[np.arange(self.n_draws) % len(counts)])[:, staged.stage]
