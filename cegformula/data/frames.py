"""A pandas frame as a source of rows: its subset, its weights and its blank rows."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cegformula.data.finer import Slices
from cegformula.data.grouping import is_fractional
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.quantiles import quantiles
from cegformula.data.reading import Columns, Reader, is_blank, missing_codes
from cegformula.data.values import amount, as_number, split_column, tidy
from cegformula.errors import DataError, listing
from cegformula.formula.terms import Variable

NO_ROWS = "The data have no rows. Check how they were read, and any subset=."
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|all|mean|average):?\s*", re.IGNORECASE)
_MOST_ROWS = 1e15  # beyond this, floating point no longer counts exactly
_FEWEST_IDENTIFIED = 20  # fewer rows than this may all differ by chance


@dataclass(eq=False)
class Table:
    """Rows in memory. `index` is None where they stand for an engine's groups of rows."""

    reader: Reader
    weights: np.ndarray | None
    index: pd.Index | None

    def quantiles(
        self, variable: Variable, proportions: Sequence[float], between: bool = True
    ) -> np.ndarray:
        return quantiles(self.reader.numbers(variable)[0], self.weights, proportions, between)

    def moments(self, variable: Variable) -> tuple[float, float]:
        values = self.reader.numbers(variable)[0].astype(float)
        known = np.isfinite(values)
        values = values[known]
        weights = np.ones(len(values)) if self.weights is None else self.weights[known]
        total = math.fsum(weights)
        mean = math.fsum(weights * values) / total if total else math.nan
        squares = math.fsum(weights * (values - mean) ** 2)
        return mean, math.sqrt(squares / (total - 1)) if total > 1 else math.nan

    def holds_dates(self, variable: Variable) -> bool:
        return self.reader.numbers(variable)[1]

    def extremes(self, column: str, without: Sequence[float]) -> tuple[float, float]:
        values = self.reader.columns[column]
        if values.dtype.kind in "bmM":
            return math.nan, math.nan
        if values.dtype.kind not in "iuf":
            distinct = split_column(values, column)[1].tolist()
            values = pd.Series([as_number(tidy(value)) for value in distinct], dtype=float)
        values = values[~values.isin(without)] if without else values
        low, high = pd.array([values.min(), values.max()]).to_numpy(float, na_value=np.nan)
        return low, high

    def for_slicing(self, plan: Plan) -> Table:
        return self

    def table(self, plan: Plan, slices: Mapping[str, Slices]) -> Table:
        """Rows in memory need no grouping."""
        return self


def open_frame(
    columns: Columns, variables: Sequence[Variable], subset: Any, freq_weights: Any, notes: Notes
) -> Table:
    """The rows that the fit will use."""
    frame = columns.frame
    weights = _weights(columns, freq_weights)
    if subset is not None:
        chosen = _positions(frame.index, subset)
        notes.add(f"subset= keeps {len(chosen):,} of {amount(len(frame))}.")
        columns = Columns(frame := frame.iloc[chosen])
        weights = None if weights is None else weights.iloc[chosen]
    used = [name for variable in variables for name in variable.source.columns]
    debris = _debris(columns, used, weights, notes)
    if len(debris):
        kept = np.delete(np.arange(len(frame)), debris)
        columns = Columns(frame := frame.iloc[kept])
        weights = None if weights is None else weights.iloc[kept]
    if not len(frame):
        raise DataError(NO_ROWS)
    _warn_of_a_total(frame, notes)
    counts = None if weights is None else check_weights(weights, notes)
    return Table(Reader(columns, missing_codes(variables)), counts, frame.index)


def _warn_of_a_total(frame: pd.DataFrame, notes: Notes) -> None:
    """A spreadsheet's last line would count as a person, or double a count table."""
    first = frame.iloc[:, 0]
    label = first.iloc[-1]
    if isinstance(label, str) and _TOTAL.fullmatch(label) and (first == label).sum() == 1:
        notes.warn(
            f"The last row says {label!r}, and was counted like any other. If it is a "
            "spreadsheet's total, remove it with data.iloc[:-1]."
        )


def _weights(columns: Columns, given: Any) -> pd.Series | None:
    if given is None:
        return None
    if isinstance(given, str):
        return columns[given]
    index = columns.frame.index
    if np.ndim(given) != 1 or len(given) != len(index):
        raise DataError(
            f"freq_weights must be a column's name, or one count for each of the {len(index):,} "
            f"rows, but has the shape {np.shape(given)}."
        )
    return _aligned(given, index, "freq_weights").rename(None)


def _aligned(given: Any, index: pd.Index, argument: str) -> pd.Series:
    """One value for each row: a Series goes by its index, and anything else by position."""
    if not isinstance(given, pd.Series):
        return pd.Series(np.asarray(given))
    if given.index.equals(index):
        return given
    if not given.index.is_unique or not index.isin(given.index).all():
        raise DataError(
            f"The index of {argument} doesn't match the data's. "
            f"Pass {argument}.to_numpy() to match the rows by position."
        )
    return given.reindex(index)


def _weights_name(weights: pd.Series) -> str:
    return "freq_weights" + ("" if weights.name is None else f" ({weights.name})")


def check_weights(weights: pd.Series, notes: Notes) -> np.ndarray:
    name = _weights_name(weights)
    numbers = weights if weights.dtype.kind in "biuf" else weights.astype(object)
    counts = pd.to_numeric(numbers, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~(np.isfinite(counts) & (counts >= 0))
    if bad.any():
        raise DataError(
            f"{name} must be finite counts of 0 or more, but holds "
            f"{listing(weights[bad].drop_duplicates().tolist()[:8])} in {amount(bad.sum())}. "
            "Correct those rows, or leave them out."
        )
    if not counts.any():
        raise DataError(f"{name} is 0 in every row, so there is nothing to fit. Check it.")
    if counts.max() > _MOST_ROWS or counts.sum() > _MOST_ROWS:
        raise DataError(f"{name} seems to add up to over {_MOST_ROWS:.0e} rows. Give counts.")
    if is_fractional(counts):
        warn_of_fractions(weights, notes)
    return counts


def warn_of_fractions(weights: pd.Series, notes: Notes) -> None:
    notes.warn(
        f"{_weights_name(weights)} has fractions. They are taken for numbers of rows, but survey "
        "weights are not counts: with those, the intervals, tests and Bayes factors are wrong."
    )


def _positions(index: pd.Index, subset: Any) -> np.ndarray:
    """The rows that a boolean mask or a list of index labels chooses."""
    if isinstance(subset, str) or not np.iterable(subset) or getattr(subset, "ndim", 1) != 1:
        raise DataError(
            f"subset must be a boolean mask such as data.age > 40, or index labels, "
            f"but is {subset!r:.80}."
        )
    given: Any = subset if hasattr(subset, "dtype") else pd.Index(list(subset))
    if pd.api.types.infer_dtype(pd.Series(given).dropna()) == "boolean":
        if not isinstance(given, pd.Series) and len(given) != len(index):
            raise DataError(f"subset has {len(given):,} values for {amount(len(index))}.")
        mask = _aligned(given, index, "subset").astype("boolean")
        return np.flatnonzero(mask.to_numpy(bool, na_value=False))
    labels = pd.Index(given)
    positions = index.get_indexer_for(labels)
    if (positions < 0).any():
        absent = labels[~labels.isin(index)].tolist()
        raise DataError(f"subset names rows that the index lacks: {listing(absent)}. Remove them.")
    if len(labels) == len(index) > 2 and set(labels) <= {0, 1}:
        raise DataError("subset holds only 0 and 1. For a mask, write subset == 1.")
    return positions


def _debris(
    columns: Columns, used: Sequence[str], weights: pd.Series | None, notes: Notes
) -> np.ndarray:
    """The positions of the rows that are blank in every column and can't be people."""
    blank = blank_rows(columns, used)
    if weights is not None and len(blank):
        # A row that has a weight is a record, whatever else it lacks.
        blank = blank[is_blank(weights.iloc[blank], "freq_weights")]
    if len(blank) in (0, len(columns.frame)):
        return blank[:0]
    filled = "weight" if weights is not None else _identifier(columns, blank)
    return blank if is_debris(len(blank), filled, notes) else blank[:0]


def is_debris(number: int, filled: str | None, notes: Notes) -> bool:
    """Decide on rows blank in every column. `filled` is what any real record would have."""
    if filled is None:
        notes.warn(
            f"Took {amount(number)} blank in every column for non-respondents. If that is "
            "spreadsheet debris, remove it first, in pandas with data.dropna(how='all')."
        )
    else:
        notes.add(f"Left out {amount(number)} blank in every column: a record has its {filled}.")
    return filled is not None


def may_identify(name: str, records: int) -> bool:
    """Whether a column whose values all differ is an identifier, and not a coincidence."""
    named = name.lower() == "id" or name.lower().endswith(("_id", " id", ".id"))
    return named or records >= _FEWEST_IDENTIFIED


def blank_rows(columns: Columns, used: Sequence[str]) -> np.ndarray:
    none = np.empty(0, dtype=np.intp)
    if any(_surely_complete(columns[name]) for name in used):
        return none
    frame = columns.frame
    # Numbers first: they are the quickest to test, and leave few rows for the text.
    order = sorted(range(frame.shape[1]), key=lambda j: frame.dtypes.iloc[j].kind == "O")
    rows: Any = slice(None)
    for j in order:
        try:
            blank = is_blank(frame.iloc[rows, j], columns.names[j])
        except DataError:  # nested values, in a column that the formula may not even use
            blank = frame.iloc[rows, j].isna().to_numpy()
        rows = np.flatnonzero(blank) if isinstance(rows, slice) else rows[blank]
        if not len(rows):
            break
    return rows


def _surely_complete(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        worded = all(str(value).strip() for value in column.dtype.categories[:100].tolist())
        return worded and column.array.codes.min(initial=0) >= 0
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu"


def _identifier(columns: Columns, blank: np.ndarray) -> str | None:
    """A column of whole numbers or text that differs in every row but the blank ones."""
    records = columns.frame.iloc[np.delete(np.arange(len(columns.frame)), blank)]
    for name, (_, column) in zip(columns.names, records.items(), strict=True):
        if may_identify(name, len(column)) and not column.hasnans:
            whole = column.dtype.kind in "iuf" and (column % 1 == 0).all()
            if (whole or pd.api.types.is_string_dtype(column)) and column.is_unique:
                return name
    return None
