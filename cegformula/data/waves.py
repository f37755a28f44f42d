"""From long data to person-waves: a row for each person at each wave, missed or not.

From here on, a missed wave is the same whether it was a blank row or no row at all.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.panel import Waves
from cegformula.core.phrasing import n_rows, number_of
from cegformula.data import lags
from cegformula.data.frames import (
    NO_ROWS,
    Table,
    blank_rows,
    check_counts,
    per_row,
    positions,
    with_design,
)
from cegformula.data.grouping import Rows
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.reading import Columns, Reader, missing_codes
from cegformula.data.recording import Persons
from cegformula.data.sampling import Sampling, Weighting, as_floats, read_sampling
from cegformula.data.sources import as_pandas
from cegformula.data.strays import refuse_strays
from cegformula.data.wave_grid import DIFFERS, Grid
from cegformula.data.wave_order import read_waves, waves_followed
from cegformula.errors import CEGError, DataError, listing
from cegformula.formula.lags import lag_of

# Real cohorts attend far more of their waves than this. Dates of visits taken for waves give less.
_LEAST_ATTENDED, _LEAST_AT_FULLEST = 0.05, 0.2
# A wave that is a slip has a row or two. One that was scheduled has more of those who were due.
_STRAY_ROWS, _STRAY_SHARE = 3, 0.02
_FEWEST_PEOPLE = 3
# Of those who keep to a level other than the commonest. A few slips must not make a trial's arm a
# changing exposure, while a rare exposure that comes and goes must stay one.
_FEW_CHANGES = 0.05


@dataclass(frozen=True, eq=False)
class PersonWaves:
    """A `table` with a row for each person at each wave, and whose rows they are.

    `place` is the table's row for each of the user's rows in `index`, or -1 past their last wave.
    """

    table: Table
    persons: Persons
    index: pd.Index
    place: np.ndarray

    def own_rows(self, rows: Rows) -> Rows:
        """The user's rows, given the table's."""
        key = np.append(rows.key, len(rows.cell_of_key))[self.place]
        return Rows(self.index, key, np.append(rows.cell_of_key, -1))


def open_waves(
    data: Any,
    plan_for: Callable[[list[str]], Plan],
    names: Mapping[str, Any],
    subset: Any,
    weighting: Weighting,
    notes: Notes,
) -> tuple[Plan, PersonWaves]:
    """`names` has the arguments id, wave and until."""
    _check_arguments(data, names)
    whole = Columns(as_pandas(data))
    plan = plan_for(whole.names)
    if plan.timed:
        raise CEGError(
            "Surv() takes one row for each person, so it can't have id= and wave=. For an event "
            "between waves, make it the outcome at each wave, and end the person's waves there "
            "with until=."
        )
    used, records = _without_debris(whole, plan, names, notes)
    grid = _grid(records, plan, names)
    by_person, by_wave = _constants(grid, plan)
    followed = _followed(grid, _changing(plan, {*by_person, *by_wave}), notes)
    _warn_of_slips(by_person, notes)
    chosen = np.ones(len(used), dtype=bool)
    if subset is not None:
        chosen = np.isin(used, positions(whole.frame.index, subset))
        notes.add(f"subset= keeps {chosen.sum():,} of {n_rows(len(used))}.")
    due = _due(grid, followed, chosen, max(map(lags.reach, plan.variables.values())))
    domain = np.flatnonzero(due.any(axis=1))
    given = {
        argument: grid.of_people(per_row(whole, value, argument).iloc[used], argument)
        for argument, value in weighting.given.items()
    }
    people, sampling = _people(given, weighting, len(due), domain, notes)

    plan = lags.with_lags(plan, grid.waves)
    waves = _described(grid.waves, plan, by_person, by_wave)
    person, wave = np.nonzero(due[domain])
    frame = grid.frame(plan.variables.values(), domain[person], wave, by_person, by_wave)
    for name in _measured(plan, {*by_person, *by_wave}):
        if (gaps := grid.projected(name)) is not None:
            gaps = gaps[domain[person], wave]
            frame[name] = np.where(np.isnan(gaps), as_floats(frame[name]), gaps)
            if not np.isnan(gaps).all():
                notes.add(f"{name} changes alike in everyone, so it is known at a missed wave.")
    place = np.full(due.shape, -1)
    place[domain[person], wave] = np.arange(len(person))
    absent = (due & (grid.row < 0))[domain].sum(axis=1)
    _note(plan, waves, int(absent.sum() if people is None else absent @ people), notes)
    if people is None:
        _warn_of_a_stray_wave(grid, due, notes)
    table = Table(
        Reader(Columns(frame), missing_codes(plan.variables.values())),
        None if people is None else people[person],
        frame.index,
        sampling.take(person),
    )
    index, place = whole.frame.index[used[chosen]], place[grid.person, grid.wave][chosen]
    return plan, PersonWaves(table, Persons(person, wave, waves, people, sampling), index, place)


def _check_arguments(data: Any, names: Mapping[str, Any]) -> None:
    if names["id"] is None or names["wave"] is None:
        raise CEGError(
            'Long data need both id= and wave=, as in id="patient", wave="visit". If a person\'s '
            "rows have no order, write cluster= instead."
        )
    for argument, name in names.items():
        if not isinstance(name, str | None):
            raise CEGError(f"{argument}= takes the name of a column, not a {type(name).__name__}.")
    if names["id"] == names["wave"]:
        raise CEGError(f"id= and wave= both name {names['id']}. They must be two columns.")
    in_memory = isinstance(data, Mapping) or isinstance(getattr(data, "shape", [None])[0], int)
    if not in_memory or type(data).__module__.lstrip("_").startswith("duckdb"):
        raise DataError(
            "id= and wave= need the rows in memory, as a pandas, polars or Arrow frame. Select the "
            "columns that the formula uses, and collect them first."
        )


def _without_debris(
    whole: Columns, plan: Plan, names: Mapping[str, Any], notes: Notes
) -> tuple[np.ndarray, Columns]:
    """The positions of the rows that are not blank in every column, and those rows."""
    used = np.delete(np.arange(len(whole.frame)), blank_rows(whole, [names["id"]]))
    if debris := len(whole.frame) - len(used):
        notes.add(f"Left out {n_rows(debris)} blank in every column.")
    records = Columns(whole.frame.iloc[used]) if debris else whole
    read = (name for variable in plan.variables.values() for name in variable.columns)
    refuse_strays(records, {*names.values(), *read})
    return used, records


def _grid(columns: Columns, plan: Plan, names: Mapping[str, Any]) -> Grid:
    if not len(columns.frame):
        raise DataError(NO_ROWS)
    name, node, levels = names["wave"], None, None
    if name in plan.values and (own := plan.variables[name]).source.column and not own.bins:
        node, levels = name, own.levels
    found = read_waves(columns[name], name, levels)
    waves = Waves(names["id"], name, names["until"], tuple(found.labels), node=node)
    grid = Grid.of(Reader(columns, missing_codes(plan.variables.values())), found.codes, waves)
    people, attending = grid.person.max() + 1, np.bincount(grid.wave)
    if len(attending) < 2:
        raise DataError(
            f"wave ({name}) has one value, so there are no waves. Leave out id= and wave=."
        )
    if attending.mean() < _LEAST_ATTENDED * people or attending.max() < _LEAST_AT_FULLEST * people:
        raise DataError(
            f"{name} has {len(attending):,} values, and on average only {attending.mean():.3g} of "
            f"the {people:,} people have a row at one. wave= must name the scheduled wave, such as "
            f"1, 2, 3, and not each visit's own date, and a person must keep their {waves.id}."
        )
    return grid


def _constants(grid: Grid, plan: Plan) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The rows that speak for each person, or else each wave, in the columns that have such rows.

    The outcome and whatever is lagged are meant to change, even if they happen not to.
    """
    read = dict.fromkeys(name for v in plan.variables.values() for name in v.columns)
    changing = {column for column, back in map(lag_of, read) if back} - {grid.waves.wave}
    if plan.has_outcome:
        changing.update(plan.terms[-1].variable.columns)
    changing.update(v.reason for v in plan.variables.values() if v.reason)
    by_person, by_wave = {}, {}
    for name in (name for name in read if name not in changing and not lag_of(name)[1]):
        values, known = grid.reader.columns[name], grid.known(name)
        row = grid.speakers(values, grid.person, known)
        if name != grid.waves.wave and _is_fixed(values, known, row):
            by_person[name] = row
        elif DIFFERS not in (row := grid.speakers(values, grid.wave, known)):
            by_wave[name] = row
    for term in plan.terms:
        # A question that is asked only at some waves must stay blank at the others.
        asked = () if term.condition is None else term.condition.columns
        if any(name not in by_person and not name.startswith("miss(") for name in asked):
            for name in term.variable.columns:
                by_person.pop(name, None)
    return by_person, by_wave


def _is_fixed(values: pd.Series, known: np.ndarray, row: np.ndarray) -> bool:
    """Whether a column's changes, if any, are too few to be what parts people from each other."""
    if not (changing := (row == DIFFERS).sum()):
        return True
    steady = values.iloc[row[(row >= 0) & known[row]]].value_counts().to_numpy()
    return bool(changing <= _FEW_CHANGES * steady[1:].sum())


def _changing(plan: Plan, constant: Collection[str]) -> list[str]:
    read = (lag_of(name)[0] for v in plan.variables.values() for name in v.source.columns)
    return [name for name in dict.fromkeys(read) if name not in constant]


def _measured(plan: Plan, constant: Collection[str]) -> list[str]:
    """The changing columns that are only ever cut into bins, and are not the outcome or lagged."""
    others = {*constant, *(plan.terms[-1].variable.columns if plan.has_outcome else ())}
    for variable in plan.variables.values():
        if variable.measurement is None or lags.reach(variable):
            others.update(lag_of(name)[0] for name in variable.columns)
    for term in plan.terms:
        others.update(() if term.condition is None else term.variable.columns)
    return _changing(plan, others)


def _followed(grid: Grid, changing: Iterable[str], notes: Notes) -> np.ndarray:
    """How many waves each person could have been seen at."""
    waves = grid.waves
    if waves.until is None:
        return np.full(len(grid.row), len(waves.labels))
    until = grid.of_people(grid.reader.columns[waves.until], "until")
    followed = waves_followed(until, waves.until, waves.labels, waves.wave)
    after = grid.wave >= followed[grid.person]
    for name in changing if after.any() else ():
        if len(stray := np.flatnonzero(after & grid.known(name))):
            raise DataError(
                f"{name} is recorded in {n_rows(len(stray))} after until ({waves.until}), such as "
                f"{grid.named(stray[0])}. Correct {waves.until}, or remove those rows."
            )
    if never := np.count_nonzero(followed == 0):
        notes.add(f"Left out {never:,} whose {waves.until} is before the first {waves.wave}.")
    return followed


def _due(grid: Grid, followed: np.ndarray, chosen: np.ndarray, reach: int) -> np.ndarray:
    """Which waves of which people count. The formula's lags `reach` so many waves back."""
    people, waves = _subset(grid, chosen, reach)
    due = people[:, None] & waves & (np.arange(len(waves)) < followed[:, None])
    if len(left := np.flatnonzero(due[grid.person, grid.wave] & ~chosen)):
        raise DataError(
            f"With waves, subset= must keep whole people or whole waves, but it leaves out "
            f"{grid.named(left[0])} and keeps others of both. Blank a value that should count as "
            "missed, and end a person's waves with until=."
        )
    if (found := np.count_nonzero(due.any(axis=1))) < _FEWEST_PEOPLE:
        raise DataError(
            f"The rows are those of {found} of {grid.waves.id}, too few to estimate a variance. "
            "Check id= and any subset=."
        )
    return due


def _subset(grid: Grid, chosen: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The people and the waves that some rows stand for, so that absent rows go with them."""
    people, waves = (np.bincount(own, chosen) > 0 for own in (grid.person, grid.wave))
    asked = np.bincount(grid.person, waves[grid.wave]) > 0
    # If only waves were chosen, those who missed all of them are still in.
    people |= (people == asked).all()
    lost = ~waves & (np.bincount(grid.wave, people[grid.person]) > 0)
    if lost.any() and (~people & ~asked).any():
        raise DataError(
            "subset= chooses both people and waves, so it can't say whether someone who missed "
            "those waves is in. Choose the people with it, and a contrast's waves with given=."
        )
    kept = np.flatnonzero(waves)
    if len(kept) and (lost[: max(kept[0] - reach, 0)].any() or lost[kept[0] : kept[-1]].any()):
        raise DataError(
            f"subset= leaves out {grid.waves.wave} {grid.waves.labels[lost.argmax()]}, which tells "
            "of those who drop out later. Keep it, and choose a contrast's waves with given=."
        )
    return people, waves


def _people(
    given: Mapping[str, pd.Series], weighting: Weighting, drawn: int, domain: Any, notes: Notes
) -> tuple[np.ndarray | None, Sampling]:
    """How many each person of the domain stands for, and the design that all were sampled by."""
    people, counts = np.ones(drawn), None
    if "freq_weights" in given:
        people = check_counts(given["freq_weights"])
        counts = people[domain]
    if not weighting.design:
        return counts, read_sampling(weighting.names, {}, people, domain, None, notes)
    table = Table(Reader(Columns(pd.DataFrame()), {}), counts, None)
    table = with_design(table, weighting, given, domain, notes)
    assert table.sampling is not None
    return table.weights, table.sampling


def _described(
    waves: Waves, plan: Plan, by_person: Collection[str], by_wave: Collection[str]
) -> Waves:
    def made_of(columns: Collection[str]) -> tuple[str, ...]:
        variables = plan.variables.items()
        return tuple(name for name, v in variables if set(v.source.columns) <= set(columns))

    early = [node for node, _ in plan.skipped.values()]
    return replace(
        waves,
        carried=tuple(by_person),
        baseline=made_of(by_person),
        scheduled=made_of([*by_wave, *early]),
        lags=plan.repeats,
    )


def _warn_of_slips(by_person: Mapping[str, np.ndarray], notes: Notes) -> None:
    for name, row in by_person.items():
        if changing := int((row == DIFFERS).sum()):
            notes.warn(
                f"{name} changes within {changing:,} of the {len(row):,} people, so few that it "
                "was taken as fixed. Their rows keep their own values: check them for slips."
            )


def _warn_of_a_stray_wave(grid: Grid, due: np.ndarray, notes: Notes) -> None:
    came, waves = (due & (grid.row >= 0)).sum(axis=0), grid.waves
    for wave in np.flatnonzero((came <= _STRAY_ROWS) & (came < _STRAY_SHARE * due.sum(axis=0))):
        notes.warn(
            f"{waves.wave} {waves.labels[wave]} has only {number_of(came[wave], 'row')}, and "
            "everyone else counts as having missed it. If it is a slip or an unscheduled visit, "
            "correct it or remove those rows."
        )


def _note(plan: Plan, waves: Waves, absent: int, notes: Notes) -> None:
    if absent:
        notes.add(f"{number_of(absent, 'person-wave')} with no row counted as missed.")
    if waves.carried:
        notes.add(
            f"Taken as fixed for each {waves.id}, and so known at a missed wave: "
            f"{', '.join(waves.carried)}."
        )
    numbers = all(isinstance(label, int | float) for label in waves.labels)
    if plan.skipped and numbers and np.ptp(np.diff(np.array(waves.labels, float)).round(9)):
        notes.add(
            f"The waves ({listing(waves.labels)}) are unevenly spaced, and lag() is the one "
            "before, however long ago."
        )
