"""Choose a variable's levels from its values, and say what looks wrong about them."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from cegformula.core.phrasing import n_rows, number_of
from cegformula.data import suspects
from cegformula.data.notes import Notes
from cegformula.data.reading import check_level_count
from cegformula.data.strays import refuse_margin
from cegformula.data.values import DATE, Absent, Factor, as_number, in_order, level_key
from cegformula.errors import DataError, listing, suggestion
from cegformula.formula.terms import Variable
from cegformula.formula.tokens import quote

# With more distinct values than these, a column that nobody has declared is not taken for levels.
_MOST_WHOLE_NUMBERS = 20
_MOST_FRACTIONS = 8


def choose_levels(
    variable: Variable, found: Factor, weights: np.ndarray, notes: Notes
) -> list[Any]:
    """`weights` has the weight of the rows that hold each of the factor's values."""
    seen: dict[Any, float] = defaultdict(float)
    for value, weight in zip(found.values, weights.tolist(), strict=True):
        if weight and not isinstance(value, Absent):
            seen[value] += weight
    if trimmed := sum(weights[code] for code in found.respelt):
        notes.add(f"Spaces were trimmed or accents unified in {variable.name}: {n_rows(trimmed)}.")
    if read := sum(weights[code] for code in found.retyped):
        notes.add(
            f"{variable.name} mixes text with numbers or booleans, and the text was read as "
            f"those in {n_rows(read)}."
        )
    if variable.levels is not None:
        return _declared(variable, seen, notes)
    if variable.bins is not None:
        labels = variable.bins.labels
        if empty := [label for label in labels if label not in seen]:
            notes.add(f"No row falls in {listing(empty)} of {variable.name}.")
        return labels
    labels = _one_case(variable, seen, notes)
    check_level_count(variable, len(labels))
    if not variable.declared:
        if not found.ordered:
            _refuse_non_levels(variable, seen)
        refuse_margin(quote(variable.name), seen)
        suspects.check_levels(variable.name, labels, variable.listed_codes, notes)
        suspects.check_spellings(variable.name, labels)
    if any(isinstance(label, float) for label in labels):
        labels = [float(label) if type(label) is int else label for label in labels]
    return labels if found.ordered else in_order(labels)


def has_order(variable: Variable, found: Factor, labels: list[Any]) -> bool:
    """Bins, an ordered categorical, or numbers that nobody has declared to be mere labels."""
    if variable.bins is not None or found.ranked:
        return variable.levels is None or [v for v in found.values if v in labels] == labels
    numbers = all(isinstance(label, int | float) for label in labels)
    return numbers and not variable.declared and not found.ordered


def _declared(variable: Variable, seen: Mapping[Any, float], notes: Notes) -> list[Any]:
    labels = list(variable.levels or ())
    keys = {level_key(label, variable.ignore_case) for label in labels}
    if len(keys) < len(labels):
        raise DataError(f"Two of the levels= of {variable.name} are the same. Remove one.")
    if others := in_order(v for v in seen if level_key(v, variable.ignore_case) not in keys):
        raise DataError(
            f"{variable.name} holds {listing(others)} in {n_rows(sum(seen[v] for v in others))}, "
            f"but levels= doesn't. {suggestion(others[0], labels)} Add them to levels=, "
            f"or write miss({quote(variable.name)}, codes=[...]) if they mean missing."
        )
    if respelt := in_order(v for v in seen if isinstance(v, str) and v not in labels):
        notes.add(f"In {variable.name}, {listing(respelt)} took the spelling of levels=.")
    return labels


def _one_case(variable: Variable, seen: Mapping[Any, float], notes: Notes) -> list[Any]:
    """The levels, with the commonest spelling standing for those that differ only in case."""
    spellings = defaultdict(list)
    for value in seen:
        spellings[level_key(value, ignore_case=True)].append(value)
    clashes = in_order(v for same in spellings.values() if len(same) > 1 for v in same)
    if clashes and not variable.ignore_case:
        name = quote(variable.name)
        raise DataError(
            f"{variable.name} holds {listing(clashes)}, which differ only in case. Write "
            f"C({name}, ignore_case=True) if they mean the same, or "
            f"C({name}, levels={in_order(seen)[:8]!r}) if they don't, as with genotypes."
        )
    if clashes:
        notes.add(f"Case was ignored in {variable.name}, which holds {listing(clashes)}.")
    return [min(same, key=lambda v: (-seen[v], str(v))) for same in spellings.values()]


def _refuse_non_levels(variable: Variable, seen: Mapping[Any, float]) -> None:
    name, values = quote(variable.name), list(seen)
    subject = name if variable.source.column else variable.source.shown
    numbers = [n for v in values if (n := as_number(_with_point(v))) is not None]
    fractions = sum(not float(number).is_integer() for number in numbers)
    many = len(values) > _MOST_WHOLE_NUMBERS
    if any(isinstance(v, datetime.date) for v in values) or (
        many and all(isinstance(v, str) and DATE.fullmatch(v) for v in values)
    ):
        kind, advice = "dates", f'Bin them with cut({subject}, ["2020-01-01"]) or'
    elif len(numbers) > _MOST_WHOLE_NUMBERS or fractions > _MOST_FRACTIONS:
        kind = "measurements or identifiers"
        advice = f"Bin a measurement with cut({subject}, [{np.median(numbers):.3g}]) or"
    elif many and sum(weight == 1 for weight in seen.values()) > sum(seen.values()) / 2:
        kind, advice = "identifiers", "Leave the column out. Bin a measurement with cut() or"
    else:
        return
    raise DataError(
        f"{variable.name} has {number_of(len(values), 'distinct value')} that look like {kind}: "
        f"{listing(in_order(values), 3)}. {advice} qcut({subject}, 3), or write C({subject}) "
        "to make each value a level."
    )


def _with_point(value: Any) -> Any:
    return value.replace(",", ".") if isinstance(value, str) else value
