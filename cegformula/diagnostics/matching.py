"""The complete situations that each incomplete one stands for under MAR, and in what shares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cegformula.core.arrays import tabulate
from cegformula.core.counts import Cells, Situations
from cegformula.core.tree import Tree
from cegformula.incomplete.gaps import unobserved


@dataclass(frozen=True, eq=False)
class Matches:
    """Situation `incomplete[row[i]]` would be situation `complete[i]` with chance `share[i]`."""

    incomplete: np.ndarray
    row: np.ndarray
    complete: np.ndarray
    share: np.ndarray

    def total(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each match, for each incomplete situation; NaN if it has no match."""
        size = len(self.incomplete)
        found = np.bincount(self.row, minlength=size) > 0
        return np.where(found, np.bincount(self.row, values, size), np.nan)

    def average(self, values: np.ndarray) -> np.ndarray:
        """The weighted average of a value of each situation."""
        return self.total(self.share * values[self.complete])


def match(tree: Tree, cells: Cells, table: Situations) -> Matches:
    """Chain the observed branches' own proportions, given all that each situation records.

    Each step uses every row that is complete so far. Complete rows alone would be biased when a
    later variable's missingness depends on an earlier value.
    """
    hidden = unobserved(tree, table.codes)
    hidden_cell = unobserved(tree, cells.codes)
    incomplete = np.flatnonzero(hidden.any(axis=1))
    # `branch` numbers the complete histories so far: one for each live cell, and each match.
    cell, cell_branch, branches = np.arange(len(cells.codes)), np.zeros(len(cells.codes), int), 1
    row, branch = np.arange(len(incomplete)), np.zeros(len(incomplete), int)
    chance = np.ones(len(row))
    for j in range(table.node):
        live = ~hidden_cell[cell, j]
        cell, cell_branch = cell[live], cell_branch[live]
        edge, width = cells.codes[cell, j].astype(int) + 1, len(tree.nodes[j].labels) + 1
        counts = tabulate(cells.weights[cell], cell_branch, edge, shape=(branches, width))
        child = (np.cumsum(counts > 0) - 1).reshape(counts.shape)
        own = table.codes[incomplete[row], j, None].astype(int) + 1 == np.arange(width)
        kept, taken = np.nonzero((counts > 0)[branch] & (own | hidden[incomplete[row], j, None]))
        row, branch = row[kept], branch[kept]
        chance = chance[kept] * counts[branch, taken] / counts.sum(axis=1)[branch]
        branch, cell_branch = child[branch, taken], child[cell_branch, edge]
        branches = int(np.count_nonzero(counts))
    situation = np.full(branches, -1)
    np.maximum.at(situation, cell_branch, table.of_cell[cell])
    reached = situation[branch] >= 0
    row, complete, chance = row[reached], situation[branch[reached]], chance[reached]
    return Matches(incomplete, row, complete, chance / np.bincount(row, chance)[row])
