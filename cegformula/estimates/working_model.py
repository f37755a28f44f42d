"""A contrast's working model: a logistic regression of the event on the arm and the confounders."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cegformula.core.counts import distinct, sum_by
from cegformula.estimates.strata import Strata
from cegformula.stats import interactions, regression
from cegformula.stats.splines import linear_spline

# The penalty is lighter than for prediction, since a shrunken confounder leaves a bias.
_LIGHTER = 0.1
# The model is fitted again for each imputation, so it gets a tenth of a prediction's time.
_WORK = 2e8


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
    """Its terms, their prior and its knots come from one table, and serve every imputation."""

    def __init__(self, strata: Strata) -> None:
        example, row = distinct(strata.cell[:, None])
        codes, present = _codes(strata, example), strata.mass[strata.mass.any(axis=1)]
        # A cell takes a row of the design for each of its slices.
        work = _WORK * len(example) / len(_rows(strata)[0])
        main = regression.MainEffects.of(codes)
        prior = interactions.prior(main, codes, sum_by(row, _counts(strata)), work)
        if not present.all():
            # What tells of the exposure confounds an empty cell, even if faint in the outcome.
            armless = regression.MainEffects((main.levels[0][:0], *main.levels[1:]))
            padded = np.column_stack([np.zeros(len(strata.codes), dtype=int), strata.codes])
            prior = interactions.either(prior, interactions.prior(armless, padded, present.T, work))
        self._terms, penalty = prior
        # Each slice's row of its spline, and last that of a missing value.
        self._splines = []
        for slices, centres in strata.sliced.values():
            mass = np.bincount(slices % (len(centres) + 1), strata.design.mass, len(centres) + 1)
            each = np.append(np.arange(len(centres)), -1)
            self._splines.append(linear_spline(centres, each, mass))
        pieces = sum(spline.shape[1] for spline in self._splines)
        self._penalty = _LIGHTER * np.append(penalty, np.ones(pieces))
        self._start: regression.Model | None = None

    def fit(self, strata: Strata) -> Fitted:
        """Later tables start from the first one's fit."""
        mass, penalty = strata.design.mass, self._penalty
        example, row = _rows(strata)
        # The terms are worked out for each cell, which has a row for each of its slices.
        first, cell = distinct(strata.cell[example, None])
        columns = [self._terms.design(_codes(strata, example[first])).T.take(cell, axis=1)]
        for spline, (slices, _) in zip(self._splines, strata.sliced.values(), strict=True):
            columns.append(spline.T.take(slices[example], axis=1))
        seen = np.vstack(columns).T
        curves = seen[:, self._terms.ends[-1] :]
        model = regression.fit(seen, sum_by(row, _counts(strata)), penalty, self._start)
        if self._start is None:
            self._start = model
        of_cells, of_curves = np.split(model.coefficients, [self._terms.ends[-1]])
        stratum, within = strata.stratum[example], curves @ of_curves
        risks, gradients = [], []
        for arm, weight in zip(strata.compared, strata.weight, strict=True):
            design = self._terms.design(np.insert(strata.codes, 0, arm, axis=1))
            risk = regression.edge_probabilities((design @ of_cells)[stratum] + within)[:, 1]
            unmatched = np.bincount(row, mass * (1 / mass.sum() - weight)) * risk * (1 - risk)
            gradients.append(
                np.append(np.bincount(stratum, unmatched) @ design, unmatched @ curves)
            )
            risks.append(risk[row])
        covariance = model.solved(np.eye(len(penalty)))
        leverage = covariance @ np.transpose(gradients)
        parameters = len(penalty) - penalty[1:] @ covariance.diagonal()[1:]
        people = strata.design.people.sum()
        return Fitted(
            np.array(risks),
            model.probabilities(seen)[row, 1],
            (seen @ leverage)[row].T,
            np.sqrt(people / max(people - parameters, 1)) if strata.codes.size else 1.0,
            (penalty[1:] * leverage[1:].T) @ leverage[1:],
        )


def _counts(strata: Strata) -> np.ndarray:
    event = strata.response.value
    return strata.design.mass[:, None] * np.column_stack([1 - event, event])


def _rows(strata: Strata) -> tuple[np.ndarray, np.ndarray]:
    return distinct(np.array([strata.cell, *(slices for slices, _ in strata.sliced.values())]).T)


def _codes(strata: Strata, record: np.ndarray) -> np.ndarray:
    return np.column_stack([strata.arm[record], strata.codes[strata.stratum[record]]])
