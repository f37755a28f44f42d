"""Catch a caller's function, such as a rank or a z-score, whose value depends on other rows."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from cegformula.data.frames import Table
from cegformula.data.notes import Notes
from cegformula.data.reading import evaluate
from cegformula.errors import DataError
from cegformula.formula.terms import Variable

_TRIED = 3


def mark_other_rows(variable: Variable, table: Table, notes: Notes) -> Variable:
    """Try a few rows with different results on their own, and see if the results hold."""
    source = variable.source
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
