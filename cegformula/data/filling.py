"""Copies of a user's frame with drawn levels written into its gaps. Nothing recorded changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cegformula.core.tree import UNKNOWN, Node
from cegformula.data.reading import HOLDS_LEVELS
from cegformula.errors import DataError
from cegformula.formula.terms import Variable

_BASE = 2**16  # above any code
# Fewer rows than this might agree with their clusters by chance.
_FEWEST_AGREEMENTS = 10


@dataclass(frozen=True, eq=False)
class Gaps:
    """One variable of a frame: each row's `code`, which is UNKNOWN in a gap, and its `slice`.

    `centres` has a typical value of each slice, and `last` each row's code at the last node.
    `cluster` numbers the rows' clusters from 0, if they have any.
    """

    frame: pd.DataFrame
    node: Node
    variable: Variable
    code: np.ndarray
    slice: np.ndarray
    centres: np.ndarray
    last: np.ndarray
    cluster: np.ndarray | None

    def write(
        self,
        copy: pd.DataFrame,
        code: np.ndarray,
        slices: np.ndarray,
        last: np.ndarray,
        chance: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Fill in a copy of the frame, given each row's drawn codes, slice and uniform number."""
        name, source = self.node.name, self.variable.source
        if source.column is None and source.columns != (name,):
            # No one column holds this expression, so its levels get a column of their own.
            labels = pd.Index(self.node.labels, tupleize_cols=False)
            ordered = self.variable.bins is not None
            copy[name] = pd.Categorical.from_codes(np.maximum(code, -1), labels, ordered)
            copy.attrs[HOLDS_LEVELS] = copy.attrs.get(HOLDS_LEVELS, {}) | {name: source.text}
            return
        gap = np.flatnonzero((self.code == UNKNOWN) & (code >= 0))
        place = np.arange(len(code))
        if source.column is not None and self.variable.bins is None:
            values, place[gap] = self._with_labels, np.intp(len(code)) + code[gap]
        else:
            place[gap] = self._donor(self._key(code, slices, last)[gap], chance[gap], rng)
            values = self._column
            if len(alone := gap[place[gap] < 0]):
                values = _extended(values, self._typical(code[alone], slices[alone]))
                place[alone] = len(code) + np.arange(len(alone))
            if self.cluster is not None and self._is_property:
                rows, shared = np.append(gap, self._donors[0]), np.zeros_like(place)
                shared[self.cluster[rows]] = place[rows]  # a recorded row comes last, and wins
                place[gap] = shared[self.cluster[gap]]
        filled = pd.Series(values.array.take(place), copy.index, values.dtype)
        # A question may turn out not to apply.
        copy[self._column.name] = filled.mask((self.code == UNKNOWN) & (code < 0))

    @cached_property
    def _column(self) -> pd.Series:
        return self.frame[self.variable.source.columns[0]]

    @cached_property
    def _is_property(self) -> bool:
        """Whether the rows of each cluster share one value, such as their hospital's size."""
        assert self.cluster is not None
        values = self._column[self.code >= 0].groupby(self.cluster[self.code >= 0])
        return values.nunique().max() == 1 and (values.size() - 1).sum() >= _FEWEST_AGREEMENTS

    @cached_property
    def _with_labels(self) -> pd.Series:
        """The column and then the levels, in the column's own type if that can hold them."""
        column, labels, gap = self._column, self.node.labels, self.code == UNKNOWN
        if isinstance(column.dtype, pd.CategoricalDtype):
            new = [label for label in labels if label not in column.cat.categories]
            # A code for missing would stay on as an empty level, and break a regression.
            spent = set(column[gap].dropna()) - set(column[~gap].dropna()) - set(labels)
            column = column.cat.add_categories(new).cat.remove_categories(list(spent))
            return pd.concat([column, pd.Series(labels, dtype=column.dtype)])
        values = column.to_numpy(object, copy=True)
        values[gap] = labels[0]
        return _extended(pd.Series(values, dtype=object), labels, column.dtype)

    def _key(self, code: np.ndarray, slices: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Sorts by level, then slice, and then last code."""
        return (code.astype(np.int64) * _BASE + slices - UNKNOWN) * _BASE + last - UNKNOWN

    def _donor(self, key: np.ndarray, chance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A row with each gap's slice and outcome, or else its slice, or its level, or else -1.

        The outermost slice of a skewed variable is wide, so that who lies far out still tells of
        the outcome. Donors get Bayesian bootstrap weights, since they are a sample too.
        """
        rows, keys = self._donors
        first, end = np.searchsorted(keys, [key, key + 1])
        has_typical = len(self.centres) and self.variable.source.column is not None
        for span in (_BASE,) if has_typical else (_BASE, _BASE**2):
            wider = np.searchsorted(keys, [key - key % span, key - key % span + span])
            first, end = np.where(end > first, [first, end], wider)
        ends = np.append(0, rng.standard_exponential(len(rows)).cumsum())
        pick = np.searchsorted(ends, ends[first] + chance * (ends[end] - ends[first]), "right") - 1
        return np.append(rows, -1)[np.where(end > first, np.minimum(pick, end - 1), -1)]

    @cached_property
    def _donors(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a value, and their keys, in an order that the values alone decide."""
        rows = np.flatnonzero(self.code >= 0)
        keys = self._key(self.code, self.slice, self.last)[rows]
        order = np.lexsort([pd.factorize(self._column.iloc[rows], sort=True)[0], keys])
        return rows[order], keys[order]

    def _typical(self, code: np.ndarray, slices: np.ndarray) -> list[object]:
        """The values of gaps that have no donor in this frame."""
        bins = self.variable.bins
        if bins is None or self.variable.source.column is None:
            raise DataError(
                f"No row of this frame has {self.node.name} = {self.node.labels[code[0]]}, so "
                "there is no value to fill a gap with. Impute the whole of the data, and then "
                "take the rows that you need."
            )
        examples = dict(zip(bins.labels, bins.examples, strict=True))
        values = [
            self.centres[own] if own >= 0 else examples[self.node.labels[level]]
            for level, own in zip(code, slices, strict=True)
        ]
        if bins.dates:
            zone = getattr(self._column.dtype, "tz", None)
            return list(pd.to_datetime(values, unit="s").floor("s").tz_localize(zone))
        return values


def _extended(column: pd.Series, more: Sequence[object], dtype: object = None) -> pd.Series:
    """A column with more values after it, in its own type, or `dtype`, if that can hold them."""
    dtype = column.dtype if dtype is None else dtype
    values = pd.Series([*column.to_numpy(object), *more], dtype=object)
    natural = values.infer_objects()
    if isinstance(dtype, np.dtype):
        return values.astype(dtype) if dtype.kind == natural.dtype.kind else natural
    try:
        return values.astype(dtype)
    except (TypeError, ValueError):
        return natural
