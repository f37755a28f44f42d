"""An outcome that takes time, so that some people are lost from sight before the horizon.

The outcome's node is the state at the horizon. Its first edge, NO_EVENT, is taken by all in whom
no event was seen by then, whether they were followed so far or were censored. Each other edge is
a kind of event. A count of edges is thus a count of events seen, and never a risk.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from cegformula.core import attrition
from cegformula.core.arrays import distinct
from cegformula.core.lifetable import LifeTable
from cegformula.core.outcome import Arms, Linearised, Response
from cegformula.core.scores import poisson_fit

NO_EVENT = 0

# More intervals tell apart curves that cross, but each is one more parameter for a stage to earn.
_EVENTS_FOR_ANOTHER_INTERVAL = (40, 400, 4000)
_INTERVALS = len(_EVENTS_FOR_ANOTHER_INTERVAL) + 1


@dataclass(frozen=True, eq=False)
class Censored:
    """Record i leaves at `times[step[i]]`. The times rise, and the last is the horizon.

    `name` is what the formula calls the time.
    """

    step: np.ndarray
    times: np.ndarray
    name: str = "time"

    is_timed = True

    @property
    def horizon(self) -> float:
        return float(self.times[-1])

    @property
    def last_step(self) -> int:
        return len(self.times) - 1

    def steps(self, records: int) -> np.ndarray:
        return self.step

    def take(self, record: np.ndarray) -> Censored:
        return replace(self, step=self.step[record])

    def lost(self, edge: np.ndarray) -> np.ndarray:
        """The records that are censored before the horizon."""
        return (edge == NO_EVENT) & (self.step < self.last_step)

    def risk(
        self, edge: np.ndarray, event: np.ndarray, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> Linearised:
        """Aalen and Johansen's risk. It is NaN where nobody is left at risk before the horizon."""
        # To reach the horizon is one more way to end, so that NO_EVENT has a risk like the rest.
        ended = ~self.lost(edge)
        table = LifeTable(self.step, ended, mass, group, groups)
        mean, influence = table.incidence(event.astype(bool)).at(self.last_step)
        known = table.reaches(self.last_step)
        size = table.size(self.last_step)
        return Linearised(np.where(known, mean, np.nan), influence * known[group], size)

    def shares(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, edges: int
    ) -> np.ndarray:
        """Pseudo-observations F + n dF/dm, from the curves of strata that are censored alike.

        Over a stratum they average to its Aalen-Johansen risks. They are unbiased for any part of
        it whose censoring is that of the stratum.

        References:
            Andersen and Pohar Perme (2010). Pseudo-observations in survival analysis.
            Statistical Methods in Medical Research 19(1), 71-99.
        """
        edge = codes[cell, -1]
        if not self.lost(edge).any():
            return np.eye(edges)[edge]
        table = self.life_table(edge, mass, self.strata(codes, cell, mass)[cell])
        kinds = [table.pseudo(edge == kind, self.last_step) for kind in range(NO_EVENT + 1, edges)]
        return np.column_stack([1 - np.sum(kinds, axis=0), *kinds])

    def responses(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, of: Arms
    ) -> Response:
        """Pseudo-observations, from the narrowest curves that reach the horizon.

        A large cell has a curve of its own. Any other row has that of the rows of its arm that
        are censored like it, so that an unadjusted risk is the arm's own. If censoring depends on
        a confounder within its bins, all have that second kind, with the bins' parts among its
        strata. A node that is not adjusted for never makes strata: it may be measured during
        follow-up, and then censoring causes it.
        """
        edge = codes[cell, -1]
        event, lost = edge == of.event, self.lost(edge)
        if not lost.any():
            return Response.seen(event)
        own_cell = np.where(of.large >= 0, of.arm.max() + 1 + of.large, of.arm)
        parts = self._parts_that_drive(codes, cell, mass, of, own_cell)
        codes, cell = _parted(codes, cell, list(parts.values()))
        sums = self._attrition(edge, cell, mass, len(codes))
        arm, within = np.zeros((2, len(codes)), dtype=np.intp)
        arm[cell], within[cell] = of.arm, own_cell
        drivers = [of.others[j] for j in attrition.drivers(codes[:, of.others], sums, arm, within)]
        telling = [*of.adjusted, *range(-1 - len(parts), -1)]
        named = [j for j in range(codes.shape[1] - 1) if j not in of.others]
        arm_ends, cell_ends = (self._reaches(lost, own[cell]) for own in (arm, within))
        has_own = cell_ends & (of.large >= 0) & (not parts)
        value, in_sight = np.empty((2, len(cell)))
        for rows, start, columns in (
            (has_own, within, []),
            (arm_ends & ~has_own, arm, telling),
            (~arm_ends & ~has_own, np.zeros_like(arm), named),
        ):
            if rows.any():
                stratum = attrition.strata(codes[:, columns], sums, start)[cell]
                used = np.flatnonzero((np.bincount(stratum, rows) > 0)[stratum])
                table = self.take(used).life_table(edge[used], mass[used], stratum[used])
                value[rows] = table.pseudo(event[used], self.last_step)[rows[used]]
                own = stratum[rows]
                in_sight[rows] = table.size(self.last_step)[own] / table.total[own]
        followed = arm_ends & (cell_ends | (of.large < 0))
        return Response(value, in_sight, followed, (*parts, *drivers))

    def strata(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, decisive: float = np.inf
    ) -> np.ndarray:
        """For each row of codes, a stratum of those that these records show are censored alike."""
        sums = self._attrition(codes[cell, -1], cell, mass, len(codes))
        return attrition.strata(codes[:, :-1], sums, np.zeros(len(codes), dtype=np.intp), decisive)

    def life_table(self, edge: np.ndarray, mass: np.ndarray, group: np.ndarray) -> LifeTable:
        return LifeTable(self.step, ~self.lost(edge), mass, group, int(group.max()) + 1)

    def hazards(self, edge: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Nelson and Aalen's cumulative hazard of each kind of event, when each record leaves.

        References:
            White and Royston (2009). Imputing missing covariate values for the Cox model.
            Statistics in Medicine 28(15), 1982-1998.
        """
        known = edge >= 0
        cumulative = self.take(known).cumulative_hazards(edge[known], mass[known])
        return cumulative[self.step] * known[:, None]

    def cumulative_hazards(self, edge: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """A row for each step, and a column for each kind of event."""
        return np.cumsum(self._pooled(edge, int(edge.max(initial=0)) + 1, mass)[1], axis=0)

    def step_at(self, times: np.ndarray) -> np.ndarray:
        """The last step at or before each time."""
        return np.searchsorted(self.times, times, side="right") - 1

    def sums(
        self, edge: np.ndarray, edges: int, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> np.ndarray:
        """The events of each kind in each of a few intervals, and then the numbers expected.

        Those expected are the time at risk, on the clock of all these records' cumulative hazard.
        On that clock the pooled rate is constant, so groups don't seem to differ merely because
        one is censored earlier in an interval. Only the sums of one call can be compared.
        """
        events, jumps = self._pooled(edge, edges, mass)
        interval = _intervals(events.sum(axis=1))
        in_interval = jumps[:, :, None] * np.eye(_INTERVALS)[interval][:, None, :]
        clock = np.cumsum(in_interval, axis=0).reshape(len(self.times), -1)
        expected = [np.bincount(group, mass * own[self.step], groups) for own in clock.T.copy()]
        slot = (group * np.intp(edges) + edge) * _INTERVALS + interval[self.step]
        seen = np.bincount(slot, mass, groups * edges * _INTERVALS).reshape(groups, -1)
        return np.column_stack([seen[:, _INTERVALS:], *expected])

    def score(self, sums: np.ndarray, pooled: np.ndarray, cost: float | None = None) -> np.ndarray:
        """Against the pooled curves, with a ratio of hazards for each kind and interval.

        With O events seen and E expected, a ratio r has the likelihood r^O exp((1 - r) E). Under
        a Gamma(1, 1) prior its integral is O! exp(E) / (1 + E)^(1 + O). Half of the prior
        has one ratio for all of a kind's intervals, so that the common case of proportional
        hazards doesn't pay for parameters that it has no need of.
        """
        half = sums.shape[-1] // 2
        seen, expected = np.maximum(sums[..., :half], 0), np.maximum(sums[..., half:], 0)
        if cost is None:
            shape = (*seen.shape[:-1], half // _INTERVALS, _INTERVALS)
            seen, expected = seen.reshape(shape), expected.reshape(shape)
            varying = _integral(seen, expected).sum(axis=-1)
            constant = _integral(seen.sum(axis=-1), expected.sum(axis=-1))
            return (np.logaddexp(varying, constant) - np.log(2)).sum(axis=-1)
        fits = poisson_fit(seen, expected) - seen + expected
        return fits.sum(axis=-1) - cost * np.count_nonzero(pooled[:half]) * expected.any(axis=-1)

    def _parts_that_drive(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, of: Arms, within: np.ndarray
    ) -> dict[int, np.ndarray]:
        """Each record's part of its bin, for the nodes whose parts are censored unalike."""
        if not of.slices:
            return {}
        parts = [
            (j, attrition.parts_of_bins(s, codes[cell, j], mass)) for j, s in of.slices.items()
        ]
        sums = self._attrition(codes[cell, -1], np.arange(len(cell)), mass, len(cell))
        found = attrition.drivers(np.array([own for _, own in parts]).T, sums, of.arm, within)
        return dict(parts[i] for i in found)

    def _attrition(
        self, edge: np.ndarray, cell: np.ndarray, mass: np.ndarray, cells: int
    ) -> np.ndarray:
        """The `sums` that the model of censoring reads."""
        lost = self.lost(edge)
        clock = np.cumsum(self._pooled(lost, 2, mass)[1])[self.step]
        each = lost, clock, self.step == self.last_step
        return np.column_stack([np.bincount(cell, mass * own, cells) for own in each])

    def _reaches(self, lost: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Whether each record's group has a curve up to the horizon: its last is not lost."""
        last = np.zeros(group.max() + 1, dtype=np.intp)
        np.maximum.at(last, group, 2 * self.step.astype(np.intp) + lost)
        return last[group] % 2 == 0

    def _pooled(self, edge: np.ndarray, edges: int, mass: np.ndarray) -> tuple[np.ndarray, ...]:
        """The events and the hazards, with a row for each step and a column for each kind."""
        slot = self.step * np.intp(edges) + edge
        leaving = np.bincount(slot, mass, len(self.times) * edges).reshape(-1, edges)
        at_risk = np.cumsum(leaving.sum(axis=1)[::-1])[::-1, None]
        events = leaving[:, NO_EVENT + 1 :]
        return events, events / np.where(at_risk > 0, at_risk, 1)


def _parted(
    codes: np.ndarray, cell: np.ndarray, parts: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The cells split by further codes of the records, which go just before the outcome's."""
    if not parts:
        return codes, cell
    rows = np.array([cell, *parts]).T
    example, parted = distinct(rows)
    whole = codes[cell[example]]
    return np.column_stack([whole[:, :-1], rows[example, 1:], whole[:, -1]]), parted


def _integral(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return gammaln(1 + seen) - (1 + seen) * np.log1p(expected) + expected


def _intervals(events: np.ndarray) -> np.ndarray:
    """The interval of each step of time. The intervals hold about as many events as each other."""
    total = events.sum()
    wanted = 1 + np.searchsorted(_EVENTS_FOR_ANOTHER_INTERVAL, np.rint(total), side="right")
    middle = (np.cumsum(events) - events / 2) / (total or 1)
    return np.minimum(np.round(middle * wanted, 9).astype(np.intp), wanted - 1)
