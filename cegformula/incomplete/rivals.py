"""Criteria and Bayes factors of a fit, from the recorded rows and not from expected counts."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from cegformula.core.scores import information_criteria
from cegformula.core.staging import Fit, Options
from cegformula.errors import LimitError
from cegformula.incomplete.scoring import FINE, Fitted, Incomplete
from cegformula.incomplete.selection import has_likelihood, nearest, pinned, select
from cegformula.search import comparison
from cegformula.search.alternatives import Alternatives
from cegformula.search.dependence import Charged

MOST_ALTERNATIVES = 250


def criteria(fit: Fit) -> tuple[float, float, int, float, float]:
    """The log marginal likelihood, log-likelihood, free parameters, AIC and BIC."""
    if _is_counted(fit):
        return comparison.criteria(fit)
    fitted = _fitted(fit)
    llf, df = fitted.log_likelihood, fitted.parameters
    return fitted.log_marginal, llf, df, *information_criteria(llf, df, fit.recorded.total)


def bayes_factors(fit: Fit) -> dict[str, float | Charged]:
    """The log Bayes factor of the fit against each rival."""
    own = _log_marginal(fit)

    def against(staging: str) -> float:
        options = Options(
            staging=staging,
            max_parents=fit.options.max_parents,
            ignorability=fit.options.ignorability,
            progress=False,
        )
        return own - _log_marginal(
            select(pinned(fit.tree), fit.recorded, fit.prior, options, fit.finer)
        )

    if _is_imputed(fit):
        # Imputed rows would pass for evidence about these two rivals' many parameters.
        return comparison.bayes_factors(fit) | {"saturated": math.nan, "bn": math.nan}
    if _is_counted(fit):
        # The shortcut for the saturated score needs paths that run to their leaves.
        return comparison.bayes_factors(fit) | {"saturated": against("saturated")}
    factors = {staging: against(staging) for staging in ("saturated", "independent", "bn")}
    paid = plain = _against_runner_up(fit, own)
    if any(staged.splits for staged in fit.nodes):
        paid = comparison.against_runner_up(fit).paid
    return {**factors, "runner-up": Charged(plain, paid)}


def alternatives(fit: Fit, node: int, top: int) -> pd.DataFrame:
    """A node's best stagings. Expected counts only nominate them, and give no probabilities."""
    frame, staged = comparison.alternatives(fit, node, top), fit.nodes[node]
    if _is_counted(fit) or not staged.approximate:
        return frame
    if len(frame) > MOST_ALTERNATIVES:
        raise LimitError(
            f"top={top:,} is too many for {fit.tree.names[node]}, where each staging needs its "
            f"own EM: use at most {MOST_ALTERNATIVES}."
        )
    data, own = Incomplete(fit.tree, fit.prior, fit.recorded), _log_marginal(fit)
    others = (replace(staged, stage=stage) for _, stage in Alternatives(staged).ranked(top))
    log_bf = np.array(
        [own - data.swapped(fit.nodes, other, fit.cells.weights).log_marginal for other in others]
    )
    frame = frame.assign(log_bf=np.where(frame["selected"], 0, log_bf), probability=np.nan)
    return frame.sort_values("log_bf", kind="stable", ignore_index=True)


def _is_counted(fit: Fit) -> bool:
    """Whether the fit's counts are scored as they stand."""
    return not _has_expected_counts(fit) or _is_imputed(fit)


def _is_imputed(fit: Fit) -> bool:
    """Whether its counts are the imputations' average, with no likelihood of the recorded rows."""
    by_splits = any(staged.splits for staged in fit.nodes)
    return _has_expected_counts(fit) and not has_likelihood(fit.tree, fit.recorded, by_splits)


def _has_expected_counts(fit: Fit) -> bool:
    return fit.options.ignorability == "total" and any(s.approximate for s in fit.nodes)


def _log_marginal(fit: Fit) -> float:
    return comparison.criteria(fit)[0] if _is_counted(fit) else _fitted(fit).log_marginal


def _fitted(fit: Fit) -> Fitted:
    data = Incomplete(fit.tree, fit.prior, fit.recorded)
    return data.fitted(fit.nodes, fit.cells.weights, FINE)


def _against_runner_up(fit: Fit, own: float) -> float:
    """Against the best staging that differs at one node, of those that the counts suggest."""
    data = Incomplete(fit.tree, fit.prior, fit.recorded)
    rivals = [data.swapped(fit.nodes, other, fit.cells.weights) for other in nearest(fit.nodes)]
    if not rivals:
        return math.nan
    return own - max(rivals, key=lambda rival: rival.score("bayes")).log_marginal
