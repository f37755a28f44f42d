"""A node's posterior, averaged over its stagings.

This is Bayesian model averaging: p(theta | data) is the sum over stagings S of
p(theta | S, data) P(S | data) (Hoeting and others 1999, Statistical Science 14, 382-417).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from cegformula.core.arrays import distinct, members, sum_by
from cegformula.core.outcome import Level
from cegformula.core.progress import showing
from cegformula.core.rules import Constraints
from cegformula.core.staging import Fit, StagedNode
from cegformula.errors import warn
from cegformula.posterior.averaging.exact import MOST_UNITS, Exact
from cegformula.posterior.averaging.sampled import Sampled, starts
from cegformula.posterior.averaging.target import Target
from cegformula.posterior.given import (
    Drawn,
    GivenStaging,
    NodePosterior,
    Nodewise,
    Posterior,
    affordable_draws,
)
from cegformula.search.dependence import cost_of_parents, log_bf_of_dependence
from cegformula.search.evidence import Evidence

_NUMBERS_AT_ONCE = 500_000
# A tenth of the main prior's. Less would widen the intervals of stages that are real.
_SCEPTICAL_CONCENTRATION = 0.5


def averaged(fit: Fit) -> Posterior:
    """The posterior that allows for not knowing the staging."""
    return Nodewise(fit, True, _average_fitted)


def average_node(
    staged: StagedNode, prior_is_table: bool, rng: np.random.Generator, n_draws: int
) -> NodePosterior:
    """Average over one node's stagings, unless it is fixed, made by splits or censored."""
    if staged.fixed or staged.splits or staged.situations.timed or not len(staged.stage):
        return GivenStaging(staged, rng, n_draws)
    return Averaged(staged, prior_is_table, rng, n_draws)


def _average_fitted(fit: Fit, node: int, rng: np.random.Generator, n_draws: int) -> NodePosterior:
    with showing(fit.options.progress):
        estimates = average_node(fit.nodes[node], fit.prior.kind == "table", rng, n_draws)
    if isinstance(estimates, Averaged) and not estimates.converged:
        warn(
            f"Averaging over the stagings of {fit.tree.names[node]}, which has "
            f"{len(fit.nodes[node].stage):,} situations, stopped before its chains agreed. See "
            "whether the estimates hold under another fit(rng=...), or lower max_parents."
        )
    return estimates


@dataclass(frozen=True, eq=False)
class Block:
    """Situations that share no stage with any others, with the unit of each and their edges."""

    situations: np.ndarray
    unit: np.ndarray
    edges: np.ndarray
    average: Exact | Sampled

    def sceptical(self, rng: np.random.Generator) -> Block:
        target = replace(self.average.target, concentration=_SCEPTICAL_CONCENTRATION)
        return replace(self, average=self.average.under(target, rng))


class Averaged(Drawn):
    """A selected stage's estimate is that of its situations, weighted by their counts.

    Where the counts are expected ones, each draw is moved as far as one of the `imputed` tables
    moves its situations. Averaging afresh for each would borrow a little more between situations,
    at hundreds of times the cost. Leaving that out errs on the wide side.
    """

    def __init__(
        self,
        staged: StagedNode,
        prior_is_table: bool,
        rng: np.random.Generator,
        n_draws: int,
        imputed: np.ndarray | None = None,
    ) -> None:
        super().__init__(staged, rng, n_draws)
        self._moves = None if imputed is None else (imputed + 1) / (imputed.mean(axis=0) + 1)
        self.blocks = list(_blocks(staged, prior_is_table, rng))
        self.converged = all(block.average.converged for block in self.blocks)
        self.mean: np.ndarray = np.zeros(staged.prior.shape)
        for block in self.blocks:
            mean = block.average.mean / block.average.mean.sum(axis=1, keepdims=True)
            self.mean[np.ix_(block.situations, block.edges)] = mean[block.unit]

    @cached_property
    def stage_mean(self) -> np.ndarray:
        return self._by_stage(self.mean[None])[0]

    @cached_property
    def stage_sd(self) -> np.ndarray:
        return self._stage_draws.std(axis=0)

    def stage_interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        tails = [alpha / 2, 1 - alpha / 2]
        lower, upper = np.quantile(self._stage_draws, tails, axis=0)
        low, high = np.quantile(self._sceptical_draws, tails, axis=0)
        return np.minimum(lower, low), np.maximum(upper, high)

    def coclustering(self) -> np.ndarray:
        shared = np.zeros((len(self.mean), len(self.mean)))
        for block in self.blocks:
            own = block.average.coclustering()
            np.fill_diagonal(own, 1)
            shared[np.ix_(block.situations, block.situations)] = own[np.ix_(block.unit, block.unit)]
        return np.minimum(shared, 1)

    @cached_property
    def _stage_draws(self) -> np.ndarray:
        """As many as this node can afford, however few the rest of the tree can."""
        n = max(self.n_draws, affordable_draws(self.mean.size))
        rng = self._rng("stage draws")
        batches = [self.draws] if n == self.n_draws else self._batches(self.blocks, rng, n)
        return np.concatenate([self._by_stage(draws) for draws in batches])

    @cached_property
    def _sceptical_draws(self) -> np.ndarray:
        """The stages' draws under a prior that expects few stages, and at even odds just one.

        The search groups situations that are high by chance, and the main prior splits too
        readily to undo that. So a stage's interval is stretched to hold this one too.
        Without it, stages picked from noise are covered about 80% of the time.
        """
        if self.staged.n_stages == len(self.blocks):  # the search split nothing
            return self._stage_draws
        rng = self._rng("sceptical draws")
        blocks = [block.sceptical(rng) for block in self.blocks]
        batches = self._batches(blocks, rng, len(self._stage_draws) // 2)
        draws = np.concatenate([self._by_stage(draws) for draws in batches])
        block_of = np.zeros(len(self.mean), dtype=np.intp)
        for number, block in enumerate(self.blocks):
            block_of[block.situations] = number
        evidence = Evidence(self.staged.situations.counts, Level())
        log_bf = log_bf_of_dependence(self.staged, evidence, block_of)
        n = round(len(draws) * expit(cost_of_parents(self.staged) - log_bf))
        for block in self.blocks:
            target = block.average.target
            if not len(target.rules.log_odds):
                pooled = target.draw(rng, np.tile(target.units.sum(axis=0), (n, 1)))
                stages = np.unique(self.staged.stage[block.situations])
                draws[:n, stages[:, None], block.edges] = pooled[:, None]
        return draws

    def _by_stage(self, values: np.ndarray) -> np.ndarray:
        """Averages within the selected stages, for an array of shape (any, situations, edges)."""
        n = self.staged.situations.n[:, None] + 1e-100
        sums = [sum_by(self.staged.stage, edge.T * n) for edge in np.moveaxis(values, -1, 0)]
        return (np.stack(sums) / sum_by(self.staged.stage, n)).T

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate(list(self._batches(self.blocks, rng, self.n_draws)))

    def _batches(
        self, blocks: list[Block], rng: np.random.Generator, n: int
    ) -> Iterator[np.ndarray]:
        """`n` draws of every situation's probabilities, a few at a time."""
        stagings = [block.average.stagings(rng, n) for block in blocks]
        size = max(1, _NUMBERS_AT_ONCE // self.mean.size)
        for first in range(0, n, size):
            draws = np.zeros((min(size, n - first), *self.mean.shape))
            for block, sampled in zip(blocks, stagings, strict=True):
                stages, place = block.average.target.stages(sampled[first : first + size])
                drawn = np.zeros((len(stages), self.mean.shape[1]))
                drawn[:, block.edges] = block.average.target.draw(rng, stages)
                draws[:, block.situations] = drawn.take(place[:, block.unit], axis=0)
            if self._moves is not None:
                draws *= self._moves[(first + np.arange(len(draws))) % len(self._moves)]
                draws /= draws.sum(axis=2, keepdims=True)
            yield draws


def _blocks(staged: StagedNode, prior_is_table: bool, rng: np.random.Generator) -> Iterator[Block]:
    rules = staged.constraints or Constraints.free(len(staged.stage))
    block = distinct(np.column_stack([rules.block, staged.prior > 0]))[1]
    for rows in members(block):
        edges = np.argsort(staged.situations.counts[rows].sum(axis=0), kind="stable")
        edges = edges[staged.prior[rows[0], edges] > 0]
        example, unit = distinct(rules.unit[rows, None])
        counts = sum_by(unit, staged.situations.counts[np.ix_(rows, edges)])
        table = sum_by(unit, staged.prior[np.ix_(rows, edges)]) if prior_is_table else None
        target = Target(counts, table, _rules_of_units(rules, rows, unit))
        if len(target) <= MOST_UNITS:
            yield Block(rows, unit, edges, Exact(target))
        else:
            state = starts(target, staged.stage[rows[example]], rng)
            yield Block(rows, unit, edges, Sampled(target, state, rng))


def _rules_of_units(rules: Constraints, rows: np.ndarray, unit: np.ndarray) -> Constraints:
    """The `apart` rules that have both their sides in a block, with a row for each unit."""
    free = Constraints.free(unit.max() + 1)
    binding = rules.marks[rows].any(axis=0).reshape(-1, 2).all(axis=1)
    if not binding.any():
        return free
    marks = sum_by(unit, rules.marks[rows][:, binding.repeat(2)])
    return replace(free, marks=marks, log_odds=rules.log_odds[binding])
