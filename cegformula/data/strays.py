"""Refuse the rows that are no people: a spreadsheet's totals, and a header that is repeated."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cegformula.data.reading import HEADER_ADVICE, Columns
from cegformula.data.values import as_number
from cegformula.errors import DataError, spelt
from cegformula.formula.tokens import quote


def _spellings(*words: str) -> list[str]:
    cased = (case(word) for word in words for case in (str, str.upper, str.title, str.capitalize))
    return list(dict.fromkeys(word + end for word in cased for end in ("", ":", " ")))


_TOTALS = _spellings("total", "totals", "grand total")
# These may be someone's name or diagnosis, and so need more evidence.
_LABELS = [*_TOTALS, *_spellings("sum", "all", "overall", "mean", "average")]
_AT_EACH_END = 10_000  # a total stands above or below its rows, and these are quick to search
_MOST_SUMMARY_ROWS = 3
# With fewer terms, a number is too often the sum of the others by chance.
_FEWEST_LABELLED, _FEWEST_UNLABELLED = 2, 5
_FEWEST_NAMES = 20
_ROUNDING = 1e-9


def refuse_strays(columns: Columns, used: Collection[str | None]) -> None:
    """`columns` hold the rows or the first of them, and `used` names those that the fit reads."""
    read = [name for name in columns.names if name in used]
    refuse_headers(columns, read)
    frame = columns.frame
    if len(frame) <= 2:
        return
    texts = _text_columns(columns)
    if texts:
        _refuse_labelled(columns, columns[texts[0]], texts[0])
    if frame.index.dtype.kind == "O" and frame.index.nlevels == 1:
        _refuse_labelled(columns, frame.index.to_series(), None)
    summed = [name for name in read if _ends_in_sum(columns[name], _FEWEST_UNLABELLED)]
    if len(summed) > 1 or summed and any(_is_blank(columns[name], -1) for name in read):
        raise DataError(
            f"The last row is a total, not a person: its {summed[0]} is the sum of the others'. "
            f"Remove it, {spelt('in pandas with data.iloc[:-1]', 'with head(data, -1)')}."
        )


def refuse_headers(columns: Columns, used: Collection[str]) -> None:
    """Files joined end to end repeat their header, whose names would become levels."""
    texts = _text_columns(columns)
    if (first := next((name for name in texts if name in used), None)) is None:
        return
    if first not in columns.split(first)[1].tolist():
        return
    rows = _holding(columns[first], [first])
    if not 0 < len(rows) <= len(columns.frame) / 3:
        return
    # "married" is a fair level of married, but not in just the rows where smoker is "smoker".
    alike = sum(np.array_equal(_holding(columns[name], [name]), rows) for name in texts)
    if alike > max(len(texts) / 2, 1):
        raise DataError(
            f"Where {first} is {first!r}, the other columns hold their own names too. "
            f"{HEADER_ADVICE} If those rows are people, rename the column {first}."
        )


def refuse_margin(name: str, people: Mapping[Any, float]) -> None:
    """A count table with its margins has everyone twice. `people` is by level."""
    for label in people.keys() & _LABELS:
        if len(people) > 2 and 2 * people[label] == sum(people.values()):
            raise DataError(
                f"{name} = {label!r} has as many people as its other levels together, so those "
                f"rows are a table's totals. Remove them, {_without(name, label)}. If it is a "
                f"real level, write C({quote(name)})."
            )


def _refuse_labelled(columns: Columns, labels: pd.Series, name: str | None) -> None:
    """`name` is that of the column of `labels`, or None for the index."""
    if len(labels) <= 2 * _AT_EACH_END:
        rows = _holding(labels, _LABELS)
    else:
        ends = np.r_[:_AT_EACH_END, len(labels) - _AT_EACH_END : len(labels)]
        rows = ends[_holding(labels.iloc[ends], _LABELS)]
    if not 0 < len(rows) <= _MOST_SUMMARY_ROWS:
        return
    others = np.delete(np.arange(len(labels)), rows)
    for row in rows:
        if why := _why_a_total(columns, labels, row, others):
            label = labels.iloc[row]
            raise DataError(
                f"The row where {name or 'the index'} is {label!r} sums up the others, and is no "
                f"person: {why}. Remove it, {_without(name, label)}. If it is a person, give it "
                "another label."
            )


def _why_a_total(columns: Columns, labels: pd.Series, row: int, others: np.ndarray) -> str | None:
    names = [name for name in columns.names if columns.names.count(name) == 1]
    for name in names:
        if _ends_in_sum(columns[name].iloc[np.append(others, row)], _FEWEST_LABELLED):
            return f"its {name} is their sum"
    rest = labels.iloc[others].dropna()
    if rest.nunique() >= _FEWEST_NAMES and all(as_number(label) is not None for label in rest):
        return "they all have a number there"
    if labels.iloc[row] not in _TOTALS:
        return None
    if row > others[-1] and len(rest) >= _FEWEST_NAMES and rest.is_unique:
        return "it comes last, and they each have a name of their own there"
    words = [columns[name] for name in _text_columns(columns) if name != labels.name]
    # A real "Total", as of a gastrectomy, may be blank where other people are too.
    if words and all(_is_blank(w, row) for w in words) and any(_is_full(w, others) for w in words):
        return "it is blank where they have words"
    return None


def _without(name: str | None, label: str) -> str:
    if name is None:
        return spelt(
            f"with data.drop(index={label!r})", f"with data[rownames(data) != {label!r}, ]"
        )
    return spelt(
        f"in pandas with data[data[{name!r}] != {label!r}]",
        f"with data[!data${quote(name)} %in% {label!r}, ]",
    )


def _text_columns(columns: Columns) -> list[str]:
    kinds = zip(columns.names, columns.frame.dtypes.tolist(), strict=True)
    return [name for name, dtype in kinds if dtype.kind in "OU" and columns.names.count(name) == 1]


def _holding(column: pd.Series, words: list[str]) -> np.ndarray:
    try:
        return np.flatnonzero(column.isin(words))
    except (TypeError, ValueError, NotImplementedError):  # nested values, or Arrow's other types
        return np.empty(0, dtype=np.intp)


def _ends_in_sum(column: pd.Series, fewest: int) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    last = np.nan if pd.isna(column.array[-1]) else float(column.array[-1])
    others = column.array[:-1]
    with np.errstate(over="ignore", invalid="ignore"):
        # Almost always, the first few are too much already.
        if not np.nansum(others[:100].to_numpy(float, na_value=np.nan)) <= last * (1 + _ROUNDING):
            return False
        values = others.to_numpy(float, na_value=np.nan)
        is_sum = abs(np.nansum(values) - last) < _ROUNDING * last
    return bool(is_sum and not (values < 0).any() and (values > 0).sum() >= fewest)


def _is_full(column: pd.Series, rows: np.ndarray) -> bool:
    return bool(column.iloc[rows].notna().all() and not len(_holding(column.iloc[rows], ["", " "])))


def _is_blank(column: pd.Series, row: int) -> bool:
    value = column.iloc[row]
    return pd.isna(value) is True or isinstance(value, str) and not value.strip()
