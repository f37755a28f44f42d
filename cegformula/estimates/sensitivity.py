"""A probability as the missing values depart from MAR by a given odds ratio."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cegformula.core.counts import Cells
from cegformula.core.progress import showing, track
from cegformula.core.staging import Fit
from cegformula.core.tree import Selector
from cegformula.errors import CEGError, check_alpha
from cegformula.estimates.over_waves import shifts_within
from cegformula.incomplete.bounds import TrueProportion
from cegformula.incomplete.imputations import true_values
from cegformula.incomplete.sampler import Completed
from cegformula.incomplete.shifts import Shift, read_ratios
from cegformula.stats.pooling import pool_risks
from cegformula.stats.risks import Risks, own_risks
from cegformula.stats.shares import needs_shares, shared_risk

# Under this share of missing outcomes, a summary is not made to wait for their imputation.
_FEW_OUTCOMES = 0.01


def sensitivity(
    fit: Fit,
    event: Selector,
    given: Selector | None = None,
    odds_ratios: Sequence[float] | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """P(event | given), with its interval, at each odds ratio.

    The ratio multiplies the odds that a missing value is at the level that the question names.
    """
    check_alpha(alpha)
    ratios, question, tree = (
        read_ratios(odds_ratios),
        TrueProportion.of(fit, event, given),
        fit.tree,
    )
    imputations, rows = true_values(fit), []
    named = {
        j: codes
        for j, codes in (question.given | question.event).items()
        if tree.nodes[j].kind == "value" and imputations.lacking[:, j].any()
    }
    with showing(fit.options.progress):
        for ratio in track(ratios, "Shifting the missing values"):
            shifts = [Shift.of(tree, j, codes, ratio) for j, codes in named.items()]
            tables = [*imputations.shifted(shifts_within(fit, shifts, question.given))]
            risks = pool_risks([_risk(question, fit.recorded, table) for table in tables])
            if not risks.n[0]:
                raise CEGError(question.NO_ROW)
            rows.append([ratio, risks.mean[0], *np.ravel(risks.interval(alpha))])
    return pd.DataFrame(rows, columns=["odds_ratio", "mean", "ci_lower", "ci_upper"])


def overall_risks(fit: Fit) -> tuple[Risks, Risks] | None:
    """The risk in the rows that record the outcome, and in all the rows under MAR.

    None if too few lack it for the two to differ, or if each wave has a risk of its own.
    """
    recorded, outcome = fit.recorded, len(fit.nodes) - 1
    if not (recorded.codes[:, -1] < 0).any():
        return None
    if fit.panel is not None and not recorded.has_unknown:
        return None
    imputations = true_values(fit)
    if recorded.people @ imputations.lacking[:, -1] < _FEW_OUTCOMES * recorded.people.sum():
        return None

    def risk(cells: Cells) -> Risks:
        everyone = np.zeros(len(cells.codes), dtype=np.intp)
        return own_risks(cells, outcome, cells.codes[:, -1] == fit.event, everyone, 1)

    return risk(recorded), pool_risks([risk(table.cells) for table in imputations.completed])


def _risk(question: TrueProportion, recorded: Cells, table: Completed) -> Risks:
    """Each record is a cell of its own here, since the question may turn on what it lacked."""
    records, node = table.cells.records, max(question.event)
    codes = table.cells.codes[records.cell]
    cells = Cells(codes, records.design.mass, replace(records, cell=np.arange(len(codes))))
    answers = partial(question.answers, recorded.codes[table.source])
    if needs_shares(cells, question.event, question.given):
        edges = range(len(question.tree.nodes[-1].labels))
        ends = [np.where(codes[:, -1] < 0, codes[:, -1], edge) for edge in edges]
        inside, hit = np.stack([answers(np.c_[codes[:, :-1], end]) for end in ends], axis=-1)
        return shared_risk(cells, hit, inside)
    inside, hit = answers(codes)
    codes[:, node] = np.maximum(codes[:, node], 0)
    return own_risks(cells, node, hit, inside - 1, 1)
