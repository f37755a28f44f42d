"""The table that the sampler works on: a column for each node, and one for each finer slice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Finer
from cegformula.core.tree import SKIPPED, UNKNOWN, Tree


class Step(NamedTuple):
    """A `column` is drawn given all the columns but those `ignored`, of which it is one."""

    column: int
    ignored: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Columns:
    """The tree's nodes, and then the slices of each node in `binned`, whose `centres` they have.

    `properties` are the columns that are the same throughout a cluster.
    """

    tree: Tree
    binned: tuple[int, ...]
    centres: tuple[np.ndarray, ...]
    properties: frozenset[int] = frozenset()

    @classmethod
    def of(cls, tree: Tree, finer: Finer | None) -> Columns:
        if finer is None:
            return cls(tree, (), ())
        return cls(tree, tuple(map(tree.index, finer.variables)), finer.centres)

    @property
    def nodes(self) -> int:
        return len(self.tree.nodes)

    @cached_property
    def levels(self) -> list[int]:
        return [len(node.labels) for node in self.tree.nodes] + list(map(len, self.centres))

    def node(self, column: int) -> int:
        """The node that a column belongs to."""
        return column if column < self.nodes else self.binned[column - self.nodes]

    def standard_centres(self, column: int) -> np.ndarray:
        """A column's slices as numbers of about unit scale."""
        centres = self.centres[column - self.nodes]
        return (centres - centres.mean()) / (centres.std() or 1)

    @cached_property
    def followers(self) -> list[list[int]]:
        """For each column: itself, its slices, and all that is asked or skipped because of it."""
        found = [{column} for column in range(len(self.levels))]
        for column, j in enumerate(self.binned, self.nodes):
            found[j].add(column)
        for j in reversed(range(self.nodes)):
            for earlier in self.tree.gate_nodes(j):
                found[earlier] |= found[j]
        return [sorted(columns) for columns in found]

    @cached_property
    def skippable(self) -> list[bool]:
        """For each node, whether a path may go round it."""
        found: list[bool] = []
        for j in range(self.nodes):
            found.append(any(found[i] or self.levels[i] > 1 for i in self.tree.gate_nodes(j)))
        return found

    def values(self, codes: np.ndarray, slices: np.ndarray | None) -> np.ndarray:
        """Rows of codes, with their slices. A slice that is not given is UNKNOWN."""
        bins = codes[:, list(self.binned)]
        given = UNKNOWN if slices is None else np.where(slices >= 0, slices, UNKNOWN)
        return np.hstack([codes, np.where(bins >= 0, given, bins)]).astype(np.int16)

    def applies(self, column: int, values: np.ndarray) -> np.ndarray:
        if column < self.nodes:
            return self.tree.applies(column, values)
        return values[:, self.node(column)] != SKIPPED


@dataclass(frozen=True, eq=False)
class Units:
    """People who are alike in all that is known of them. `record` says where they came from.

    `auxiliary` holds numbers that help to predict the `values` that are UNKNOWN. `cluster`
    numbers the clusters from 0, if there are any.
    """

    values: np.ndarray
    people: np.ndarray
    record: np.ndarray
    auxiliary: np.ndarray
    cluster: np.ndarray | None = None

    @cached_property
    def clusters(self) -> int:
        return 0 if self.cluster is None else int(self.cluster.max()) + 1

    def cluster_of(self, rows: Rows) -> np.ndarray:
        assert self.cluster is not None
        return self.cluster[rows.unit]

    @cached_property
    def lacking(self) -> np.ndarray:
        return np.asfortranarray(self.values == UNKNOWN)

    @property
    def rows(self) -> Rows:
        return Rows(self.values, np.arange(len(self.people)), self.people)

    def singly(self, most: int) -> Units:
        """With a unit for each person, where up to `most` people share an incomplete one."""
        whole = self.people == self.people.round()
        parts = np.where(whole & (self.people <= most) & self.lacking.any(axis=1), self.people, 1)
        unit = np.repeat(np.arange(len(parts)), parts.astype(np.intp))
        people = (self.people / parts)[unit]
        cluster = None if self.cluster is None else self.cluster[unit]
        return Units(self.values[unit], people, self.record[unit], self.auxiliary[unit], cluster)


@dataclass(frozen=True, eq=False)
class Rows:
    """Units as they are filled in: `people[i]` of unit `unit[i]` have the `values` of row i."""

    values: np.ndarray
    unit: np.ndarray
    people: np.ndarray

    def __len__(self) -> int:
        return len(self.unit)

    @classmethod
    def stacked(cls, parts: Sequence[Rows]) -> Rows:
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.unit for part in parts]),
            np.concatenate([part.people for part in parts]),
        )

    @classmethod
    def mean(cls, fillings: Sequence[Rows]) -> Rows:
        """The average of several fillings of the same units."""
        total = cls.stacked(fillings).merged()
        return replace(total, people=total.people / len(fillings))

    def take(self, row: np.ndarray, people: np.ndarray | None = None) -> Rows:
        """A copy of some rows, or of `people` of each."""
        people = self.people[row] if people is None else people
        return Rows(self.values.take(row, axis=0), self.unit[row], people)

    def parted(self, chosen: np.ndarray) -> tuple[Rows, Rows]:
        """The rows that a mask picks, and the others."""
        return self.take(np.flatnonzero(chosen)), self.take(np.flatnonzero(~chosen))

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return distinct(np.column_stack([self.unit, self.values]))

    def distance(self, other: Rows) -> float:
        """The people by which two fillings differ."""
        both = Rows.stacked([self, replace(other, people=-other.people)])
        return float(np.abs(both.merged().people).sum())

    def merged(self) -> Rows:
        """With the equal rows of each unit added up."""
        several = np.bincount(self.unit)[self.unit] > 1
        if not several.any():
            return self
        shared, alone = self.parted(several)
        example, group = shared.distinct()
        return Rows.stacked([alone, shared.take(example, np.bincount(group, shared.people))])
