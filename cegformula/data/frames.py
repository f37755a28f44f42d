"""A pandas frame as a source of rows: its subset, its counts, its design and its blank rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.phrasing import n_rows
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.quantiles import quantiles
from cegformula.data.reading import Columns, Reader, is_blank, missing_codes
from cegformula.data.sampling import (
    RowWeights,
    Sampling,
    Weighting,
    as_floats,
    just_below,
    read_sampling,
    read_weights,
)
from cegformula.data.slices import Slices
from cegformula.data.strays import refuse_strays
from cegformula.data.undeclared import check_undeclared
from cegformula.data.values import as_number, split_column, tidy
from cegformula.errors import DataError, listing, spelt
from cegformula.formula.terms import Variable

NO_ROWS = "The data have no rows. Check how they were read, and any subset=."
_MOST_ROWS = 1e15  # beyond this, floating point no longer counts exactly
ROUNDING = 1e-6  # a count worked out in floating point may miss a whole number by this much
# Non-respondents are seldom this rare, where this many columns are otherwise always filled.
_RARE, _FEWEST_COMPLETE = 0.02, 3
FIRST_RECORDS = 1_000
_FEWEST_IDENTIFIED = 20  # fewer rows than this may all differ by chance


@dataclass(eq=False)
class Table:
    """Rows in memory. `index` is None where they stand for an engine's groups of rows.

    `weights` are the numbers of people in each. Survey weights are in `sampling`. `whole` has all
    the rows, where a subset chose these.
    """

    reader: Reader
    weights: np.ndarray | None
    index: pd.Index | None
    sampling: Sampling | None = None
    whole: Columns | None = None

    def quantiles(
        self, variable: Variable, proportions: Sequence[float], between: bool = True
    ) -> np.ndarray:
        values = self.reader.numbers(variable)[0]
        if (mass := self._survey_mass) is None:
            return quantiles(values, self.weights, proportions, between)
        return quantiles(values, mass, just_below(proportions), between=False)

    def moments(self, variable: Variable) -> tuple[float, float]:
        values = self.reader.numbers(variable)[0].astype(float)
        known = np.isfinite(values)
        values = values[known]
        weights = np.ones(len(values)) if self.weights is None else self.weights[known]
        if (mass := self._survey_mass) is not None and weights.any():
            weights = mass[known] * (weights.sum() / math.fsum(mass[known]))
        total = math.fsum(weights)
        mean = math.fsum(weights * values) / total if total else math.nan
        squares = math.fsum(weights * (values - mean) ** 2)
        return mean, math.sqrt(squares / (total - 1)) if total > 1 else math.nan

    @property
    def _survey_mass(self) -> np.ndarray | None:
        weights = None if self.sampling is None else self.sampling.weights
        return None if weights is None else weights.mass

    def next_value(self, variable: Variable, end: float, below: bool) -> float:
        values = self.reader.numbers(variable)[0]
        mass = self.weights if self._survey_mass is None else self._survey_mass
        others = values[np.isfinite(values) & (values != end) & (mass is None or mass > 0)]
        return float(others.max() if below else others.min())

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
    columns: Columns, variables: Sequence[Variable], subset: Any, weighting: Weighting, notes: Notes
) -> Table:
    """The rows that the fit will use."""
    frame, whole = columns.frame, None if subset is None else columns
    given = {name: per_row(columns, value, name) for name, value in weighting.given.items()}
    used: Any = slice(None)
    if subset is not None:
        used = positions(frame.index, subset)
        notes.add(f"subset= keeps {len(used):,} of {n_rows(len(frame))}.")
        columns = Columns(frame.iloc[used])
    inputs = [name for variable in variables for name in variable.source.columns]
    weights = given.get("freq_weights", given.get("weights"))
    debris = _debris(columns, inputs, None if weights is None else weights.iloc[used], notes)
    if len(debris):
        used = np.delete(np.arange(len(frame))[used], debris)
        columns = Columns(frame.iloc[used])
    if not len(columns.frame):
        raise DataError(NO_ROWS)
    refuse_strays(columns, {*inputs, *weighting.columns.values()})
    check_undeclared(columns, inputs, weighting, notes)
    counts = check_counts(given["freq_weights"].iloc[used]) if "freq_weights" in given else None
    table = Table(
        Reader(columns, missing_codes(variables)), counts, columns.frame.index, None, whole
    )
    return with_design(table, weighting, given, used, notes) if weighting.design else table


def with_design(
    table: Table, weighting: Weighting, given: Mapping[str, pd.Series], used: Any, notes: Notes
) -> Table:
    """`given` has each argument's values in the whole sample, and the table holds those `used`."""
    people = np.ones(len(next(iter(given.values()))))
    if table.weights is not None:
        people = np.nan_to_num(as_floats(given["freq_weights"]), posinf=0).clip(0).round()
    weights, counts = None, table.weights
    if "weights" in given:
        weight = read_weights(given["weights"].iloc[used], weighting.columns["weights"])
        weights = RowWeights.of(weight, counts)
        people[given["weights"].isna().to_numpy()] = 0  # outside the domain, and never drawn
        if not weight.all():
            counts = people[used] * (weight > 0)
    labels = {argument: given[argument] for argument in ("strata", "cluster") if argument in given}
    sampling = read_sampling(weighting.names, labels, people, used, weights, notes)
    return replace(table, weights=counts, sampling=sampling)


def per_row(columns: Columns, given: Any, argument: str) -> pd.Series:
    if isinstance(given, str):
        return columns[given]
    index = columns.frame.index
    if np.ndim(given) != 1 or len(given) != len(index):
        raise DataError(
            f"{argument} must be one column's name, or a value for each of the {len(index):,} "
            f"rows, but has the shape {np.shape(given)}."
        )
    return _aligned(given, index, argument).rename(None)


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


def check_counts(weights: pd.Series) -> np.ndarray:
    """The numbers of people that freq_weights gives."""
    name = "freq_weights" + ("" if weights.name is None else f" ({weights.name})")
    counts = as_floats(weights)
    bad = ~(np.isfinite(counts) & (counts >= 0))
    if bad.any():
        raise DataError(
            f"{name} must be finite counts of 0 or more, but holds "
            f"{listing(weights[bad].drop_duplicates().tolist()[:8])} in {n_rows(bad.sum())}. "
            "Correct those rows, or leave them out."
        )
    if counts.max() > _MOST_ROWS or counts.sum() > _MOST_ROWS:
        raise DataError(f"{name} seems to add up to over {_MOST_ROWS:.0e} rows. Give counts.")
    whole = counts if weights.dtype.kind in "biu" else np.rint(counts)
    if whole is not counts and (fraction := np.abs(counts - whole) > ROUNDING).any():
        column = "..." if weights.name is None else repr(weights.name)
        raise DataError(
            f"{name} has fractions, such as {counts[fraction][0]:.10g}, but must count the people "
            f"in each row. For survey or inverse-probability weights, write weights={column}."
        )
    if not whole.any():
        raise DataError(f"{name} is 0 in every row, so there is nothing to fit. Check it.")
    return whole


def positions(index: pd.Index, subset: Any) -> np.ndarray:
    """The rows that a boolean mask or a list of index labels chooses."""
    if isinstance(subset, str) or not np.iterable(subset) or getattr(subset, "ndim", 1) != 1:
        raise DataError(
            f"subset must be a boolean mask such as data.age > 40, or index labels, "
            f"but is {subset!r:.80}."
        )
    given: Any = subset if hasattr(subset, "dtype") else pd.Index(list(subset))
    if pd.api.types.infer_dtype(pd.Series(given).dropna()) == "boolean":
        if not isinstance(given, pd.Series) and len(given) != len(index):
            raise DataError(f"subset has {len(given):,} values for {n_rows(len(index))}.")
        mask = _aligned(given, index, "subset").astype("boolean")
        return np.flatnonzero(mask.to_numpy(bool, na_value=False))
    labels = pd.Index(given)
    found = index.get_indexer_for(labels)
    if (found < 0).any():
        absent = labels[~labels.isin(index)].tolist()
        raise DataError(f"subset names rows that the index lacks: {listing(absent)}. Remove them.")
    if len(labels) == len(index) > 2 and set(labels) <= {0, 1}:
        raise DataError("subset holds only 0 and 1. For a mask, write subset == 1.")
    return found


def _debris(
    columns: Columns, used: Sequence[str], weights: pd.Series | None, notes: Notes
) -> np.ndarray:
    """The positions of the rows that are blank in every column and can't be people."""
    blank = blank_rows(columns, used)
    if weights is not None and len(blank):
        # A row that has a weight is a record, whatever else it lacks.
        blank = blank[is_blank(weights.iloc[blank], "weights")]
    if len(blank) in (0, len(columns.frame)):
        return blank[:0]
    records = columns.frame.iloc[np.delete(np.arange(len(columns.frame)), blank)]
    filled = "weight" if weights is not None else next(identifiers(records), None)
    first = records.head(FIRST_RECORDS)
    return blank if is_debris(len(blank), len(records), first, filled, notes) else blank[:0]


def is_debris(
    number: int, total: int, first: pd.DataFrame, filled: str | None, notes: Notes
) -> bool:
    """Decide on rows blank in every column, beside a `total` of records that start with `first`.

    `filled` is what any real record would have.
    """
    blank = f"{n_rows(number)} blank in every column"
    if filled is not None:
        notes.add(f"Left out {blank}: a record has its {filled}.")
        return True
    cure = spelt("in pandas with data.dropna(how='all')", "with data[rowSums(!is.na(data)) > 0, ]")
    if number < _RARE * total and first.notna().all().sum() >= _FEWEST_COMPLETE:
        raise DataError(
            f"The data have {blank}, which looks like a spreadsheet's empty lines. Remove them, "
            f"{cure}. If they are non-respondents, add a column that numbers the rows."
        )
    notes.warn(
        f"Took {blank} for non-respondents. If that is spreadsheet debris, remove it first, {cure}."
    )
    return False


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


def identifiers(records: pd.DataFrame) -> Iterator[str]:
    """The columns of whole numbers or text that differ in every row, and not by coincidence."""
    for label, column in records.items():
        name = str(label)
        named = name.lower() == "id" or name.lower().endswith(("_id", " id", ".id"))
        if (named or len(column) >= _FEWEST_IDENTIFIED) and not column.hasnans:
            whole = column.dtype.kind in "iuf" and (column.astype(float) % 1 == 0).all()
            if (whole or pd.api.types.is_string_dtype(column)) and column.is_unique:
                yield name
