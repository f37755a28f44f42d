"""Which estimates speak for each node: the user's staging, the average, or the working model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from cegformula import averaging, regression
from cegformula.counts import Situations, distinct, situations, sum_by
from cegformula.posterior import NodePosterior, Posterior
from cegformula.prediction.borrowing import Borrowed
from cegformula.prediction.laws import Law
from cegformula.staging import Fit, StagedNode
from cegformula.tree import UNKNOWN

# With fewer rows than this for each reached situation, the working model predicts better.
DENSE_ROWS = 50
MOST_AVERAGED = 256
_STREAM = 5_001


class Predictor:
    """The laws of a fit's nodes, each made on first use."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.fit = posterior.fit
        self._laws: dict[tuple[int, tuple[int, ...]], Law] = {}

    def law(self, node: int) -> Law:
        """A node given its whole past."""
        return self._law(node, tuple(range(node)))

    def laws_among(self, named: Iterable[int]) -> dict[int, Law]:
        """The smallest tree that holds some nodes, as the law of each node given those before it.

        Counting the other nodes out, in place of summing the estimates over them, keeps the
        shrinkage of many small situations from adding up to a bias.
        """
        nodes = set(named)
        for j in reversed(range(len(self.fit.nodes))):
            if j in nodes:
                nodes.update(self.fit.tree.gate_nodes(j))
                if self._follows_fit(j):
                    nodes.update(self.fit.nodes[j].situations.parents)
        order = sorted(nodes)
        return {j: self._law(j, tuple(order[:place])) for place, j in enumerate(order)}

    def _is_staged(self, node: int) -> bool:
        return self.fit.nodes[node].fixed or not self.posterior.averaged

    def _follows_fit(self, node: int) -> bool:
        """Whether the user's staging, rules or prior table have a say in this node."""
        staged = self.fit.nodes[node]
        ruled = any(rule.node == self.fit.tree.names[node] for rule in self.fit.options.rules)
        guided = ruled or self.fit.prior.kind == "table"
        return self._is_staged(node) or (guided and staged.whole_past)

    def _law(self, node: int, parents: tuple[int, ...]) -> Law:
        if self._follows_fit(node):
            parents = self.fit.nodes[node].situations.parents
        if (node, parents) not in self._laws:
            self._laws[node, parents] = self._make_law(node, parents)
        return self._laws[node, parents]

    def _make_law(self, node: int, parents: tuple[int, ...]) -> Law:
        fit, staged = self.fit, self.fit.nodes[node]
        is_fitted = parents == staged.situations.parents
        table = staged.situations if is_fitted else situations(fit.tree, fit.cells, node, parents)
        borrow = partial(_borrow, fit, table)
        if self._follows_fit(node):
            stage = staged.stage if self._is_staged(node) and fit.cells is fit.recorded else None
            return Law(table, borrow, self.posterior.node(node), stage)
        if not 0 < len(table) <= min(MOST_AVERAGED, max(1, table.n.sum() / DENSE_ROWS)):
            return Law(table, borrow)
        if is_fitted and staged.whole_past:
            return Law(table, borrow, self.posterior.node(node))
        return Law(table, borrow, _average(fit, table, self.posterior.n_draws))


def _average(fit: Fit, table: Situations, n_draws: int) -> NodePosterior:
    """The average over the stagings of situations that the fit didn't stage."""
    prior = fit.prior.weights(fit.tree, table)
    unstaged = StagedNode(
        replace(table, counts=table.counts * _worth(fit, table)[:, None]),
        prior,
        stage=np.arange(len(table)),
        method="saturated",
        exact=False,
        score=0.0,
    )
    rng = fit.rng(_STREAM, table.node, *table.parents)
    return averaging.average_node(unstaged, False, rng, n_draws)


def _borrow(fit: Fit, table: Situations) -> Borrowed:
    possible = np.ones(table.counts.shape, dtype=bool)
    if fit.prior.observed_only or fit.prior.kind == "table":
        possible = fit.prior.weights(fit.tree, table) > 0
    seed = int(fit.rng(_STREAM + 1, table.node, *table.parents).integers(2**63))
    return Borrowed(fit.tree, table, _worth(fit, table), possible, seed)


def _worth(fit: Fit, table: Situations) -> np.ndarray:
    """How many recorded rows each expected row of a situation is worth.

    This is Kish's effective size for the rows that have the node and all its parents, when each
    is weighted by the inverse of that chance, given the nodes that no row lacks.
    """
    unknown = fit.recorded.codes == UNKNOWN
    lacking = unknown[:, [*table.parents, table.node]].any(axis=1)
    if not lacking.any():
        return np.ones(len(table))
    complete = np.flatnonzero(~unknown.any(axis=0))
    codes = fit.recorded.codes[:, complete]
    example, group = distinct(codes)
    counts = sum_by(group, fit.recorded.weights[:, None] * np.column_stack([lacking, ~lacking]))
    effects = regression.MainEffects.of(codes)
    model = regression.fit(effects.design(codes[example]), counts)
    through = table.of_cell >= 0
    expected = fit.cells.codes[:, complete][through]
    example, group = distinct(expected)
    chance = model.probabilities(effects.design(expected[example]))[group, 1]
    inflated = np.bincount(table.of_cell[through], fit.cells.weights[through] / chance, len(table))
    return table.n / inflated
