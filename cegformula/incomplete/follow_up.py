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
from typing import Any

import numpy as np

from cegformula.core.censoring import NO_EVENT, Censored
from cegformula.core.records import Records
from cegformula.core.streams import stream
from cegformula.core.tree import SKIPPED, UNKNOWN
from cegformula.incomplete.chain import Chain
from cegformula.incomplete.filler import Filler, Models
from cegformula.incomplete.noise import Noise, dealt
from cegformula.incomplete.rows import Rows
from cegformula.incomplete.sampler import Completed, Filled, Sampler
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


@dataclass(frozen=True, eq=False)
class TimedSampler:
    """Draws a censored node's missing outcomes into the tables of a sampler of its `predictors`."""

    predictors: Sampler

    @property
    def m(self) -> int:
        return self.predictors.m

    def fill(self, codes: np.ndarray, **known: Any) -> Iterator[Filled]:
        """New rows get their predictors alone."""
        return self.predictors.fill(codes, **known)

    def tables(self, shifts: Sequence[Shift]) -> Iterator[Completed]:
        return map(self._completed, self._observed(shifts, self.m))

    def average(self, m: int) -> Completed:
        return self._completed(Rows.mean(list(self._observed((), m))))

    def _observed(self, shifts: Sequence[Shift], m: int) -> Iterator[Rows]:
        """Each imputation's rows as they would be seen, with their steps in a last column."""
        filler, last, predictors = self._of_outcomes, self._last, self.predictors
        moved = predictors.filler.units.lacking[:, [shift.node for shift in shifts]].sum(axis=1) > 0
        streams = (stream(predictors.seed, use) for use in ("shift", "times"))
        noises = (Noise(rng, self.m).turns() for rng in streams)
        for turn, (_, models), noise, timing in zip(
            self._turns[:m], predictors.run.draws, *noises, strict=False
        ):
            rows = predictors.filler.shifted(turn.waiting, models, shifts, noise)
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
            ends = np.where(state > NO_EVENT, ends, self._outcome.last_step)
            state[(leaves < ends) & (state > NO_EVENT)] = NO_EVENT
            rows.values[:, _EVENT] = np.append(self._step[others.unit], np.minimum(ends, leaves))
            yield replace(rows, values=rows.values[:, :_CENSORING])

    @cached_property
    def _turns(self) -> list[_Turn]:
        filler, predictors, turns = self._of_outcomes, self.predictors, list[_Turn]()
        rng = stream(predictors.seed, "outcomes")
        for (rows, _), noise in zip(predictors.run.draws, Noise(rng, self.m).turns(), strict=True):
            if predictors.filler.steps or not turns:
                asked, others = self._widened(rows).parted(self._gaps[rows.unit])
                known, chances = self._uncensored(asked, others)
            own = dealt(asked, _CENSORING, chances, filler.units.people, noise)
            start = Rows.stacked([known, own])
            if not turns:
                chain = Chain(filler, predictors.records.design, rng, start)
            drawn, models = chain.refilled(start, noise)
            drawn = drawn.parted(self._gaps[drawn.unit])[0]
            turns.append(_Turn(Rows.stacked([others, own]), drawn, models))
        return turns

    def _uncensored(self, asked: Rows, others: Rows) -> tuple[Rows, np.ndarray]:
        """The rows whose state is known, weighted, and each asked row's chances of censoring."""
        seen = others.parted(others.values[:, self._last] >= 0)[0]
        records = self.predictors.records_of(seen)
        outcome, mass = _censored(records), records.design.mass
        codes = Rows.stacked([seen, asked]).values[:, : self._last + 1]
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
        has_event = rows.values[:, self._last] > NO_EVENT
        slices = np.full((len(rows), 2), SKIPPED, dtype=rows.values.dtype)
        slices[has_event, _EVENT] = self._events.of(self._step[rows.unit[has_event]])
        return replace(rows, values=np.hstack([rows.values, slices]))

    @cached_property
    def _of_outcomes(self) -> Filler:
        filler = self.predictors.whole
        columns = filler.columns
        last, centres = columns.nodes - 1, np.arange(len(self._events), dtype=float)
        values = np.pad(np.maximum(filler.units.values, SKIPPED), ((0, 0), (0, 1)))
        values[self._gaps, last] = values[self._gaps, -1] = UNKNOWN
        timed = replace(
            columns, binned=(*columns.binned, last), centres=(*columns.centres, centres)
        )
        # The cumulative hazards, which follow the weight, are of the outcome itself.
        units, first = filler.units, int(self.predictors.auxiliary[:, 0].std() > 1e-9)
        units = replace(units, values=values, auxiliary=units.auxiliary[:, :first])
        return replace(filler, columns=timed, units=units)

    @property
    def _last(self) -> int:
        return len(self.predictors.tree.nodes) - 1

    @property
    def _outcome(self) -> Censored:
        return _censored(self.predictors.records)

    @property
    def _edge(self) -> np.ndarray:
        """Of each record, at the last node."""
        return self.predictors.cells.codes[self.predictors.records.cell, -1]

    @property
    def _gaps(self) -> np.ndarray:
        """The units that lack their outcome."""
        return self.predictors.whole.units.lacking[:, self._last]

    @cached_property
    def _step(self) -> np.ndarray:
        """Of each unit."""
        return self._outcome.step[self.predictors.whole.units.record]

    @cached_property
    def _events(self) -> _Slices:
        return _Slices(self._outcome.step[self._edge > NO_EVENT], self._outcome.last_step)

    @cached_property
    def _losses(self) -> _Slices:
        return _Slices(self._outcome.step[self._outcome.lost(self._edge)], self._outcome.last_step)

    def _completed(self, rows: Rows) -> Completed:
        records = self.predictors.records_of(rows)
        step = rows.values[:, -1].astype(np.int32)
        outcome = replace(_censored(records), step=step)
        return self.predictors.completed(rows, replace(records, outcome=outcome))


def _censored(records: Records) -> Censored:
    assert isinstance(records.outcome, Censored)
    return records.outcome
