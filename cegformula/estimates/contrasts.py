"""The difference, ratio or odds ratio of two standardised risks. No staging has a say here."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cegformula.core.phrasing import n_rows, percent, series
from cegformula.errors import warn
from cegformula.estimates.exposure import SCALES, Estimand
from cegformula.estimates.standardise import Standardised
from cegformula.stats.estimate import Estimate
from cegformula.stats.intervals import compare, contrast_interval, padded_size, proportion_interval

UNFOLLOWED = (
    "In an arm, or in a large stratum of one, nobody is left at risk by the horizon. The rest of "
    "its curve is borrowed from other rows, which may hide an effect. Choose an earlier horizon."
)


def estimate(asked: Estimand, risks: Standardised, alpha: float) -> Estimate:
    """The contrast of two arms on the scale that was asked for, with no notes."""
    if not risks.is_followed:
        warn(UNFOLLOWED)
    if risks.common:
        mean, se, lower, upper = map(float, risks.common[0].figures(alpha / _choices(asked)))
    else:
        mean = float(compare(risks.mean[0], risks.mean[1], asked.scale))
        se = _standard_error(risks, mean, asked.scale)
        lower, upper = _limits(risks, asked.scale, alpha / _choices(asked))
    words = f"{SCALES[asked.scale]} of {asked.description}"
    return Estimate(mean, se, lower, upper, words, (), alpha, asked.scale != "difference")


def arms(risks: Standardised) -> str:
    exposed, unexposed = (n_rows(round(n)) for n in risks.n)
    if risks.common:
        return f"Exposed: {exposed}. Unexposed: {unexposed}."
    one, other = map(percent, risks.mean)
    return f"Risks: {one}% exposed ({exposed}), {other}% unexposed ({unexposed})."


def support(asked: Estimand, risks: Standardised) -> Iterator[str]:
    """How far the rows bear the comparison out: their follow-up, their overlap and their bins."""
    if not risks.is_followed:
        yield UNFOLLOWED
    yield from _censoring(asked, risks.drivers)
    if risks.unmatched.any():
        shares = zip(risks.unmatched, asked.words, strict=True)
        (share, words), *others = ((percent(p), arm) for p, arm in shares if p)
        lacks = [f"{share}% are in strata with no row of {words}"]
        lacks += [f"{share}% with none of {words}" for share, words in others]
        is_dropped = risks.common and not risks.within
        fate = "Such strata add nothing" if is_dropped else "A logistic model fills them"
        yield f"Of the rows, {series(lacks)}. {fate}."
    elif asked.adjusted:
        yield f"Each of the {risks.strata:,} strata has both exposed and unexposed rows."
    if (choices := _choices(asked)) > 1:
        yield (
            f"The search chose the exposure's cut points from {choices}, which tends to enlarge "
            "the estimate. The interval is widened for that."
        )
    if risks.common:
        method = "Firth's logistic regression" if risks.within else "Mantel and Haenszel's method"
        yield f"Estimated by {method}."
    if risks.within:
        yield f"Also adjusted within the bins of {', '.join(risks.within)}, by a smooth curve."
    if coarse := ", ".join(name for name in asked.binned if name not in asked.fit.sliced):
        yield f"Adjusted for the bins of {coarse} alone, so wide bins leave some confounding."


def _censoring(asked: Estimand, drivers: tuple[int, ...]) -> Iterator[str]:
    nodes = asked.fit.tree.nodes
    within = [nodes[j].variable for j in drivers if j in asked.adjusted]
    others = dict.fromkeys(nodes[j].variable for j in drivers if j not in asked.adjusted)
    if names := ", ".join(within):
        yield f"Censoring depends on {names} within the bins too, and these risks allow for that."
    if names := ", ".join(others):
        yield (
            f"Censoring is also related to {names}, which these risks don't allow for. Adjust for "
            "whatever was known at time 0 and bears on the outcome, but for nothing later."
        )


def _choices(asked: Estimand) -> int:
    """The search keeps the most telling cut points, so an interval must hold for all of them."""
    return math.prod(asked.fit.tree.nodes[j].cuts_tried or 1 for j in asked.arms[0])


def _limits(risks: Standardised, scale: str, alpha: float) -> tuple[float, float]:
    """Each risk's interval at its padded size, and from the two the contrast's."""
    variance = risks.covariance.diagonal() + 1 / risks.size**2
    n = padded_size(risks.mean, risks.covariance.diagonal(), 1 / risks.size)
    limits = proportion_interval(risks.mean, 0.0, n, alpha, risks.df)
    one, other = zip(risks.mean, *limits, strict=True)
    correlation = risks.covariance[0, 1] / np.sqrt(variance.prod())
    lower, upper = contrast_interval(one, other, scale, correlation)
    return float(lower), float(upper)


def _standard_error(risks: Standardised, contrast: float, scale: str) -> float:
    """By the delta method."""
    gradient = np.array([1.0, -1.0])
    if scale != "difference":
        if not 0 < contrast < np.inf:
            return np.nan
        gradient *= contrast / risks.mean
    if scale == "odds_ratio":
        gradient /= 1 - risks.mean
    return float(np.sqrt(max(gradient @ risks.covariance @ gradient, 0)))
