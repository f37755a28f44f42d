"""The status of Surv(time, status), and from it each row's state at the horizon."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cegformula.core.phrasing import n_rows
from cegformula.data.frames import Table
from cegformula.data.levels import choose_levels
from cegformula.data.notes import Notes
from cegformula.data.reading import Reader
from cegformula.data.sampling import as_floats
from cegformula.data.times import read_times
from cegformula.data.values import BLANK, Absent, Factor, as_number, level_key
from cegformula.errors import DataError, LimitError, listing, suggestion
from cegformula.formula.terms import Variable

# The first edge holds those who have had no event by the horizon, which "censored" would misname.
_EVENT_FREE = "event-free"
_CENSORED_WORD = re.compile(r"cens|lost|ltfu|withdr|unknown", re.IGNORECASE)
# In a column of such a name, 1 often means that there was no event.
_REVERSED = re.compile(r"(.*[_. ])?(censor(ed|ing)?|cnsr|alive|surviv(ed|or))", re.IGNORECASE)
_MOST_STATUSES = 20
_TIME_FIRST = (
    "{0} has too many values for a status. The time comes first, as in Surv(days, died). If each "
    "value is a kind of event, merge the rare ones, or write C({0})."
)


def learn_status(variable: Variable, table: Table, event: Any, notes: Notes) -> Variable:
    """With its levels fixed: first the one of no event, and then each kind of event."""
    assert variable.follow_up is not None
    try:
        found = table.reader.read(variable)
    except LimitError:
        raise DataError(_TIME_FIRST.format(variable.name)) from None
    tally = np.bincount(found.codes % len(found.values), table.weights, len(found.values))
    times = read_times(variable.follow_up, table.reader, table.weights)
    if np.isnan(times).all():
        raise DataError(
            f"{variable.follow_up.name} is missing in every row. Check how it was read."
        )
    if np.count_nonzero(tally) > _MOST_STATUSES and not variable.declared:
        raise DataError(_TIME_FIRST.format(variable.name))
    labels = choose_levels(variable, found, tally, notes)
    if not labels:
        raise DataError(f"{variable.name} is missing in every row. Check how the data were read.")
    seen, labels = labels, _with_those_left_out(variable, labels, table)
    censored = _stated(variable, labels) or [_by_convention(variable, labels, notes)]
    kinds = [label for label in labels if label not in censored] or [_unseen_kind(variable, event)]
    if not set(kinds) & set(seen):
        notes.warn(f"Every row of {variable.name} is censored, so no event was seen.")
    if event is not None and _find(variable, event, censored) is not None:
        raise DataError(
            f"event={event!r} is the level of {variable.name} that means censored. Choose one of "
            f"{listing(kinds)}, or name the censored level, as in Surv(time, status, censored=0)."
        )
    if event is None and len(kinds) > 1:
        notes.add(
            f"{variable.name} has the competing events {listing(kinds)}. The risk is that of "
            f"{kinds[0]!r}: for another, write event={kinds[-1]!r}."
        )
    lacking = np.isnan(times) & ~found.absent[found.codes]
    if rows := (lacking if table.weights is None else table.weights[lacking]).sum():
        notes.add(
            f"{variable.follow_up.name} is missing in {n_rows(rows)} where {variable.name} is "
            "not. The outcome counts as missing there."
        )
    misnamed = len(censored) > 1 or _CENSORED_WORD.match(str(censored[0]))
    first = _EVENT_FREE if misnamed and _EVENT_FREE not in kinds else censored[0]
    follow_up = replace(variable.follow_up, censored=[level_key(label) for label in censored])
    return replace(variable, levels=[first, *kinds], declared=True, follow_up=follow_up)


def _with_those_left_out(variable: Variable, labels: list[Any], table: Table) -> list[Any]:
    """What 0, 1 and 2 mean turns on which of them occur, and a subset must not change that."""
    column = variable.source.column
    assert variable.follow_up is not None
    if table.whole is None or not column or variable.declared or variable.follow_up.censored:
        return labels
    if any(type(label) is not int for label in labels) or {0, 1} <= set(labels):
        return labels
    known = ~Reader(table.whole, table.reader.codes).blank(variable.source)
    values = as_floats(table.whole[column])[known]
    if set(labels) == {1, 2} and (values == 0).any():
        raise DataError(
            f"{column} holds 0, 1 and 2, but only 1 and 2 in the subset, so it is not plain which "
            "means censored. Say which, with Surv(time, status, censored=0) or censored=1."
        )
    return sorted({*labels, *(code for code in (0, 1, 2) if (values == code).any())})


def _find(variable: Variable, wanted: Any, labels: Sequence[Any]) -> Any:
    """The label that a user's value means, as a number or as text, or None."""

    def key(value: Any) -> Any:
        number = as_number(value)
        return level_key(value, variable.ignore_case) if number is None else number

    return next((label for label in labels if key(label) == key(wanted)), None)


def _stated(variable: Variable, labels: Sequence[Any]) -> list[Any]:
    """The levels that censored= names. Only 0 may be absent, since any other may be a slip."""
    assert variable.follow_up is not None
    censored = []
    for wanted in variable.follow_up.censored:
        label = _find(variable, wanted, labels)
        if label is None and (wanted != 0 or None in map(as_number, labels)):
            raise DataError(
                f"censored={wanted!r}, but no row of {variable.name} holds that. "
                f"{suggestion(wanted, labels)} If nobody is censored, declare the level with "
                "C(status, levels=[...])."
            )
        censored.append(wanted if label is None else label)
    return list(dict.fromkeys(censored))


def _by_convention(variable: Variable, labels: Sequence[Any], notes: Notes) -> Any:
    """The level that means censored, where that can be read in only one way."""
    name = variable.name
    numbers = {as_number(label): label for label in labels}
    if set(numbers) == {1, 2}:
        notes.add(
            f"{name} holds only 1 and 2, so 1 is censored and 2 the event, as in R. If both are "
            "events, write Surv(time, status, censored=0)."
        )
        return numbers[1]
    if set(numbers) == {1}:
        notes.add(f"{name} is {labels[0]!r} in every row, so nobody was taken to be censored.")
        return False if labels[0] is True else 0
    if 0 not in numbers or any(n is None or n < 0 or n % 1 for n in numbers):
        raise DataError(
            f"{name} holds {listing(labels)}, and it is not plain which means censored. Say which, "
            f"as in Surv(time, status, censored={labels[0]!r}). Each other level is then a kind "
            "of event, unless miss(status, codes=[...]) makes it missing."
        )
    if variable.source.column and _REVERSED.fullmatch(name):
        raise DataError(
            f"{name} = {numbers[0]!r} would mean censored, but the name suggests the "
            "opposite. Say which it is, with Surv(time, status, censored=1) or censored=0."
        )
    return numbers[0]


def _unseen_kind(variable: Variable, event: Any) -> Any:
    assert variable.follow_up is not None
    if event is None and variable.follow_up.censored not in ([], [0]):
        raise DataError(f"Every row of {variable.name} is censored, so there is no event to study.")
    return 1 if event is None else event


def read_state(variable: Variable, reader: Reader) -> Factor:
    """Each row's state at the horizon. It is missing without both a time and a status."""
    assert variable.follow_up is not None and variable.levels is not None
    follow_up, no_event = variable.follow_up, variable.levels[0]
    found = reader.read(variable)
    values = [
        no_event
        if not isinstance(value, Absent) and _find(variable, value, follow_up.censored) is not None
        else value
        for value in found.values
    ]
    times = read_times(follow_up, reader)
    stated = ~found.absent[found.codes]
    codes = np.where(stated & (times > follow_up.horizon), np.int32(len(values)), found.codes)
    codes[stated & np.isnan(times)] = -1
    return Factor(codes, [*values, no_event, BLANK])
