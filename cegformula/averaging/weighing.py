"""Words for Bayes factors, after paying for the search that made them large.

A staging that was picked from many must be charged its prior probability. What is left is a lower
bound on the Bayes factor of the whole family of stagings, which noise can't inflate.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.special import gammaln

from cegformula.averaging.target import CONCENTRATION, log_beta, log_mean
from cegformula.counts import distinct, sum_by
from cegformula.staging import Fit, StagedNode

# Kass and Raftery's (1995) scale: Bayes factors of 150, 20 and 3.
_GRADES = ((math.log(150), "very strong"), (math.log(20), "strong"), (math.log(3), "positive"))
INCONCLUSIVE = "inconclusive"
_PRECISIONS = 4.0 ** np.arange(7)


def evidence(fit: Fit, log_bfs: Mapping[str, float]) -> dict[str, str]:
    """How far the data favour the fit over each rival, given its plain log Bayes factor."""
    return {
        against: _words(log_bf, paid_log_bf(fit, against, log_bf))
        for against, log_bf in log_bfs.items()
    }


def paid_log_bf(fit: Fit, against: str, log_bf: float) -> float:
    """The log Bayes factor that is left when the search has been paid for."""
    if against == "runner-up":  # the same search found both
        return log_bf
    searched = [staged for staged in fit.nodes if not staged.fixed]
    if not searched:
        return log_bf
    counted = not fit.recorded.has_unknown and not any(node.approximate for node in fit.nodes)
    if against == "independent" and counted:
        return _dependence(fit) - _cost_of_order(fit)
    cost = sum(_cost_of_staging(staged) + _cost_of_parents(staged) for staged in searched)
    return log_bf - cost - _cost_of_order(fit)


def _words(plain: float, paid: float) -> str:
    if math.isnan(plain):
        return "no rival"
    for threshold, grade in _GRADES:
        if min(plain, paid) >= threshold:
            return grade
        if plain <= -threshold:
            return f"{grade}, for the rival"
    return INCONCLUSIVE


def _dependence(fit: Fit) -> float:
    """The log Bayes factor for one node depending on its past, or for all doing so."""
    nodes = [_node_dependence(staged) for staged in fit.nodes if staged.n_stages > 1]
    possible = sum(staged.situations.node > 0 for staged in fit.nodes)
    if not nodes:
        return 0.0
    return float(
        np.logaddexp(np.logaddexp.reduce(nodes) - math.log(possible), sum(nodes)) - math.log(2)
    )


def _node_dependence(staged: StagedNode) -> float:
    """Average three kinds of dependence: the selected stages, one parent, and every situation."""
    table = staged.situations
    pattern = distinct((staged.prior > 0).astype(np.int8))[1]
    selected = _gain(table.counts, pattern, staged.stage)
    if staged.fixed:
        return selected
    parents = [_gain(table.counts, pattern, codes) for codes in table.codes.T]
    kinds = [
        selected - _cost_of_staging(staged),
        log_mean(np.array(parents)),
        _gain(table.counts, pattern, np.arange(len(table))),
    ]
    return float(log_mean(np.array(kinds))) - _cost_of_parents(staged)


def _gain(counts: np.ndarray, pattern: np.ndarray, group: np.ndarray) -> float:
    """The log Bayes factor for groups whose probabilities scatter about the pooled ones."""
    gains = np.zeros(len(_PRECISIONS))
    for kind in range(pattern.max() + 1):
        rows = pattern == kind
        grouped = sum_by(distinct(group[rows, None])[1], counts[rows])
        grouped = grouped[:, grouped.any(axis=0)]
        pooled = grouped.sum(axis=0) / grouped.sum()
        for i, prior in enumerate(_PRECISIONS[:, None] * pooled):
            gains[i] += log_beta(grouped + prior).sum() - len(grouped) * log_beta(prior)
        gains -= grouped.sum(axis=0) @ np.log(pooled)
    return float(log_mean(gains))


def _cost_of_staging(staged: StagedNode) -> float:
    """Minus the log of the staging's probability under the Chinese-restaurant prior."""
    sizes = np.bincount(staged.stage)
    weight = (math.log(CONCENTRATION) + gammaln(sizes)).sum()
    return float(gammaln(CONCENTRATION + sizes.sum()) - gammaln(CONCENTRATION) - weight)


def _cost_of_parents(staged: StagedNode) -> float:
    if staged.whole_past:
        return 0.0
    earlier, chosen = staged.situations.node, len(staged.situations.parents)
    return math.log(sum(math.comb(earlier, size) for size in range(chosen + 1)))


def _cost_of_order(fit: Fit) -> float:
    variables = {(node.group, node.variable) for node in fit.tree.nodes}
    return sum(math.lgamma(size + 1) for size in Counter(group for group, _ in variables).values())
