"""The chain event graph of a fit: situations with the same future, merged into positions.

Two situations share a position if they share a stage and each edge leads them to one position
(Smith and Anderson 2008, Artificial Intelligence 172, 42-68).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, sum_by
from cegformula.core.counts import Situations, situations
from cegformula.core.staging import Fit
from cegformula.core.tree import SKIPPED

SINK = -1
NO_DATA = -2  # the edge leads to a situation that no row reached


@dataclass(frozen=True, eq=False)
class Layer:
    """One node's states: the reached histories, told apart only by what matters from here on.

    They are the node's situations unless `max_parents` applied. States are numbered through the
    whole graph, from `first_state`, and positions from 0. `child` has the state that each edge
    leads to, or SINK or NO_DATA.
    """

    table: Situations
    first_state: int
    situation: np.ndarray
    child: np.ndarray
    position: np.ndarray

    @property
    def n_positions(self) -> int:
        return int(self.position.max(initial=-1)) + 1

    @property
    def states(self) -> slice:
        return slice(self.first_state, self.first_state + len(self.table))

    @cached_property
    def examples(self) -> np.ndarray:
        """One state of each position."""
        return np.unique(self.position, return_index=True)[1]

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """Each position's average of its states' rows of values, weighted by their counts."""
        n = self.table.n[:, None]
        return sum_by(self.position, n * values) / sum_by(self.position, n)


@dataclass(frozen=True, eq=False)
class Graph:
    fit: Fit
    layers: tuple[Layer, ...]

    @property
    def n_positions(self) -> int:
        return sum(layer.n_positions for layer in self.layers)

    @property
    def n_states(self) -> int:
        return sum(len(layer.table) for layer in self.layers)


def build(fit: Fit) -> Graph:
    """Merge states from the leaves back: same stage, and each edge to the same position."""
    tables = _states(fit)
    starts = np.cumsum([0, *map(len, tables)])
    # The two spare entries at the end let SINK and NO_DATA stand for themselves as indices.
    position_of = np.append(np.zeros(starts[-1], dtype=np.intp), [NO_DATA, SINK])
    layers: list[Layer] = []
    for j, table in reversed(list(enumerate(tables))):
        staged = fit.nodes[j]
        situation = table.within(staged.situations)
        child = _children(fit, tables, starts, j)
        child[staged.prior[situation] == 0] = NO_DATA
        _, position = distinct(np.column_stack([staged.stage[situation], position_of[child]]))
        position_of[starts[j] : starts[j + 1]] = starts[j] + position
        layers.append(Layer(table, int(starts[j]), situation, child, position))
    return Graph(fit, tuple(reversed(layers)))


def _states(fit: Fit) -> list[Situations]:
    read: set[int] = set()
    tables = []
    for j, staged in reversed(list(enumerate(fit.nodes))):
        read = {i for i in (*read, *staged.situations.parents, *fit.tree.gate_nodes(j)) if i < j}
        same = tuple(sorted(read)) == staged.situations.parents
        tables.append(
            staged.situations if same else situations(fit.tree, fit.cells, j, sorted(read))
        )
    return tables[::-1]


def _children(fit: Fit, tables: list[Situations], starts: np.ndarray, node: int) -> np.ndarray:
    table = tables[node]
    states, edges = table.counts.shape
    paths = np.full((states * edges, len(tables)), SKIPPED, dtype=table.codes.dtype, order="F")
    paths[:, list(table.parents)] = np.repeat(table.codes, edges, axis=0)
    paths[:, node] = np.tile(np.arange(edges), states)
    child = np.full(len(paths), SINK)
    pending = np.arange(len(paths))
    for later in range(node + 1, len(tables)):
        meets = fit.tree.applies(later, paths)
        state = tables[later].locate(paths[meets])
        child[pending[meets]] = np.where(state >= 0, starts[later] + state, NO_DATA)
        paths, pending = paths[~meets], pending[~meets]
        if not len(pending):
            break
    return child.reshape(states, edges)
