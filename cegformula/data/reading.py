"""Read variables from the columns of a pandas frame. Fitting and predicting both come this way."""

from __future__ import annotations

import ast
import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cegformula.data.dtypes import with_workable_columns, workable
from cegformula.data.kinds import Kind
from cegformula.data.values import (
    BLANK,
    DATE,
    Absent,
    Factor,
    absences,
    as_number,
    factor,
    level_key,
    split_column,
)
from cegformula.errors import DataError, listing, spelt
from cegformula.formula import limits
from cegformula.formula.dates import read_dates, seconds
from cegformula.formula.expression import Expression
from cegformula.formula.operations import without_hidden_nan
from cegformula.formula.scope import no_column
from cegformula.formula.terms import Variable
from cegformula.formula.tokens import quote

# A decoded frame's attrs name here the columns that hold an expression's results, with its text.
HOLDS_LEVELS = "cegformula_levels"

HEADER_ADVICE = (
    "That is a header, repeated where files were joined. Remove those lines from the file, or "
    "read each file on its own and join the frames."
)

# Case and spacing may still merge values, so their number is checked with room to spare.
_SPELLINGS_PER_LEVEL = 10


class Columns:
    """The columns of a frame by their names as text."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = with_workable_columns(frame)
        self.names = [str(name) for name in frame.columns.tolist()]
        self._read: dict[str, pd.Series] = {}
        self._split: dict[str, tuple[np.ndarray, Any]] = {}

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self._read:
            if name not in self.names:
                raise DataError(no_column(name, self.names))
            if self.names.count(name) > 1:
                raise DataError(f"The data have several columns called {name!r}. Rename them.")
            self._read[name] = workable(self.frame[self.frame.columns[self.names.index(name)]])
        return self._read[name]

    def split(self, name: str) -> tuple[np.ndarray, Any]:
        """A column's codes and distinct values, which for text are dear to find."""
        if name not in self._split:
            self._split[name] = split_column(self[name], name)
        return self._split[name]


@dataclass(eq=False)
class Reader:
    """`computed` holds the values of expressions that an engine has worked out, by their text.

    For new rows, `kinds` says what each column of an expression held at the fit.
    """

    columns: Columns
    codes: Mapping[str, Sequence[Sequence[Any]]]
    computed: Mapping[str, pd.Series] = field(default_factory=dict)
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    _results: dict[str, pd.Series] = field(default_factory=dict)

    def read(self, variable: Variable, indicator_only: bool = False) -> Factor:
        """A variable's levels or bins, or with `indicator_only` just True where it is recorded."""
        decoded = self.holds_levels(variable)
        if decoded:
            found = self._levels(variable, variable.name)
        elif indicator_only:
            found = Factor(self.blank(variable.source).astype(np.int8) * np.int8(-1), [True, BLANK])
        elif variable.bins is not None:
            found = self._binned(variable)
        else:
            found = self._levels(variable, variable.source.column)
        derived = indicator_only or variable.source.column is None or variable.bins
        if variable.codes and derived and not decoded:
            found = _with_reasons(found, self._coded(variable.source.columns[0]))
        if variable.reason is not None:
            found = _with_reasons(found, self._reasons(variable.reason, found))
        return found

    def blank(self, source: Expression) -> np.ndarray:
        if source.column is None or source.text in self.computed:
            return is_blank(self.values(source), source.text)
        blank = is_blank(self.columns[name := source.column], name)
        return blank | (self._coded(name).codes >= 0) if name in self.codes else blank

    def values(self, source: Expression) -> pd.Series:
        """An expression's value for each row."""
        if source.text in self.computed:
            return self.computed[source.text]
        if source.supplied is not None:
            return self._supplied(source)
        if source.text not in self._results:
            inputs = self.inputs(source)
            self._results[source.text] = (
                evaluate(source, inputs) if source.column is None else inputs[source.column]
            )
        return self._results[source.text]

    def inputs(self, source: Expression) -> dict[str, pd.Series]:
        return {name: self._tidied(name, source) for name in source.columns}

    def kinds_of(self, variables: Iterable[Variable]) -> dict[str, Kind]:
        sources = (v.source for v in variables if not (v.source.column or v.source.supplied))
        names = dict.fromkeys(name for source in sources for name in source.columns)
        return {name: Kind.of(self.columns[name], name, self.codes.get(name, ())) for name in names}

    def numbers(self, variable: Variable) -> tuple[np.ndarray, bool]:
        """A binned variable's values, with NaN for missing, and whether they are dates."""
        values = self.values(variable.source)
        if values.dtype.kind in "biuf":
            narrow = getattr(values.dtype, "numpy_dtype", values.dtype) == np.float32
            return values.to_numpy(np.float32 if narrow else float, na_value=np.nan), False
        if values.dtype.kind == "M":
            return seconds(values), True
        found = factor(*split_column(values, variable.name))
        numbers, dates = _parse_numbers(found, variable)
        return numbers[found.codes], dates

    def _supplied(self, source: Expression) -> pd.Series:
        if source.supplied not in self.columns.names:
            raise DataError(f"R works out {source.shown}, so give new rows to this fit from R.")
        return self.columns[str(source.supplied)].reset_index(drop=True)

    def _tidied(self, name: str, source: Expression) -> pd.Series:
        """A column with one kind of missing, in the type that the expression needs."""
        column = without_hidden_nan(self.columns[name].reset_index(drop=True))
        codes = self.codes.get(name, ())
        numeric = source.column is None and source.is_arithmetic
        kind = None if numeric or source.column else self.kinds.get(name)
        if column.dtype.kind in "biufmM" and not (kind and kind.holds == "text"):
            if codes and column.dtype.kind in "iu":
                column = column.convert_dtypes()  # a NaN would make floats of long codes
            coded = self._coded(name).codes >= 0 if codes else None
            return column if coded is None else column.mask(coded)
        found = factor(*split_column(column, name), codes)
        values = [None if isinstance(value, Absent) else value for value in found.values]
        if kind is not None:
            used = set(np.unique(found.codes).tolist())
            values = [value if i in used else None for i, value in enumerate(values)]
            values = kind.read(values, name, _texts_in(source))
        if numeric and any(isinstance(value, str) for value in values):
            values = [_as_read(value) for value in values]
            words = [values[i] for i in np.unique(found.codes) if isinstance(values[i], str)]
            if words:
                raise _not_numbers(name, words)
            values = [None if isinstance(value, str) else value for value in values]
        if kind is not None and kind.order is not None:
            table = pd.Series(pd.Categorical(values, pd.Index(kind.order, object), ordered=True))
        elif kind is None and found.ordered and any(isinstance(value, str) for value in values):
            order = pd.Index([v for v in dict.fromkeys(values) if v is not None], object)
            table = pd.Series(pd.Categorical(values, order, ordered=column.dtype.ordered))
        else:
            table = _typed(values)
        return table.take(found.codes).reset_index(drop=True)

    def holds_levels(self, variable: Variable) -> bool:
        """Whether the rows were decoded from a tree, and so hold this expression's results."""
        frame, name = self.columns.frame, variable.name
        text = frame.attrs.get(HOLDS_LEVELS, {}).get(name)
        if text is None or not isinstance(self.columns[name].dtype, pd.CategoricalDtype):
            return False
        if text != variable.source.text and (variable.bins or variable.source.column is None):
            raise DataError(f"{name} holds an earlier fit's levels. Write just {quote(name)}.")
        return True

    def _levels(self, variable: Variable, name: str | None) -> Factor:
        """The values of the column `name`, or else of the variable's expression."""
        column = self.values(variable.source) if name is None else self.columns[name]
        codes, distinct = (
            split_column(column, variable.name) if name is None else self.columns.split(name)
        )
        if len(distinct) > limits.LEVELS and isinstance(distinct, pd.Index):
            codes, distinct = split_column(column.cat.remove_unused_categories(), variable.name)
        if len(distinct) > limits.LEVELS * _SPELLINGS_PER_LEVEL:
            check_level_count(variable, len(distinct))
        missing = variable.codes if name is not None else ()
        if variable.ignore_case:
            reasons = {level_key(code, ignore_case=True): reason for code, reason in missing}
            folded = ((v, level_key(v, ignore_case=True)) for v in distinct if isinstance(v, str))
            missing = [*([v, reasons[key]] for v, key in folded if key in reasons), *missing]
        ranked = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
        return replace(factor(codes, distinct, missing), ranked=ranked)

    def _binned(self, variable: Variable) -> Factor:
        assert variable.bins is not None
        numbers, dates = self.numbers(variable)
        if dates != variable.bins.dates and not np.isnan(numbers).all():
            example = '["2020-01-01"]' if dates else "[40, 60]"
            serial = (
                "" if dates else " If they are a spreadsheet's day numbers, make dates of them."
            )
            raise DataError(
                f"{variable.name} holds {'dates' if dates else 'numbers'}, so its cut points "
                f"must too, as in cut({quote(variable.name)}, {example}).{serial}"
            )
        return Factor(variable.bins.locate(numbers), [*variable.bins.labels, BLANK], ordered=True)

    def _coded(self, name: str) -> Factor:
        """Which of its missing-value codes each row of a column holds, if any."""
        column, absent = self.columns[name], absences(self.codes[name])
        values = [*absent.values(), BLANK]
        if column.dtype.kind in "biuf":
            codes = np.full(len(column), -1, dtype=np.int16)
            for i, code in enumerate(absent):
                if not isinstance(code, str):
                    codes[(column == code).to_numpy(bool, na_value=False)] = i
            return Factor(codes, values)
        found = factor(*self.columns.split(name), self.codes[name])
        place = {value: i for i, value in enumerate(values[:-1])}
        return Factor(np.array([place.get(v, -1) for v in found.values])[found.codes], values)

    def _reasons(self, name: str, found: Factor) -> Factor:
        """The reasons of the rows that lack a value. What the other rows hold doesn't matter."""
        lacking = found.absent[found.codes]
        column = self.columns[name][lacking]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
        codes, distinct = split_column(column, name)
        limits.check(len(distinct), limits.LEVELS, f"{name} gives {{}} reasons", "Merge them.")
        given = factor(codes, distinct)
        if "observed" in given.values:
            raise DataError(f"{name} says 'observed' where the value is missing. Correct it.")
        everywhere = np.full(len(lacking), -1)
        everywhere[lacking] = np.where(given.absent[codes], -1, codes)
        reasons = [v if isinstance(v, Absent) else Absent(v) for v in given.values]
        return Factor(everywhere, reasons, given.ordered)


def missing_codes(variables: Iterable[Variable]) -> dict[str, Sequence[Sequence[Any]]]:
    """The codes of miss() by column: they hold in every term that uses the column."""
    return {v.source.columns[0]: v.codes for v in variables if v.codes}


def check_level_count(variable: Variable, levels: int) -> None:
    name = quote(variable.name)
    limits.check(
        levels,
        limits.LEVELS,
        f"{variable.name} has {{}} distinct values",
        f"Bin a measurement or a date with cut({name}, [...]) or qcut({name}, 3), merge rare "
        "levels before C(), and leave out an identifier.",
    )


def is_blank(column: pd.Series, name: str) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return np.isnan(column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind in "mM":
        return column.isna().to_numpy()
    found = factor(*split_column(column, name))
    return found.absent[found.codes]


def evaluate(source: Expression, inputs: Mapping[str, pd.Series]) -> pd.Series:
    return source.evaluate(inputs, source.shown)


def _texts_in(source: Expression) -> list[str]:
    constants = (node.value for node in ast.walk(source.tree) if isinstance(node, ast.Constant))
    return [text for text in constants if isinstance(text, str) and text not in source.columns]


def _typed(values: list[Any]) -> pd.Series:
    """Python's values, with None for missing, as a column of their own type."""
    known = [value for value in values if value is not None]
    if known and all(isinstance(value, datetime.date) for value in known):
        return pd.Series(read_dates(values))
    types = set(map(type, known))
    if types == {bool} or types == {int} and max(map(abs, known)) < 2**63:
        return pd.Series(pd.array(values, "boolean" if types == {bool} else "Int64"))
    if float in types and types <= {int, float}:
        return pd.Series(values, dtype=float)
    column = pd.Series(values, dtype=object)
    return column if types == {int} else column.infer_objects()


def _with_reasons(found: Factor, reasons: Factor) -> Factor:
    """Give the missing rows of `found` the reasons that they have."""
    stated = (reasons.codes >= 0) & found.absent[found.codes]
    codes = np.where(stated, reasons.codes.astype(np.int32) + len(found.values), found.codes)
    return replace(found, codes=codes, values=found.values + reasons.values)


def _parse_numbers(found: Factor, variable: Variable) -> tuple[np.ndarray, bool]:
    """The distinct values of a column of text or objects as numbers, and whether they are dates."""
    assert variable.bins is not None
    bins = variable.bins
    used = np.zeros(len(found.values), dtype=bool)
    used[found.codes] = True
    at = np.flatnonzero(used & ~found.absent)
    values = [found.values[i] for i in at]
    # Simulated rows hold the bins' own labels, and any value inside the bin does for those.
    inside = {} if bins.quantiles else dict(zip(bins.labels, bins.examples, strict=True))
    parsed = [inside.get(v) if (n := as_number(v)) is None else n for v in values]
    numbers = np.full(len(found.values), np.nan)
    if None not in parsed:
        numbers[at] = parsed
        return numbers, bins.dates and all(value in inside for value in values)
    if not np.isnat(moments := read_dates(values)).any():
        numbers[at] = seconds(moments)
        return numbers, True
    unread = [v for v, n in zip(values, parsed, strict=True) if n is None]
    if not np.isnat(moments).all() and len(unread) == len(values):  # dates, but for a few
        unread = [v for v, moment in zip(values, moments, strict=True) if np.isnat(moment)]
    raise _not_numbers(variable.name, unread)


def _as_read(value: Any) -> Any:
    return value if (number := as_number(value)) is None else number


def _not_numbers(name: str, bad: list[Any]) -> DataError:
    if name in bad:
        return DataError(
            f"The formula needs numbers in {name}, but it holds {name!r}. {HEADER_ADVICE}"
        )
    bad = sorted(bad, key=str)
    advice = f"If they mean missing, write miss({quote(name)}, codes={bad[:8]!r}) before it."
    if any(as_number(str(value).replace(",", ".")) is not None for value in bad):
        advice = "For a decimal comma read the file with " + spelt(
            "decimal=',', or else thousands=','.", "dec=','."
        )
    elif isinstance(bad[0], datetime.timedelta):
        days = spelt("{}.dt.days", "as.numeric({}, units='days')").format(quote(name))
        advice = f"For a duration, write {days}."
    elif any(DATE.fullmatch(str(value)) for value in bad):
        advice = (
            f"Convert dates with {spelt('pd.to_datetime', 'as.Date()')}, and give it their format."
        )
    return DataError(
        f"The formula needs numbers in {name}, but it holds {listing(bad)}. {advice} "
        "Otherwise correct them."
    )
