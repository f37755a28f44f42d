"""Tell pandas frames from the other engines', which need narwhals and so are imported late."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

from cegformula.data.frames import Table, open_frame
from cegformula.data.learning import Summaries
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.reading import Columns, Reader
from cegformula.data.sampling import Weighting
from cegformula.data.slices import Slices
from cegformula.errors import DataError


class Source(Summaries, Protocol):
    reader: Reader  # of all the rows, or of an engine's first

    def for_slicing(self, plan: Plan) -> Source:
        """A source that gives the same slices and the same counts, with less work if it can."""

    def table(self, plan: Plan, slices: Mapping[str, Slices]) -> Table:
        """The rows in memory, or groups that stand for them."""

    def extremes(self, column: str, without: Sequence[float]) -> tuple[float, float]:
        """The least and greatest of a column's other numbers, or NaN."""


def open_source(
    data: Any,
    plan_for: Callable[[list[str]], Plan],
    subset: Any,
    weighting: Weighting,
    notes: Notes,
) -> tuple[Plan, Source]:
    """`plan_for` reads the formula, given the names of the columns."""
    if not isinstance(data, pd.DataFrame | Mapping):
        from cegformula.data.engines.source import Engine
        from cegformula.data.engines.transfer import wrap

        frame = wrap(data)
        if subset is None and all(isinstance(given, str) for given in weighting.given.values()):
            plan = plan_for([str(name) for name in frame.collect_schema().names()])
            return plan, Engine(frame, plan, weighting, notes).open(plan)
        if not hasattr(frame, "shape"):
            advice = "Filter it in its own engine, and give freq_weights a column's name."
            if weighting.design:
                advice = (
                    "Name the design's columns. For a domain, make the weight 0 outside it: a "
                    "filter would lose clusters that the variances need."
                )
            raise DataError(
                "A lazy frame has no row numbers, so it takes no subset= and no array of weights. "
                + advice
            )
    columns = Columns(as_pandas(data))
    plan = plan_for(columns.names)
    return plan, open_frame(columns, list(plan.variables.values()), subset, weighting, notes)


def as_pandas(data: Any, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Any engine's rows in memory, with at least `columns` if it has them all."""
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, Mapping):
        from cegformula.data.engines.transfer import to_pandas

        return to_pandas(data, columns)
    try:
        return pd.DataFrame(data)
    except ValueError as cause:
        raise DataError(
            f"A dict of data needs a list of equal length for each column: {cause}."
        ) from None
