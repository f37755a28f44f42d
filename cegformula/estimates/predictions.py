"""The outcome's probabilities for rows of data, with their uncertainty."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.arrays import distinct
from cegformula.core.progress import showing, track
from cegformula.core.tree import OBSERVED, SKIPPED, UNKNOWN, Tree
from cegformula.data import Encoder
from cegformula.data.grouping import Rows, require_rows
from cegformula.errors import check_alpha
from cegformula.estimates.conditionals import summarise
from cegformula.estimates.predictor import Predictor
from cegformula.estimates.walk import Paths, Walk
from cegformula.incomplete.imputations import imputations

# A row with more ways to fill its gaps than this gets a stratified sample of them.
MOST_COMPLETIONS = 256
# A tree with more paths than this is not walked, which would need a model of every node. The gaps
# are imputed, so many times in each imputation: more would lessen noise of up to half a point.
_MOST_WALKED_PATHS, _FILLINGS, _QUANTILES = 4_096, 128, 16
# For the interval of a row with gaps. More steady its limits, and cost time for each completion.
_GAP_DRAWS = 500
_NUMBERS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class _Cases:
    """The distinct histories of some rows, with a column per node, and each row's own or -1."""

    codes: np.ndarray
    of_row: np.ndarray
    index: pd.Index

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[self.of_row]


class Prediction:
    """The risks of some rows. `summary_frame` adds their uncertainty."""

    def __init__(self, predictor: Predictor, cases: _Cases) -> None:
        self._predictor = predictor
        self._cases = cases

    def __repr__(self) -> str:
        return f"<Prediction of {len(self._cases.index):,} rows; see .summary_frame()>"

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The event's risk in each row: `mean`, `mean_se`, `mean_ci_lower`, `mean_ci_upper`."""
        check_alpha(alpha)
        predictor, codes = self._predictor, self._cases.codes
        spreads = _spreads(predictor, codes, alpha)
        figures = np.column_stack([_means(predictor, codes)[:, predictor.fit.event], spreads])
        columns = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        return pd.DataFrame(self._cases.by_row(figures), self._cases.index, columns)


def predict(
    predictor: Predictor, encoder: Encoder, data: Any, rows: Rows | None
) -> pd.Series | pd.DataFrame:
    """Each row's risk, or with more than two outcome levels the probability of each."""
    fit = predictor.fit
    labels = fit.tree.nodes[fit.tree.require_outcome("predict()")].labels
    cases = _cases(predictor, encoder, data, rows)
    means = _means(predictor, cases.codes)
    if len(labels) > 2:
        columns = pd.Index(labels, tupleize_cols=False)
        return pd.DataFrame(cases.by_row(means), cases.index, columns, copy=False)
    assert fit.event is not None
    risks = cases.by_row(means[:, fit.event])
    return pd.Series(risks, cases.index, name=labels[fit.event], copy=False)


def get_prediction(
    predictor: Predictor, encoder: Encoder, data: Any, rows: Rows | None
) -> Prediction:
    predictor.fit.tree.require_outcome("get_prediction()")
    return Prediction(predictor, _cases(predictor, encoder, data, rows))


def _means(predictor: Predictor, codes: np.ndarray) -> np.ndarray:
    """The probability of each outcome level after each history; NaN where it doesn't apply."""
    conditional = predictor.conditional(codes.shape[1] - 1)
    means = np.full((len(codes), conditional.table.counts.shape[1]), np.nan)
    whole = _whole(predictor.fit.tree, codes)
    means[whole] = conditional.mean(codes[whole])
    for rows, paths in _completions(predictor, codes, 0):
        means[rows] = paths.average(conditional.mean(paths.codes), len(rows))
    return means


def _spreads(predictor: Predictor, codes: np.ndarray, alpha: float) -> np.ndarray:
    fit, conditional = predictor.fit, predictor.conditional(codes.shape[1] - 1)
    assert fit.event is not None
    spreads = np.full((len(codes), 3), np.nan)
    n_draws = min(_GAP_DRAWS, predictor.posterior.n_draws)
    for rows, paths in _completions(predictor, codes, n_draws):
        risks = conditional.draws(paths.codes, n_draws, fit.rng("prediction"))[:, :, fit.event]
        drawn = Paths(paths.row, paths.codes, paths.weights[:, 1:])
        spreads[rows] = summarise(drawn.average(risks, len(rows)), alpha)
    whole = _whole(fit.tree, codes)
    spreads[whole] = conditional.spread(codes[whole], fit.event, alpha)
    return spreads


def _whole(tree: Tree, codes: np.ndarray) -> np.ndarray:
    return (codes != UNKNOWN).all(axis=1) & tree.applies(len(tree.nodes) - 1, codes)


def _completions(
    predictor: Predictor, codes: np.ndarray, n_draws: int
) -> Iterator[tuple[np.ndarray, Paths]]:
    """The rows that have gaps, a batch at a time, with their ways of reaching the outcome."""
    fit, outcome = predictor.fit, codes.shape[1] - 1
    gaps = codes == UNKNOWN
    rows = np.flatnonzero(gaps.any(axis=1))
    if not len(rows):
        return
    edges = np.array([len(node.labels) for node in fit.tree.nodes])
    if np.log(edges[:-1]).sum() > np.log(_MOST_WALKED_PATHS):
        size = max(1, _NUMBERS_AT_ONCE // max(_FILLINGS * len(edges), _QUANTILES * n_draws // 2))
        for start in track(range(0, len(rows), size), "Summing over missing values"):
            some = rows[start : start + size]
            yield some, _imputed(predictor, codes[some], n_draws)
        return
    first = int(gaps.any(axis=0).argmax())
    conditionals = {j: predictor.conditional(j) for j in range(first, outcome)}
    walk = Walk(fit.tree, conditionals, {}, range(outcome), MOST_COMPLETIONS, n_draws)
    ways = np.exp(np.minimum(gaps[rows] @ np.log(edges), np.log(MOST_COMPLETIONS)))
    batch = np.cumsum(ways) * edges.max() * (1 + n_draws) // _NUMBERS_AT_ONCE
    batches = np.split(rows, np.flatnonzero(np.diff(batch)) + 1)
    with showing(fit.options.progress):
        for some in track(batches, "Summing over missing values"):
            paths = walk.run(codes[some], fit.rng("prediction gaps"))
            met = fit.tree.applies(outcome, paths.codes)
            yield some, Paths(paths.row[met], paths.codes[met], paths.weights[met])


def _imputed(predictor: Predictor, codes: np.ndarray, n_draws: int) -> Paths:
    """Some rows' completions by imputation. Each has the same weight in every draw."""
    codes[:, -1] = UNKNOWN
    filled = list(imputations(predictor.fit).fill(codes, people=np.full(len(codes), _FILLINGS)))
    every = np.concatenate([np.column_stack([f.source.astype(np.int32), f.codes]) for f in filled])
    met = np.flatnonzero(every[:, -1] >= 0)
    example, path = distinct(every[met, :-1])
    people = np.bincount(path, np.concatenate([each.people for each in filled])[met])
    row, paths = every[met[example], 0], every[met[example], 1:].astype(codes.dtype)
    paths[:, -1] = SKIPPED
    if not n_draws:
        return Paths(row, paths, people[:, None])
    # Draws are costly, so they are made for completions at even quantiles of each row's risks.
    risk = predictor.conditional(codes.shape[1] - 1).mean(paths)[:, predictor.fit.event]
    order, totals = np.lexsort([risk, row]), np.bincount(row, people)
    quantiles = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    wanted = (totals.cumsum()[:, None] - totals[:, None] * quantiles)[totals > 0]
    kept, times = np.unique(np.searchsorted(people[order].cumsum(), wanted), return_counts=True)
    return Paths(row[order[kept]], paths[order[kept]], np.tile(times[:, None], 1 + n_draws))


def _cases(predictor: Predictor, encoder: Encoder, data: Any, rows: Rows | None) -> _Cases:
    fit = predictor.fit
    asked = _predictors(fit.tree)
    if data is not None:
        codes, index = encoder.encode(data, [fit.tree.names[j] for j in asked])
        example, of_row = distinct(codes)
        return _Cases(_histories(fit.tree, codes[example]), of_row, index)
    rows = require_rows(rows, "predict")
    codes = fit.recorded.codes[:, asked]
    example, of_cell = distinct(codes)
    of_row = np.append(of_cell, -1)[rows.cell]
    return _Cases(_histories(fit.tree, codes[example]), of_row, rows.index)


def _predictors(tree: Tree) -> list[int]:
    """The nodes that are read from a row: a prediction must not peek at the outcome's gaps."""
    outcome = tree.nodes[-1]
    hidden = outcome.variable if outcome.kind == "value" else None
    return [j for j, node in enumerate(tree.nodes[:-1]) if node.variable != hidden]


def _histories(tree: Tree, asked: np.ndarray) -> np.ndarray:
    """The predictors' codes with a column per node, on the way to a recorded outcome."""
    codes = np.full((len(asked), len(tree.nodes)), SKIPPED, dtype=asked.dtype)
    codes[:, _predictors(tree)] = asked
    indicator = tree.miss_node(tree.nodes[-1].variable)
    if indicator is not None and tree.nodes[-1].kind == "value":
        unsure = (codes[:, list(tree.gate_nodes(indicator))] == UNKNOWN).any(axis=1)
        codes[tree.applies(indicator, codes), indicator] = OBSERVED
        codes[unsure, indicator] = UNKNOWN
    return codes
