"""The MAR test of a censored outcome: does being missing change the hazard of any event?

It is the score test for "is missing" in a stratified Cox model of each kind of event, with
Breslow's handling of ties. With no covariates that is the stratified log-rank test, or the
Cochran-Mantel-Haenszel test over strata and event times.

References:
    Lin and Wei (1989). The robust inference for the Cox proportional hazards model. Journal of
    the American Statistical Association 84(408), 1074-1078, for the influences.
"""

from __future__ import annotations

import numpy as np

from cegformula.core.arrays import distinct, sum_by
from cegformula.diagnostics.linearised import LinearisedScore
from cegformula.diagnostics.sample import Sample

_PRIOR_VARIANCE = 1.0  # of the log hazard ratio
# The score is orthogonal to the covariates, so a shrunken and rough fit of them will do.
_PENALTY, _TOLERANCE, _MOST_STEPS = 0.5, 0.01, 20


def score(sample: Sample, stratum: np.ndarray, covariates: np.ndarray) -> LinearisedScore:
    sets = _RiskSets(stratum, sample.records.steps)
    kinds = (sample.response == kind for kind in range(1, sample.responses))
    excess, variance, influence = zip(
        *(_one_kind(sample, sets, event, covariates) for event in kinds), strict=True
    )
    figures = np.array(excess), np.diag(variance), np.column_stack(influence)
    return LinearisedScore(*figures, sample.records.design, _PRIOR_VARIANCE)


class _RiskSets:
    """A row for each stratum and each time at which some of its records leave."""

    def __init__(self, stratum: np.ndarray, step: np.ndarray) -> None:
        example, self.row = distinct(np.array([stratum, step]).T)
        own = stratum[example]
        self._start, self._end = np.searchsorted(own, own), np.searchsorted(own, own, "right")

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each row, the totals over the records that leave then or later."""
        later = np.cumsum(sum_by(self.row, values, len(self._end) + 1)[::-1], axis=0)[::-1]
        return later[:-1] - later[self._end]

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.at_risk(values * weights[:, None]) / self.size(weights)[:, None]

    def size(self, weights: np.ndarray) -> np.ndarray:
        return np.maximum(self.at_risk(weights[:, None])[:, 0], 1e-9)

    def so_far(self, values: np.ndarray) -> np.ndarray:
        """For each record, the total of a value over the rows in which it is at risk."""
        running = np.append(0, np.cumsum(values))
        return (running[1:] - running[self._start])[self.row]


def _one_kind(
    sample: Sample, sets: _RiskSets, event: np.ndarray, covariates: np.ndarray
) -> tuple[float, float, np.ndarray]:
    mass, columns = sample.weights, np.column_stack([sample.missing, covariates]).astype(float)
    events = np.bincount(sets.row, mass * event)
    slopes = np.zeros(covariates.shape[1])
    for _ in range(_MOST_STEPS):
        ratio = np.exp(covariates @ slopes)
        hazard = events / sets.size(mass * ratio)
        expected = ratio * sets.so_far(hazard)
        means = sets.means(columns, mass * ratio)
        information = (columns.T * (mass * expected)) @ columns - (means.T * events) @ means
        gradient = (mass * (event - expected)) @ covariates - _PENALTY * slopes
        step = np.linalg.solve(information[1:, 1:] + _PENALTY * np.eye(len(slopes)), gradient)
        if abs(step).max(initial=0) < _TOLERANCE:
            break
        slopes += step / max(1, abs(step).max())
    foreseen = np.linalg.lstsq(information[1:, 1:], information[1:, 0], 1e-11)[0]
    residual = sample.missing - covariates @ foreseen
    mean, square = sets.means(np.column_stack([residual, residual**2]), mass * ratio).T
    at_risk, tied = sets.size(sample.people), np.bincount(sets.row, sample.people * event)
    without_replacement = (at_risk - tied) / np.maximum(at_risk - 1, 1)
    influence = event * (residual - mean[sets.row])
    influence -= expected * residual - ratio * sets.so_far(hazard * mean)
    return mass @ influence, (events * without_replacement) @ (square - mean**2), influence
