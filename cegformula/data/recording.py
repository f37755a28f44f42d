"""From rows to records: the one place where cells are split for a design or an outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.censoring import Censored
from cegformula.core.counts import Cells
from cegformula.core.design import Counts, Design
from cegformula.core.outcome import Level
from cegformula.core.panel import Panel, Waves
from cegformula.core.records import Records
from cegformula.core.survey import Survey
from cegformula.core.tree import OBSERVED, UNKNOWN, Tree
from cegformula.data.sampling import Sampling


@dataclass(frozen=True, eq=False)
class Persons:
    """Row i is wave `wave[i]` of person `person[i]`. The other arrays have an entry a person."""

    person: np.ndarray
    wave: np.ndarray
    waves: Waves
    people: np.ndarray | None
    sampling: Sampling


@dataclass(frozen=True, eq=False)
class Recorder:
    """Arrays have an entry for each row, or for each group of rows that an engine counted.

    A row whose `cell` is negative is in no record. Without `people`, each row is one person.
    """

    tree: Tree
    counted: Cells
    cell: np.ndarray
    people: np.ndarray | None
    sampling: Sampling | None
    outcome: Censored | None = None
    persons: Persons | None = None

    def cells(self) -> Cells:
        """The counted cells, with the records that their design and their outcome need."""
        if self.persons is None and not self._keys:
            return self.counted
        records = self.records()[0]
        mass = np.bincount(records.cell, records.design.mass, len(self.counted.weights))
        return replace(self.counted, weights=mass, parts=records)

    def records(self, columns: Sequence[np.ndarray] = ()) -> tuple[Records, np.ndarray]:
        """The records, split further by some columns of codes, and one row of each."""
        if self.persons is not None:
            return self._histories(self.persons, columns)
        example, record = distinct(np.array([self.cell, *columns, *self._keys]).T)
        people = np.bincount(record, self.people, len(example)).astype(float)
        kept = np.flatnonzero((self.cell[example] >= 0) & (people > 0))
        design = self._design(record, kept, example[kept], people[kept])
        outcome = (self.outcome or Level()).take(example[kept])
        return Records(self.cell[example[kept]], design, outcome), example[kept]

    def _histories(
        self, persons: Persons, columns: Sequence[np.ndarray]
    ) -> tuple[Records, np.ndarray]:
        """People who are alike at every wave share a history, which has a record for each wave."""
        row = np.full((persons.person[-1] + 1, len(persons.waves.labels)), -1)
        counted = np.flatnonzero(self.cell >= 0)
        row[persons.person[counted], persons.wave[counted]] = counted
        kind = np.append(distinct(np.array([self.cell, *columns]).T)[1], -1)
        history = np.where((row < 0).all(axis=1), -1, distinct(kind[row])[1])
        whole, first = Recorder(
            self.tree, self.counted, history, persons.people, persons.sampling
        ).records()
        assert isinstance(whole.design, Survey)
        person, wave = np.nonzero(row[first] >= 0)
        rows = row[first[person], wave]
        design = Panel(whole.design, person, wave, persons.waves)
        return Records(self.cell[rows], design, Level()), rows

    @cached_property
    def _keys(self) -> list[np.ndarray]:
        """What the people of one record share, besides their cell."""
        keys = [] if self.outcome is None else [self.outcome.step]
        if (sampling := self.sampling) is None:
            return keys
        keys.append(sampling.stratum if self._cluster is None else self._cluster)
        if sampling.weights is not None and self._is_incomplete():
            keys.append(sampling.weights.grade)
        return keys

    def _is_incomplete(self) -> bool:
        """Whether imputation may split records, and learn from the weights of the others."""
        misses = [j for j, node in enumerate(self.tree.nodes) if node.kind == "miss"]
        codes = self.counted.codes
        return bool((codes == UNKNOWN).any() or (codes[:, misses] > OBSERVED).any())

    def _design(
        self, record: np.ndarray, kept: np.ndarray, row: np.ndarray, people: np.ndarray
    ) -> Design:
        """`record` is each row's, and `row` and `people` are those of the records in `kept`."""
        if (sampling := self.sampling) is None:
            return Counts(people)
        mass, squares, unit = people, people, None
        if (weights := sampling.weights) is not None:
            order = self._lightest_first
            record = record[order]
            mass = np.bincount(record, weights.mass[order])[kept]
            scale = people.sum() / mass.sum()
            unit = float(weights.heaviest / scale)
            mass, squares = (
                mass * scale,
                np.bincount(record, weights.squares[order])[kept] * scale**2,
            )
        cluster = None if self._cluster is None else self._cluster[row]
        stratum = sampling.stratum[row].astype(np.intp)
        return Survey(people, mass, squares, stratum, cluster, sampling.drawn, sampling.names, unit)

    @cached_property
    def _lightest_first(self) -> np.ndarray:
        """Added in this order, the weights give the same digits however the rows came."""
        assert self.sampling is not None and self.sampling.weights is not None
        return np.argsort(self.sampling.weights.mass)

    @cached_property
    def _cluster(self) -> np.ndarray | None:
        """The clusters, numbered by what they hold, so that no number tells of an identifier."""
        if self.sampling is None or (cluster := self.sampling.cluster) is None:
            return None
        people = (self.cell >= 0) * (1.0 if self.people is None else self.people)
        # Any scrambling will do that gives unlike cells unlike whole numbers to add up.
        scrambled = (np.arange(1, self.cell.max() + 2) ** 3 % 1_000_003) + 1.0
        contents = [np.bincount(cluster, people * scrambled[np.maximum(self.cell, 0)])]
        if (weights := self.sampling.weights) is not None:
            contents.insert(0, np.bincount(cluster, weights.mass).astype(np.float32))
        number = np.empty(len(contents[0]), dtype=np.intp)
        number[np.lexsort(contents)] = np.arange(len(number)) - np.count_nonzero(contents[-1] == 0)
        return number[cluster]
