"""All that an expression may call without the caller's names. None of it reaches outside."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def _where(condition: pd.Series, yes: Any, no: Any) -> pd.Series:
    chosen = np.where(
        condition.fillna(False).to_numpy(bool), np.asarray(yes, object), np.asarray(no, object)
    )
    return pd.Series(chosen, condition.index).mask(condition.isna()).infer_objects()


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: value for name, value in vars(np).items() if isinstance(value, np.ufunc)},
    "round": np.round,
    "clip": np.clip,
    "isin": np.isin,
    "select": np.select,
    "digitize": np.digitize,
    "where": _where,
    "lower": lambda text: text.str.lower(),
    "upper": lambda text: text.str.upper(),
    "to_numeric": pd.to_numeric,
    "to_datetime": pd.to_datetime,
    "Timestamp": pd.Timestamp,
    "Timedelta": pd.Timedelta,
}

# Other spellings of FUNCTIONS: R's, and the objects that a caller's names may stand for.
R_NAMES = {
    "ifelse": "where",
    "ceiling": "ceil",
    "pmin": "minimum",
    "pmax": "maximum",
    "tolower": "lower",
    "toupper": "upper",
    "as.numeric": "to_numeric",
    "as.Date": "to_datetime",
}
NAME_OF = {id(value): name for name, value in FUNCTIONS.items()} | {id(np.where): "where"}

# Summaries of a whole column. They are worked out once, at the fit, and then stand as numbers.
SUMMARIES = {"mean", "median", "quantile", "std", "sd", "min", "max"}

ATTRIBUTES = {"str", "dt", "year", "quarter", "month", "day", "dayofweek", "hour", "days"}
METHODS = {
    *("abs", "astype", "between", "clip", "isin", "map", "replace", "round"),
    *("eq", "ne", "lt", "le", "gt", "ge"),
    *("contains", "endswith", "len", "lower", "slice", "startswith", "strip", "title", "upper"),
}

CONSTANTS = {
    **dict.fromkeys(["True", "TRUE"], True),
    **dict.fromkeys(["False", "FALSE"], False),
    **dict.fromkeys(["None", "NULL", "NA"]),
    **dict.fromkeys(["inf", "Inf"], np.inf),
}

# Names that work although the caller has not defined them.
FALLBACKS: dict[str, Any] = {
    "T": True,
    "F": False,
    "np": np,
    "pd": pd,
    "range": range,
    "seq": lambda from_, to, by=1: np.round(np.arange(from_, to + by * 1e-9, by), 10),
    **{kind.__name__: kind for kind in (int, float, str, bool, dict, tuple, sorted)},
}
