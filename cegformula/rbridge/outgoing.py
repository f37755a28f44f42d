"""Python values as R's: vectors, lists and plain data frames."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cegformula.present.tables import Table, Text
from cegformula.rbridge import link, pickling, spelling, wire
from cegformula.rbridge.wire import Vector, characters
from cegformula.stats.estimate import Estimate

NA_LEVEL = "<NA>"  # how r/R/portable.R sends the level that addNA() makes
_CLASSES = {"CEG": "model", "CEGResults": "results", "MARDiagnostics": "diagnostics"}


def value(thing: Any) -> Vector:
    """Plain data as plain data, and anything else as an object that R can ask about."""
    match thing:
        case None:
            return Vector(wire.NULL)
        case str() | int():
            return _label(thing)
        case Vector():
            return thing
        case pd.DataFrame():
            return _frame(thing)
        case pd.Series():
            return wire.named_list(
                {"values": column(thing), "names": _labels(thing.index)}, "named"
            )
        case Table():
            return _table(thing)
        case Text():
            return wire.named_list(
                {"title": value(thing.title), "text": value(spelling.members(thing.text))}
            )
        case Estimate():
            fields = {name: value(field) for name, field in asdict(thing).items()}
            return _with(wire.named_list(fields, "ceg_estimate"), {"text": value(repr(thing))})
        case Mapping():
            return wire.named_list({_text(key): value(item) for key, item in thing.items()})
        case list() | tuple() | np.ndarray():
            return _sequence(list(thing))
    return _sequence([thing]) if pd.api.types.is_scalar(thing) else _object(thing)


def column(series: pd.Series) -> Vector:
    """A column. One that mixes types becomes text, and one of tuples a list column."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _factor(series.array)
    if series.dtype.kind == "M":
        seconds = (series - pd.Timestamp(0, tz=series.dt.tz).as_unit("s")).dt.total_seconds()
        time = {"class": characters("POSIXct", "POSIXt"), "tzone": characters("UTC")}
        return _with(column(seconds), time)
    if series.dtype.kind == "m":
        duration = {"class": characters("difftime"), "units": characters("secs")}
        return _with(column(series.dt.total_seconds()), duration)
    kind = pd.api.types.infer_dtype(series)
    if kind == "boolean":
        return Vector(
            wire.LOGICAL, series.astype("boolean").to_numpy("i4", na_value=wire.NA_INTEGER)
        )
    if kind == "integer" and (series.dropna().abs() < 2**31).all():
        return Vector(wire.INTEGER, series.astype("Int32").to_numpy("i4", na_value=wire.NA_INTEGER))
    exact = kind == "integer" and (series.dropna().abs() <= 2**53).all()
    if exact or kind in ("floating", "mixed-integer-float"):
        return Vector(wire.DOUBLE, np.where(series.isna(), wire.NA_DOUBLE, series.astype(float)))
    cells = series.astype(object).where(series.notna(), None).tolist()
    if not all(cell is None or pd.api.types.is_scalar(cell) for cell in cells):
        return Vector(wire.LIST, [value(cell) for cell in cells])
    return Vector(wire.CHARACTER, [None if cell is None else _text(cell) for cell in cells])


@lru_cache(maxsize=1024, typed=True)
def _label(label: str | int) -> Vector:
    """The paths of a table repeat a few labels many times."""
    return _sequence([label])


def _with(vector: Vector, attributes: dict[str, Vector]) -> Vector:
    return Vector(vector.kind, vector.values, vector.attributes | attributes)


def _text(label: Any) -> str:
    if isinstance(label, tuple):
        return ":".join(map(_text, label))
    return str(label).upper() if isinstance(label, bool | np.bool_) else str(label)


def _labels(index: pd.Index) -> Vector:
    """Names, which R makes from integers only when they are read."""
    if index.dtype.kind == "i":
        return Vector(wire.INTEGER, index.to_numpy())
    return characters(*map(_text, index))


def _sequence(items: Sequence[Any]) -> Vector:
    """A vector if the items are scalars of one type, so that each label of a path keeps its own."""
    if all(isinstance(item, str) for item in items):
        return characters(*items)
    if len(set(map(type, items))) == 1 and pd.api.types.is_scalar(items[0]):
        return column(pd.Series(items, dtype=object))
    return Vector(wire.LIST, [value(item) for item in items])


def _factor(values: pd.Categorical) -> Vector:
    codes = np.where(values.codes < 0, wire.NA_INTEGER, values.codes.astype("i4") + 1)
    levels = [None if level == NA_LEVEL else _text(level) for level in values.categories]
    classes = characters("ordered", "factor") if values.ordered else characters("factor")
    return Vector(wire.INTEGER, codes, {"levels": characters(*levels), "class": classes})


def _frame(frame: pd.DataFrame) -> Vector:
    """A named index becomes the first columns, and any other that R allows the row names."""
    described = {key: value(text) for key, text in frame.attrs.items() if isinstance(text, str)}
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    rows = _labels(frame.index)
    if 0 in rows.values or not pd.Index(rows.values).is_unique:
        rows = Vector(wire.INTEGER, [wire.NA_INTEGER, -len(frame)])
    classes = ["ceg_verdict", "data.frame"] if "verdict" in described else ["data.frame"]
    attributes = {
        "names": characters(*map(_text, frame.columns)),
        "class": characters(*classes),
        "row.names": rows,
    }
    return Vector(wire.LIST, [column(each) for _, each in frame.items()], described | attributes)


def _table(table: Table) -> Vector:
    names = [name or f"V{j + 1}" for j, name in enumerate(table.columns)]
    frame = pd.DataFrame(list(table.rows), columns=names, dtype=object)
    if table.groups:
        frame.insert(0, "group", list(table.groups), allow_duplicates=True)
    frame.attrs = {
        "title": spelling.members(table.title),
        "note": spelling.members(table.note),
        "align": table.align,
    }

    return _frame(frame)


def _object(thing: Any) -> Vector:
    kind = type(thing)
    name = _CLASSES.get(kind.__name__, re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower())
    public = [member for member in dir(thing) if not member.startswith("_")]
    fields = {
        "token": value(link.remember(thing)),
        "state": Vector(wire.RAW, np.frombuffer(pickling.dumps(thing), "u1")),
        "fields": characters(*(m for m in public if not callable(getattr(kind, m, None)))),
    }
    return wire.named_list(fields, f"ceg_{name}", "ceg_object")
