"""Missing outcomes that take time are drawn last, into tables whose predictors are complete.

While the predictors are drawn, such a row is censored at once, which says nothing of it. Then it
gets a state at the horizon, from the model that any node would have, and if that is an event, a
time from donors like it. Both models learn from the rows whose state is known, weighted by one over
their chance of not being censored (Robins and Rotnitzky 1992, in AIDS Epidemiology, 297-331). So a
shift multiplies the odds of the event by the horizon. Last, it is censored as rows like it are:
were it not, censoring in a completed table would depend on whatever the missingness does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.censoring import NO_EVENT, Censored
from cegformula.core.records import Records
from cegformula.core.streams import stream
from cegformula.core.tree import SKIPPED, UNKNOWN
from cegformula.incomplete.chain import Chain
from cegformula.incomplete.filler import Filler, Models
from cegformula.incomplete.noise import Noise, dealt
from cegformula.incomplete.rows import Rows
from cegformula.incomplete.sampler import Completed, Sampler
from cegformula.incomplete.shifts import Shift

# A time is drawn as one of so many slices, and then within it. More would only make more records.
_SLICES = 16
# Censoring that differs by this many nats parts two strata, however few reach the horizon: rows
# that are drawn must run out where their donors do.
_DECISIVE = 6.0
# The two columns that the rows gain: the slices of their times of the event and of censoring.
_EVENT, _CENSORING = -2, -1


class _Slices:
    """Some steps of time in slices of about equal number. The slice after the last is `never`."""

    def __init__(self, steps: np.ndarray, never: int) -> None:
        own = np.sort(steps) if len(steps) else np.array([never])
        self.starts = np.unique(own[len(own) * np.arange(_SLICES) // _SLICES])
        self._steps = np.append(own, never)
        self._ends = np.append(np.searchsorted(own, self.starts), [len(own), len(own) + 1])

    def __len__(self) -> int:
        return len(self.starts)

    def of(self, step: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, step, side="right") - 1

    def step(self, slices: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """One of each slice's steps, given a uniform number. A negative slice is `never` too."""
        slices = np.where(slices < 0, len(self), slices)
        return self._steps[self._ends[slices] + (chance * np.diff(self._ends)[slices]).astype(int)]


@dataclass(frozen=True, eq=False)
class _Turn:
    """One imputation's rows, `waiting` for their outcomes, and the `drawn` ones that have them."""

    waiting: Rows
    drawn: Rows
    models: Models


class TimedSampler(Sampler):
    """For cells that lack some outcomes of a censored node."""

    _is_listed = False

    def tables(self, shifts: Sequence[Shift]) -> list[Completed]:
        return [self._completed(rows) for rows in self._observed(shifts, self.m)]

    def average(self, m: int) -> Completed:
        total = Rows.stacked(list(self._observed((), m))).merged()
        return self._completed(replace(total, people=total.people / min(m, self.m)))

    def _observed(self, shifts: Sequence[Shift], m: int) -> Iterator[Rows]:
        """Each imputation's rows as they would be seen, with their steps in a last column."""
        filler, last = self._of_outcomes, self._columns.nodes - 1
        moved = self._filler.units.lacking[:, [shift.node for shift in shifts]].sum(axis=1) > 0
        noises = (Noise(stream(self.seed, use), self.m).turns() for use in ("shift", "times"))
        for turn, (_, models), noise, timing in zip(
            self._turns[:m], self._run.draws, *noises, strict=False
        ):
            rows = self._filler.shifted(turn.waiting, models, shifts, noise)
            asked, others = rows.parted(self._gaps[rows.unit])
            drawn = turn.drawn
            if (stale := moved[asked.unit]).any():
                again = filler.swept(asked.parted(stale)[0], turn.models, Noise(noise.rng))
                drawn = Rows.stacked([drawn.parted(moved[drawn.unit])[1], again])
            drawn = filler.shifted(drawn, turn.models, shifts, noise)
            ends, leaves = (
                slices.step(drawn.values[:, at], timing.uniform(at, drawn.unit, len(moved)))
                for at, slices in ((_EVENT, self._events), (_CENSORING, self._losses))
            )
            rows = Rows.stacked([others, drawn])
            state = rows.values[len(others) :, last]
            ends = np.where(state > NO_EVENT, ends, _censored(self.records).last_step)
            state[(leaves < ends) & (state > NO_EVENT)] = NO_EVENT
            rows.values[:, _EVENT] = np.append(self._step[others.unit], np.minimum(ends, leaves))
            yield replace(rows, values=rows.values[:, :_CENSORING])

    @cached_property
    def _turns(self) -> list[_Turn]:
        filler, rng, turns = self._of_outcomes, stream(self.seed, "outcomes"), list[_Turn]()
        for (rows, _), noise in zip(self._run.draws, Noise(rng, self.m).turns(), strict=True):
            if self._filler.steps or not turns:
                asked, others = self._widened(rows).parted(self._gaps[rows.unit])
                known, chances = self._uncensored(asked, others)
            own = dealt(asked, _CENSORING, chances, filler.units.people, noise)
            start = Rows.stacked([known, own])
            if not turns:
                chain = Chain(filler, self.records.design, rng, start)
            drawn, models = chain.refilled(start, noise)
            drawn = drawn.parted(self._gaps[drawn.unit])[0]
            turns.append(_Turn(Rows.stacked([others, own]), drawn, models))
        return turns

    def _uncensored(self, asked: Rows, others: Rows) -> tuple[Rows, np.ndarray]:
        """The rows whose state is known, weighted, and each asked row's chances of censoring."""
        seen = others.parted(others.values[:, self._columns.nodes - 1] >= 0)[0]
        records = super()._records_of(seen)
        outcome, mass = _censored(records), records.design.mass
        codes = Rows.stacked([seen, asked]).values[:, : self._columns.nodes]
        stratum = outcome.strata(codes, np.arange(len(seen)), mass, _DECISIVE)
        table = outcome.life_table(codes[: len(seen), -1], mass, stratum[: len(seen)])
        weight, loss = table.censoring()
        chances = np.zeros((len(table.total), len(self._losses) + 1))
        np.add.at(chances, (stratum[: len(seen)], self._losses.of(outcome.step)), loss)
        chances[:, -1] = np.maximum(1 - chances.sum(axis=1), 0)
        # Kish's effective number, for uneven weights tell less.
        people = seen.people * weight
        people *= people.sum() / (people @ weight)
        known = np.flatnonzero(weight)
        chances /= chances.sum(axis=1, keepdims=True)
        return seen.take(known, people[known]), chances[stratum[len(seen) :]]

    def _widened(self, rows: Rows) -> Rows:
        has_event = rows.values[:, self._columns.nodes - 1] > NO_EVENT
        slices = np.full((len(rows), 2), SKIPPED, dtype=rows.values.dtype)
        slices[has_event, _EVENT] = self._events.of(self._step[rows.unit[has_event]])
        return replace(rows, values=np.hstack([rows.values, slices]))

    @cached_property
    def _filler(self) -> Filler:
        """Of the predictors."""
        filler = self._whole
        values = filler.units.values.copy()
        values[self._gaps, self._columns.nodes - 1] = NO_EVENT
        return replace(filler, units=replace(filler.units, values=values))

    @cached_property
    def _of_outcomes(self) -> Filler:
        filler, columns = self._whole, self._whole.columns
        last, centres = columns.nodes - 1, np.arange(len(self._events), dtype=float)
        values = np.pad(np.maximum(filler.units.values, SKIPPED), ((0, 0), (0, 1)))
        values[self._gaps, last] = values[self._gaps, -1] = UNKNOWN
        timed = replace(
            columns, binned=(*columns.binned, last), centres=(*columns.centres, centres)
        )
        # The cumulative hazards, which follow the weight, are of the outcome itself.
        units, first = filler.units, int(self._auxiliary[:, 0].std() > 1e-9)
        units = replace(units, values=values, auxiliary=units.auxiliary[:, :first])
        return replace(filler, columns=timed, units=units)

    @cached_property
    def _whole(self) -> Filler:
        return self._new_filler()

    @property
    def _gaps(self) -> np.ndarray:
        """The units that lack their outcome."""
        return self._whole.units.lacking[:, self._columns.nodes - 1]

    @cached_property
    def _step(self) -> np.ndarray:
        """Of each unit."""
        return self.records.steps[self._whole.units.record]

    @cached_property
    def _events(self) -> _Slices:
        outcome, edge = _censored(self.records), self.cells.codes[self.records.cell, -1]
        return _Slices(outcome.step[edge > NO_EVENT], outcome.last_step)

    @cached_property
    def _losses(self) -> _Slices:
        outcome, edge = _censored(self.records), self.cells.codes[self.records.cell, -1]
        return _Slices(outcome.step[outcome.lost(edge)], outcome.last_step)

    def _records_of(self, rows: Rows) -> Records:
        records = super()._records_of(rows)
        step = rows.values[:, -1].astype(np.int32)
        return replace(records, outcome=replace(_censored(records), step=step))


def _censored(records: Records) -> Censored:
    assert isinstance(records.outcome, Censored)
    return records.outcome
