"""rpy2's data frames and formulas as arguments in Python. They go the way that R's own calls do."""

from __future__ import annotations

from typing import Any

import pandas as pd
from patsy import EvalEnvironment

from cegformula.errors import CEGError
from cegformula.formula import Scope, parse
from cegformula.rbridge import incoming, session, wire
from cegformula.rbridge.dispatch import namespace
from cegformula.rbridge.labelled import with_labels
from cegformula.rbridge.link import RFunction
from cegformula.rbridge.outgoing import NA_LEVEL


def from_r(formula: Any, data: Any, env: EvalEnvironment) -> tuple[Any, Any, EvalEnvironment]:
    """A formula's text, the rows, and where to find names: in an R formula's environment first."""
    rows = rows_from_r(data)
    if session.is_r(formula):
        columns = _strings([str(name) for name in getattr(rows, "columns", ())])
        found = _export("formula_for_python", formula, columns)
        names = namespace(found["names"])
        values = {name: item for name, item in names.items() if not isinstance(item, RFunction)}
        formula, env = found["text"], EvalEnvironment([values, env.namespace])
    if session.is_r(data):
        formula = with_labels(formula, rows, env.namespace)
        _put_na_level_first(formula, rows, env)
    return formula, rows, env


def _put_na_level_first(formula: str, rows: pd.DataFrame, env: EvalEnvironment) -> None:
    """addNA() puts its level last, where an outcome's default event is."""
    parsed = parse(formula, Scope(list(rows.columns), env.namespace))
    name = parsed.terms[-1].variable.source.column if parsed.has_outcome else None
    if name is not None and isinstance(dtype := rows.dtypes[name], pd.CategoricalDtype):
        levels = sorted(dtype.categories, key=lambda level: level != NA_LEVEL)
        rows[name] = rows[name].cat.reorder_categories(pd.Index(levels, dtype=object))


def rows_from_r(data: Any) -> Any:
    """An R data frame as a pandas frame, indexed by its row names. Other data stay as they are."""
    return _export("as_rows", data) if session.is_r(data) else data


def _strings(items: list[str]) -> Any:
    from rpy2.rinterface import StrSexpVector

    return StrSexpVector(items)


def _export(function: str, *arguments: Any) -> Any:
    package = session.package()
    reply = wire.read(session.as_bytes(package["export"](function, *arguments))).fields()
    if "error" in reply:
        raise CEGError(reply["error"].values[0])
    return incoming.value(reply["value"])
