"""Criteria and Bayes factors of a fit, from the recorded rows and not from expected counts."""

from __future__ import annotations

import math

from cegformula import comparison
from cegformula.ignorability.scoring import FINE, ROUGH, Fitted, Incomplete
from cegformula.ignorability.selection import near, pinned, select
from cegformula.staging import Fit, Options


def criteria(fit: Fit) -> tuple[float, float, int, float, float]:
    """The log marginal likelihood, log-likelihood, free parameters, AIC and BIC."""
    if _is_counted(fit):
        return comparison.criteria(fit)
    fitted = _fitted(fit)
    llf, df = fitted.log_likelihood, fitted.parameters
    bic = df * math.log(fit.recorded.total) - 2 * llf
    return fitted.log_marginal, llf, df, 2 * df - 2 * llf, bic


def bayes_factors(fit: Fit) -> dict[str, float]:
    """The log Bayes factor of the fit against each rival."""
    own = _log_marginal(fit)

    def against(staging: str) -> float:
        options = Options(
            staging=staging,
            max_parents=fit.options.max_parents,
            ignorability=fit.options.ignorability,
            progress=False,
        )
        return own - _log_marginal(select(pinned(fit.tree), fit.recorded, fit.prior, options))

    if _is_counted(fit):
        # The shortcut for the saturated score needs paths that run to their leaves.
        return comparison.bayes_factors(fit) | {"saturated": against("saturated")}
    factors = {staging: against(staging) for staging in ("saturated", "independent", "bn")}
    return factors | {"runner-up": _against_runner_up(fit, own)}


def _is_counted(fit: Fit) -> bool:
    """Whether the fit's counts can be scored as they stand."""
    return fit.options.ignorability == "partial" or not any(s.approximate for s in fit.nodes)


def _log_marginal(fit: Fit) -> float:
    return comparison.criteria(fit)[0] if _is_counted(fit) else _fitted(fit).log_marginal


def _fitted(fit: Fit) -> Fitted:
    data = Incomplete(fit.tree, fit.prior, fit.recorded)
    return data.fitted(fit.nodes, fit.cells.weights, FINE)


def _against_runner_up(fit: Fit, own: float) -> float:
    """Against the best staging that differs at one node, of those that the counts suggest."""
    data = Incomplete(fit.tree, fit.prior, fit.recorded)
    rivals = [
        data.fitted((*fit.nodes[:j], other, *fit.nodes[j + 1 :]), fit.cells.weights, ROUGH)
        for j, staged in enumerate(fit.nodes)
        for other in near(staged)
    ]
    if not rivals:
        return math.nan
    return own - max(rivals, key=lambda rival: rival.score("bayes")).log_marginal
