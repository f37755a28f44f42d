"""The design effect of the difference between two sets of situations.

One effect for a whole node would not do. A predictor that is constant in a cluster has a far
larger one than a predictor that varies within it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cegformula.core.arrays import distinct, ranges, sum_by
from cegformula.core.panel import Panel
from cegformula.core.survey import Survey

# A share of the variance, or of a side's mass, that is nothing but for rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class DesignEffects:
    """Rao and Scott's first-order effect: the mean over the edges of the ratio of the variance
    of the difference to what it would be for as many independent rows as there is mass.

    With clusters, their variance is corrected for leverage, and the statistic is referred to t
    on Satterthwaite's degrees of freedom, which are few where a side lies in few clusters. The
    effect is kept between that of independent rows, and that of clusters whose rows are all alike.

    References:
        Rao and Scott (1984). Annals of Statistics 12(1), 46-60.
        Bell and McCaffrey (2002). Survey Methodology 28(2), 169-181.
    """

    by_mass: np.ndarray  # situations, the powers 0 to 2 of a record's shares, edges
    by_squares: np.ndarray  # the same, with the squares of the weights for mass
    clusters: _Clusters | None
    log_ratio: Callable[[np.ndarray, np.ndarray], float]

    @classmethod
    def of(
        cls,
        design: Survey | Panel,
        situation: np.ndarray,
        shares: np.ndarray,
        log_ratio: Callable[[np.ndarray, np.ndarray], float],
    ) -> DesignEffects:
        """`shares` has what each record counts for on each edge.

        `log_ratio` is the log-likelihood ratio for parting two sets, were the rows independent.
        """
        rows = design.flat if isinstance(design, Panel) else design
        by_mass, by_squares = (
            np.stack([sum_by(situation, weight[:, None] * shares**k) for k in range(3)], axis=1)
            for weight in (rows.mass, rows.squares)
        )
        clusters = None
        if rows.cluster is not None:
            clusters = _Clusters.of(rows, situation, shares)
        elif isinstance(design, Panel):
            clusters = _Clusters.of_people(design, situation, shares)
        return cls(by_mass, by_squares, clusters, log_ratio)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> float:
        by_mass, by_squares = (
            np.array([sums[first].sum(axis=0), sums[second].sum(axis=0)])
            for sums in (self.by_mass, self.by_squares)
        )
        mass, squares = by_mass[:, 0, 0], by_squares[:, 0, 0]
        mean, pooled = by_mass[:, 1] / mass[:, None], by_mass[:, 1].sum(axis=0) / mass.sum()
        spread = _squares_about(by_mass, pooled).sum(axis=0) / mass.sum()
        varies = spread > _ROUNDING
        if not varies.any():
            return 1.0
        per_edge = varies / np.maximum(spread, _ROUNDING) / varies.sum()

        # With no difference, both sides' residuals are alike. That holds for a side with no events.
        residual = _squares_about(by_squares, pooled).sum(axis=0) @ per_edge / squares.sum()
        of_rows = float(residual * (squares @ mass**-2) / (1 / mass).sum())
        simple = float(_squares_about(by_mass, mean) @ per_edge @ mass**-2)
        if simple > _ROUNDING / mass.sum():
            of_rows = max(of_rows, _squares_about(by_squares, mean) @ per_edge @ mass**-2 / simple)
        if self.clusters is None:
            return of_rows

        totals, design = self.clusters.totals(first, second)
        share = totals[..., 0] / mass[:, None]
        most = of_rows * max(
            float(design.people @ share.sum(axis=0) ** 2 / (squares @ mass**-2)), 1
        )
        if simple <= _ROUNDING / mass.sum() or share.max() > 1 - _ROUNDING:
            return most
        residuals = totals[..., 1:] - totals[..., :1] * mean[:, None]
        influence = residuals / (mass[:, None] * np.sqrt(1 - share))[..., None]
        variance = np.diag(design.covariance(influence[0] - influence[1]))
        effect = max(float(variance @ per_edge) / simple, _ROUNDING)
        (df,) = design.effective_df(((1 / mass) @ share)[:, None])
        effect *= _t_over_normal(2 * self.log_ratio(first, second) / effect, df)
        return min(max(effect, of_rows), most)


@dataclass(frozen=True, eq=False)
class _Clusters:
    """Each situation's mass, and its mass on each edge, in each cluster that it reaches.

    Situation s has the entries from `start[s]` up to `start[s + 1]`. `design` has a record for
    each cluster, or for several that are alike, so that one cluster's total is its influence.
    """

    sums: np.ndarray
    cluster: np.ndarray
    start: np.ndarray
    design: Survey

    @classmethod
    def of(cls, design: Survey, situation: np.ndarray, shares: np.ndarray) -> _Clusters:
        assert design.cluster is not None
        each, cluster = distinct(design.cluster[:, None])
        ones = np.ones(len(each))
        whole = replace(design.take(each), people=ones, mass=ones, squares=ones, cluster=None)
        return cls._summed(whole, cluster, design.mass, situation, shares)

    @classmethod
    def of_people(cls, design: Panel, situation: np.ndarray, shares: np.ndarray) -> _Clusters:
        """The people who share a history are so many like clusters, each of their mean weight."""
        persons = design.persons
        whole = replace(persons, mass=persons.people, squares=persons.people)
        return cls._summed(whole, design.person, design.mass / design.people, situation, shares)

    @classmethod
    def _summed(
        cls,
        whole: Survey,
        cluster: np.ndarray,
        mass: np.ndarray,
        situation: np.ndarray,
        shares: np.ndarray,
    ) -> _Clusters:
        example, entry = distinct(np.array([situation, cluster]).T)
        sums = [np.bincount(entry, mass * column) for column in (1.0, *shares.T)]
        start = np.searchsorted(situation[example], np.arange(situation.max() + 2))
        return cls(np.array(sums), cluster[example], start, whole)

    def totals(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, Survey]:
        """The sums by side and by cluster, and the design of the clusters that either reaches."""
        sides = []
        for situations in (first, second):
            first_entry = self.start[situations]
            entry = ranges(first_entry, self.start[situations + 1] - first_entry)
            cluster, clusters = self.cluster[entry], len(self.design.people)
            sides.append([np.bincount(cluster, sums[entry], clusters) for sums in self.sums])
        reached = np.flatnonzero(sides[0][0] + sides[1][0])
        return np.array(sides)[..., reached].transpose(0, 2, 1), self.design.take(reached)


def _squares_about(sums: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Each side's weighted sum of squared residuals on each edge, from its sums of powers."""
    return np.maximum(sums[:, 2] - 2 * centre * sums[:, 1] + centre**2 * sums[:, 0], 0)


def _t_over_normal(square: float, df: float) -> float:
    """A squared t statistic over the squared normal one with the same tail, very nearly.

    The latter is (df - 1/2) ln(1 + t^2 / df) (Wallace 1959, Annals of Mathematical Statistics 30).
    """
    square = max(square, _ROUNDING)
    return square / ((df - 0.5) * math.log1p(square / df))
