"""Read a sampling design from the rows: their weights, strata and clusters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.arrays import distinct
from cegformula.core.phrasing import n_rows, number_of
from cegformula.core.survey import DesignNames
from cegformula.data.notes import Notes
from cegformula.data.values import Absent, factor, in_order, split_column
from cegformula.errors import DataError, listing

# Within a class of weights this wide, about 1% of their mean square is spread.
WEIGHT_CLASS_RATIO = 2**0.5
LIGHTEST_CLASS = 60
# With fewer degrees of freedom, a 95% interval is over three times as wide as its variance says.
_FEWEST_DF = 2
# Below this, variances between clusters are known to run small.
_FEW_DF = 8


@dataclass(frozen=True, eq=False)
class Weighting:
    """What the user gave for each argument: a column's name, a value for each row, or None."""

    freq_weights: Any = None
    weights: Any = None
    strata: Any = None
    cluster: Any = None

    @property
    def given(self) -> dict[str, Any]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {argument: value for argument, value in found.items() if value is not None}

    @property
    def design(self) -> dict[str, Any]:
        return {argument: v for argument, v in self.given.items() if argument != "freq_weights"}

    @property
    def columns(self) -> dict[str, str]:
        """The column behind each argument, or for an array the argument's own name."""
        names = {
            a: v if isinstance(v, str) else getattr(v, "name", None) for a, v in self.given.items()
        }
        return {a: a if name is None or name == "" else str(name) for a, name in names.items()}

    @property
    def names(self) -> DesignNames:
        return DesignNames(**{argument: self.columns[argument] for argument in self.design})


@dataclass(frozen=True, eq=False)
class RowWeights:
    """For each row, or each group that an engine counted: its people's weights and their squares.

    They are relative to the `heaviest`, and `grade` counts the classes of weight down from it.
    """

    mass: np.ndarray
    squares: np.ndarray
    grade: np.ndarray
    heaviest: float

    @classmethod
    def of(cls, weight: np.ndarray, people: np.ndarray | None) -> RowWeights:
        weight = weight / (heaviest := float(weight.max()))
        with np.errstate(divide="ignore"):
            # Rounding puts the ratios of 2 that real weights have in mid-class, off any boundary.
            grade = np.rint(np.log(weight) / -np.log(WEIGHT_CLASS_RATIO))
        mass = weight if people is None else weight * people
        return cls(mass, mass * weight, np.minimum(grade, LIGHTEST_CLASS).astype(np.int8), heaviest)


@dataclass(frozen=True, eq=False)
class Sampling:
    """The design of the rows in the domain. `cluster` and `drawn` are as `Survey` has them."""

    names: DesignNames
    weights: RowWeights | None
    stratum: np.ndarray
    cluster: np.ndarray | None
    drawn: np.ndarray

    def take(self, row: np.ndarray) -> Sampling:
        own = self.weights
        weights = own and RowWeights(own.mass[row], own.squares[row], own.grade[row], own.heaviest)
        cluster = None if self.cluster is None else self.cluster[row]
        return Sampling(self.names, weights, self.stratum[row], cluster, self.drawn)


def as_floats(column: pd.Series) -> np.ndarray:
    """With NaN for whatever is not a number."""
    numbers = column if column.dtype.kind in "biuf" else column.astype(object)
    return pd.to_numeric(numbers, errors="coerce").to_numpy(float, na_value=np.nan)


def just_below(proportions: Sequence[float]) -> list[float]:
    """So that a weighted quantile is the least value that reaches its share, despite rounding."""
    return [p if p == 1 else p * (1 - 1e-9) for p in proportions]


def read_weights(column: pd.Series, name: str) -> np.ndarray:
    shown = _shown("weights", name)
    weight = as_floats(column)
    if (blank := column.isna().to_numpy()).any():
        raise DataError(
            f"{shown} is missing in {n_rows(blank.sum())}. If those people were not in this "
            "part of the survey, give them the weight 0, or leave them out with subset=."
        )
    if (bad := ~(np.isfinite(weight) & (weight >= 0))).any():
        raise DataError(
            f"{shown} must be finite numbers of 0 or more, but holds "
            f"{listing(column[bad].drop_duplicates().tolist()[:8])} in {n_rows(bad.sum())}. "
            "Correct those rows, or leave them out with subset=."
        )
    check_some_weight(weight, name)
    return weight


def check_some_weight(weight: np.ndarray, name: str) -> None:
    if not weight.any():
        raise DataError(
            f"{_shown('weights', name)} is 0 in every row, so there is nothing to fit. Check it."
        )


def read_sampling(
    names: DesignNames,
    labels: Mapping[str, pd.Series],
    people: np.ndarray,
    domain: Any,
    weights: RowWeights | None,
    notes: Notes,
) -> Sampling:
    """`labels` ("strata", "cluster") and `people` cover the whole sample, and `domain` indexes it.

    The clusters outside the domain were drawn too, and count in its variances.
    """
    inside = people[domain] if weights is None else people[domain] * (weights.mass > 0)
    if weightless := people[domain].sum() - inside.sum():
        notes.add(
            f"{_shown('weights', names.weights)} is 0 in {n_rows(weightless)}, which stand for "
            "nobody, and are in no count."
        )
    codes = {argument: numbered(column, argument) for argument, column in labels.items()}
    drawn = people > 0
    for argument, code in codes.items():
        if lacking := inside[code[domain] < 0].sum():
            raise DataError(
                f"{_shown(argument, getattr(names, argument))} is missing in {n_rows(lacking)}, "
                "and the variances need it for everyone. Fill it in, or leave those rows out "
                "with subset=."
            )
        drawn &= code >= 0
    stratum = np.maximum(codes.get("strata", np.zeros(len(people), dtype=np.int8)), 0)
    if names.cluster is None:
        cluster, sizes = None, np.bincount(stratum, people * drawn)
    else:
        example, cluster = distinct(np.array([stratum, codes["cluster"]]).T)
        sizes = np.bincount(stratum[example], np.bincount(cluster, drawn) > 0)
        cluster = cluster[domain]
    sampling = Sampling(names, weights, stratum[domain], cluster, sizes)
    _check_clusters(sampling, inside, notes)
    return sampling


def _shown(argument: str, name: str | None) -> str:
    return argument if name == argument else f"{argument} ({name})"


def numbered(column: pd.Series, argument: str) -> np.ndarray:
    """Each row's label as a number from 0, in the labels' order, or -1 where it is blank."""
    whole = isinstance(column.dtype, np.dtype) and column.dtype.kind == "i"
    if whole and int(column.max()) - int(column.min()) < 2**31:
        return distinct(column.to_numpy()[:, None])[1]
    if column.dtype.kind in "biufmM":
        return pd.factorize(column, sort=True)[0]
    found = factor(*split_column(column, argument))
    labels = in_order({value for value in found.values if not isinstance(value, Absent)})
    place = {label: i for i, label in enumerate(labels)}
    return np.array([place.get(value, -1) for value in found.values])[found.codes]


def _check_clusters(sampling: Sampling, people: np.ndarray, notes: Notes) -> None:
    names, unit = sampling.names, "row" if sampling.cluster is None else "cluster"
    reached = np.bincount(sampling.stratum, people, len(sampling.drawn)) > 0
    clusters = people.sum()
    if sampling.cluster is not None:
        clusters = np.count_nonzero(np.bincount(sampling.cluster, people))
    df = clusters - reached.sum()
    found = f"The rows lie in {number_of(clusters, unit)}"
    if names.strata is not None:
        found += f" and {reached.sum():,} of the strata of {names.strata}"
    if df < _FEWEST_DF:
        raise DataError(
            f"{found}, too few to estimate a variance: there must be {_FEWEST_DF} more {unit}s "
            "than strata. cluster= is the unit that was drawn, such as a school, and strata= the "
            "groups that it was drawn from. For a few centres, put the centre in the formula."
        )
    if df < _FEW_DF and sampling.cluster is not None:
        notes.warn(
            f"{found}, which leaves {df:.0f} degrees of freedom. Intervals will be wide and rough, "
            "and few differences can be found."
        )
    if lonely := np.count_nonzero(reached & (sampling.drawn == 1)):
        notes.add(
            f"{lonely:,} of the strata of {names.strata} had one {unit}. Its variance is taken "
            "about the mean of the whole sample, which errs on the wide side."
        )
