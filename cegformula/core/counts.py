"""Count tables: the distinct rows of the data, and the situations that they reach."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cegformula.core import scores
from cegformula.core.arrays import distinct, lookup, sum_by, tabulate
from cegformula.core.outcome import Level, Outcome
from cegformula.core.records import Records
from cegformula.core.timed import Timed
from cegformula.core.tree import UNKNOWN, Tree


@dataclass(frozen=True, eq=False)
class Cells:
    """Distinct rows of codes, with a column per node, and the positive mass of each.

    Their order depends on the codes alone, never on the order of the user's rows. `parts` is
    given where a design or the outcome needs more than each cell's count.
    """

    codes: np.ndarray
    weights: np.ndarray
    parts: Records | None = None

    @cached_property
    def records(self) -> Records:
        return self.parts or Records.plain(np.arange(len(self.weights)), self.weights)

    @cached_property
    def people(self) -> np.ndarray:
        """The rows in each cell."""
        return np.bincount(self.records.cell, self.records.design.people, len(self.weights))

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def has_unknown(self) -> bool:
        return bool((self.codes == UNKNOWN).any())

    @classmethod
    def from_rows(cls, codes: np.ndarray, weights: np.ndarray | None = None) -> Cells:
        example, group = distinct(codes)
        totals = np.bincount(group, weights, len(example)).astype(float)
        return cls(np.asfortranarray(codes[example[totals > 0]]), totals[totals > 0])

    @classmethod
    def of_records(cls, codes: np.ndarray, records: Records) -> Cells:
        """The cells that some records fill, where `records.cell` points to rows of `codes`."""
        used = np.flatnonzero(np.bincount(records.cell, minlength=len(codes)))
        example, group = distinct(codes[used])
        place = np.zeros(len(codes), dtype=np.intp)
        place[used] = group
        records = replace(records, cell=place[records.cell])
        mass = np.bincount(records.cell, records.design.mass, len(example))
        return cls(np.asfortranarray(codes[used[example]]), mass, records)

    def outcome_at(self, node: int) -> Outcome:
        """What it means to take a node's edge. Only the last node's can take time."""
        return self.records.outcome if node == self.codes.shape[1] - 1 else Level()

    def take(self, chosen: np.ndarray) -> Cells:
        """A domain: the cells that a mask picks."""
        records = self.records.among(chosen)
        records = replace(records, cell=(np.cumsum(chosen) - 1)[records.cell])
        return Cells(np.asfortranarray(self.codes[chosen]), self.weights[chosen], records)

    def regrouped(self, codes: np.ndarray) -> Cells:
        """The same people under a new row of codes for each cell. Equal rows are merged."""
        return Cells.of_records(codes, self.records)

    def reordered(self, nodes: Sequence[int]) -> Cells:
        """The same cells, with their columns in another order."""
        return replace(self, codes=np.asfortranarray(self.codes[:, list(nodes)]))


@dataclass(frozen=True, eq=False)
class Finer:
    """The cells split further, by narrow slices of each binned variable's raw values.

    `slices` has a row for each of `records` and a column for each of `variables` (negative
    where it has no value), and `centres[v][s]` is a typical raw value of slice s. It has no
    variables if their raw values could no longer be read.
    """

    variables: tuple[str, ...]
    centres: tuple[np.ndarray, ...]
    slices: np.ndarray
    records: Records

    @classmethod
    def deferred(cls, count: Callable[[], Finer]) -> Finer:
        """One whose fields are counted when first read, since that costs more than the cells."""
        finer = object.__new__(cls)
        vars(finer).update(_count=count)
        return finer

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dataclass_fields__:
            raise AttributeError(name)
        vars(self).update(vars(self._count()), _count=None)
        return vars(self)[name]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Finer, (self.variables, self.centres, self.slices, self.records)


@dataclass(frozen=True, eq=False)
class Situations:
    """The reached situations of one node, told apart by the codes of `parents`.

    `codes` has a row per situation and a column per parent, and `counts` a column per edge.
    `of_cell` is each cell's situation, or -1 where the cell takes no known edge of the node.
    `timed` is there for a censored outcome, whose counts are only of the events that were seen.
    """

    node: int
    parents: tuple[int, ...]
    codes: np.ndarray
    counts: np.ndarray
    of_cell: np.ndarray
    timed: Timed | None = None

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def n(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def sums(self) -> np.ndarray:
        """A row for each situation of what `Outcome.score` reads."""
        return self.counts if self.timed is None else self.timed.sums

    def people(self, cells: Cells) -> np.ndarray:
        """Like `counts`, in rows and not in mass, given the cells that were counted."""
        through = self.of_cell >= 0
        situation, edge = self.of_cell[through], cells.codes[through, self.node]
        return tabulate(cells.people[through], situation, edge, shape=self.counts.shape)

    def score(
        self, stage: np.ndarray, prior: np.ndarray, kind: str = "bayes", nobs: float = 1
    ) -> float:
        """The score of a staging in nats, of the `kind` that `fit` names. Higher is better."""
        if self.timed is None:
            sums = sum_by(stage, self.counts), sum_by(stage, prior)
            return float(scores.stage_scores(kind, *sums, nobs).sum())
        cost = None if kind == "bayes" else scores.parameter_cost(kind, nobs)
        return float(self.timed.score(sum_by(stage, self.timed.sums), cost).sum())

    def likelihood(self, stage: np.ndarray, prior: np.ndarray) -> tuple[float, int]:
        """The maximised log-likelihood of a staging, and its number of parameters."""
        if self.timed is None:
            counts = sum_by(stage, self.counts)
            free = scores.free_parameters(counts, sum_by(stage, prior))
            return float(scores.log_likelihood(counts).sum()), int(free.sum())
        fitted = float(self.timed.score(sum_by(stage, self.timed.sums), 0.0).sum())
        return fitted, round(fitted - self.score(stage, prior, "aic"))

    def known(self) -> Situations:
        """Without the situations whose own path has an UNKNOWN step."""
        keep = (self.codes != UNKNOWN).all(axis=1)
        renumbered = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)[self.of_cell]
        return Situations(self.node, self.parents, self.codes[keep], self.counts[keep], renumbered)

    def within(self, coarser: Situations) -> np.ndarray:
        """The situation that each of these lies in, among the same node's on fewer parents."""
        through = self.of_cell >= 0
        outer = np.zeros(len(self), dtype=np.intp)
        outer[self.of_cell[through]] = coarser.of_cell[through]
        return outer

    def locate(self, codes: np.ndarray) -> np.ndarray:
        """The situation of each row of codes, with a column per node, or -1 if it is unreached."""
        return lookup(self.codes, codes[:, list(self.parents)])


def situations(
    tree: Tree, cells: Cells, node: int, parents: Sequence[int] | None = None
) -> Situations:
    """Count a node's edges in each reached combination of `parents` (default: its whole past)."""
    columns = list(range(node) if parents is None else parents)
    edges = len(tree.nodes[node].labels)
    edge = cells.codes[:, node]
    through = np.flatnonzero(edge >= 0) if edge.min(initial=0) < 0 else slice(None)
    # A column at a time is several times quicker than a row at a time.
    codes = cells.codes.T[columns]
    codes = codes if isinstance(through, slice) else codes.take(through, axis=1)
    example, group = distinct(codes.T)
    counts = tabulate(cells.weights[through], group, edge[through], shape=(len(example), edges))
    of_cell = np.full(len(edge), -1, dtype=np.int32)
    of_cell[through] = group
    timed = None
    if node == tree.outcome and cells.parts and cells.parts.outcome.is_timed:
        timed = Timed(cells.parts, edge, of_cell, counts.shape)
    return Situations(node, tuple(columns), codes.take(example, 1).T, counts, of_cell, timed)
