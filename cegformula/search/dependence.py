"""Whether a node depends on its past at all: a Bayes factor that no search can inflate."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cegformula.core.scores import log_mean, log_rising
from cegformula.core.staging import StagedNode
from cegformula.core.tree import Tree
from cegformula.search.evidence import Evidence
from cegformula.search.splits.merging import cost_of_splits

# Averaging over these keeps both a single stage and the saturated staging cheap.
_CONCENTRATIONS = 10.0 ** np.arange(-1, 3)
# Kass and Raftery's (1995) scale: Bayes factors of 150, 20 and 3.
_GRADES = ((math.log(150), "very strong"), (math.log(20), "strong"), (math.log(3), "positive"))


def log_bf_of_dependence(staged: StagedNode, evidence: Evidence, block: np.ndarray) -> float:
    """Against one stage for each block of situations.

    Splits pay for their description. For a free staging it averages three kinds of dependence: on
    the selected stages, at their prior probability; on any one parent; and on the whole situation.
    The choice of parents under `max_parents` is still to be paid for.
    """
    log_bf = partial(evidence.among, block=block)
    selected, table = log_bf(staged.stage), staged.situations
    if staged.fixed or staged.splits:
        return selected - cost_of_search(staged)
    kinds = [
        selected - cost_of_partition(staged.stage),
        log_mean(np.array([log_bf(codes) for codes in table.codes.T] or [0.0])),
        log_bf(np.arange(len(table))),
    ]
    return float(log_mean(np.array(kinds)))


def in_words(log_bf: float) -> str:
    """How far a log Bayes factor favours the fit over a rival."""
    if math.isnan(log_bf):
        return "no rival"
    grade = next((grade for least, grade in _GRADES if abs(log_bf) >= least), None)
    if grade is None:
        return "inconclusive"
    return grade if log_bf > 0 else f"{grade}, for the rival"


class Charged(NamedTuple):
    """A log Bayes factor, and what is left of it once the search is paid for."""

    plain: float
    paid: float


def at_most(plain: float, paid: float) -> float:
    """A log Bayes factor after paying for a search. That can end a lead, but not reverse it."""
    return min(plain, max(paid, 0.0))


def cost_of_order(tree: Tree) -> float:
    """The log of the number of orders of the `+` groups."""
    variables = {(node.group, node.variable) for node in tree.nodes}
    return sum(math.lgamma(size + 1) for size in Counter(group for group, _ in variables).values())


def cost_of_search(staged: StagedNode) -> float:
    """Minus the log prior probability of a node's staging, among those that were searched."""
    if staged.fixed:
        return 0.0
    if staged.splits is None:
        return cost_of_partition(staged.stage) + cost_of_parents(staged)
    return cost_of_splits(staged.splits)


def cost_of_partition(group: np.ndarray) -> float:
    """Minus the log of a partition's probability under a Chinese-restaurant prior."""
    sizes = np.bincount(group)
    weights = len(sizes) * np.log(_CONCENTRATIONS) + gammaln(sizes).sum()
    return -float(log_mean(weights - log_rising(_CONCENTRATIONS, sizes.sum())))


def cost_of_parents(staged: StagedNode) -> float:
    """The log of the number of sets of parents that are no larger than the chosen one."""
    if staged.whole_past or staged.fixed or staged.splits:
        return 0.0
    earlier, chosen = staged.situations.node, len(staged.situations.parents)
    return math.log(sum(math.comb(earlier, size) for size in range(chosen + 1)))
