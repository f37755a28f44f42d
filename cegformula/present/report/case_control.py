"""What a report says in place of risks, where the study's design set the share of cases."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cegformula.core import describe
from cegformula.core.phrasing import count
from cegformula.core.staging import Fit
from cegformula.estimates.groups import Figures
from cegformula.graph.ordinal import ranking
from cegformula.present.disclosure import Disclosure
from cegformula.present.report.effect import HEADINGS, written_ratio
from cegformula.present.tables import Table
from cegformula.stats.intervals import compare, contrast_interval

NO_RISKS = (
    "The share of cases was taken as set by the design, so we report odds ratios and no risks."
)


def findings(fit: Fit, stages: Figures, words: Sequence[str]) -> list[str]:
    outcome, people = fit.recorded.codes[:, -1], fit.recorded.people
    cases, controls = people @ (outcome == fit.event), people @ (outcome >= 0)
    sentences = [
        f"There are {count(cases)} cases ({describe.event(fit)}) and {count(controls - cases)} "
        "controls. The design is taken to have set that mix, so no share of cases here is a risk."
    ]
    if len(words) == 1:
        return [*sentences, "No groups with different odds were told apart."]
    highest, *_, lowest = ranking(stages)
    return [
        *sentences,
        f"The rows fall into {len(words):,} groups by their odds of being a case.",
        f"The odds are highest with {words[highest]}.",
        f"They are lowest with {words[lowest]}.",
        f"The odds ratio between those two groups is {_odds_ratio(stages, highest, lowest)}.",
    ]


def groups(fit: Fit, stages: Figures, words: Sequence[str], disclosure: Disclosure) -> Table:
    """Each of the outcome's stages against the largest whose figures may be shown."""
    shown = np.isfinite(stages.mean)
    reference = int(np.argmax(np.where(shown, [*map(disclosure.released, stages.n)], 0)))
    rows = [
        (
            str(s),
            words[s],
            f"{disclosure.count(stages.count[s])}/{disclosure.count(stages.n[s])}",
            "-" if not shown[s] else _odds_ratio(stages, s, reference),
        )
        for s in np.argsort(-stages.mean, kind="stable")
    ]
    return Table(
        f"Groups by their odds of {describe.event(fit)}",
        ("Group", "Rule", "Cases/n", HEADINGS["odds_ratio"]),
        rows,
        "llrr",
        'In a rule, a comma means "and". These odds ratios are not adjusted for anything.',
        has_rules=True,
    )


def _odds_ratio(stages: Figures, stage: int, reference: int) -> str:
    if stage == reference:
        return "reference"
    one, other = stages[stage], stages[reference]
    lower, upper = contrast_interval(one.interval, other.interval, "odds_ratio")
    return written_ratio(compare(one.mean, other.mean, "odds_ratio"), float(lower), float(upper))
