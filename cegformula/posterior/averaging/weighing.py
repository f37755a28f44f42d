"""Bayes factors after paying for the search that made them large, and words for them.

A staging that was picked from many must be charged its prior probability. What is left is a lower
bound on the Bayes factor of the whole family of stagings, which noise can't inflate.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cegformula.core.counts import Situations
from cegformula.core.priors import edge_sets
from cegformula.core.staging import Fit, StagedNode
from cegformula.incomplete.imputations import imputations
from cegformula.search.dependence import (
    Charged,
    at_most,
    cost_of_order,
    cost_of_parents,
    cost_of_search,
    in_words,
    log_bf_of_dependence,
)
from cegformula.search.evidence import Evidence


class BayesFactor(NamedTuple):
    """Logs are positive for the fit. The words come from the adjusted one alone."""

    log_bf: float
    adjusted_log_bf: float
    evidence: str


def weighed(fit: Fit, log_bfs: Mapping[str, float | Charged]) -> dict[str, BayesFactor]:
    """The fit against one stage for its outcome, and then against the rivals in `log_bfs`."""
    factors = {} if fit.tree.outcome is None else {"outcome": of_outcome(fit)}
    for against, log_bf in log_bfs.items():
        both = log_bf if isinstance(log_bf, Charged) else (log_bf, _paid(fit, against, log_bf))
        factors[against] = _factor(fit, *both)
    return factors


def against_independence(fit: Fit) -> dict[str, float]:
    """The only rival that needs no search, and that can be judged under a design."""
    return {
        "independent": math.fsum(against_one_stage(fit, s) for s in fit.nodes if s.n_stages > 1)
    }


def of_outcome(fit: Fit) -> BayesFactor:
    """The outcome's stages against a single one, with every other node left as it is."""
    staged = fit.nodes[-1]
    plain = against_one_stage(fit, staged)
    return _factor(fit, plain, plain if staged.fixed else _dependence(fit, staged))


def against_one_stage(fit: Fit, staged: StagedNode) -> float:
    """A node's plain log Bayes factor: by the paper's score, unless that must be discounted."""
    evidence, block = evidence_at(fit, staged.situations), edge_sets(staged.prior)
    if evidence.discount is not None:
        return evidence.among(staged.stage, block)
    return staged.log_marginal() - staged.log_marginal(block)


def evidence_at(fit: Fit, table: Situations, score: str = "bayes") -> Evidence:
    """What a node's situations say, allowing for the design and for any unknown values."""
    imputed = fit.nodes[table.node].approximate and fit.options.ignorability == "total"
    completed = [own.cells for own in imputations(fit).completed] if imputed else []
    return Evidence.of(fit.cells, table, score, fit.prior.table_weights(fit.tree, table), completed)


def _factor(fit: Fit, plain: float, paid: float) -> BayesFactor:
    adjusted = at_most(plain, paid)
    words = in_words(adjusted)
    if not fit.design.is_simple:
        words += " (approximate)"
    return BayesFactor(plain, adjusted, words)


def _paid(fit: Fit, against: str, log_bf: float) -> float:
    if all(staged.fixed for staged in fit.nodes):
        return log_bf
    if against == "independent":
        return _any_dependence(fit) - cost_of_order(fit.tree)
    return log_bf - sum(map(cost_of_search, fit.nodes)) - cost_of_order(fit.tree)


def _any_dependence(fit: Fit) -> float:
    """The log Bayes factor for one node depending on its past, or for all doing so."""
    nodes = [_dependence(fit, s) for s in fit.nodes if s.n_stages > 1]
    if not nodes:
        return 0.0
    one = np.logaddexp.reduce(nodes) - math.log(len(fit.nodes) - 1)
    return float(np.logaddexp(one, sum(nodes)) - math.log(2))


def _dependence(fit: Fit, staged: StagedNode) -> float:
    evidence, block = evidence_at(fit, staged.situations), edge_sets(staged.prior)
    paid = log_bf_of_dependence(staged, evidence, block)
    if staged.splits and not fit.design.is_simple:
        # With few clusters no split can show much, and the costs of the weak ones would eat up the
        # evidence of the strong. Each split on its own is a staging too, and so gives a bound.
        table, inner = staged.situations, staged.splits.inner
        cost = max((split.cost for split in inner), default=0.0)
        for split in inner:
            side = np.isin(table.codes[:, table.parents.index(split.node)], list(split.codes[0]))
            paid = max(paid, evidence.among(side.astype(int), block) - cost)
    return paid - cost_of_parents(staged)
