"""The risks of groups at many times, for an outcome that is censored."""

from __future__ import annotations

import numpy as np

from cegformula.core.arrays import distinct, members, tabulate
from cegformula.core.censoring import NO_EVENT, Censored
from cegformula.core.counts import Cells
from cegformula.core.design import Counts
from cegformula.core.lifetable import LifeTable
from cegformula.stats.risks import Risks, late_weight


def own_curves(
    cells: Cells, event: int, group: np.ndarray, groups: int, times: np.ndarray
) -> Risks:
    """As `own_risks`, with a column for each time. `n` is the people then at risk.

    `group` has an entry for each cell. A risk is NaN once nobody in the group is left in sight.
    """
    records = cells.records.among((group >= 0) & (cells.codes[:, -1] >= 0))
    outcome, design = records.outcome, records.design
    assert isinstance(outcome, Censored)
    edge, group, step = cells.codes[records.cell, -1], group[records.cell], outcome.step
    if design.is_simple:
        # Each time takes a pass over the records, and these need not be kept apart by cell.
        example, merged = distinct(np.array([group, step, edge]).T)
        design = Counts(np.bincount(merged, design.people))
        edge, group, step = edge[example], group[example], step[example]
    table = LifeTable(step, edge != NO_EVENT, design.mass, group, groups)
    incidence = table.incidence(edge == event)
    reached = np.searchsorted(outcome.times, times, side="left")
    passed = outcome.step_at(times)
    mean, variance, size = np.empty((3, groups, len(times)))
    for column, (at, until) in enumerate(zip(passed, reached, strict=True)):
        risk, influence = incidence.at(at)
        mean[:, column] = np.where(table.reaches(until), risk, np.nan)
        variance[:, column] = design.variance(influence, group, groups)
        size[:, column] = table.size(until)

    def left_before(steps: np.ndarray, people: np.ndarray) -> np.ndarray:
        marks, mark = np.unique(steps, return_inverse=True)
        passed = np.searchsorted(marks, step, side="right")
        tally = tabulate(people, group, passed, shape=(groups, len(marks) + 1))
        return np.cumsum(tally, axis=1)[:, mark]

    people = design.people
    everyone = np.bincount(group, people, groups)[:, None]
    size *= everyone / np.bincount(group, design.mass, groups).clip(1e-300)[:, None]
    return Risks(
        np.maximum(everyone - left_before(reached, people), 0),
        left_before(passed + 1, people * (edge == event)),
        mean,
        variance,
        size,
        np.broadcast_to(design.df(group, groups)[:, None], mean.shape),
        late_weight(size, outcome.lost(cells.codes[records.cell, -1]).any()),
    )


def event_times(
    cells: Cells, group: np.ndarray, wanted: np.ndarray, edge: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a time for each `edge`, from the curve of the `wanted` one of the cells' groups.

    NO_EVENT has the horizon, and no edge NaN. A group with no such event takes everyone's curve.
    """
    records = cells.records.among(cells.codes[:, -1] >= 0)
    outcome, seen = records.outcome, cells.codes[records.cell, -1]
    assert isinstance(outcome, Censored)
    times = np.where(edge >= 0, outcome.horizon, np.nan)
    events = np.flatnonzero(edge > NO_EVENT)
    for rows in members(distinct(np.array([wanted, edge]).T[events])[1]):
        first = events[rows[0]]
        kind, among = seen == edge[first], group[records.cell] == wanted[first]
        among |= not kind[among].any()
        step, mass = outcome.step[among], records.design.mass[among]
        table = LifeTable(step, seen[among] != NO_EVENT, mass, np.zeros_like(step), 1)
        risk = table.incidence(kind[among]).risk
        drawn = np.searchsorted(risk, (1 - rng.random(len(rows))) * risk[-1])
        times[events[rows]] = outcome.times[table.step[drawn]]
    return times
