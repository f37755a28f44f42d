"""Aalen and Johansen's cumulative incidence, for many groups at once, with its influences.

With Y(s) at risk at time s, d(s) of them leaving by an event of any kind and d1(s) by the kind
that is asked for,

    S(t) = prod over s <= t of (1 - d(s) / Y(s)),   F(t) = sum over s <= t of S(s-) d1(s) / Y(s).

With one kind of event F is one minus Kaplan and Meier's estimate. Someone who is censored at s is
still at risk at s. The influences are the derivatives of F in each record's mass, so that their
sum of squares is the infinitesimal jackknife's variance, which for one kind is Greenwood's.

References:
    Aalen and Johansen (1978). An empirical transition matrix for non-homogeneous Markov chains
    based on censored observations. Scandinavian Journal of Statistics 5(3), 141-150.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct


class LifeTable:
    """A row for each group and each step of time at which some of its records leave.

    The arguments have an entry for each record. Those who are not `ended` are censored.
    """

    def __init__(
        self, step: np.ndarray, ended: np.ndarray, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> None:
        example, self.row = distinct(np.array([group, step]).T)
        self.group, self.step = group[example], step[example]
        self._ended, self._mass = ended, mass
        self._start = np.searchsorted(self.group, np.arange(groups + 1))
        self._first, self._last = self._start[self.group], self._start[self.group + 1] - 1
        leaving = self._tally(mass)
        gone = self._running(leaving)
        self.at_risk = gone[self._last] - gone + leaving
        self._ends = self._tally(mass * ended)
        censored = self._tally(mass * ~ended)
        final = self._last == np.arange(len(example))
        self._staying = censored + np.where(final, 0.0, np.roll(self.at_risk, -1))
        # A group's last row may take everyone, and no later row needs its logarithm.
        logs = np.log(np.where(final, 1.0, self._staying / self.at_risk))
        self._weight = np.exp(self._running(logs) - logs) / self.at_risk
        self._open = np.full(groups, -1)
        self._open[self.group[final]] = np.where(censored > 0, self.step, np.iinfo(np.int32).max)[
            final
        ]

    def reaches(self, step: int) -> np.ndarray:
        """Whether each group's curve is known at a step: it is followed so far, or all ended."""
        return self._open >= step

    def size(self, step: int) -> np.ndarray:
        """The mass that, were none censored, would say as much of each group at a step: Y / S.

        It stands in where a risk of 0 or 1 has no variance (Peto and others 1977, British Journal
        of Cancer 35, 1-39).
        """
        before = self.rows_at(step - 1)
        row = np.minimum(np.where(before < 0, self._start[:-1], before + 1), self._start[1:] - 1)
        return np.where(np.diff(self._start) > 0, 1 / np.append(self._weight, 1)[row], 0)

    def incidence(self, event: np.ndarray) -> Incidence:
        """The curves of the records that end in an `event`."""
        return Incidence(self, event & self._ended)

    @cached_property
    def total(self) -> np.ndarray:
        """The mass of each group."""
        return np.bincount(self.group[self.row], self._mass, len(self._open))

    def pseudo(self, event: np.ndarray, step: int) -> np.ndarray:
        """Each record's pseudo-observation of an event by a step: F + n dF/dm."""
        risk, influence = self.incidence(event).at(step)
        group = self.group[self.row]
        return risk[group] + self.total[group] * influence

    def censoring(self) -> tuple[np.ndarray, np.ndarray]:
        """Each record's weight 1 / G, and its part in the fall of G, the chance of being in sight.

        The censored weigh nothing, unless they are their group's last, who stand for all that
        are left. The weights of the events then add up to the group's curve.
        """
        row, final = self.row, self._last[self.row] == self.row
        weight = self.total[self.group[row]] * self._weight[row]
        loss = np.zeros(len(row))
        np.divide(self._mass, weight * self._staying[row], out=loss, where=~self._ended)
        return weight * (self._ended | final), loss

    def rows_at(self, step: int) -> np.ndarray:
        """Each group's last row at or before a step, or -1."""
        passed = np.bincount(self.group[self.step <= step], minlength=len(self._open))
        return np.where(passed > 0, self._start[:-1] + passed - 1, -1)

    def _tally(self, amount: np.ndarray) -> np.ndarray:
        return np.bincount(self.row, amount, len(self.group))

    def _running(self, amount: np.ndarray) -> np.ndarray:
        """The running total within each group."""
        # The extra digits keep a small group clear of the rounding in those before it.
        total = np.cumsum(amount, dtype=np.longdouble)
        return (total - total[self._first] + amount[self._first]).astype(float)


class Incidence:
    """The curves of one kind of event. `risk` has an entry for each row of the table."""

    def __init__(self, table: LifeTable, event: np.ndarray) -> None:
        self._table = table
        jumps = table._weight * table._tally(table._mass * event)
        self.risk = table._running(jumps)
        each = np.divide(1, table._staying, out=np.zeros(len(jumps)), where=table._staying > 0)
        hazard = table._ends / table.at_risk
        # By the time that a record leaves, its influence on F(t) is `fixed - F(t) * slope`.
        self._fixed = -table._running(jumps / table.at_risk + self.risk * each * hazard)
        self._slope = -table._running(each * hazard)
        row, ended = table.row, table._ended
        self._own_fixed = (
            self._fixed[row] + event * table._weight[row] + ended * (self.risk * each)[row]
        )
        self._own_slope = self._slope[row] + ended * each[row]
        self._own_group, self._own_step = table.group[row], table.step[row]

    def at(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Each group's risk, carried on past its last record, and each record's influence on it."""
        rows = self._table.rows_at(step)
        risk, fixed, slope = (
            np.append(x, 0.0)[rows] for x in (self.risk, self._fixed, self._slope)
        )
        left = self._own_fixed - risk[self._own_group] * self._own_slope
        followed = (fixed - risk * slope)[self._own_group]
        return risk, np.where(self._own_step <= step, left, followed)
