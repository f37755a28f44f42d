"""Which earlier nodes tell a node's situations apart: all of them, or the best few."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, lru_cache

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.priors import Prior
from cegformula.core.staging import Options
from cegformula.core.tree import Tree
from cegformula.search.subsets import best_of_all, count_subsets, stepwise

# Scoring a parent set costs about as much as counting its cells, and this many more.
_OVERHEAD_CELLS = 30_000
_AFFORDABLE_CELLS = 6_000_000
# Past so many earlier nodes, a network's parents are chosen first: see `_is_wide_network`.
_LONGEST_WHOLE_PAST = 10

Nodes = tuple[int, ...]


class ParentChooser:
    """Applies `max_parents`. A variable counts once, with its `miss` node."""

    def __init__(self, tree: Tree, cells: Cells, prior: Prior, options: Options) -> None:
        self.tree, self.cells, self.prior, self.options = tree, cells, prior, options
        self.score = cache(self._score)
        self._grouped = lru_cache(2 * len(tree.nodes))(self._group)
        self._counted = lru_cache(4)(self._count)

    def parents(self, node: int, past: Nodes, required: Collection[int]) -> Nodes:
        """The nodes of `past` to stage over. Those that rules read are `required`."""
        limit = self.options.max_parents
        if limit == "auto" and self._is_wide_network(past):
            limit = len(past)
        elif limit is None or limit == "auto":
            return past
        variables: dict[str, Nodes] = {}
        for j in past:
            variable = self.tree.nodes[j].variable
            variables[variable] = (*variables.get(variable, ()), j)
        variables.pop(self.tree.nodes[node].variable, None)
        if self.options.max_parents != "auto" and int(limit) >= len(variables):
            return past
        kept = tuple(own for own in variables.values() if any(j in required for j in own))
        free = [own for own in variables.values() if own not in kept]
        room = max(0, int(limit) - len(kept))
        work = count_subsets(len(free), room) * (len(self.cells.weights) + _OVERHEAD_CELLS)
        search = best_of_all if work <= _AFFORDABLE_CELLS else stepwise
        chosen = search(free, room, lambda added: self.score(node, kept + added))
        if len(chosen) == len(free):
            return past
        read = {j for own in kept + chosen for j in own}
        return tuple(j for j in past if j in read or j in required)

    def _is_wide_network(self, past: Nodes) -> bool:
        """Most paths through a long past have no rows, so those reached hold too little prior."""
        is_network = isinstance(self.options.staging, str) and self.options.staging == "bn"
        return is_network and self.options.method != "exact" and len(past) > _LONGEST_WHOLE_PAST

    def _group(self, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
        """A cell of each combination of some nodes' codes, and each cell's combination."""
        if not nodes:
            return distinct(self.cells.codes[:, :0])
        earlier = self._grouped(nodes[:-1])[1]
        return distinct(np.array([earlier, self.cells.codes[:, nodes[-1]]]).T)

    def _score(self, node: int, variables: tuple[Nodes, ...]) -> float:
        """The node's score with a stage for each combination of the variables."""
        table = self._table(node, variables)
        weights = self.prior.weights(self.tree, table)
        return table.score(np.arange(len(table)), weights, self.options.score, self.cells.total)

    def _count(self, node: int, nodes: Nodes) -> tuple[Situations, np.ndarray]:
        """The situations, and each cell's slot in their counts: the last if it has none."""
        table = situations(self.tree, self.cells, node, nodes)
        slot = table.of_cell * np.intp(table.counts.shape[1]) + self.cells.codes[:, node]
        return table, np.where(table.of_cell >= 0, slot, table.counts.size)

    def _table(self, node: int, variables: tuple[Nodes, ...]) -> Situations:
        """Counts without `of_cell`. Sets that differ in the last variable share the other work."""
        earlier, slot = self._counted(node, sum(variables[:-1], ()))
        if not variables:
            return earlier
        example, value = self._grouped(variables[-1])
        parents, slots = earlier.parents + variables[-1], earlier.counts.size + 1
        if len(example) * slots > len(slot) or earlier.timed:
            return situations(self.tree, self.cells, node, parents)
        counts = np.bincount(value * slots + slot, self.cells.weights, len(example) * slots)
        counts = counts.reshape(-1, slots)[:, :-1].reshape(len(example), *earlier.counts.shape)
        added, situation = np.nonzero(counts.any(axis=2))
        values = self.cells.codes[example[added]][:, variables[-1]]
        codes = np.column_stack([earlier.codes[situation], values])
        return Situations(node, parents, codes, counts[added, situation], slot[:0])
