"""The rows of long data by person and wave, from which gaps are filled and lags are found."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.panel import Waves
from cegformula.core.phrasing import n_rows
from cegformula.data import lags
from cegformula.data.reading import Reader
from cegformula.data.sampling import numbered
from cegformula.errors import DataError
from cegformula.formula.expression import Expression
from cegformula.formula.lags import lag_of
from cegformula.formula.terms import Variable

DIFFERS = -2
# A value is as good as known if its error is under this share of the people's standard deviation,
# which is about what cutting it into slices loses anyway.
_PROJECTION_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    """The `person` and the `wave` of each of the user's rows, both numbered from 0."""

    reader: Reader
    person: np.ndarray
    wave: np.ndarray
    waves: Waves

    @classmethod
    def of(cls, reader: Reader, wave: np.ndarray, waves: Waves) -> Grid:
        person = numbered(reader.columns[waves.id], waves.id)
        for argument, name, codes in (("id", waves.id, person), ("wave", waves.wave, wave)):
            if blank := int((codes < 0).sum()):
                raise DataError(
                    f"{argument} ({name}) is missing in {n_rows(blank)}, so they can't be placed. "
                    "Fill it in, or remove those rows from the data."
                )
        return cls(reader, np.cumsum(np.bincount(person) > 0)[person] - 1, wave, waves)

    @cached_property
    def row(self) -> np.ndarray:
        """The row of each person at each wave, or -1."""
        row = np.full((self.person.max(initial=-1) + 1, len(self.waves.labels)), -1)
        row[self.person, self.wave] = own = np.arange(len(self.person))
        if len(twice := np.flatnonzero(row[self.person, self.wave] != own)):
            raise DataError(
                f"{self.named(twice[0])} has more than one row, and {n_rows(len(twice))} in all "
                f"repeat another. Keep one row for each {self.waves.id} and {self.waves.wave}. If "
                "the numbers start again at each centre, make an id that includes the centre."
            )
        return row

    def named(self, row: int) -> str:
        waves = self.waves
        person, wave = self.reader.columns[waves.id].iloc[row], waves.labels[self.wave[row]]
        return f"{waves.id} {person} at {waves.wave} {wave}"

    def known(self, name: str) -> np.ndarray:
        return ~self.reader.blank(Expression.of_column(name))

    def speakers(self, values: pd.Series, group: np.ndarray, known: Any = None) -> np.ndarray:
        """A row that speaks for each group, or DIFFERS where its recorded values do."""
        codes = numbered(values, str(values.name))
        known = np.flatnonzero(codes >= 0 if known is None else known)
        row = np.full(group.max(initial=-1) + 1, -1)
        # Where a group has no value, its last missing-value code stands before a plain blank.
        for rows in (np.arange(len(codes)), _by_code(codes, known), known):
            row[group[rows]] = rows
        row[group[known[codes[row[group[known]]] != codes[known]]]] = DIFFERS
        return row

    def projected(self, name: str) -> np.ndarray | None:
        """A column's gaps, by person and wave, if everyone's changes alike, as an age does."""
        column, known = self.reader.columns[name], self.known(name)
        if column.dtype.kind not in "iuf":
            return None
        values = np.full(self.row.shape, np.nan)
        values[self.person[known], self.wave[known]] = column[known].to_numpy(float)
        schedule = pd.DataFrame(np.diff(values, prepend=values[:, :1])).mean()
        schedule = schedule.cumsum(skipna=False).to_numpy()
        each = pd.DataFrame(values - schedule)
        own, error = each.mean(axis=1), np.sqrt(each.var(axis=1).mean())
        if np.isnan(schedule).any() or not error < _PROJECTION_ERROR * own.std():
            return None
        return np.where(np.isnan(values), own.to_numpy()[:, None] + schedule, np.nan)

    def of_people(self, values: pd.Series, argument: str) -> pd.Series:
        """Each person's one value of an argument."""
        if DIFFERS in (row := self.speakers(values, self.person)):
            shown = argument if values.name is None else f"{argument} ({values.name})"
            raise DataError(
                f"{shown} changes within a {self.waves.id}, but belongs to the person. Give it the "
                "same value, or a blank, at each of their waves."
            )
        return values.iloc[row].reset_index(drop=True)

    def frame(
        self,
        variables: Collection[Variable],
        person: np.ndarray,
        wave: np.ndarray,
        by_person: Mapping[str, np.ndarray],
        by_wave: Mapping[str, np.ndarray],
    ) -> pd.DataFrame:
        """The variables' columns for some person-waves. The mappings say which rows fill one."""
        made = wave_columns(self.waves, variables, wave)
        for name in {name for variable in variables for name in variable.columns} - set(made):
            column, back = lag_of(name)
            if column in by_person:
                row = by_person[column][person]
                row = np.where(row == DIFFERS, self.row[person, wave], row)
            elif column in by_wave:
                row = by_wave[column][wave - back]
            else:
                row = self.row[person, wave - back]
            made[name] = taken(self.reader.columns[column], np.where(wave < back, -1, row))
        return pd.DataFrame(made, copy=False)


def wave_columns(
    waves: Waves, variables: Collection[Variable], wave: np.ndarray
) -> dict[str, pd.Series]:
    """The columns of the wave's own node, and of one that lag() inserted."""

    def column(codes: np.ndarray, labels: tuple[Any, ...]) -> pd.Series:
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels), ordered=True))

    made = {} if waves.node is None else {waves.wave: column(wave, waves.labels)}
    if back := max(map(lags.reach, variables)):
        name, labels = lags.early_node(waves, back)
        made[name] = column(np.minimum(wave, back), labels)
    return made


def _by_code(codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The rows that hold a missing-value code, in the order of the codes."""
    coded = codes >= 0
    coded[known] = False
    rows = np.flatnonzero(coded)
    return rows[np.argsort(codes[rows])]


def taken(column: pd.Series, row: np.ndarray) -> pd.Series:
    """Some rows of a column, with a blank for -1. Whole numbers and truths keep their type."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu" and (row < 0).any():
        column = column.convert_dtypes()
    return pd.Series(column.array.take(row, allow_fill=True), copy=False)
