"""A pandas frame as a source of rows: its subset, its weights and its blank rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cegformula.data.finer import Slices
from cegformula.data.grouping import is_fractional
from cegformula.data.notes import Notes
from cegformula.data.quantiles import quantiles
from cegformula.data.reading import Columns, Reader, is_blank
from cegformula.data.values import amount
from cegformula.errors import DataError, listing
from cegformula.formula.terms import Variable

_FEWEST_IDENTIFIED = 20  # fewer rows than this may all differ by chance


@dataclass(eq=False)
class Table:
    """Rows in memory. `index` is None where they stand for an engine's groups of rows."""

    reader: Reader
    weights: np.ndarray | None
    index: pd.Index | None

    def quantiles(self, variable: Variable, proportions: Sequence[float]) -> np.ndarray:
        return quantiles(self.reader.numbers(variable)[0], self.weights, proportions)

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

    def table(self, variables: Iterable[Variable], slices: Mapping[str, Slices]) -> Table:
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
        raise DataError("The data have no rows. Check how they were read, and any subset=.")
    counts = None if weights is None else check_weights(weights, notes)
    return Table(Reader.of(columns, variables), counts, frame.index)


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


def check_weights(weights: pd.Series, notes: Notes) -> np.ndarray:
    name = "freq_weights" + ("" if weights.name is None else f" ({weights.name})")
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
    if is_fractional(counts):
        notes.warn(
            f"{name} has fractions. They are taken for numbers of rows, but survey weights are "
            "not counts: with those, the intervals, tests and Bayes factors are wrong."
        )
    return counts


def _positions(index: pd.Index, subset: Any) -> np.ndarray:
    """The rows that a boolean mask or a list of index labels chooses."""
    if isinstance(subset, str) or not np.iterable(subset) or getattr(subset, "ndim", 1) != 1:
        raise DataError(
            f"subset must be a boolean mask such as data.age > 40, or index labels, "
            f"but is {subset!r:.80}."
        )
    given = subset if hasattr(subset, "dtype") else pd.Index(list(subset))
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
    blank = _blank_rows(columns, used)
    if weights is not None and len(blank):
        # A row that has a weight is a record, whatever else it lacks.
        blank = blank[is_blank(weights.iloc[blank], "freq_weights")]
    if len(blank) in (0, len(columns.frame)):
        return blank[:0]
    filled = "weight" if weights is not None else _identifier(columns, blank)
    if filled is None:
        notes.warn(
            f"{amount(len(blank))} blank in every column may be non-respondents, and so stayed in. "
            "If that is spreadsheet debris, remove it with data.dropna(how='all')."
        )
        return blank[:0]
    notes.add(f"Left out {amount(len(blank))} blank in every column: a record has its {filled}.")
    return blank


def _blank_rows(columns: Columns, used: Sequence[str]) -> np.ndarray:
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
        named = name.lower() == "id" or name.lower().endswith(("_id", " id", ".id"))
        if (named or len(column) >= _FEWEST_IDENTIFIED) and not column.hasnans:
            whole = column.dtype.kind in "iuf" and (column % 1 == 0).all()
            if (whole or pd.api.types.is_string_dtype(column)) and column.is_unique:
                return name
    return None
