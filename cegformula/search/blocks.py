"""A node's search as plain partition problems, each free of labels and of row order.

An item is a column of numbers that add up within a stage: a count for each edge, their total,
whatever else the score reads, and last the marks of the `apart` rules.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cegformula.core.arrays import distinct, members, renumbered, sum_by
from cegformula.core.counts import Situations
from cegformula.core.rules import Constraints
from cegformula.core.scores import log_rising, parameter_cost, x_log_x
from cegformula.core.staging import by_first_appearance

# A gain below this is rounding error.
TOLERANCE = 1e-7
_LIGHTEST = 1e-305


@dataclass(frozen=True, eq=False)
class Objective:
    """A `score` of stages from their sums, plus the log prior odds that the rules give them.

    Sums have the items' numbers along the first axis, and an empty stage scores 0. `cost` is a
    stage's price where the score is the counts' log-likelihood less that, and else None.
    """

    edges: int
    score: Callable[[np.ndarray], np.ndarray]
    constraints: Constraints | None = None
    cost: float | None = None

    @classmethod
    def of(
        cls,
        edges: int,
        score: Callable[[np.ndarray], np.ndarray],
        limits: Constraints,
        cost: float | None = None,
    ) -> Objective:
        return cls(edges, score, limits if len(limits.log_odds) else None, cost)

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        if self.constraints is None:
            return self.score(sums)
        return self.score(sums) + self.constraints.penalty(np.moveaxis(self.marks(sums), 0, -1))

    def marks(self, sums: np.ndarray) -> np.ndarray:
        return sums[-2 * len(self.constraints.log_odds) :] if self.constraints else sums[:0]

    def sides(self, items: np.ndarray) -> np.ndarray:
        """Number the items so that no `apart` rule divides those with the same number."""
        return distinct((self.marks(items) > 0).T.astype(np.int8))[1]

    def total(self, items: np.ndarray, stage: np.ndarray) -> float:
        return float(self(stage_sums(items, stage)).sum())


@dataclass(frozen=True, eq=False)
class Block:
    """Situations that may share stages. `item` has the column of `items` that holds each one."""

    situations: np.ndarray
    item: np.ndarray
    items: np.ndarray
    objective: Objective

    def __len__(self) -> int:
        return self.items.shape[1]


def blocks(
    counts: np.ndarray, prior: np.ndarray, limits: Constraints | None, score: str, nobs: float
) -> list[Block]:
    """The independent parts of one node's search."""
    if not len(counts):
        return []
    limits = limits or Constraints.free(len(counts))
    return [
        _block(own, counts[own], prior[own], limits, score, nobs) for own in members(limits.block)
    ]


def node_blocks(
    table: Situations, prior: np.ndarray, limits: Constraints | None, score: str, nobs: float
) -> list[Block]:
    """`blocks` for a node's situations, whatever its outcome."""
    if (timed := table.timed) is None or not len(table):
        return blocks(table.counts, prior, limits, score, nobs)
    # The edges that place a censored outcome's situations are an event in each interval, or none.
    events = np.hsplit(timed.sums, 2)[0]
    edges = np.column_stack([events, np.maximum(table.n - events.sum(axis=1), 0), table.n])
    limits = limits or Constraints.free(len(table))
    columns = np.column_stack([edges, timed.sums, limits.marks])
    cost = None if score == "bayes" else parameter_cost(score, nobs)
    read = slice(edges.shape[1], edges.shape[1] + timed.sums.shape[1])
    objective = Objective.of(
        edges.shape[1] - 1, lambda sums: timed.score(np.moveaxis(sums[read], 0, -1), cost), limits
    )
    return [_sorted(own, columns[own], limits, objective) for own in members(limits.block)]


def _sorted(
    own: np.ndarray, columns: np.ndarray, limits: Constraints, objective: Objective
) -> Block:
    """The block of some situations, given a row of an item's numbers for each."""
    unit = renumbered(limits.unit[own])
    items = sum_by(unit, columns).T
    order = np.lexsort(items[::-1])
    return Block(own, np.argsort(order)[unit], np.ascontiguousarray(items[:, order]), objective)


def _block(
    own: np.ndarray,
    counts: np.ndarray,
    prior: np.ndarray,
    limits: Constraints,
    score: str,
    nobs: float,
) -> Block:
    edges = np.flatnonzero(prior[0] > 0)
    edges = edges[_edge_order(counts[:, edges], prior[:, edges])]
    parts = [counts[:, edges], prior[:, edges]] if score == "bayes" else [counts[:, edges]]
    columns = [column for part in parts for column in (part, part.sum(axis=1))]
    cost = None if score == "bayes" else parameter_cost(score, nobs) * (len(edges) - 1)
    objective = Objective.of(len(edges), partial(_score, len(edges) + 1, cost), limits, cost)
    return _sorted(own, np.column_stack([*columns, limits.marks[own]]), limits, objective)


def _score(width: int, cost: float | None, sums: np.ndarray) -> np.ndarray:
    """`stage_scores`, from counts and then prior weights that each end in their total."""
    counts = sums[:width]
    if cost is None:
        terms = log_rising(np.maximum(sums[width : 2 * width], _LIGHTEST), counts)
        return terms[:-1].sum(axis=0) - terms[-1]
    terms = x_log_x(counts)
    return terms[:-1].sum(axis=0) - terms[-1] - cost * (counts[-1] > 0)


def _edge_order(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Rank the edges by their numbers alone, so that renaming them changes no tie."""
    return np.lexsort([prior.sum(axis=0), counts.sum(axis=1) @ counts, *_moments(counts)])


def _moments(counts: np.ndarray) -> list[np.ndarray]:
    return [(counts**power).sum(axis=0) for power in (3, 2, 1)]


def stage_sums(items: np.ndarray, stage: np.ndarray) -> np.ndarray:
    """A column of sums for each stage."""
    return np.array([np.bincount(stage, row) for row in items])


def largest(values: np.ndarray, most: int) -> np.ndarray:
    """Where the largest finite values are, the first among equals."""
    floor = np.partition(values, -most)[-most] if len(values) > most else -np.inf
    found = np.flatnonzero((values >= floor) & (values > -np.inf))
    return found[np.argsort(-values[found], kind="stable")[:most]]


def assemble(parts: list[Block], stagings: list[np.ndarray]) -> np.ndarray:
    """Each situation's stage, from a stage for each item of each block."""
    stage = np.zeros(sum(len(block.situations) for block in parts), dtype=np.intp)
    used = 0
    for block, own in zip(parts, stagings, strict=True):
        stage[block.situations] = used + own[block.item]
        used += own.max() + 1
    return by_first_appearance(stage)
