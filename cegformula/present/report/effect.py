"""The report's question: an exposure's effect from all rows, from complete cases, and off MAR."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cegformula.core import describe
from cegformula.core.phrasing import count, percent, series
from cegformula.core.staging import Fit
from cegformula.core.tree import matches
from cegformula.errors import CEGError
from cegformula.estimates import contrasts, tipping
from cegformula.estimates.exposure import CONDITIONAL, Estimand, of_levels, scale_name
from cegformula.estimates.imputed_contrasts import Analysis
from cegformula.estimates.strata import LARGE_CELL
from cegformula.incomplete.gaps import find_gaps
from cegformula.present.plots import tipping as tipping_plot
from cegformula.present.report.document import Block, Bullets, Picture
from cegformula.present.tables import Table, Text
from cegformula.stats.estimate import Estimate

ALPHA = 0.05
# A missing outcome moves an effect far more than a missing confounder does.
_OUTCOME_WEIGHT = 20
ALL_ROWS, COMPLETE_CASES = "All rows", "Complete cases"
HEADINGS = {
    "difference": "Difference, points (95% CI)",
    "ratio": "Ratio (95% CI)",
    "odds_ratio": "Odds ratio (95% CI)",
    CONDITIONAL: "Odds ratio (95% CI)",
}


@dataclass(frozen=True, eq=False)
class ExposureEffects:
    """Each level of the exposure against the reference, which is the last of the arms `asked`."""

    node: str
    asked: Estimand

    @classmethod
    def of(cls, fit: Fit, exposure: str | None, scale: str) -> ExposureEffects | None:
        """The reference is the first level that has rows."""
        if exposure is None:
            return None
        if not isinstance(exposure, str):
            raise CEGError(
                f"exposure={exposure!r} must be the name of one node, such as 'treatment'."
            )
        j = fit.tree.index(exposure)
        reached = np.flatnonzero(np.bincount(np.maximum(fit.recorded.codes[:, j], -1) + 1)[1:])
        if len(reached) < 2:
            raise CEGError(
                f"{exposure} has rows at only one level, so there is nothing to compare."
            )
        reference, *others = (fit.tree.nodes[j].labels[code] for code in reached)
        return cls(exposure, of_levels(fit, exposure, [*others, reference], scale))

    @property
    def pairs(self) -> dict[int, Estimand]:
        return {arm: self.asked.between(arm, -1) for arm in range(len(self.asked.arms) - 1)}

    @cached_property
    def analyses(self) -> dict[str, Analysis]:
        found = {ALL_ROWS: Analysis(self.asked)}
        if found[ALL_ROWS].incomplete:
            # The complete cases may lack one of the groups altogether.
            with suppress(CEGError):
                (complete := Analysis(self.asked, "recorded")).estimate(0, ALPHA)
                found[COMPLETE_CASES] = complete
        return found

    @property
    def main(self) -> Analysis:
        return self.analyses[ALL_ROWS]

    @cached_property
    def tipping_point(self) -> tipping.TippingPoint | None:
        """Of the outcome or the confounder whose gaps weigh most.

        One is enough, and the last level is usually the furthest from the reference.
        """
        fit = self.asked.fit
        tree, cells, last = fit.tree, fit.recorded, len(fit.tree.nodes) - 1
        missing = {g.variable: cells.people @ g.missing for g in find_gaps(tree, cells.codes)}
        nodes = [j for j in (last, *self.asked.adjusted) if missing.get(tree.names[j])]
        if not nodes:
            return None
        j = max(nodes, key=lambda j: missing[tree.names[j]] * (_OUTCOME_WEIGHT if j == last else 1))
        level = tree.nodes[j].labels[fit.event if j == last and fit.event is not None else -1]
        with suppress(CEGError):
            asked = self.asked.between(-2, -1)
            return tipping.tipping_point(asked, {tree.names[j]: [level]}, None, ALPHA)
        return None

    @property
    def adjustment(self) -> str:
        names = self.asked.confounders
        return f"adjusted for {series(names)}" if names else "not adjusted"

    @property
    def unit(self) -> str:
        return " percentage points" if self.asked.scale == "difference" else ""

    def sentence(self, arm: int, figures: str) -> str:
        return (
            f"For {' against '.join(self.pairs[arm].words)}, the {scale_name(self.asked.scale)} of "
            f"{describe.event(self.asked.fit)} is {figures}{self.unit}, {self.adjustment}."
        )

    def tipping_text(self, point: tipping.TippingPoint, figures: str) -> Text:
        which = f", {' against '.join(point.asked.words)}" if len(self.pairs) > 1 else ""
        return Text(point.verdict_on(figures + self.unit), f"Tipping point{which}")

    def findings(self) -> list[str]:
        return [self.sentence(arm, written(self.main.estimate(arm, ALPHA))) for arm in self.pairs]


def written(estimate: Estimate) -> str:
    """A difference in percentage points, or a ratio, with its interval."""
    figures = np.array([estimate.mean, estimate.ci_lower, estimate.ci_upper])
    if estimate.is_ratio:
        return written_ratio(*figures)
    places = 1 if 100 * np.ptp(figures) >= 1 else 3
    return "{0:+.{3}f} ({1:.{3}f} to {2:.{3}f})".format(
        *(100 * figures).round(places) + 0.0, places
    )


def written_ratio(mean: float, lower: float, upper: float) -> str:
    figures = f"{mean:.2f} ({lower:.2f} to {upper:.2f})".replace("inf", "∞")
    return "undefined" if np.isnan(mean) else figures


def blocks(effects: ExposureEffects) -> Iterator[Block]:
    asked, main = effects.asked, effects.main
    yield _table(effects)
    notes = [*asked.adjustment(), *contrasts.support(asked, main.risks)]
    if main.incomplete:
        notes.append(
            f"{count(main.incomplete)} rows lack something that the comparison needs. The "
            "analysis of all rows imputes it, assuming that it is missing at random (MAR)."
        )
    yield Bullets(notes)
    if (point := effects.tipping_point) is not None:
        figures = written(main.estimate(max(effects.pairs), ALPHA))
        yield effects.tipping_text(point, figures)
        caption = "The effect, were the missing values to depart from MAR in each group."
        yield Picture.of(caption, partial(tipping_plot.plot, point))


def _table(effects: ExposureEffects) -> Table:
    asked, fit = effects.asked, effects.asked.fit
    has_risks, outcome = asked.scale != CONDITIONAL, fit.recorded.codes[:, -1]
    scales = [asked.scale]
    if has_risks:
        scales = ["difference", "odds_ratio" if asked.scale == "odds_ratio" else "ratio"]
    rows, headings = [], []
    for arm, pair in effects.pairs.items():
        for name, analysis in effects.analyses.items():
            risks = map(percent, analysis.risks.mean[[arm, -1]]) if has_risks else ()
            rows.append(
                [name, *risks, *(written(analysis.estimate(arm, ALPHA, s)) for s in scales)]
            )
            headings.append(" against ".join(pair.words))
    below = outcome >= 0 if has_risks else (outcome >= 0) & (outcome != fit.event)
    people = [fit.recorded.people * matches(arm, fit.recorded.codes) for arm in asked.arms]
    recorded = "; ".join(
        f"{words}: {count(own @ (outcome == fit.event))}/{count(own @ below)}"
        for words, own in zip(asked.words, people, strict=True)
    )
    columns = ["", *(["Exposed %", "Unexposed %"] if has_risks else []), *map(HEADINGS.get, scales)]
    return Table(
        f"{'Risk' if has_risks else 'Odds'} of {describe.event(fit)}, {effects.adjustment}",
        list(map(str, columns)),
        rows,
        "l" + "r" * (len(columns) - 1),
        f"Recorded events/n: {recorded}. {describe.counts_caveat(fit)}".strip()
        if has_risks
        else f"Recorded cases/controls: {recorded}.",
        headings,
    )


def methods(effects: ExposureEffects) -> str:
    is_conditional = effects.asked.scale == CONDITIONAL
    sentences = [*(_stratification if is_conditional else _standardisation)(effects)]
    if effects.main.incomplete:
        sentences.append(
            f"For the effect, missing values were imputed {effects.main.imputations.m} times, "
            "assuming that they were missing at random, and the results were pooled by Rubin's "
            "rules."
        )
    if effects.tipping_point is not None:
        sentences.append(
            "A tipping-point analysis shifted the odds of the imputed values in each group."
        )
    return " ".join(sentences)


def _standardisation(effects: ExposureEffects) -> Iterator[str]:
    if names := effects.asked.confounders:
        yield (
            f"The effect of {effects.node} was estimated by standardisation over {series(names)}. "
            f"Where a stratum had fewer than {LARGE_CELL} rows in a group, a penalised "
            "logistic regression with interactions was used as well."
        )
    else:
        yield f"The effect of {effects.node} was not adjusted."
    if within := effects.main.risks.within:
        yield f"That model also adjusted for {series(within)} within the bins."
    if effects.asked.fit.is_timed:
        yield "Under censoring, outcomes were replaced by pseudo-observations."
    yield "The effect's intervals were combined from those of the two risks."


def _stratification(effects: ExposureEffects) -> Iterator[str]:
    names, within = effects.asked.confounders, effects.main.risks.within
    if within:
        yield (
            f"The odds ratio of {effects.node} came from Firth's logistic regression on "
            f"{series(names)}, with a linear spline in {series(within)}. Any interactions of the "
            "confounders were shrunk by a normal prior."
        )
    elif names:
        yield (
            f"The odds ratio of {effects.node} was Mantel and Haenszel's, in strata of "
            f"{series(names)}."
        )
    else:
        yield f"The odds ratio of {effects.node} was not adjusted."
    if not effects.asked.fit.design.is_simple:
        yield "Its variance was found by linearisation."
    elif not within:
        yield "Its variance was that of Robins, Breslow and Greenland."
