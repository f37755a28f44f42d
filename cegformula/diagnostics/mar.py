"""The MAR test: among otherwise similar rows, is the response the same when a value is missing?"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Finer
from cegformula.core.design import Design
from cegformula.diagnostics import adjusted, logrank, stratified
from cegformula.diagnostics.sample import Sample
from cegformula.diagnostics.score import Score

# Strata need no model, but lose the missing rows that have no match. A regression takes over where
# under this share have one, counting only the unmatched in strata with fewer than so many.
_LEAST_SHARE_MATCHED = 0.8
_SPARSE_STRATUM = 10
# The contexts of a test by regression. More are more alike within, and have fewer rows.
_RISK_GROUPS = 10
_SUSPECT = 0.1  # the largest level at which anyone tests
_LEAST_RESIDUAL = 0.02  # a row that was all but sure to be missing has nothing to be compared with


@dataclass(frozen=True, eq=False)
class MARTest:
    """The result of a stratified test, or of a score test `by_model`.

    `observed` and `expected` are the response's shares among the `compared` missing rows, and
    among the `similar` recorded ones. `information` is the effective number of missing rows, and
    `precision` that of the log odds ratio. `coarse_pvalue` is the p-value before the exact values
    of `refined_by` were allowed for. The model had the interactions in `crossed`, as in `Sample`.
    """

    pvalue: float
    log_bf: float
    design_effect: float
    by_model: bool
    compared: float
    similar: float
    information: float
    precision: float
    observed: np.ndarray
    expected: np.ndarray
    coarse_pvalue: float = np.nan
    refined_by: tuple[str, ...] = ()
    crossed: tuple[tuple[int, ...], ...] = ()


def mar_test(sample: Sample, rng: np.random.Generator) -> tuple[MARTest | None, np.ndarray]:
    """The test, or None if nothing can be compared, and each row's group of similar rows."""
    context = sample.strata[1]
    if not stratified.informative(sample.tables.sum(axis=0)[None]).any():
        return None, context
    if _can_stratify(sample.tables):
        return _by_strata(sample, rng), context
    test, context = _by_model(sample, rng)
    # Interactions are dear to look for, and matter where they might explain a difference away.
    if test is not None and test.pvalue < _SUSPECT:
        return _by_model(adjusted.with_interactions(sample), rng)
    return test, context


def refined(
    test: MARTest, sample: Sample, finer: Finer, binned: list[str], rng: np.random.Generator
) -> MARTest:
    """Bins leave part of an effect in the response, so a difference must also hold within them."""
    sample = replace(sample, crossed=test.crossed)
    curves = adjusted.finer_curves(sample, finer, binned)

    def pvalue(score: Score) -> float:
        shared = score.common_pvalue()
        return stratified.combine(shared, score.varying_pvalue()) if score.group.any() else shared

    score = partial(adjusted.with_curves, sample, curves, not test.by_model, rng)
    p, log_bf, _ = _evidence(sample, sample.records.design, score, pvalue, test.by_model, curves)
    return replace(
        test,
        pvalue=float(np.fmax(test.pvalue, p)),
        log_bf=max(test.log_bf, log_bf),
        coarse_pvalue=test.pvalue,
        refined_by=tuple(binned),
    )


def _can_stratify(tables: np.ndarray) -> bool:
    # A large stratum with no recorded row is not sparse: no model should fill it in.
    recorded, missing = tables.sum(axis=2).T
    matched = missing[recorded > 0].sum()
    stranded = missing[(recorded == 0) & (missing < _SPARSE_STRATUM)].sum()
    return bool(matched >= _LEAST_SHARE_MATCHED * (matched + stranded))


def _by_strata(sample: Sample, rng: np.random.Generator) -> MARTest | None:
    tables, stratum, design = sample.tables, sample.strata[1], sample.records.design
    telling = np.flatnonzero(stratified.informative(tables)[stratum])
    if not len(telling):
        return None
    design, group = design.take(telling), distinct(stratum[telling, None])[1]
    score = Score.of_strata(
        design, group, sample.missing[telling], sample.response[telling], sample.responses
    )
    evidence = _evidence(sample, design, lambda: score, lambda _: stratified.pvalue(tables, rng))
    matched = (tables.sum(axis=2) > 0).all(axis=1)
    totals = sample.totals(2 * stratum + sample.missing, 2 * len(tables))
    recorded, missing = totals.reshape(tables.shape)[matched].swapaxes(0, 1)
    similar, compared = tables[matched].sum(axis=(0, 2))
    shares = recorded / recorded.sum(axis=1, keepdims=True)
    return MARTest(
        *evidence,
        by_model=False,
        compared=compared,
        similar=similar,
        information=stratified.information(tables[matched]).sum(),
        precision=score.covariance.sum(axis=0).max() / evidence[2],
        observed=sample.risks(np.flatnonzero(sample.missing & matched[stratum])),
        expected=np.clip(np.average(shares, axis=0, weights=missing.sum(axis=1)), 0, 1),
    )


def _by_model(sample: Sample, rng: np.random.Generator) -> tuple[MARTest | None, np.ndarray]:
    score = adjusted.by_regression(sample, rng)
    foreseen = sample.missing & (score.residual < _LEAST_RESIDUAL)
    context = np.where(foreseen, _RISK_GROUPS + 1, _risk_groups(score))
    compared = np.flatnonzero(sample.missing & ~foreseen)
    if not len(compared) or np.isnan(p := score.common_pvalue()):
        return None, context
    evidence = _evidence(sample, sample.records.design, lambda: score, lambda _: p, by_model=True)
    variance = score.weights * adjusted.variance(score.fitted)
    information = variance @ score.residual**2 / variance.sum() * score.weights.sum()
    excess = (score.weights * score.residual) @ (sample.shares - score.fitted)
    observed, people = sample.risks(compared), sample.people[compared].sum()
    test = MARTest(
        *evidence,
        by_model=True,
        compared=people,
        similar=sample.people @ ~sample.missing,
        information=information * people / sample.weights[compared].sum(),
        precision=score.covariance.max() / evidence[2],
        observed=observed,
        expected=np.clip(observed - excess / information, 0, 1),
        crossed=sample.crossed,
    )
    return test, context


def _evidence(
    sample: Sample,
    design: Design,
    score: Callable[[], Score],
    pvalue: Callable[[Score], float],
    by_model: bool = False,
    curves: np.ndarray | None = None,
) -> tuple[float, float, float]:
    """The p-value, log Bayes factor and design effect, by the test that suits the study.

    `score` is that of the records in `design`, and `pvalue` its test among independent rows.
    """
    if sample.records.steps.any():
        stratum = np.zeros_like(sample.record) if by_model else sample.strata[1]
        columns = sample.regressors[:, 1:] if by_model else np.zeros((len(stratum), 0))
        if curves is not None:
            columns = np.hstack([curves, columns])
        test = logrank.score(sample, stratum, columns)
    elif design.is_simple:
        return pvalue(own := score()), own.log_bayes_factor(), 1.0
    else:
        test = score().linearised(design)
    return test.pvalue(), test.log_bayes_factor(), test.design_effect


def _risk_groups(score: Score) -> np.ndarray:
    """Tenths of the fitted chance of the commonest response."""
    risk = score.fitted[:, np.argmax(score.weights @ score.fitted)]
    _, rank = np.unique(risk.round(9), return_inverse=True)
    weight = np.bincount(rank, score.weights)
    return (_RISK_GROUPS * (np.cumsum(weight) - weight / 2) / weight.sum()).astype(int)[rank]
