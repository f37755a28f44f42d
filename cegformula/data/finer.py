"""Count the cells again by slices: at once, or on first use from rows or from an engine."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cegformula.core.counts import Cells, Finer
from cegformula.data.counting import Counted
from cegformula.data.frames import Table
from cegformula.data.measurements import Measurements
from cegformula.data.reading import Columns, Reader
from cegformula.data.recording import Persons, Recorder
from cegformula.data.slices import SLICES, Slices, make_slices
from cegformula.data.sources import Source
from cegformula.data.times import GRID, for_slices
from cegformula.errors import LimitError, warn

# Slices are made wider to stay near this many groups, which trades confounding for memory.
_MOST_GROUPS = 2_000_000
# Slices take several more passes. Up to here that is quick, and the frame may then be closed.
_MOST_ROWS_AT_ONCE = 1_000_000
_LOST = (
    "The frame {}, so only the bins of {} are known. Contrasts adjust for those alone, which "
    "leaves some confounding, and Table 1 has no medians."
)
_SOONER = " (a large one is read again at the first contrast or save)"


def measure(counted: Counted, persons: Persons | None) -> Measurements:
    """A copy, since the caller may change the frame."""
    table, cell = counted.table, counted.rows.cell
    if persons is not None:  # a person in long data is described at the first wave
        cell = np.where(persons.wave == 0, cell, -1)
    values = {v.name: table.reader.numbers(v)[0].copy() for v in counted.plan.sliced}
    if table.sampling is not None and table.sampling.weights is not None:
        return Measurements(cell, values, table.sampling.weights.mass, weighted=True)
    counts = None if table.weights is None else table.weights.copy()
    return Measurements(cell, values, counts, weighted=False)


def finer_from_table(counted: Counted, slices: Mapping[str, Slices], recorder: Recorder) -> Finer:
    # Where values are summed over, the curves themselves come from the slices' records.
    if recorder.outcome is not None and not counted.cells.has_unknown:
        recorder = replace(recorder, outcome=for_slices(recorder.outcome, counted.outcome_edges))
    table, columns, centres = counted.table, [], []
    people = (recorder.cell >= 0) * (1.0 if table.weights is None else table.weights)
    for variable in counted.plan.sliced:
        assert variable.bins is not None
        own = slices[variable.name]
        at = own.bins.locate(table.reader.numbers(variable)[0])
        held = np.bincount(at + 1, people, len(own.centres) + 1)[1:]
        number, pooled = own.pooled(variable.bins, held)
        columns.append(np.append(number, np.int16(-1))[at])
        centres.append(pooled)
    records, row = recorder.records(columns)
    codes = np.array([column[row] for column in columns], dtype=np.int32).T
    return Finer(tuple(slices), tuple(centres), codes, records)


def finer_from_rows(counted: Counted, measured: Measurements, recorder: Recorder) -> Finer:
    """Until its first use it holds the measurements, and none of the caller's frame."""
    plan, table = counted.plan, counted.table
    values = {v.source.text: pd.Series(measured.values[v.name], copy=False) for v in plan.sliced}
    people = None if table.weights is None else table.weights.copy()
    table = replace(table, reader=Reader(Columns(pd.DataFrame()), {}, values), weights=people)
    counted = replace(counted, table=replace(table, whole=None))
    recorder = replace(recorder, people=people)

    def count() -> Finer:
        slices = make_slices(plan, counted.table, _number_of_slices(counted))
        return finer_from_table(counted, slices, recorder)

    return Finer.deferred(count)


def finer_from_engine(
    first: Counted, source: Source, count_table: Callable[[Table], Counted], cells: Cells
) -> Finer:
    """A large frame is held until the first use, and must then give the same `cells`."""

    def lost(why: str) -> Finer:
        warn(_LOST.format(why, ", ".join(v.name for v in first.plan.sliced)))
        return Finer((), (), np.empty((len(cells.records.cell), 0), np.int32), cells.records)

    def count() -> Finer:
        try:
            slices = make_slices(first.plan, source, _number_of_slices(first))
            again = count_table(source.table(first.plan, slices))
        except LimitError:
            return lost("has too many kinds of row")
        except Exception:  # each engine has errors of its own
            return lost(f"has become unreadable since the fit{_SOONER}")
        if not (
            again.tree == first.tree
            and np.array_equal(again.cells.codes, first.cells.codes)
            and np.array_equal(again.cells.weights, first.cells.weights)
        ):
            return lost(f"has changed since the fit{_SOONER}")
        return finer_from_table(again, slices, again.recorder(source, None))

    return count() if cells.people.sum() <= _MOST_ROWS_AT_ONCE else Finer.deferred(count)


def _number_of_slices(counted: Counted) -> int:
    cells, plan = counted.cells, counted.plan
    if cells.total <= _MOST_GROUPS:
        return SLICES
    bins = math.prod(len(v.bins.labels) for v in plan.sliced if v.bins)
    others = max(len(cells.weights) / bins, 1) * (GRID if plan.timed else 1)
    return min(int((_MOST_GROUPS / others) ** (1 / len(plan.sliced))), SLICES)
