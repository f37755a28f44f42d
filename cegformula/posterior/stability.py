"""How settled a node's splits are: the stagings next to them, and those of resampled rows."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from cegformula.core.arrays import sum_by
from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.describe import RuleWords
from cegformula.core.design import Counts
from cegformula.core.progress import showing, track
from cegformula.core.rules import constraints
from cegformula.core.splits import Splits
from cegformula.core.staging import Fit, StagedNode
from cegformula.posterior.averaging.weighing import against_one_stage, evidence_at
from cegformula.search.comparison import MOST_NEAR, check_top, stages_as_paths
from cegformula.search.evidence import Evidence
from cegformula.search.node import from_splits
from cegformula.search.splits import find_splits
from cegformula.search.splits.conditions import Conditions
from cegformula.search.splits.rivals import Neighbourhood

# Each resample is a search, which is slower the more leaves it finds. A share's standard error is
# at most 0.05 with the most resamples, and 0.1 with the fewest.
_LEAVES_IN_ALL, _FEWEST_RESAMPLES, _MOST_RESAMPLES = 600, 25, 100


def alternatives(fit: Fit, node: int, top: int) -> pd.DataFrame:
    """The best stagings that are one merge, one moved leaf or one more split away.

    Both logs are positive where they favour the selected staging. `adjusted_log_bf` is its lead
    in the score that the search uses, which charges for each split, and gives the order.
    """
    check_top(top, MOST_NEAR, fit.tree.names[node])
    tree, staged, table = fit.tree, fit.nodes[node], situations(fit.tree, fit.cells, node)
    assert staged.splits is not None
    evidence = evidence_at(fit, table, fit.options.score)
    near = Neighbourhood(
        table,
        evidence,
        constraints(tree, table, np.ones(table.counts.shape), fit.options.rules),
        staged.splits,
        Conditions(tree, table, evidence.sums),
    )
    own, best = against_one_stage(fit, staged), near.score(staged.splits)
    words = RuleWords(tree, table)
    rows = []
    for score, splits in near.ranked(top):
        other = _staged(fit, table, splits)
        assert other.splits is not None
        rows.append(
            {
                "staging": stages_as_paths(tree, other.situations, other.stage),
                "log_bf": own - against_one_stage(fit, other),
                "probability": math.nan,
                "selected": splits is staged.splits,
                "adjusted_log_bf": best - score,
                "rules": ["; or ".join(rules) for rules in words.stages(other.splits)],
            }
        )
    return pd.DataFrame(rows)


def _staged(fit: Fit, table: Situations, splits: Splits) -> StagedNode:
    return from_splits(fit.tree, fit.cells, table, fit.prior, splits, fit.options)


def coclustering(fit: Fit, node: int) -> np.ndarray:
    """The share of resampled fits in which a row from each of two situations share a stage.

    Each fit may split on any earlier variable. Rows are reweighted, by Rubin's (1981) Bayesian
    bootstrap, so that no situation is lost.
    """
    cells, rng = fit.cells, fit.rng("resampled splits", node)
    table, own = situations(fit.tree, cells, node), fit.nodes[node].situations
    within, shared = table.within(own), np.zeros((len(own), len(own)))
    discount = evidence_at(fit, table).discount
    given = fit.prior.table_weights(fit.tree, table)
    selected = fit.nodes[node].splits
    assert selected is not None
    resamples = min(max(_LEAVES_IN_ALL // len(selected.leaves), _FEWEST_RESAMPLES), _MOST_RESAMPLES)
    with showing(fit.options.progress):
        for _ in track(range(resamples), "Resampling"):
            resampled = _resampled(cells, rng)
            counted = situations(fit.tree, resampled, node)
            evidence = Evidence.of(resampled, counted, fit.options.score, given)
            evidence = replace(evidence, discount=discount)
            splits = find_splits(fit.tree, counted, evidence, fit.options.rules)
            stage = splits.locate(table.codes, table.parents)
            shares = sum_by(within, table.n[:, None] * (stage[:, None] == np.unique(stage)))
            shares /= shares.sum(axis=1, keepdims=True)
            shared += shares @ shares.T
    np.fill_diagonal(shared, resamples)
    return np.minimum(shared / resamples, 1)


def _resampled(cells: Cells, rng: np.random.Generator) -> Cells:
    records = cells.records
    mass = rng.standard_gamma(records.design.people)
    weights = np.bincount(records.cell, mass, len(cells.weights))
    return Cells(cells.codes, weights, replace(records, design=Counts(mass)))
