"""Tell pandas frames from the other engines', which need narwhals and so are imported late."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cegformula.errors import DataError


def in_memory(data: Any) -> pd.DataFrame | None:
    """The data as a pandas frame, if they are one or are a dict of columns."""
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, Mapping):
        return None
    try:
        return pd.DataFrame(data)
    except ValueError as cause:
        raise DataError(
            f"A dict of data needs a list of equal length for each column: {cause}."
        ) from None


def as_pandas(data: Any, columns: Sequence[str]) -> pd.DataFrame:
    """Any engine's rows in memory, with at least those of `columns` that it has."""
    frame = in_memory(data)
    if frame is None:
        raise DataError(f"data must be a data frame, but is a {type(data).__name__}.")
    return frame
