"""A survey or cluster design: weighted rows, in clusters that were drawn within strata."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, sum_by

# Weights whose spread is this small beside their squares are equal, but for rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class DesignNames:
    """The columns of a design, with None for a part that it lacks."""

    weights: str | None = None
    strata: str | None = None
    cluster: str | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    """The variance between clusters within strata, as if they were drawn with replacement.

    With z[h, c] the total of mass times influence in cluster c of stratum h, and n[h] clusters,

        variance = sum over h of n[h] / (n[h] - 1) * sum over c of (z[h, c] - mean z[h]) ** 2.

    A stratum with one cluster adds z ** 2, its distance from the mean of the whole sample. This
    is R's survey package under `survey.lonely.psu = "adjust"`.

    A record lies in one stratum and one cluster. If the data lack any value, its people also have
    nearly equal weights, so that imputation can part them, and take the weight as a predictor.

    Attributes:
        people: The rows in each record.
        mass: The sum of their weights, which over the whole sample average 1.
        squares: The sum of the squares of those weights.
        stratum: Each record's stratum, numbered from 0.
        cluster: Each record's cluster, numbered from 0 across the strata. None if each row is one.
        drawn: The number of clusters in each stratum, with those outside the domain.
        names: The columns that all this was read from.
        unit: The mean of the weights as they were given, which places those of new rows.

    References:
        Lumley (2004). Analysis of complex survey samples. Journal of Statistical Software 9(8).
    """

    people: np.ndarray
    mass: np.ndarray
    squares: np.ndarray
    stratum: np.ndarray
    cluster: np.ndarray | None
    drawn: np.ndarray
    names: DesignNames
    unit: float | None = None

    is_simple = False

    @property
    def survey(self) -> Survey | None:
        return None if self.names == DesignNames() else self

    @property
    def subject(self) -> str | None:
        """Nothing tells a patient's several rows from a school's."""
        return self.names.cluster

    def subjects(self, chosen: np.ndarray) -> float:
        people = float(self.people @ chosen)
        if self.cluster is None:
            return people
        return min(people, float(np.count_nonzero(np.bincount(self.cluster[chosen]))))

    def variance(self, influence: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
        total, number, stratum = self.mass * influence, self.people, self.stratum
        within: np.ndarray | float = 0.0
        if self.cluster is None:
            within = np.bincount(group, self._spread * self._scale[stratum] * influence**2, groups)
        else:
            example, unit = distinct(np.array([self.cluster, group]).T)
            total, number = np.bincount(unit, total, len(example)), np.ones(len(example))
            group, stratum = group[example], stratum[example]
        example, block = distinct(np.array([stratum, group]).T)
        stratum = stratum[example]
        mean = np.bincount(block, total, len(example)) * self._centring[stratum]
        # The clusters that hold none of the group have a total of 0.
        absent = self.drawn[stratum] - np.bincount(block, number, len(example))
        between = np.bincount(block, number * (_each(total, number) - mean[block]) ** 2, len(mean))
        between = (between + np.maximum(absent, 0) * mean**2) * self._scale[stratum]
        return np.bincount(group[example], between, groups) + within

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        total, number, stratum = self.mass[:, None] * influence, self.people, self.stratum
        within = 0.0
        if self.cluster is None:
            within = (influence.T * (self._spread * self._scale[stratum])) @ influence
        else:
            example, unit = distinct(self.cluster[:, None])
            total, number = sum_by(unit, total, len(example)), np.ones(len(example))
            stratum = stratum[example]
        strata = len(self.drawn)
        mean = sum_by(stratum, total, strata) * self._centring[:, None]
        absent = np.maximum(self.drawn - np.bincount(stratum, number, strata), 0)
        deviation = _each(total, number[:, None]) - mean[stratum]
        between = (deviation.T * (number * self._scale[stratum])) @ deviation
        return between + (mean.T * (absent * self._scale)) @ mean + within

    def df(self, group: np.ndarray, groups: int) -> np.ndarray:
        """The clusters that a group reaches, less the strata that it reaches."""

        def reached(unit: np.ndarray) -> np.ndarray:
            example = distinct(np.array([unit, group]).T)[0]
            return np.bincount(group[example], minlength=groups).astype(float)

        if self.cluster is None:
            return np.bincount(group, self.people, groups) - reached(self.stratum)
        return reached(self.cluster) - reached(self.stratum)

    def effective_df(self, weight: np.ndarray) -> np.ndarray:
        """Satterthwaite's: a mean that leans on a few clusters has few, however many it reaches.

        The clusters' totals z count as (sum z) ** 2 / sum z ** 2 clusters, of which the strata's
        means use up the same share as they do of all the clusters.
        """
        if self.cluster is None:
            clusters, squares = self.people.sum(), self.squares @ weight**2
        else:
            totals = sum_by(distinct(self.cluster[:, None])[1], self.mass[:, None] * weight)
            clusters, squares = len(totals), (totals**2).sum(axis=0)
        effective = (self.mass @ weight) ** 2 / squares
        used = effective * np.count_nonzero(np.bincount(self.stratum)) / clusters
        return np.maximum(effective - np.maximum(used, 1), 1)

    def take(self, record: np.ndarray, people: np.ndarray | None = None) -> Survey:
        share = 1.0 if people is None else _each(people, self.people[record])
        return replace(
            self,
            people=self.people[record] if people is None else people,
            mass=self.mass[record] * share,
            squares=self.squares[record] * share,
            stratum=self.stratum[record],
            cluster=None if self.cluster is None else self.cluster[record],
        )

    @cached_property
    def _spread(self) -> np.ndarray:
        """The sum of squares of each record's weights about their own mean."""
        spread = self.squares - self.mass * _each(self.mass, self.people)
        return np.where(spread > _ROUNDING * self.squares, spread, 0.0)

    @cached_property
    def _scale(self) -> np.ndarray:
        return self.drawn / np.maximum(self.drawn - 1, 1)

    @cached_property
    def _centring(self) -> np.ndarray:
        return _each(self.drawn > 1, self.drawn)


def _each(total: np.ndarray, number: np.ndarray) -> np.ndarray:
    """A total shared among a number of rows, where none of either gives 0."""
    return total / np.where(number > 0, number, 1)
