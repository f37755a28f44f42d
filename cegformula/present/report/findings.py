"""The report's findings, in plain words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cegformula.core import describe, phrasing
from cegformula.core.staging import Fit
from cegformula.diagnostics import findings
from cegformula.estimates.exposure import CONDITIONAL
from cegformula.estimates.groups import Figures, Groups
from cegformula.estimates.sensitivity import overall_risks
from cegformula.graph.ordinal import ranking
from cegformula.present import stage_tables, waves
from cegformula.present.missing import wording
from cegformula.present.report import case_control

_MOST_VERDICTS = 6
_VERDICTS = {
    findings.REJECTED: "Since the rows that lack it differ from similar ones, leaving "
    "them out, or imputing from the predictors alone, may mislead. It may still be missing at "
    "random given the outcome.",
    findings.QUIET_MAR: "Some groups lack it more often than others. Within groups, no difference "
    "was found between rows with and without it, which doesn't prove that there is none.",
    findings.QUIET_MCAR: "No difference was found between rows with and without it, which doesn't "
    "prove that there is none.",
    findings.NOT_TESTABLE: "These data can't show whether that matters.",
}


def of_groups(groups: Groups, scale: str) -> list[str]:
    fit = groups.fit
    if fit.event is None:
        stages = sum(staged.n_stages for staged in fit.nodes)
        situations = sum(len(staged.situations) for staged in fit.nodes)
        return [
            f"No outcome was named. The {situations:,} situations of the tree fall into {stages:,} "
            "stages: groups with the same chances for the next step."
        ]
    own, words = groups.outcome_stages(0.05), stage_tables.stage_words(fit, len(fit.nodes) - 1)
    if scale == CONDITIONAL:
        return [*case_control.findings(fit, own, words), *(_caveats(groups) if words[1:] else [])]
    sentences = [_overall(groups)]
    if len(words) == 1:
        return [*sentences, "No groups with different chances were told apart."]
    ranked = [s for s in ranking(own) if not np.isnan(own.mean[s])]
    sentences.append(
        f"The rows fall into {len(words):,} groups by their chance of {describe.event(fit)}."
    )
    if len(ranked) < 2:
        return [*sentences, "Too few of them were followed for long enough to compare."]
    highest, lowest = own[ranked[0]], own[ranked[-1]]
    sentences += [
        f"It is highest, {_chance(highest, words[ranked[0]])}",
        f"It is lowest, {_chance(lowest, words[ranked[-1]])}",
    ]
    if highest.lower <= lowest.upper:
        sentences.append("Even these two intervals overlap, so the groups may not truly differ.")
    return [*sentences, *_caveats(groups)]


def _caveats(groups: Groups) -> Iterator[str]:
    if idle := stage_tables.idle_variables(groups.fit):
        yield (
            f"These made no difference to the groups: {stage_tables.some_names(idle)}. They may "
            "still affect the outcome."
        )
    if not groups.fit.nodes[-1].fixed:
        ignored = groups.basis == "conditional"
        intervals = "ignore that, and so are too narrow" if ignored else "allow for that"
        yield (
            "The groups were found in these same data, and other groupings may fit nearly as "
            f"well. The intervals {intervals}."
        )
    yield "These are associations, and need not be causes."


def of_gaps(fit: Fit, gaps: list[findings.Finding]) -> list[str]:
    """The verdicts that most need attention."""
    judged = [gap for gap in gaps if gap.variable not in waves.speaks_for(fit)]
    ranked = sorted(judged, key=lambda gap: (gap.verdict != findings.REJECTED, -gap.n_missing))
    sentences = [_verdict(fit, gap) for gap in ranked[:_MOST_VERDICTS]]
    if more := len(ranked[_MOST_VERDICTS:]):
        sentences.append(f"The other incomplete variables ({more}) are under “Missing data”.")
    return sentences


def _overall(groups: Groups) -> str:
    fit, overall = groups.fit, overall_risks(groups.fit)
    own = Figures.of(overall[0], 0.05)[0] if overall else groups.overall(0.05)
    among = " that record the outcome" if (fit.recorded.codes[:, -1] < 0).any() else ""
    sentence = (
        f"Of {phrasing.n_rows(own.n)}{among}, {phrasing.count(own.count)} have "
        f"{describe.event(fit)}: a risk of {phrasing.percent(own.mean)}%."
    )
    if overall:
        sentence += (
            " If the other outcomes are missing at random, the risk in all the rows is "
            f"{phrasing.percent(overall[1].mean[0])}%."
        )
    return f"{sentence} {describe.counts_caveat(fit)}".strip()


def _chance(group: Figures, words: str) -> str:
    risk, lower, upper = map(phrasing.percent, group.interval)
    return (
        f"{risk}% (95% interval {lower}% to {upper}%): {phrasing.count(group.count)} of the "
        f"{phrasing.n_rows(group.n)} with {words}."
    )


def _verdict(fit: Fit, gap: findings.Finding) -> str:
    share = phrasing.percent(gap.n_missing / gap.n_asked)
    extent = f"{phrasing.count(gap.n_missing)} of {phrasing.n_rows(gap.n_asked)} ({share}%)"
    meaning = _VERDICTS[findings.NOT_TESTABLE if wording.is_weak(gap) else gap.verdict]
    sentences = [f"{gap.variable} is missing in {extent}.", wording.brief(fit.tree, gap), meaning]
    return " ".join(filter(None, sentences))
