"""Findings in words that claim no more than was tested."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cegformula.core import describe
from cegformula.core.phrasing import count, n_rows, percent, pvalue, series
from cegformula.core.tree import Tree
from cegformula.diagnostics import pattern
from cegformula.diagnostics.findings import NOT_TESTABLE, QUIET_MAR, QUIET_MCAR, REJECTED, Finding
from cegformula.diagnostics.mar import MARTest
from cegformula.diagnostics.placing import Place

_FEW_ROWS = 20
_LOW_PRECISION = 3  # below it, an odds ratio of 5 is missed more than a fifth of the time
_MOST_NAMED = 4


def name(finding: Finding) -> str:
    if finding.reason is not None:
        return f"{finding.variable} ({finding.reason})"
    return joined([finding.variable, *finding.together])


def joined(words: Sequence[object]) -> str:
    shown = [str(word) for word in words]
    if len(shown) > _MOST_NAMED + 1:
        shown[_MOST_NAMED:] = [f"{len(shown) - _MOST_NAMED} more"]
    return series(shown)


def is_weak(finding: Finding) -> bool:
    """Whether a quiet test had little chance of saying anything else."""
    test = finding.test
    if test is None or finding.verdict == REJECTED:
        return False
    return bool(test.information < _FEW_ROWS or test.precision < _LOW_PRECISION)


def verdict(tree: Tree, finding: Finding) -> str:
    """The verdict with its caveat, short enough for a table."""
    if finding.verdict == NOT_TESTABLE:
        return f"{NOT_TESTABLE}: {_obstacle(tree, finding)}"
    return f"{finding.verdict} (too few to tell)" if is_weak(finding) else finding.verdict


def _obstacle(tree: Tree, finding: Finding) -> str:
    if not finding.n_missing:
        return "nothing is missing"
    if finding.is_missed_wave:
        return "a missed wave; see summary()"
    if finding.skip is not None:
        return "looks like a skipped question"
    if finding.response is None:
        is_outcome = tree.has_outcome and tree.nodes[-1].variable == finding.variable
        return "it is the outcome" if is_outcome else "no later node to compare"
    if finding.n_missing < _FEW_ROWS:
        return "too few missing rows to tell"
    return "too few comparable rows to tell"


def caveats(findings: Sequence[Finding]) -> str:
    """What the verdicts that were given do and don't show, and what to do next."""
    verdicts = {finding.verdict for finding in findings}
    parts = ["M(C)AR: missing (completely) at random."]
    if sum(not np.isnan(finding.mcar_pvalue) for finding in findings) > 1:
        parts.append("The p-values allow for the number of variables.")
    if REJECTED in verdicts:
        parts.append(
            "Evidence against means not MAR given the predictors; it may still be MAR given the "
            "outcome."
        )
    if verdicts & {QUIET_MAR, QUIET_MCAR}:
        parts.append("No test can prove MAR.")
    return " ".join([*parts, "Next: mar_diagnostics() and sensitivity()."])


def brief(tree: Tree, finding: Finding) -> str:
    """A sentence or two for the main summary, or none if the verdict says it all."""
    parts = [_skip(finding)]
    if finding.verdict == REJECTED and finding.test is not None:
        parts += [_risks(tree, finding, finding.test), _pattern(finding)]
    return _paragraph(parts)


def full(tree: Tree, finding: Finding, alpha: float) -> str:
    """All that was found, and how."""
    if not finding.n_missing:
        return "No row lacks it."
    parts = [_extent(finding), _skip(finding), _dependence(finding)]
    test = finding.test
    if test is None or finding.verdict == NOT_TESTABLE:
        return _paragraph([*parts, _untestable(tree, finding)])
    parts += [_risks(tree, finding, test), _pattern(finding), _mix(finding), _fading(finding)]
    parts.append(_by_design(tree, finding, test))
    if is_weak(finding):
        parts.append("There are too few missing rows or events to tell much from this.")
    return _paragraph([*parts, _method(finding, test, alpha)])


def for_twin(finding: Finding) -> str:
    """What a variable adds to the finding of an earlier one that the same rows lack."""
    return _paragraph([_pattern(finding), _mix(finding)])


def _paragraph(parts: Sequence[str]) -> str:
    return " ".join(filter(None, parts))


def _extent(finding: Finding) -> str:
    lead = "Always missing together, in" if finding.together else "Missing in"
    share = percent(finding.n_missing / finding.n_asked)
    return f"{lead} {count(finding.n_missing)} of {count(finding.n_asked)} rows ({share}%)."


def _skip(finding: Finding) -> str:
    skip = finding.skip
    if skip is None:
        return ""
    levels = " or ".join(map(str, skip.blank_levels))
    return (
        f"It is blank in all {count(skip.blanks)} rows with {skip.node} = {levels}, which looks "
        f"like a skipped question. If so, {skip.advice}."
    )


def _dependence(finding: Finding) -> str:
    if finding.depends_on and finding.skip is None:
        return f"The chance of a blank varies with {joined(finding.depends_on)}: not MCAR."
    return ""


def _fading(finding: Finding) -> str:
    if not finding.fades_given:
        return ""
    return f"They differ only if {joined(finding.fades_given)} (later, and incomplete) is ignored."


def _by_design(tree: Tree, finding: Finding, test: MARTest) -> str:
    assert finding.response is not None
    never = np.flatnonzero((test.observed == 0) & (test.expected * test.compared > _FEW_ROWS))
    if not len(never):
        return ""
    return (
        f"None has {describe.step(tree, finding.response, never[0])}, as happens when the outcome "
        "decides who is measured. That would be MAR given the outcome."
    )


def _untestable(tree: Tree, finding: Finding) -> str:
    if finding.skip is not None:
        return ""
    return (
        f"MAR is {verdict(tree, finding)}. bounds() and sensitivity() show how much the missing "
        "values could matter."
    )


def _risks(tree: Tree, finding: Finding, test: MARTest) -> str:
    assert finding.response is not None
    if np.isnan(test.observed).any():
        return "None of the missing rows was followed to the horizon, so they have no risk to show."
    node = tree.nodes[finding.response]
    shown = [finding.event]
    if len(node.labels) > 2:
        shown = np.argsort(-abs(test.observed - test.expected), kind="stable")[:3].tolist()
        shown = [finding.event, *(code for code in shown if code != finding.event)]
    first, *rest = shown
    others = "; ".join(
        f"{node.labels[code]}: {percent(test.observed[code])}% against "
        f"{percent(test.expected[code])}%"
        for code in rest
    )
    return (
        f"{percent(test.observed[first])}% of {count(test.compared)} missing rows have "
        f"{describe.step(tree, finding.response, first)}{finding.by_horizon}, against "
        f"{percent(test.expected[first])}% of {count(test.similar)} similar recorded rows"
        + (f" ({others})." if rest else ".")
        + (" The test compares their whole curves." if finding.by_horizon else "")
    )


def _pattern(finding: Finding) -> str:
    place = finding.place
    if place is None or finding.verdict != REJECTED:
        return ""
    if place.pattern == pattern.BY_CONTEXT:
        top = place.contexts[0]
        return (
            f"The gap differs by context, and is clearest for {top.description} "
            f"({percent(top.risk)}% of {count(top.n)} against {percent(top.expected)}%)."
        )
    if len(place.levels) < 2:
        return ""
    if place.with_level is not None:
        return f"That is within chance of rows with {place.levels[place.with_level]}."
    if place.pattern == pattern.BETWEEN:
        return f"That lies between the recorded levels of {finding.variable}."
    side = "below" if place.pattern == pattern.BELOW else "above"
    return f"That is {side} every recorded level of {finding.variable}."


def _mix(finding: Finding) -> str:
    place = finding.place
    if place is None or finding.verdict != REJECTED or len(place.levels) < 2:
        return ""
    risks, mix = place.risks, place.risks.explaining_mix()
    if mix is not None:
        nearest = " (the nearest such mix)" if len(mix) > 2 else ""
        return (
            f"Their risk would be explained by {_shares(place, mix)}{nearest}. "
            f"Similar recorded rows have {joined([f'{percent(p)}%' for p in risks.mix(0)[0]])}."
        )
    closest = int(np.argmin(abs(risks.level_risks - risks.risk)))
    level, risk = place.levels[closest], percent(risks.level_risks[closest])
    if risks.resembles(closest):
        return f"To explain it, all or nearly all would need {level} (risk {risk}%)."
    return f"No mix of levels can explain it: if all had {level}, it would be {risk}%."


def _shares(place: Place, mix: np.ndarray) -> str:
    return joined(
        [f"{percent(p)}% with {level}" for level, p in zip(place.levels, mix, strict=True)]
    )


def _method(finding: Finding, test: MARTest, alpha: float) -> str:
    parts = [f"Similar means alike in {joined(finding.alike_in)}." if finding.alike_in else ""]
    if test.by_model:
        parts.append(
            "Too few missing rows have an exact match, so this is a score test in a "
            "regression, which can miss effects that differ by context."
        )
    if test.compared < finding.n_missing - 0.5:
        parts.append(
            f"{n_rows(finding.n_missing - test.compared)} had nothing to be compared with."
        )
    if test.pvalue < alpha <= finding.mar_adjusted:
        parts.append(
            f"Its own p-value is {pvalue(test.pvalue)}, which so many tests can give by chance."
        )
    if test.coarse_pvalue < alpha <= test.pvalue:
        parts.append(
            f"Within the bins alone they differ (p: {pvalue(test.coarse_pvalue)}), but not once "
            f"the finer values of {joined(test.refined_by)} are allowed for."
        )
    elif test.refined_by:
        parts.append(f"The test also allows for the finer values of {joined(test.refined_by)}.")
    return _paragraph(parts)
