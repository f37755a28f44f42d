"""Long data: a row is one person at one wave, and the people are what was sampled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, sum_by
from cegformula.core.counts import Cells
from cegformula.core.survey import Survey
from cegformula.core.tree import Label


@dataclass(frozen=True)
class Waves:
    """What is known of long data besides its rows.

    Attributes:
        id: The column of the people.
        wave: The column of the waves.
        until: The column of each person's last possible wave, if there is one.
        labels: The waves in order.
        carried: The columns that never change within a person, and so fill their missed waves.
        baseline: The variables that are made of those columns alone.
        scheduled: The variables that are the same for everyone at a wave.
        lags: For each lagged variable, the variable that it repeats and how many waves later.
        node: The node that has an edge for each wave, if the formula has one.
    """

    id: str
    wave: str
    until: str | None
    labels: tuple[Label, ...]
    carried: tuple[str, ...] = ()
    baseline: tuple[str, ...] = ()
    scheduled: tuple[str, ...] = ()
    lags: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    node: str | None = None

    def lags_of(self, variable: str) -> set[str]:
        """The variables that are this one at an earlier wave."""
        return {name for name, (first, _) in self.lags.items() if first == variable}


@dataclass(frozen=True, eq=False)
class Panel:
    """The design of person-waves: each person is a cluster of their waves.

    `persons` has a record for the people who share a whole history, so nothing here tells one of
    them from another. Record i is wave `wave[i]` of the history `person[i]`. A variance is that of
    `persons`, with each history's influences added over its waves. Without weights or further
    clusters, that is the sandwich of Liang and Zeger (1986, Biometrika 73, 13-22) times
    n / (n - 1).
    """

    persons: Survey
    person: np.ndarray
    wave: np.ndarray
    waves: Waves

    is_simple = False

    @cached_property
    def people(self) -> np.ndarray:
        return self.persons.people[self.person]

    @cached_property
    def mass(self) -> np.ndarray:
        return self.persons.mass[self.person]

    @property
    def survey(self) -> Survey | None:
        return self.persons.survey

    @property
    def subject(self) -> str:
        return self.waves.id

    def subjects(self, chosen: np.ndarray) -> float:
        return float(self.persons.people[np.unique(self.person[chosen])].sum())

    def variance(self, influence: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
        example, unit = distinct(np.array([self.person, group]).T)
        totals = np.bincount(unit, influence, len(example))
        return self.persons.take(self.person[example]).variance(totals, group[example], groups)

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        return self.persons.covariance(self._by_person(influence))

    def df(self, group: np.ndarray, groups: int) -> np.ndarray:
        example = distinct(np.array([self.person, group]).T)[0]
        return self.persons.take(self.person[example]).df(group[example], groups)

    def effective_df(self, weight: np.ndarray) -> np.ndarray:
        return self.persons.effective_df(self._by_person(weight))

    def take(self, record: np.ndarray, people: np.ndarray | None = None) -> Panel:
        assert people is None, "one wave can't be split apart from the rest of its history"
        return replace(self, person=self.person[record], wave=self.wave[record])

    @cached_property
    def flat(self) -> Survey:
        """The records as a survey. It knows of the clusters of `persons`, but not of the people."""
        return self.persons.take(self.person)

    def grid(self) -> np.ndarray:
        """The record of each history at each wave, or -1 where it has none."""
        grid = np.full((len(self.persons.people), len(self.waves.labels)), -1)
        grid[self.person, self.wave] = np.arange(len(self.person))
        return grid

    def _by_person(self, values: np.ndarray) -> np.ndarray:
        return sum_by(self.person, values, len(self.persons.people))


def panel_of(cells: Cells) -> Panel | None:
    """The cells' design, if they are person-waves."""
    design = cells.records.design
    return design if isinstance(design, Panel) else None
