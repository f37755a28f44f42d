"""The risks that a population would have under two exposures, from the unstaged counts.

A stratum is a combination of the confounders, and a cell is one arm of a stratum. An arm's risk is
the sum over strata of the stratum's share times its cell's own risk. The working model m supplies
what the cells can't: the risk of an empty cell, and the part of a risk that is due to where people
lie within a bin. With N people, and w = the stratum's share / the cell's size in the arm and 0
outside it,

    risk = sum over people of m(arm, x) / N + w (y - m(x)).

This is the augmented inverse-probability estimator (Robins, Rotnitzky and Zhao 1994, Journal of
the American Statistical Association 89, 846-866) with a saturated model of the exposure. Where
each cell has rows and nothing is binned, m cancels and it is standardisation by hand.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.progress import showing, track
from cegformula.errors import CEGError
from cegformula.estimates.exposure import CONDITIONAL, Estimand
from cegformula.estimates.strata import Strata, sliced_confounders
from cegformula.estimates.working_model import Fitted, WorkingModel
from cegformula.incomplete.imputations import Completed
from cegformula.stats.mantel_haenszel import CommonOddsRatio
from cegformula.stats.pooling import pool


@dataclass(frozen=True, eq=False)
class Standardised:
    """The risk in each arm, and their covariance.

    Attributes:
        df: The degrees of freedom of each risk's variance.
        n: The people in each arm.
        size: One over the weight, in each risk, of those who make its variance. That weight is
            sum(w^3) / sum(w^2), and for equal weights 1 / n. Under censoring it is that of an event
            at the horizon, which stands for the censored too.
        unmatched: For each arm, the share of the rows that are in strata with none of it.
        strata: How many there are.
        is_followed: Whether each arm has a curve up to the horizon.
        drivers: As in `Response`.
        within: The confounders that are adjusted for within their bins too.
        common: If the question is of that scale, each arm's odds ratio against the last.
    """

    mean: np.ndarray
    covariance: np.ndarray
    df: np.ndarray
    n: np.ndarray
    size: np.ndarray
    unmatched: np.ndarray
    strata: int
    is_followed: bool
    drivers: tuple[int, ...]
    within: tuple[str, ...]
    common: tuple[CommonOddsRatio, ...]

    def against_last(self, arm: int) -> Standardised:
        two = [arm, -1]
        each = (self.df[two], self.n[two], self.size[two], self.unmatched[two])
        figures = self.mean[two], self.covariance[np.ix_(two, two)], *each
        shared = self.strata, self.is_followed, self.drivers, self.within
        return Standardised(*figures, *shared, self.common[arm : arm + 1])


class Standardiser:
    """One question, put to any number of tables. They share the working model of the `first`.

    `missing` says whether to keep rows that lack a confounder.
    """

    def __init__(self, asked: Estimand, first: Completed, missing: str = "recorded") -> None:
        self.asked, self._first, self._missing = asked, first, missing
        self._within = sliced_confounders(asked, first.cells, first.finer, missing)

    def by_bins(self) -> Standardiser:
        """The same, with no adjustment within bins."""
        return Standardiser(self.asked, replace(self._first, finer=None), self._missing)

    def pooled(self, tables: Sequence[Completed]) -> Standardised:
        with showing(self.asked.fit.options.progress):
            return pooled([self.of(table) for table in track(tables, "Standardising")])

    def of(self, table: Completed) -> Standardised:
        strata = self._first_strata if table is self._first else self._strata(table)
        design, compared, response = strata.design, strata.compared, strata.response
        model = Fitted(np.zeros((len(compared), len(strata.cell))))
        modelled = ~strata.large[compared].all(axis=1) | bool(self._within)
        common = self._odds_ratios(strata) if self.asked.scale == CONDITIONAL else ()
        if modelled.any() and not common:
            model = self._model.fit(strata)
        residual = response.value - model.own
        mean = (model.risk / strata.mass.sum() + strata.weight * residual) @ design.mass
        for place, arm in enumerate(compared):
            # The model's prior would lend part of an event to an arm that has none.
            if np.ptp(own := response.value[strata.arm == arm]) == 0:
                mean[place] = own[0]
        mean = np.clip(mean, 0, 1)

        centre = (strata.mean(residual) * strata.large)[compared][:, strata.stratum]
        inflation = np.where(modelled, model.inflation, 1)[:, None]
        influence = (model.risk + centre - mean[:, None]) / strata.mass.sum()
        influence += (strata.weight * (residual - centre) + model.weight * residual) * inflation
        weight = np.abs(strata.weight + model.weight)
        personal = weight * design.mass / design.people
        squares = personal * personal
        size = squares @ design.people / ((squares * personal / response.in_sight) @ design.people)
        return Standardised(
            mean,
            design.covariance(influence.T) + model.prior_covariance,
            design.effective_df(weight.T),
            strata.n,
            np.minimum(size, strata.n),
            (strata.mass[compared] == 0) @ strata.share,
            len(strata.share),
            bool(response.followed[np.isin(strata.arm, compared)].all()),
            response.drivers,
            self._within,
            common,
        )

    def _odds_ratios(self, strata: Strata) -> tuple[CommonOddsRatio, ...]:
        """Mantel and Haenszel's, which can't adjust within bins. There a regression takes over."""
        *arms, last = strata.compared
        if not (strata.mass[arms] * strata.mass[last]).any():
            raise CEGError(
                "No stratum has both exposed and unexposed rows, so there is no odds ratio within "
                "strata. Name fewer nodes in adjust=, or merge their levels."
            )
        case, found = strata.response.value == 1, []
        regressed = self._model.log_odds_ratios(strata) if self._within else None
        for place, arm in enumerate(arms):
            both = np.flatnonzero((strata.arm == arm) | (strata.arm == last))
            exposed, design = strata.arm[both] == arm, strata.design.take(both)
            own = CommonOddsRatio.of(strata.stratum[both], exposed, case[both], design)
            # An arm with no cases, or only cases, keeps its ratio of 0 or infinity.
            if regressed and np.bincount(2 * exposed + case[both], minlength=4).all():
                own = replace(own, log=regressed[0][place], variance=regressed[1][place])
            found.append(own)
        return tuple(found)

    def _strata(self, table: Completed) -> Strata:
        return Strata(self.asked, table.cells, table.finer, self._missing, self._within)

    @cached_property
    def _first_strata(self) -> Strata:
        return self._strata(self._first)

    @cached_property
    def _model(self) -> WorkingModel:
        return WorkingModel(self._first_strata)


def pooled(each: Sequence[Standardised]) -> Standardised:
    """Over imputations, by Rubin's rules."""
    first = each[0]
    rubin = pool([one.mean for one in each], [one.covariance for one in each], first.df)
    n, size, unmatched = np.mean([(one.n, one.size, one.unmatched) for one in each], axis=0)
    return replace(
        first,
        mean=rubin.mean,
        covariance=rubin.covariance,
        df=rubin.df,
        n=n,
        size=size,
        unmatched=unmatched,
        common=tuple(map(CommonOddsRatio.pooled, zip(*(one.common for one in each), strict=True))),
    )
