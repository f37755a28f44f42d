"""Every way to fill in each distinct row: for bounds, and for the exact likelihood of a staging."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, lookup, ranges, tabulate
from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.priors import Prior
from cegformula.core.tree import OBSERVED, SKIPPED, UNKNOWN, Tree
from cegformula.errors import LimitError, listing

# Completions beyond the one that every row has, times the nodes that have a choice of edges.
MOST_STEPS = 2_000_000
# A completion that is all but impossible still keeps its place in the table.
_LIGHTEST = 1e-12


@dataclass(frozen=True, eq=False)
class Completions:
    """Completion i fills in row `source[i]` as `paths[path[i]]`. They are sorted by source."""

    paths: np.ndarray
    path: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, source: np.ndarray) -> Completions:
        example, path = distinct(codes)
        return cls(np.asfortranarray(codes[example]), path, source)

    @cached_property
    def ways(self) -> np.ndarray:
        """The number of completions of each row."""
        return np.bincount(self.source)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.ways) - self.ways

    def shares(self, log_chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each completion's chance given its row, and each row's log chance, from the paths'."""
        logs = log_chances[self.path]
        top = np.maximum.reduceat(logs, self.starts)
        chances = np.exp(logs - np.repeat(top, self.ways, axis=0))
        totals = np.add.reduceat(chances, self.starts)
        return chances / np.repeat(totals, self.ways, axis=0), top + np.log(totals)

    def expected(self, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The expected weight of each path, given the weight of each row."""
        return np.bincount(self.path, shares * weights[self.source], len(self.paths))

    def spread(self, weights: np.ndarray) -> np.ndarray:
        """The weight of each path, when each row's is shared evenly among its completions."""
        return self.expected(1 / self.ways[self.source], weights)

    def cells(self, path_weights: np.ndarray) -> Cells:
        return Cells(self.paths, np.maximum(path_weights, _LIGHTEST))

    def possible_under(self, tree: Tree, prior: Prior) -> Completions:
        """Without the paths that the prior rules out, for the rows that have any other."""
        if not prior.lists_paths:
            return self
        keep = _where_some(possible(tree, prior, self.paths)[self.path], self.source)
        return Completions.of(self.paths[self.path[keep]], self.source[keep])


def complete(tree: Tree, codes: np.ndarray) -> Completions:
    """Every way to give each UNKNOWN code an edge, or to skip it where its gate then fails."""
    _check_size(tree, codes)
    source = np.arange(len(codes))
    for j, node in enumerate(tree.nodes):
        if node.gate is not None:
            # A recorded answer shows that its question was asked.
            keep = _where_some(tree.applies(j, codes) | (codes[:, j] < 0), source)
            codes, source = codes[keep], source[keep]
            codes[~tree.applies(j, codes), j] = SKIPPED
        unknown = codes[:, j] == UNKNOWN
        if unknown.any():
            ways = np.where(unknown, len(node.labels), 1)
            edge = ranges(0, ways)
            codes, source = np.repeat(codes, ways, axis=0), np.repeat(source, ways)
            codes[:, j] = np.where(codes[:, j] == UNKNOWN, edge, codes[:, j])
    return Completions.of(codes, source)


def _where_some(wanted: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The wanted completions, and all those of a row that has no wanted one."""
    return wanted | (np.bincount(source, wanted) == 0)[source]


def steps(tree: Tree, codes: np.ndarray) -> float:
    """The work in listing the completions of some rows, to set against MOST_STEPS."""
    edges = np.array([len(node.labels) for node in tree.nodes], dtype=float)
    extra = np.expm1(np.minimum((codes == UNKNOWN) @ np.log(edges), 600)).sum()
    return extra * ((edges > 1) & (codes != SKIPPED).any(axis=0)).sum()


def _check_size(tree: Tree, codes: np.ndarray) -> None:
    if steps(tree, codes) > MOST_STEPS:
        gaps = (codes == UNKNOWN).sum(axis=0)
        worst = [tree.names[j] for j in np.argsort(-gaps, kind="stable") if gaps[j]]
        raise LimitError(
            f"This lists every way to fill in {listing(worst, 5)}, and there are too many. Use "
            "fewer incomplete variables, or merge their levels."
        )


def tallies(table: Situations, tables: Sequence[Cells]) -> np.ndarray:
    """A node's counts in each of some tables, with shape (tables, situations, edges)."""
    codes = np.concatenate([cells.codes[:, [*table.parents, table.node]] for cells in tables])
    own = np.repeat(np.arange(len(tables)), [len(cells.weights) for cells in tables])
    situation, edge = lookup(table.codes, codes[:, :-1]), codes[:, -1]
    met = (situation >= 0) & (edge >= 0)
    weights = np.concatenate([cells.weights for cells in tables])
    shape = len(tables), *table.counts.shape
    return tabulate(weights[met], own[met], situation[met], edge[met], shape=shape)


def last_known(codes: np.ndarray) -> np.ndarray:
    """The last node at which each row takes a known edge, or -1."""
    return ((codes >= 0) * np.arange(1, codes.shape[1] + 1, dtype=np.int16)).max(axis=1) - 1


def ended(codes: np.ndarray, last: np.ndarray, reach: int = -1) -> np.ndarray:
    """Rows of codes without the nodes after both their own `last` and `reach`."""
    return np.where(np.arange(codes.shape[1]) > np.maximum(last, reach)[:, None], SKIPPED, codes)


def truncated(cells: Cells) -> Cells:
    """Each path ended at its last known edge: what follows sums to one."""
    return cells.regrouped(ended(cells.codes, last_known(cells.codes)))


def settled(tree: Tree, cells: Cells) -> Cells:
    """With the only edge that an unknown value can have, wherever the way to it is known."""
    is_sure = (cells.codes == UNKNOWN) & ~_unknown_so_far(tree, cells.codes)
    return cells.regrouped(np.where(is_sure, 0, cells.codes)) if is_sure.any() else cells


def uncertain_steps(tree: Tree, codes: np.ndarray) -> np.ndarray:
    """For each row and node, whether the row may count there, but in no one known place."""
    informative = np.arange(codes.shape[1]) <= last_known(codes)[:, None]
    return _unknown_so_far(tree, codes) & informative & (codes != SKIPPED)


def _unknown_so_far(tree: Tree, codes: np.ndarray) -> np.ndarray:
    branching = np.array([len(node.labels) > 1 for node in tree.nodes])
    return np.logical_or.accumulate((codes == UNKNOWN) & branching, axis=1)


def possible(tree: Tree, prior: Prior, codes: np.ndarray) -> np.ndarray:
    """Which rows of codes the prior allows. One that has an UNKNOWN code may yet be."""
    whole = np.flatnonzero((codes != UNKNOWN).all(axis=1))
    cells = Cells(codes[whole], np.ones(len(whole)))
    allowed = np.ones(len(codes), dtype=bool)
    for node in range(len(tree.nodes)):
        table = situations(tree, cells, node)
        met = table.of_cell >= 0
        weights = prior.weights(tree, table)
        allowed[whole[met]] &= weights[table.of_cell[met], cells.codes[met, node]] > 0
    return allowed


def masks(tree: Tree) -> list[int]:
    """The miss() nodes that hide the values of a later node."""
    valued = {node.variable for node in tree.nodes if node.kind == "value"}
    return [j for j, n in enumerate(tree.nodes) if n.kind == "miss" and n.variable in valued]


def unmasked(tree: Tree, hidden: Sequence[int] | None = None) -> Tree:
    """The tree of the true values: the `hidden` masks, by default all, only have "observed"."""
    hidden = masks(tree) if hidden is None else hidden
    return replace(
        tree,
        nodes=tuple(
            replace(node, labels=node.labels[:1]) if j in hidden else node
            for j, node in enumerate(tree.nodes)
        ),
    )


def unmasked_codes(
    tree: Tree, codes: np.ndarray, hidden: Sequence[int] | None = None
) -> np.ndarray:
    """Rows of codes for the `unmasked` tree: whatever a missing edge went round is UNKNOWN."""
    hidden = masks(tree) if hidden is None else hidden
    codes, changed = codes.copy(order="F"), np.zeros(codes.shape, dtype=bool, order="F")
    for j, node in enumerate(tree.nodes):
        if node.kind == "reason" and tree.miss_node(node.variable) in hidden:
            codes[:, j] = SKIPPED
            continue
        gates = list(tree.gate_nodes(j))
        undecided = (codes[:, gates] == UNKNOWN).any(axis=1)
        applies = tree.applies(j, codes)
        reopened = undecided | (changed[:, gates].any(axis=1) & applies)
        codes[reopened & (codes[:, j] == SKIPPED), j] = UNKNOWN
        codes[~undecided & ~applies, j] = SKIPPED
        changed[:, j] = changed[:, gates].any(axis=1)
        if j in hidden:
            missed = (codes[:, j] > OBSERVED) | (codes[:, j] == UNKNOWN)
            codes[missed, j] = np.where(undecided[missed], UNKNOWN, OBSERVED)
            changed[:, j] |= missed
    return codes


def unmasked_cells(tree: Tree, cells: Cells) -> Cells:
    return cells.regrouped(unmasked_codes(tree, cells.codes))
