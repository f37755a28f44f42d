"""Scores in the working model, for strata that are too sparse and bins that are too coarse."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from cegformula.core.arrays import sum_by
from cegformula.core.counts import Finer
from cegformula.diagnostics import stratified
from cegformula.diagnostics.sample import Sample
from cegformula.diagnostics.score import Score
from cegformula.stats import interactions, regression
from cegformula.stats.splines import linear_spline

# A larger table is fitted on a sample. More rows would cost time, and hardly move the score.
_MOST_FITTED_PER_RESPONSE = 4000
# Rows times coefficients squared: more crosses more of the nodes, and takes longer.
_WORK = 2e8
# Each coefficient of an interaction needs so many events and missing rows. Fewer would cost power.
_ROWS_PER_COEFFICIENT = 8


def by_regression(sample: Sample, rng: np.random.Generator) -> Score:
    """For adding "is missing" to a regression of the response on the sample's nodes."""
    design = sample.regressors
    fitted = _fitted(design, sample.response, sample.responses, sample.weights, rng)
    return _score(sample.weights, sample.response, fitted, sample.missing, design)


def with_interactions(sample: Sample) -> Sample:
    """With as many interactions as the rows can bear, the likeliest first.

    One that is left out misleads the test only if it acts on both the response and being missing,
    so either may speak for it, as in Belloni, Chernozhukov and Hansen's (2014) double selection.
    """
    example, stratum = sample.strata
    codes, people = sample.columns[example], sample.people
    main, room = regression.MainEffects.of(codes), people.sum()
    priors = []
    for level in (sample.response, sample.missing * 1):
        counts = sum_by(stratum, people[:, None] * np.eye(level.max() + 1)[level])
        room = min(room, people.sum() - counts.sum(axis=0).max())
        priors.append(interactions.prior(main, codes, counts, _WORK))
    terms, penalty = interactions.either(*priors)
    likeliest = [terms.crossed[i] for i in np.argsort(penalty[terms.ends[:-1]], kind="stable")]
    used = np.cumsum([terms.width(columns) for columns in likeliest])
    return replace(sample, crossed=tuple(compress(likeliest, used * _ROWS_PER_COEFFICIENT <= room)))


def finer_curves(sample: Sample, finer: Finer, binned: list[str]) -> np.ndarray:
    """The columns of a smooth curve in each binned variable, for a sample of `finer.records`."""
    slices, variables = finer.slices[sample.record], map(finer.variables.index, binned)
    return np.hstack(
        [linear_spline(finer.centres[v], slices[:, v], sample.weights) for v in variables]
    )


def with_curves(
    sample: Sample, curves: np.ndarray, by_stratum: bool, rng: np.random.Generator
) -> Score:
    """Given the `finer_curves` too; `by_stratum` makes each stratum a group."""
    weights, missing, response = sample.weights, sample.missing, sample.response
    design = np.hstack([sample.regressors, curves])
    fitted = _fitted(design, response, sample.responses, weights, rng)
    if not by_stratum:
        return _score(weights, response, fitted, missing, design)
    stratum = sample.strata[1]
    both = np.column_stack([missing, curves])
    means = sum_by(stratum, weights[:, None] * both) / np.bincount(stratum, weights)[:, None]
    both = (both - means[stratum]) * stratified.informative(sample.tables)[stratum, None]
    return replace(_score(weights, response, fitted, both[:, 0], both[:, 1:]), group=stratum)


def variance(fitted: np.ndarray) -> np.ndarray:
    """Of each row's response, added over its levels."""
    return np.maximum(1 - np.einsum("ij,ij->i", fitted, fitted), 0)


def _score(
    weights: np.ndarray,
    response: np.ndarray,
    fitted: np.ndarray,
    missing: np.ndarray,
    confounders: np.ndarray,
) -> Score:
    root = np.sqrt(weights * variance(fitted))
    scaled = confounders * root[:, None]
    slopes, _, rank, _ = np.linalg.lstsq(scaled.T @ scaled, scaled.T @ (root * missing), 1e-11)
    inflation = weights.sum() / max(weights.sum() - rank, min(1, weights.sum()))
    residual = missing - confounders @ slopes
    return Score(weights, response, fitted, residual, inflation, np.zeros(len(weights), dtype=int))


def _fitted(
    design: np.ndarray,
    response: np.ndarray,
    responses: int,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The working model's chances. A large table is fitted on a sample of its rows.

    The residual is orthogonal to the design, so small errors in the fit cancel out of the score.
    """
    totals = np.bincount(response, weights)
    seen = np.flatnonzero(totals)
    chance, kept = np.ones(len(weights)), np.arange(len(weights))
    if len(weights) > _MOST_FITTED_PER_RESPONSE * len(seen):
        chance = np.minimum(1, _MOST_FITTED_PER_RESPONSE * weights / totals[response])
        kept = np.flatnonzero(rng.random(len(chance)) < chance)
    counts = (weights / chance)[kept, None] * (response[kept, None] == seen)
    fitted = np.zeros((len(weights), responses))
    fitted[:, seen] = regression.fit(design[kept], counts).probabilities(design)
    return fitted
