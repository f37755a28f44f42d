"""Which estimates speak for each node: the user's staging, or the working model."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np

from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.staging import Fit
from cegformula.core.tree import UNKNOWN
from cegformula.estimates.borrowing import Borrowed
from cegformula.estimates.conditionals import Conditional
from cegformula.incomplete.imputations import imputations
from cegformula.posterior.given import Posterior

# With more cells, a walk lets go of each node's model, and must fit it again next time.
_MOST_CELLS_KEPT = 20_000
# Each costs a fit of the working model, and only intervals need them.
_IMPUTATIONS = 10


class Predictor:
    """The conditional distributions of a fit's nodes, each made on first use."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.fit = posterior.fit
        self._conditionals: dict[tuple[int, tuple[int, ...]], Conditional] = {}

    def conditional(self, node: int) -> Conditional:
        """A node given its whole past."""
        return self._conditional(node, tuple(range(node)))

    def passing(self, node: int) -> Conditional:
        """The same, for a walk through every node: on a deep tree, keeping all takes gigabytes."""
        if self.follows_fit(node) or len(self.fit.cells.weights) <= _MOST_CELLS_KEPT:
            return self.conditional(node)
        return self._make(node, tuple(range(node)))

    def among(self, named: Iterable[int]) -> dict[int, Conditional]:
        """The smallest tree that holds some nodes, as each node given those before it.

        Counting the other nodes out, in place of summing the estimates over them, keeps the
        shrinkage of many small situations from adding up to a bias.
        """
        nodes = set(named)
        for j in reversed(range(len(self.fit.nodes))):
            if j in nodes:
                nodes.update(self.fit.tree.gate_nodes(j))
                if self.follows_fit(j):
                    nodes.update(self.fit.nodes[j].situations.parents)
        order = sorted(nodes)
        return {j: self._conditional(j, tuple(order[:place])) for place, j in enumerate(order)}

    def _is_staged(self, node: int) -> bool:
        return self.fit.nodes[node].fixed or not self.posterior.averaged

    def follows_fit(self, node: int) -> bool:
        """Whether the user's staging, rules or prior table have a say in this node."""
        staged = self.fit.nodes[node]
        ruled = any(rule.node == self.fit.tree.names[node] for rule in self.fit.options.rules)
        guided = ruled or self.fit.prior.kind == "table"
        return self._is_staged(node) or (guided and staged.whole_past and staged.splits is None)

    def _conditional(self, node: int, parents: tuple[int, ...]) -> Conditional:
        if self.follows_fit(node):
            parents = self.fit.nodes[node].situations.parents
        if (node, parents) not in self._conditionals:
            self._conditionals[node, parents] = self._make(node, parents)
        return self._conditionals[node, parents]

    def _make(self, node: int, parents: tuple[int, ...]) -> Conditional:
        fit, staged = self.fit, self.fit.nodes[node]
        if self.follows_fit(node):
            is_exact = self._is_staged(node) and not fit.recorded.has_unknown
            borrow = partial(_borrow, fit, fit.cells, node, parents)
            estimates = self.posterior.node(node)
            return Conditional(
                staged.situations, borrow, (), estimates, staged if is_exact else None
            )
        cells, imputed = fit.recorded, []
        if UNKNOWN in cells.codes[:, [*parents, node]]:
            filled = imputations(fit)
            cells = filled.expected.cells
            imputed = [
                partial(_borrow, fit, each.cells, node, parents)
                for each in filled.completed[:_IMPUTATIONS]
            ]
        table = situations(fit.tree, cells, node, parents)
        return Conditional(table, partial(_borrow, fit, cells, node, parents, table), imputed)


def _borrow(
    fit: Fit, cells: Cells, node: int, parents: tuple[int, ...], table: Situations | None = None
) -> Borrowed:
    if table is None:
        table = situations(fit.tree, cells, node, parents)
    possible = np.ones(table.counts.shape, dtype=bool)
    if fit.prior.lists_paths:
        possible = fit.prior.weights(fit.tree, table) > 0
    seed = int(fit.rng("working model", node, *parents).integers(2**63))
    return Borrowed(fit.tree, cells, table, possible, seed)
