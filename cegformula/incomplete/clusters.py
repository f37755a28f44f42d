"""What the rows of one cluster have in common, beyond what a column's model predicts of each.

Imputed without it, they would be less alike than they are, and the design's variance too small
(Andridge 2011, Biometrical Journal 53, 57-74). Each cluster has a normal effect on the probit
scale, drawn given its recorded rows, or from the prior if it has none. Over the clusters the
model's chances stay as they were: see `probit`.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logsumexp, ndtr

from cegformula.incomplete import probit
from cegformula.incomplete.conditionals import Chances
from cegformula.incomplete.noise import Noise
from cegformula.incomplete.rows import Rows, Units

# A column is a property of the clusters if it varies in none, where chance would mix this many.
_MIXED_BY_CHANCE = 5
# The effects' standard deviation is sought among these powers of 2, and then between them.
_LEAST_POWER, _MOST_POWER = -6, 3
_MOST_STEPS = 20
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(3)


def properties(units: Units) -> frozenset[int]:
    """The columns that are the same for all the rows of a cluster, such as a hospital's type."""
    if units.cluster is None:
        return frozenset()
    found = set()
    for column, values in enumerate(units.values.T):
        known = values >= 0
        cluster, level, people = units.cluster[known], values[known], units.people[known]
        if (_levels(cluster, level, units.clusters)[cluster] == level).all():
            shares, size = np.bincount(level, people) / people.sum(), np.bincount(cluster, people)
            if (1 - (shares ** size[size > 1, None]).sum(axis=1)).sum() >= _MIXED_BY_CHANCE:
                found.add(column)
    return frozenset(found)


def marginal(model: Chances) -> Chances:
    """A model as it is for a row whose cluster is not known."""
    return model.model if isinstance(model, Property | Effects | SliceEffects) else model


@dataclass(frozen=True, eq=False)
class Property:
    """A cluster has the `level` that its rows record, or at -1 one drawn by its `chance`."""

    model: Chances
    level: np.ndarray
    chance: np.ndarray

    @classmethod
    def given(
        cls, model: Chances, column: int, donors: Rows, units: Units, noise: Noise
    ) -> Property:
        level = _levels(units.cluster_of(donors), donors.values[:, column], units.clusters)
        chance = noise.uniform(("cluster", column), np.arange(len(level)), len(level))
        return cls(model, level, chance)

    def __call__(self, rows: Rows, units: Units) -> np.ndarray:
        return self.drawn(self.model(rows, units), units.cluster_of(rows))

    def drawn(self, chances: np.ndarray, cluster: np.ndarray) -> np.ndarray:
        level = (chances.cumsum(axis=1)[:, :-1] <= self.chance[cluster, None]).sum(axis=1)
        level = np.where(self.level[cluster] >= 0, self.level[cluster], level)
        return (level[:, None] == np.arange(chances.shape[1])) * chances.any(1, keepdims=True) * 1.0


@dataclass(frozen=True, eq=False)
class Effects:
    """A `model` given each cluster's `effect` on each normal number, whose sd is in `spread`."""

    model: Chances
    ordered: bool
    spread: np.ndarray
    effect: np.ndarray

    @classmethod
    def given(
        cls,
        model: Chances,
        ordered: bool,
        column: int,
        donors: Rows,
        units: Units,
        noise: Noise,
        spread: np.ndarray | None,
    ) -> Effects:
        """Drawn given the rows that record a column. A `spread` of None is estimated from them."""
        level, cluster = donors.values[:, column], units.cluster_of(donors)
        numbers = []
        for k, cut in enumerate(probit.cuts(model(donors, units), ordered)):
            row = np.flatnonzero(level >= k)
            place = np.minimum(level[row] - k, len(cut))
            ends = np.pad(cut, ((1, 1), (0, 0)), constant_values=((-40, 40), (0, 0)))
            ends = np.array([ends[place, row], ends[place + 1, row]])
            numbers.append(_Recorded(ends, donors.people[row], cluster[row], units.clusters))
        if spread is None:
            spread = np.array([own.spread() for own in numbers])
        mean, sd, _ = np.swapaxes([*map(_Recorded.posterior, numbers, spread)], 0, 1)
        normal = noise.normal(("cluster", column), mean.size).reshape(mean.shape)
        return cls(model, ordered, spread, mean + sd * normal)

    def __call__(self, rows: Rows, units: Units) -> np.ndarray:
        return self.moved(self.model(rows, units), units.cluster_of(rows))

    def moved(self, chances: np.ndarray, cluster: np.ndarray) -> np.ndarray:
        scaled = probit.cuts(chances, self.ordered) * np.hypot(1, self.spread)[:, None, None]
        return probit.chances(scaled + self.effect[:, None, cluster])


@dataclass(frozen=True, eq=False)
class SliceEffects:
    """A measurement's slices lie along the same normal number as the `bins` of its `node`."""

    model: Chances
    bins: Effects
    node: int

    def __call__(self, rows: Rows, units: Units) -> np.ndarray:
        bins, within = self.bins.model(rows, units), self.model(rows, units)
        level = rows.values[:, [self.node]]
        under = (bins * (np.arange(bins.shape[1]) < level)).sum(axis=1)
        own = np.take_along_axis(bins, np.maximum(level, 0), axis=1)
        line = np.column_stack([under, own * within, np.zeros(len(rows))])
        found = (self.bins.moved(line, units.cluster_of(rows))[:, 1:-1] + 1e-12) * (within > 0)
        return found / (found.sum(axis=1, keepdims=True) + 1e-300)


@dataclass(frozen=True, eq=False)
class _Recorded:
    """Rows whose normal number is known to lie between two `ends`."""

    ends: np.ndarray
    people: np.ndarray
    cluster: np.ndarray
    clusters: int

    def posterior(self, spread: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each effect's mean and sd, and its cluster's log likelihood, by adaptive quadrature."""
        # Mirrored into the lower tail, where a difference of chances keeps its precision.
        sign = np.where(self.ends.sum(axis=0) > 0, -1, 1)
        ends, mode = sign * np.hypot(1, spread) * self.ends, np.zeros(self.clusters)

        def likelihood(effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            at = ends + sign * effect[self.cluster]
            return at, np.abs(ndtr(at[1]) - ndtr(at[0])) + 1e-300

        for _ in range(_MOST_STEPS):
            at, chance = likelihood(mode)
            density = np.exp(-np.minimum(at**2, 1300) / 2) / (np.sqrt(2 * np.pi) * chance)
            slope = density[1] - density[0]
            bend = slope**2 + sign * (at[1] * density[1] - at[0] * density[0])
            precision = self._total(np.clip(bend, 0, 1)) + spread**-2
            step = (self._total(np.clip(slope, -40, 40)) - mode / spread**2) / precision
            mode += step
            if (step**2 * precision).max() < 1:
                break
        points = mode + _POINTS[:, None] / np.sqrt(precision)
        logs = np.array([self._total(np.log(likelihood(own)[1])) for own in points])
        logs += (np.log(_WEIGHTS) + _POINTS**2 / 2)[:, None] - (points / spread) ** 2 / 2
        whole = logsumexp(logs, axis=0)
        mean = (np.exp(logs - whole) * points).sum(axis=0)
        return mean, precision**-0.5, whole - np.log(spread**2 * precision) / 2

    def spread(self) -> float:
        """The posterior mode of its log, if the root of the correlation is uniform a priori."""

        @cache
        def height(power: int) -> float:
            spread = 2.0**power
            return self.posterior(spread)[2].sum() + np.log(spread / np.hypot(1, spread) ** 3)

        best = -1
        for way in (-1, 1):
            while _LEAST_POWER < best + way < _MOST_POWER and height(best + way) > height(best):
                best += way
        below, top, above = map(height, (best - 1, best, best + 1))
        peak = (above - below) / max(4 * top - 2 * below - 2 * above, 1e-9)
        return 2.0 ** (best + np.clip(peak, -1, 1))

    def _total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cluster, self.people * values, self.clusters).astype(float)


def _levels(cluster: np.ndarray, level: np.ndarray, clusters: int) -> np.ndarray:
    """A level that each cluster records, or -1."""
    found = np.full(clusters, -1)
    found[cluster] = level
    return found
