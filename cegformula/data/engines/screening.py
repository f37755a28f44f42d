"""Weights and blank rows, checked where the rows lie."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from cegformula.data.engines.expressions import Translator
from cegformula.data.engines.transfer import collect
from cegformula.data.frames import FIRST_RECORDS, ROUNDING, check_counts, identifiers, is_debris
from cegformula.data.notes import Notes
from cegformula.errors import DataError
from cegformula.formula.scope import no_column

_WHOLE, _BAD = range(2)


@dataclass(frozen=True, eq=False)
class Weights:
    """`keys` keep rows with bad or fractional weights in groups of their own."""

    name: str | None
    value: Any
    keys: Mapping[str, Any]

    @classmethod
    def of(cls, name: str | None, plain: Mapping[str, str], schema: Any) -> Weights:
        if name is None:
            return cls(None, nw.lit(1.0, nw.Float64), {})
        value, sound = weight_column("freq_weights", name, plain, schema)
        if not schema[plain[name]].is_integer():
            sound &= (value - value.round(0)).abs() <= ROUNDING
        return cls(
            name, value, {"kind": nw.when(sound).then(nw.lit(_WHOLE)).otherwise(nw.lit(_BAD))}
        )

    def totals(self, groups: pd.DataFrame, rows: Any) -> np.ndarray:
        """The people in each group."""
        if self.name is None:
            return groups["w"].to_numpy(float)
        if (groups["kind"] == _BAD).any():
            bad = rows.filter(self.keys["kind"] == _BAD).select(w=self.value)
            check_counts(collect(bad.head(100_000))["w"].rename(self.name))
        return check_counts(groups["w"].round().rename(self.name))


def weight_column(
    argument: str, name: str, plain: Mapping[str, str], schema: Any
) -> tuple[Any, Any]:
    """An argument's column as floats, and the test for those that are finite and not negative."""
    if name not in plain:
        raise DataError(no_column(name, list(plain)))
    if not (dtype := schema[plain[name]]).is_numeric():
        raise DataError(f"{argument} ({name}) holds {dtype}. Cast it to numbers.")
    column = Translator(plain, schema, {}).column(name)
    value = column.expression
    return value, column.known & (value >= 0) & (value < math.inf)


def find_debris(rows: Any, plain: Mapping[str, str], weighted: bool, notes: Notes) -> Any:
    """The test for the rows that are blank in every column, if they are to be left out."""
    schema = rows.collect_schema()
    debris = reduce(operator.and_, (_is_blank(name, schema[name]) for name in plain.values()))
    if not (number := _count(rows.filter(debris))):
        return None
    records = rows.filter(~debris)
    total = _count(records)
    # The first records propose an identifier, and all of them confirm it.
    first = collect(records.head(FIRST_RECORDS)).set_axis(list(plain), axis=1)
    unique = (
        name
        for name in identifiers(first)
        if _count(records.select(plain[name]).drop_nulls().unique()) == total
    )
    filled = "weight" if weighted else next(unique, None)
    return debris if total and is_debris(number, total, first, filled, notes) else None


def _is_blank(column: str, dtype: Any) -> Any:
    value = nw.col(column)
    if dtype == nw.String:
        return value.is_null() | (value.str.strip_chars() == "").fill_null(False)
    return (
        value.is_null() | value.is_nan().fill_null(False) if dtype.is_float() else value.is_null()
    )


def _count(rows: Any) -> int:
    return int(collect(rows.select(n=nw.len()))["n"].sum())
