"""Summing over the paths that agree with what is known, one node at a time."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cegformula.core.arrays import distinct, sum_by
from cegformula.core.tree import SKIPPED, Tree
from cegformula.estimates.conditionals import Conditional


@dataclass(frozen=True, eq=False)
class Paths:
    """Partial paths in order of `row`, the starting row that each one agrees with.

    Column 0 of `weights` is a path's probability under the means, up to a factor for its row,
    and the other columns are draws. `thinned` says that some paths stand for others.
    """

    row: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    thinned: bool = False

    def average(self, values: np.ndarray, rows: int) -> np.ndarray:
        """Each row's weighted mean of its paths' values, for each column of weights."""
        with np.errstate(invalid="ignore"):
            weighted = sum_by(self.row, self.weights * values, rows)
            return weighted / sum_by(self.row, self.weights, rows)


@dataclass(frozen=True, eq=False)
class Walk:
    """A sum over the nodes of `conditionals`, which follows about `most` paths of each row at most.

    `allowed` limits some nodes to some edges. The codes of the nodes in `keep` are still there at
    the end; paths that differ in nothing that is read later are merged.
    """

    tree: Tree
    conditionals: Mapping[int, Conditional]
    allowed: Mapping[int, Sequence[int]]
    keep: Collection[int]
    most: int
    n_draws: int = 0
    seed: int = 0

    def run(self, known: np.ndarray, rng: np.random.Generator) -> Paths:
        """The paths for rows of codes, with a column per node. A negative code is left open."""
        last_read = {
            read: j
            for j, conditional in sorted(self.conditionals.items())
            for read in (j, *conditional.table.parents, *self.tree.gate_nodes(j))
        }
        paths = Paths(np.arange(len(known)), known, np.ones((len(known), 1 + self.n_draws)))
        for j in sorted(self.conditionals):
            paths = self._step(_thin(paths, self.most, [self.seed, j]), j, rng)
            spent = [i for i, last in last_read.items() if last == j and i not in self.keep]
            if spent:
                paths = _merge(paths, spent)
        return paths

    def _step(self, paths: Paths, node: int, rng: np.random.Generator) -> Paths:
        conditional, code = self.conditionals[node], paths.codes[:, node]
        edges = len(self.tree.nodes[node].labels)
        met = self.tree.applies(node, paths.codes)
        # A row's only path needs no weight for an edge that is known: the factor would cancel.
        weighed = met & ((code < 0) | (np.bincount(paths.row)[paths.row] > 1))
        # The last edge is the way round the node.
        chances = np.ones((len(code), edges + 1))
        if weighed.any():
            chances[weighed, :edges] = conditional.mean(paths.codes[weighed])
        taken = (code[:, None] == np.arange(edges + 1)) | (code < 0)[:, None]
        taken &= np.column_stack([met] * edges + [~met]) & (chances > 0)
        if node in self.allowed:
            taken &= np.isin(np.arange(edges + 1), self.allowed[node])
        parent, edge = np.nonzero(taken)
        codes = paths.codes[parent]
        codes[:, node] = np.where(edge == edges, SKIPPED, edge)
        weights = paths.weights[parent] * chances[parent, edge, None]
        # The working model's draws are costly, and at a known edge they hardly move the sum.
        unsure = (weighed & ((code < 0) | (conditional.estimates is not None)))[parent]
        if self.n_draws and unsure.any():
            sources, source = np.unique(parent[unsure], return_inverse=True)
            drawn = conditional.draws(paths.codes[sources], self.n_draws, rng)[
                source, :, edge[unsure]
            ]
            weights[unsure, 1:] = paths.weights[parent[unsure], 1:] * drawn
        row = paths.row[parent]
        # Rescaled at each step, so that a long path's weight can't underflow.
        weights /= np.bincount(row, weights[:, 0])[row, None]
        return Paths(row, codes, weights, paths.thinned)


def _merge(paths: Paths, spent: Sequence[int]) -> Paths:
    codes = paths.codes.copy()
    codes[:, spent] = SKIPPED
    example, group = distinct(np.column_stack([paths.row, distinct(codes)[1]]))
    return Paths(paths.row[example], codes[example], sum_by(group, paths.weights), paths.thinned)


def _thin(paths: Paths, most: int, seed: Sequence[int]) -> Paths:
    """Where a row has too many paths, keep its heavy ones and a stratified sample of the rest."""
    chance = paths.weights[:, 0] * most
    light = (np.bincount(paths.row)[paths.row] > most) & (chance < 1)
    if not light.any():
        return paths
    # Each row's light paths lie end to end on a line, with one point in each unit of length. Whole
    # numbers add up exactly, so a row's sample doesn't depend on the rows beside it.
    unit = 2**32
    length = np.ceil(chance * unit).astype(np.int64) * light
    start = np.cumsum(length) - length
    start -= start[np.searchsorted(paths.row, paths.row)]
    # The points are independent: evenly spaced ones would fall in step with the edges.
    offset = np.random.default_rng(seed).integers(unit, size=most + 2)

    def points_before(place: np.ndarray) -> np.ndarray:
        return place // unit + (offset[place // unit] < place % unit)

    hits = points_before(start + length) - points_before(start)
    factor = np.divide(hits * unit, length, out=1.0 * ~light, where=length > 0)
    kept = factor > 0
    weights = paths.weights[kept] * factor[kept, None]
    return Paths(paths.row[kept], paths.codes[kept], weights, thinned=True)
