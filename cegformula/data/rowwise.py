"""Catch a caller's function, such as a rank or a z-score, whose value depends on other rows."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from cegformula.core.phrasing import n_rows
from cegformula.data.frames import Table
from cegformula.data.notes import Notes
from cegformula.data.reading import evaluate, is_blank
from cegformula.errors import DataError
from cegformula.formula.expression import Expression
from cegformula.formula.terms import Variable

# Rows tried on their own. More catch more, and each calls the user's function.
_TRIED = 3


def mark_other_rows(variable: Variable, table: Table, notes: Notes) -> Variable:
    """Try a few rows with different results on their own, and see if the results hold."""
    source = variable.source
    if source.supplied is not None:
        _note_changed_gaps(source, table, notes)
    if not source.objects:
        return variable
    inputs = table.reader.inputs(source)
    examples = table.reader.values(source).dropna().drop_duplicates().head(_TRIED)

    def holds_alone(row: int, expected: Any) -> bool:
        one = {name: column.iloc[[row]].reset_index(drop=True) for name, column in inputs.items()}
        try:
            (found,) = evaluate(source, one).tolist()
        except DataError:
            return False
        if isinstance(found, float) and isinstance(expected, float):
            return math.isclose(found, expected, rel_tol=1e-6)
        return str(found) == str(expected) or (found == expected) is True

    if all(map(holds_alone, examples.index, examples.tolist())):
        return variable
    problem = f"{source.shown} gives a row on its own another value than among the others"
    advice = "Make it a column of the data first, or use qcut(), mean(), median() or quantile()."
    if table.weights is not None:
        raise DataError(f"{problem}, so it can't be used on weighted or grouped rows. {advice}")
    notes.warn(f"{problem}, so the fit can't predict for new rows. {advice}")
    return replace(variable, uses_other_rows=True)


def _note_changed_gaps(source: Expression, table: Table, notes: Notes) -> None:
    """In R, x %in% y is FALSE where x is missing, and factor(x, levels) is NA for other values."""
    reader = table.reader
    lacking = np.logical_or.reduce([reader.blank(Expression.of_column(c)) for c in source.columns])
    blank = is_blank(reader.values(source), source.shown)
    people = np.ones(len(blank)) if table.weights is None else table.weights
    if filled := people[lacking & ~blank].sum():
        inputs = " or ".join(source.columns)
        notes.add(f"{source.shown} has a value in {n_rows(filled)} where {inputs} is missing.")
    if emptied := people[blank & ~lacking].sum():
        inputs = " and ".join(source.columns)
        notes.add(f"{source.shown} is missing in {n_rows(emptied)} with {inputs} recorded.")
