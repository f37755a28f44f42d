"""A contrast's working model: a logistic regression of the event on the arm and the confounders."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cegformula.core.arrays import distinct, sum_by
from cegformula.estimates.exposure import CONDITIONAL
from cegformula.estimates.strata import Strata
from cegformula.stats import firth, interactions, regression
from cegformula.stats.lookup import Lookup
from cegformula.stats.splines import linear_spline

# The penalty is lighter than for prediction, since a shrunken confounder leaves a bias.
_LIGHTER = 0.1
# Firth's method needs no penalty. This one only settles the indicators that are redundant.
_ALL_BUT_FREE = 1e-4
# Levels of so few people are matched sets. Larger ones' intercepts leave little bias.
_SMALL_SET, _FEWEST_SETS = 15, 10
# The model is fitted again for each imputation, so it gets a tenth of a prediction's time.
_WORK = 2e8
# The first table's information serves until a step gains so little. One exact step then ends a fit.
_NEAR = 0.01


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a model adds to the cells. Large cells need none, and all of its risks are then 0.

    Attributes:
        risk: Each record's risk in each arm that is compared.
        own: Each record's risk as it is.
        weight: How each arm's risk moves, through the coefficients, with each record's response.
        inflation: What makes up for residuals that the fit has made too small.
        prior_covariance: What the rows can't tell of the coefficients is as uncertain as its prior.
    """

    risk: np.ndarray
    own: np.ndarray | float = 0.0
    weight: np.ndarray | float = 0.0
    inflation: float = 1.0
    prior_covariance: np.ndarray | float = 0.0


class WorkingModel:
    """Its terms, their prior and its knots come from one table, and serve every imputation.

    Later tables start from the first one's fit.
    """

    def __init__(self, strata: Strata) -> None:
        example, row = distinct(strata.cell[:, None])
        codes, counts = _codes(strata, example), sum_by(row, _counts(strata))
        has_one_ratio = strata.asked.scale == CONDITIONAL
        self._matching = _matching(strata) if has_one_ratio else None
        if self._matching is not None:
            codes[:, 1 + self._matching] = 0
        main, present = regression.MainEffects.of(codes), strata.mass[strata.mass.any(axis=1)]
        armless = regression.MainEffects((main.levels[0][:0], *main.levels[1:]))
        # A cell takes a row of the design for each of its slices.
        work = _WORK * len(example) / len(_rows(strata)[0])
        if has_one_ratio:
            plain = interactions.Terms(main, ()), np.ones(main.width)
            prior = interactions.either(plain, interactions.prior(armless, codes, counts, work))
        else:
            prior = interactions.prior(main, codes, counts, work)
        if not present.all():
            # What tells of the exposure confounds an empty cell, even if faint in the outcome.
            padded = np.column_stack([np.zeros(len(strata.codes), dtype=int), strata.codes])
            prior = interactions.either(prior, interactions.prior(armless, padded, present.T, work))
        self._terms, penalty = prior
        # The row of each spline for a missing value, and then for each slice.
        self._splines = []
        for slices, centres in strata.sliced.values():
            mass = np.bincount(slices + 1, strata.design.mass, len(centres) + 1)
            self._splines.append(linear_spline(centres, np.arange(-1, len(centres)), mass))
        pieces = sum(spline.shape[1] for spline in self._splines)
        self._penalty = _LIGHTER * np.append(penalty, np.ones(pieces))
        if has_one_ratio:
            self._penalty[: main.width] = self._penalty[len(penalty) :] = _ALL_BUT_FREE
        self._start: regression.Model | None = None

    def log_odds_ratios(self, strata: Strata) -> tuple[np.ndarray, np.ndarray]:
        """Of each arm against the last, by Firth's regression, and their variances."""
        design, (example, row) = strata.design, _rows(strata)
        seen, counts = self._seen(strata, example), sum_by(row, _counts(strata))
        arms, own = np.zeros((len(self._penalty), len(strata.compared))), self._terms.main.levels[0]
        arms[1 : 1 + len(own)] = own[:, None] == strata.compared
        contrasts = arms[:, :-1] - arms[:, -1:]
        if self._matching is not None:
            x, case = (seen @ np.eye(len(arms)))[row], strata.response.value == 1
            sets = _levels(strata, self._matching)
            return firth.fit_matched(x, case, sets, design, self._penalty, contrasts)
        model, spread = firth.fit(seen, counts, self._penalty, self._start)
        self._start = self._start or model
        logs, leverage = model.coefficients[:, 0] @ contrasts, model.solved(contrasts)
        if design.is_simple:
            return logs, (contrasts * leverage).sum(axis=0)
        risk = model.probabilities(seen)[row, 1]
        # A person's own weight in the fit makes the residual too small.
        hat = design.mass / design.people * risk * (1 - risk) * spread[row]
        residual = (strata.response.value - risk) / np.sqrt(np.maximum(1 - hat, 1e-6))
        sampled = design.covariance((seen @ leverage)[row] * residual[:, None]).diagonal()
        return logs, sampled + self._penalty @ leverage**2

    def fit(self, strata: Strata) -> Fitted:
        mass, penalty = strata.design.mass, self._penalty
        example, row = _rows(strata)
        seen = self._seen(strata, example)
        counts = sum_by(row, _counts(strata))
        if self._start is None:
            model = self._start = regression.fit(seen, counts, penalty)
        else:
            model = regression.fit(seen, counts, penalty, self._start, _NEAR)
        risks, gradients, stratum = [], [], strata.stratum[example]
        for arm, weight in zip(strata.compared, strata.weight, strict=True):
            design = self._design(strata, example, np.insert(strata.codes, 0, arm, axis=1), stratum)
            risk = expit(design @ model.coefficients[:, 0])
            unmatched = np.bincount(row, mass * (1 / mass.sum() - weight)) * risk * (1 - risk)
            gradients.append((unmatched[None] @ design)[0])
            risks.append(risk[row])
        covariance = model.solved(np.eye(len(penalty)))
        leverage = covariance @ np.transpose(gradients)
        parameters = len(penalty) - penalty[1:] @ covariance.diagonal()[1:]
        people = strata.design.people.sum()
        return Fitted(
            np.array(risks),
            expit(seen @ model.coefficients[:, 0])[row],
            (seen @ leverage)[row].T,
            np.sqrt(people / max(people - parameters, 1)) if strata.codes.size else 1.0,
            (penalty[1:] * leverage[1:].T) @ leverage[1:],
        )

    def _seen(self, strata: Strata, example: np.ndarray) -> Lookup:
        first, cell = distinct(strata.cell[example, None])
        return self._design(strata, example, _codes(strata, example[first]), cell)

    def _design(
        self, strata: Strata, example: np.ndarray, codes: np.ndarray, row: np.ndarray
    ) -> Lookup:
        """The terms at each example's row of codes, and the splines at its own slices."""
        slices = (own[example].astype(np.intp) + 1 for own, _ in strata.sliced.values())
        return Lookup([self._terms.design(codes), *self._splines], [row, *slices])


def _counts(strata: Strata) -> np.ndarray:
    event = strata.response.value
    return strata.design.mass[:, None] * np.column_stack([1 - event, event])


def _rows(strata: Strata) -> tuple[np.ndarray, np.ndarray]:
    return distinct(np.array([strata.cell, *(slices for slices, _ in strata.sliced.values())]).T)


def _codes(strata: Strata, record: np.ndarray) -> np.ndarray:
    return np.column_stack([strata.arm[record], strata.codes[strata.stratum[record]]])


def _matching(strata: Strata) -> int | None:
    """The confounder whose levels are matched sets, if there is one."""
    for column in range(strata.codes.shape[1]):
        people = np.bincount(_levels(strata, column), strata.design.people)
        if people @ people < _SMALL_SET * people.sum() and np.count_nonzero(people) >= _FEWEST_SETS:
            return column
    return None


def _levels(strata: Strata, column: int) -> np.ndarray:
    return distinct(strata.codes[:, [column]])[1][strata.stratum]
