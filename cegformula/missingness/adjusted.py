"""Score tests in the working model, for strata that are too sparse and bins that are too coarse."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cegformula import regression
from cegformula.counts import Finer, sum_by
from cegformula.missingness import stratified
from cegformula.missingness.sample import Sample
from cegformula.missingness.stratified import Excess

_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
_LEAST_SURPRISE = 0.02
_MOST_FITTED_PER_RESPONSE = 5000


@dataclass(frozen=True, eq=False)
class Score:
    """Each row's residuals: of its response, and of its being missing (`surprise`).

    `inflation` makes up for the variance that fitting the model took out of the response.
    """

    weights: np.ndarray
    fitted: np.ndarray
    residuals: np.ndarray
    surprise: np.ndarray
    inflation: float

    @property
    def information(self) -> float:
        """What the comparison is worth, in missing rows with plenty of recorded rows to match."""
        variance = _variance(self.fitted) * self.weights
        return float(variance @ self.surprise**2 / variance.sum() * self.weights.sum())

    @property
    def unforeseen(self) -> np.ndarray:
        """The rows that might as well not have been missing, going by their predictors."""
        return self.surprise > _LEAST_SURPRISE

    def excess(self, group: np.ndarray | None = None) -> Excess:
        group = np.zeros(len(self.weights), dtype=int) if group is None else group
        weighted, k = self.weights * self.surprise, self.fitted.shape[1]
        spread = (weighted * self.surprise * self.inflation)[:, None] * self.fitted
        rows = [
            sum_by(group, spread * ((np.arange(k) == j) - self.fitted[:, [j]])) for j in range(k)
        ]
        return Excess(sum_by(group, weighted[:, None] * self.residuals), np.stack(rows, axis=1))


def score(sample: Sample, rng: np.random.Generator) -> Score:
    """For adding "is missing" to a regression of the response on the sample's nodes."""
    design = regression.design(sample.codes)
    return _score(sample, slice(None), sample.weights, design, sample.missing, design, rng)


def finer_test(
    sample: Sample, finer: Finer, binned: list[str], by_stratum: bool, rng: np.random.Generator
) -> tuple[float, float]:
    """The p-value and log Bayes factor, given a smooth curve in each binned variable as well."""
    row = np.minimum(np.searchsorted(sample.cell, finer.cell), len(sample.cell) - 1)
    part = np.flatnonzero(sample.cell[row] == finer.cell)
    row, weights = row[part], finer.weights[part]
    variables = map(finer.variables.index, binned)
    curves = np.hstack(
        [_spline(finer.centres[v], finer.slices[part, v], weights) for v in variables]
    )
    design = np.hstack([regression.design(sample.codes[row]), curves])
    if not by_stratum:
        excess = _score(sample, row, weights, design, sample.missing[row], design, rng).excess()
        return excess.pvalue(), excess.log_bayes_factor()
    stratum = sample.strata[1][row]
    both = np.column_stack([sample.missing[row], curves])
    both -= (sum_by(stratum, weights[:, None] * both) / np.bincount(stratum, weights)[:, None])[
        stratum
    ]
    both[~stratified.informative(sample.tables)[stratum]] = 0
    excess = _score(sample, row, weights, design, both[:, 0], both[:, 1:], rng).excess(stratum)
    common = excess.pooled().pvalue()
    p = stratified.combine(common, excess.pvalue()) if len(excess.counts) > 1 else common
    return p, excess.log_bayes_factor()


def _spline(centres: np.ndarray, slices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Straight pieces through the slices' values, each rising from 0 to 1; 0 with no value."""
    known = slices >= 0
    weight = np.bincount(slices[known], weights[known], len(centres))
    finite = np.flatnonzero(np.isfinite(centres) & (weight > 0))
    if len(finite) < 2:
        return np.zeros((len(slices), 0))
    reached = np.cumsum(weight[finite]) / weight[finite].sum()
    knots = np.unique(centres[finite[[0, *np.searchsorted(reached, _KNOTS), -1]]])
    pieces = np.clip((centres[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    return np.nan_to_num(pieces)[np.maximum(slices, 0)] * known[:, None]


def _score(
    sample: Sample,
    rows: np.ndarray | slice,
    weights: np.ndarray,
    design: np.ndarray,
    missing: np.ndarray,
    confounders: np.ndarray,
    rng: np.random.Generator,
) -> Score:
    response = sample.response[rows]
    seen = np.flatnonzero(np.bincount(response))
    taken = response[:, None] == seen
    fitted = np.zeros((len(response), sample.responses))
    fitted[:, seen] = _fitted(design, weights[:, None] * taken, rng) if len(seen) > 1 else 1
    residuals = (response[:, None] == np.arange(sample.responses)) - fitted
    root = np.sqrt(weights * _variance(fitted))
    scaled = confounders * root[:, None]
    slopes, _, rank, _ = np.linalg.lstsq(scaled.T @ scaled, scaled.T @ (root * missing), 1e-11)
    inflation = weights.sum() / max(weights.sum() - rank, min(1, weights.sum()))
    return Score(weights, fitted, residuals, missing - confounders @ slopes, inflation)


def _fitted(design: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A large table is fitted on a sample of its rows.

    The surprise is orthogonal to the design, so small errors in the fit cancel out of the score.
    """
    chance = np.minimum(1, _MOST_FITTED_PER_RESPONSE * counts / counts.sum(axis=0)).max(axis=1)
    if len(counts) <= _MOST_FITTED_PER_RESPONSE * counts.shape[1]:
        return regression.fit(design, counts).probabilities(design)
    kept = rng.random(len(chance)) < chance
    return regression.fit(design[kept], counts[kept] / chance[kept, None]).probabilities(design)


def _variance(fitted: np.ndarray) -> np.ndarray:
    return 1 - np.einsum("ij,ij->i", fitted, fitted)
