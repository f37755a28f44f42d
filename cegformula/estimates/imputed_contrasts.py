"""A contrast of incomplete rows: by default of their true values, by multiple imputation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cegformula.core.phrasing import count
from cegformula.core.tree import Tree, matches
from cegformula.errors import CEGError, check_choice
from cegformula.estimates import contrasts
from cegformula.estimates.exposure import Estimand
from cegformula.estimates.over_waves import shifts_within
from cegformula.estimates.standardise import Standardised, Standardiser
from cegformula.incomplete.imputations import Completed, true_values
from cegformula.incomplete.shifts import Shift
from cegformula.stats.estimate import Estimate, figure


class Analysis:
    """A question, and the tables that answer it under one way with missing values."""

    def __init__(self, asked: Estimand, missing: str = "mar") -> None:
        self.asked, self.missing, fit = asked, missing, asked.fit
        # A variable whose miss() node is named stays as it was recorded, since that is asked about.
        named = [fit.tree.nodes[j] for j in (*asked.exposure, *asked.given)]
        self.imputations = true_values(fit, {n.variable for n in named if n.kind != "value"})

    @cached_property
    def incomplete(self) -> float:
        """The people who lack something that the contrast needs, and have it imputed."""
        if self.missing != "mar":
            return 0.0
        needed = [*self.asked.adjusted, *self.asked.exposure, *self.asked.given, -1]
        lacking = self.imputations.lacking[:, needed].any(axis=1)
        return float(self.asked.fit.recorded.people @ lacking)

    def tables(self, shifts: Sequence[Shift] = ()) -> Iterable[Completed]:
        """The imputations, or the rows themselves if none is needed. `shifts` depart from MAR."""
        fit = self.asked.fit
        if shifts or self.incomplete:
            return self.imputations.shifted(shifts_within(fit, shifts, self.asked.given))
        return [Completed(fit.recorded, fit.finer, fit.recorded.records.cell)]

    @cached_property
    def standardiser(self) -> Standardiser:
        kept = "node" if self.missing == "node" else "recorded"
        return Standardiser(self.asked, next(iter(self.tables())), kept)

    @cached_property
    def risks(self) -> Standardised:
        return self.standardiser.pooled([*self.tables()])

    def estimate(self, arm: int, alpha: float, scale: str | None = None) -> Estimate:
        """One arm against the last. Any scale of the risks may stand in for another."""
        asked = replace(self.asked.between(arm, -1), scale=scale or self.asked.scale)
        return contrasts.estimate(asked, self.risks.against_last(arm), alpha)


def contrast(
    asked: Estimand, missing: str = "mar", alpha: float = 0.05, shifts: Sequence[Shift] = ()
) -> Estimate:
    """The contrast, with all that a reader must know of it."""
    check_choice("missing", missing, ("mar", "recorded", "node"))
    if shifts and missing != "mar":
        raise CEGError('odds_ratios= shifts imputed values, so it needs missing="mar".')
    analysis = Analysis(asked, missing)
    tables, imputed = [*analysis.tables(shifts)], shifts or analysis.incomplete
    risks = analysis.standardiser.pooled(tables)
    found = contrasts.estimate(asked, risks, alpha)
    rows = _account(analysis, shifts) if imputed else asked.account(asked.fit.recorded, missing)
    notes = [contrasts.arms(risks), *asked.adjustment(), rows, *contrasts.support(asked, risks)]
    if risks.within:
        alone = contrasts.estimate(asked, analysis.standardiser.by_bins().pooled(tables), alpha)
        notes[-1] += f" The bins alone give {figure(alone.mean)}."
    if np.isnan(found.se):
        notes.append(
            "With a risk of 0% or 100% this ratio has no standard error. Its interval holds."
        )
    if imputed:
        notes.append(_complete_cases(asked, alpha))
    return replace(found, notes=tuple(notes))


def _account(analysis: Analysis, shifts: Sequence[Shift]) -> str:
    asked, imputations = analysis.asked, analysis.imputations
    known = "the rest of the tree" if asked.fit.waves is None else "all of a person's waves"
    text = (
        f"Imputes the missing values of {count(analysis.incomplete)} of the "
        f"{count(asked.fit.recorded.people.sum())} rows, assuming MAR given {known} "
        f"({imputations.m} imputations)"
    )
    if shifts:
        words = " and ".join(_words(asked.fit.tree, shift) for shift in shifts)
        text += f", but that a missing value has {words}"
    first = imputations.completed[0].cells
    if asked.rows(first, "recorded").sum() < matches(asked.given, first.codes).sum():
        return f"{text}. {asked.account(first, 'recorded', 'The first of them uses')}"
    return text + "."


def _words(tree: Tree, shift: Shift) -> str:
    node, level = tree.nodes[shift.node], int(np.abs(np.log(shift.factors)).argmax())
    return f"{shift.factors[level]:g} times the odds of {node.name} = {node.labels[level]}"


def _complete_cases(asked: Estimand, alpha: float) -> str:
    fit = asked.fit
    used = fit.recorded.people @ asked.rows(fit.recorded, "recorded")
    try:
        alone = Analysis(asked, "recorded").estimate(0, alpha)
    except CEGError:
        return "The complete cases alone give no estimate."
    return f'The {count(used)} complete cases alone (missing="recorded") give {alone.figures}.'
