"""The steps of a sweep, and how each fills in a column from a given model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.tree import SKIPPED, UNKNOWN, matches
from cegformula.incomplete import blocks
from cegformula.incomplete.clusters import Effects, Property, SliceEffects, marginal
from cegformula.incomplete.conditionals import Chances
from cegformula.incomplete.noise import Noise, dealt
from cegformula.incomplete.rows import Columns, Rows, Step, Units
from cegformula.incomplete.shifts import Shift

# One draw of every step's model.
Models = Mapping[Step, Chances]


@dataclass(frozen=True, eq=False)
class Filler:
    """Fills in some units. `possible` picks the rows of codes that the prior allows."""

    columns: Columns
    units: Units
    possible: Callable[[np.ndarray], np.ndarray] | None

    @cached_property
    def steps(self) -> dict[Step, np.ndarray]:
        return blocks.steps(self.columns, self.units)

    @cached_property
    def needs_one_sweep(self) -> bool:
        """Whether no model learns from a drawn value, or reads one that is drawn after it."""
        lacking = self.units.lacking
        for step, asked in self.steps.items():
            read = [column for column in self._order if column not in step.ignored]
            later = [c for c in read if self._order.index(c) > self._order.index(step.column)]
            learns_drawn = lacking[self.donors(step)][:, [*read, step.column]].any()
            if learns_drawn or lacking[asked][:, later].any():
                return False
        return True

    def donors(self, step: Step) -> np.ndarray:
        """The units that a step's model learns from: those that record its column.

        Whether they do may depend on what a block's model ignores, so that one learns from the
        filled gaps too.
        """
        if len(step.ignored) == len(self.columns.followers[step.column]):
            return ~self.units.lacking[:, step.column]
        return ~self.steps.get(step, np.zeros(len(self.units.people), dtype=bool))

    def sweep(
        self, rows: Rows, model: Callable[[Step, Rows], Chances], last: Models, noise: Noise | None
    ) -> tuple[Rows, Models, list[np.ndarray]]:
        """Every step in turn: the rows, the models given their clusters, and what is watched.

        `model` draws a step's, given the rows so far. Clusters vary as much as in the `last` ones.
        """
        models, watched = dict(last), []
        for step in self.steps:
            asked, others = self.parted(rows, step)
            models[step] = self._within_clusters(step, model(step, rows), others, models, noise)
            asked, totals = self.filled(asked, step, models[step], noise)
            rows = Rows.stacked([others, asked])
            watched.append(totals)
        return rows, models, watched

    def swept(self, rows: Rows, models: Models, noise: Noise | None) -> Rows:
        """Under models that stay as they are."""
        for step in self.steps:
            asked, others = self.parted(rows, step)
            rows = Rows.stacked([others, self.filled(asked, step, models[step], noise)[0]])
        return rows

    def parted(self, rows: Rows, step: Step) -> tuple[Rows, Rows]:
        """The rows that a step fills in, and the others."""
        return rows.parted(self.steps[step][rows.unit])

    def filled(
        self, asked: Rows, step: Step, model: Chances, noise: Noise | None
    ) -> tuple[Rows, np.ndarray]:
        """Rows with a column drawn afresh, and the totals that are watched for convergence."""
        for column in step.ignored:
            asked.values[self.units.lacking[asked.unit, column], column] = UNKNOWN
        asked = asked.merged()
        chances = self._chances(asked, step.column, model)
        # How sure the draws are shows whether the associations are still growing.
        watched = asked.people @ np.column_stack([chances, (chances**2).sum(axis=1)])
        return self._dealt(asked, step.column, chances, noise), watched

    def shifted(
        self, rows: Rows, models: Models, shifts: Sequence[Shift], noise: Noise | None
    ) -> Rows:
        """MAR fillings, with as few values changed as will give them the shifted odds.

        So a small shift makes a small change, and a grid of shifts is smooth. What followed from
        a changed value is drawn again.
        """
        stale: set[int] = set()
        moved = rows.take(np.arange(0))
        for step in self.steps:
            column = step.column
            if column in stale:
                asked, others = self.parted(moved, step)
                if len(asked):
                    asked = self._redrawn(asked, column, models[step], noise and Noise(noise.rng))
                moved = Rows.stacked([others, asked])
            if own := [shift for shift in shifts if shift.node == column]:
                (still, rows), (again, moved) = self.parted(rows, step), self.parted(moved, step)
                moves = self._moves(Rows.stacked([still, again]), column, models[step], own)
                still, again = self._unmoved_and_moved(still, again, column, moves, noise)
                rows, moved = Rows.stacked([rows, still]), Rows.stacked([moved, again.merged()])
                stale.update(set(step.ignored) - {column})
        return Rows.stacked([rows, moved])

    def _unmoved_and_moved(
        self, unmoved: Rows, moved: Rows, column: int, moves: np.ndarray, noise: Noise | None
    ) -> tuple[Rows, Rows]:
        """The two kinds of rows, after dealing one more column. A row that has moved stays so."""
        rows = Rows.stacked([unmoved, moved])
        # A spare column carries the level that a row must keep to count as unmoved.
        before = np.append(unmoved.values[:, column], np.full(len(moved), UNKNOWN))
        rows = replace(rows, values=np.insert(rows.values, rows.values.shape[1], before, 1))
        rows = self._dealt(rows, column, moves, noise)
        stays = rows.values[:, column] == rows.values[:, -1]
        return replace(rows, values=rows.values[:, :-1]).parted(stays)

    @cached_property
    def _order(self) -> list[int]:
        return list(dict.fromkeys(step.column for step in self.steps))

    def _within_clusters(
        self, step: Step, model: Chances, others: Rows, known: Models, noise: Noise | None
    ) -> Chances:
        """A model given what each cluster records. `known` has the latest of each step's."""
        columns, units, column, model = self.columns, self.units, step.column, marginal(model)
        if units.cluster is None or noise is None or columns.levels[column] == 1:
            return model
        if column >= columns.nodes and column not in columns.properties:
            node = columns.node(column)
            bins = known.get(Step(node, tuple(sorted({node, *step.ignored}))))
            return (
                SliceEffects(model, bins, node)
                if isinstance(bins, Effects) and bins.ordered
                else model
            )
        recorded = ~units.lacking[others.unit, column] & (others.values[:, column] >= 0)
        donors = others.take(np.flatnonzero(recorded))
        if column in columns.properties:
            return Property.given(model, column, donors, units, noise)
        ordered = column in columns.binned and columns.tree.nodes[column].ordered
        spread = last.spread if isinstance(last := known.get(step), Effects) else None
        return Effects.given(model, ordered, column, donors, units, noise, spread)

    def _moves(
        self, asked: Rows, column: int, model: Chances, shifts: Sequence[Shift]
    ) -> np.ndarray:
        """Each row's chance of each level, given the level that it drew under MAR."""
        chances = self._chances(
            asked, column, model.model if isinstance(model, Property) else model
        )
        wanted = chances + 1e-200 * (chances > 0)
        for shift in shifts:
            wanted[matches(shift.where, asked.values)] *= shift.factors
        wanted /= np.maximum(wanted.sum(axis=1, keepdims=True), 1e-300)
        if isinstance(model, Property):
            return model.drawn(wanted, self.units.cluster_of(asked))
        now = asked.values[:, [column]] == np.arange(chances.shape[1])
        stays = now * np.minimum(wanted / np.maximum(chances, 1e-300), 1)
        gains = np.maximum(wanted - chances, 0) + 1e-30 * wanted
        gains /= np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
        return stays + (1 - stays.sum(axis=1, keepdims=True)) * gains

    def _redrawn(self, asked: Rows, column: int, model: Chances, noise: Noise | None) -> Rows:
        return self._dealt(asked, column, self._chances(asked, column, model), noise).merged()

    def _dealt(self, asked: Rows, column: int, chances: np.ndarray, noise: Noise | None) -> Rows:
        met = chances.sum(axis=1) > 0
        if met.all():
            return dealt(asked, column, chances, self.units.people, noise)
        asked, skipped = asked.parted(met)
        skipped.values[:, column] = SKIPPED
        return Rows.stacked([skipped, dealt(asked, column, chances[met], self.units.people, noise)])

    def _chances(self, asked: Rows, column: int, model: Chances) -> np.ndarray:
        """A row that goes round the column has none."""
        chances = model(asked, self.units)
        if column < self.columns.nodes and (self.possible or self._answered[column]):
            allowed = [self._allows(asked, column, level) for level in range(chances.shape[1])]
            left = (chances + 1e-300) * np.column_stack(allowed)
            some = left.any(axis=1)
            chances[some] = left[some] / left[some].sum(axis=1, keepdims=True)
        return chances * self.columns.applies(column, asked.values)[:, None]

    @cached_property
    def _answered(self) -> dict[int, list[int]]:
        """For each column, the questions that it gates and that some unit answered without it."""
        tree, units = self.columns.tree, self.units
        return {
            column: [
                j
                for j in range(self.columns.nodes)
                if column in tree.gate_nodes(j)
                and (units.lacking[:, column] & (units.values[:, j] >= 0)).any()
            ]
            for column in self._order
        }

    def _allows(self, asked: Rows, column: int, level: int) -> np.ndarray:
        codes = asked.values[:, : self.columns.nodes].copy()
        codes[:, column] = level
        allowed = np.ones(len(codes), dtype=bool) if not self.possible else self.possible(codes)
        for j in self._answered[column]:
            # A recorded answer shows that its question was asked.
            allowed &= self.columns.tree.applies(j, codes) | (codes[:, j] < 0)
        return allowed
