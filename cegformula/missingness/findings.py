"""Everything that the unstaged counts say about each incomplete variable."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cegformula import describe
from cegformula.missingness import gaps, mcar, pattern
from cegformula.missingness.gaps import Gap
from cegformula.missingness.mar import MARTest, mar_test
from cegformula.missingness.sample import Sample
from cegformula.missingness.skips import Skip, find_skip
from cegformula.missingness.stratified import tabulate
from cegformula.staging import Fit
from cegformula.tree import SKIPPED

QUIET_MCAR = "no evidence against MCAR"
QUIET_MAR = "no evidence against MAR"
REJECTED = "evidence against MAR"
NOT_TESTABLE = "not testable"

_STREAM = 5001
_LEAST_INFORMATION = 4  # a quiet test on fewer well-matched missing rows says nothing
_MOST_CONTEXTS = 5


@dataclass(frozen=True)
class Context:
    """One stratum's missing rows, and the risk of its recorded rows."""

    description: str
    n: float
    risk: float
    expected: float
    z: float


@dataclass(frozen=True, eq=False)
class Position:
    """The missing rows' risk among those of the recorded `levels` (none for a bare indicator)."""

    pattern: str
    with_level: int | None
    levels: tuple[object, ...]
    risks: pattern.Risks
    contexts: tuple[Context, ...]


@dataclass(frozen=True, eq=False)
class Finding:
    """The tests of one variable, or of one `reason` for lacking it.

    `event` is a code of the node `response`. `depends_on` holds the predictors of missingness,
    and `together` the other variables that exactly the same rows lack.
    """

    variable: str
    reason: object
    n_missing: float
    n_asked: float
    response: int | None
    event: int | None
    sample: Sample | None
    test: MARTest | None
    mcar_pvalue: float
    depends_on: tuple[str, ...]
    verdict: str
    skip: Skip | None
    position: Position | None = None
    together: tuple[str, ...] = ()
    reasons: tuple[Finding, ...] = ()

    @property
    def mar_pvalue(self) -> float:
        return np.nan if self.test is None else self.test.pvalue

    def shares_test(self, other: Finding) -> bool:
        """Whether the same rows lack both variables, and one test speaks for both."""
        return other.variable in self.together and other.response == self.response


def examine(fit: Fit, alpha: float) -> list[Finding]:
    """A finding for each incomplete variable, in the tree's order."""
    found = gaps.find_gaps(fit.tree, fit.recorded.codes)
    incomplete = {gap.variable for gap in found if gap.missing.any()}
    tested: dict[str, Finding] = {}
    findings = []
    for gap in found:
        twins = [other for other in found if gap.missing.any() and gap.same_rows(other)] or [gap]
        # The first of them decides the rest's missingness, so only its own test has comparisons.
        first = twins[0]
        if first is gap or gaps.response_node(fit.tree, gap) != tested[first.variable].response:
            tested[gap.variable] = _test(fit, gap, incomplete, alpha)
        shared = tested.get(gap.variable) or tested[first.variable]
        parts = [
            _place(fit, _test(fit, replace(part, node=first.node), incomplete, alpha))
            for part in gaps.split_by_reason(fit.tree, fit.recorded, gap)
        ]
        together = tuple(twin.variable for twin in twins if twin is not gap)
        own = replace(shared, variable=gap.variable, together=together, reasons=tuple(parts))
        findings.append(_place(fit, own))
    return findings


def _test(fit: Fit, gap: Gap, incomplete: set[str], alpha: float) -> Finding:
    tree, cells, rng = fit.tree, fit.recorded, fit.rng(_STREAM)
    response = gaps.response_node(tree, gap)
    sample = test = event = None
    if response is not None:
        nodes = gaps.stratifiers(tree, gap, response, incomplete)
        sample = Sample.of(tree, cells, gap, nodes, response)
        binned = (
            [name for name in fit.finer.variables if tree.value_node(name) in nodes]
            if fit.finer
            else []
        )
        test = mar_test(sample, fit.finer, binned, rng)
        event = sample.responses - 1 if fit.event is None else fit.event
    against = mcar.dependence(tree, cells, gap, gaps.predictors(tree, gap, response), rng)
    mcar_p = mcar.mcar_pvalue(against, np.nan if test is None else test.pvalue)
    related = [
        names for names in sorted(against, key=against.__getitem__) if against[names] < alpha
    ]
    alone = tuple(names[0] for names in related if len(names) == 1)
    return Finding(
        variable=gap.variable,
        reason=gap.reason,
        n_missing=float(cells.weights @ gap.missing),
        n_asked=float(cells.weights @ (cells.codes[:, gap.node] != SKIPPED)),
        response=response,
        event=event,
        sample=sample,
        test=test,
        mcar_pvalue=mcar_p,
        depends_on=alone or next(iter(related), ()),
        verdict=_verdict(test, mcar_p, alpha),
        skip=find_skip(tree, cells, gap) if gap.reason is None else None,
    )


def _verdict(test: MARTest | None, mcar_pvalue: float, alpha: float) -> str:
    if test is not None and test.pvalue < alpha:
        return REJECTED
    if test is None or test.information < _LEAST_INFORMATION:
        return NOT_TESTABLE
    return QUIET_MAR if mcar_pvalue < alpha else QUIET_MCAR


def _place(fit: Fit, finding: Finding) -> Finding:
    """Add where the missing rows' risk lies among the recorded levels'."""
    sample, test = finding.sample, finding.test
    if sample is None or test is None or finding.verdict == NOT_TESTABLE:
        return finding
    value = fit.tree.value_node(finding.variable)
    labels = ("recorded",) if value is None else fit.tree.nodes[value].labels
    level = 0 if value is None else fit.recorded.codes[sample.cell, value]
    counts = tabulate(
        sample.weights,
        test.context,
        np.where(sample.missing, 0, np.maximum(level, 0) + 1),
        sample.response == finding.event,
        shape=(test.context.max() + 1, len(labels) + 1, 2),
    )
    matched = np.flatnonzero(counts[:, 0].any(axis=1) & counts[:, 1:].any(axis=(1, 2)))
    if not len(matched):
        return finding
    seen = np.flatnonzero(counts[matched, 1:].any(axis=(0, 2)))
    risks = pattern.Risks(counts[matched][:, seen + 1], counts[matched, 0])
    name, with_level = pattern.classify(risks, finding.verdict == REJECTED, not test.by_model)
    levels = () if value is None else tuple(labels[code] for code in seen)
    named = finding.verdict == REJECTED and not test.by_model and len(matched) > 1
    contexts = _contexts(fit, sample, risks, matched) if named else ()
    return replace(finding, position=Position(name, with_level, levels, risks, contexts))


def _contexts(
    fit: Fit, sample: Sample, risks: pattern.Risks, strata: np.ndarray
) -> tuple[Context, ...]:
    """The strata that depart most from MAR. One stray row can't make a stratum stand out."""
    difference = risks.overall
    weight = difference.excess**2 / (difference.variance + 1)
    top = np.argsort(-weight, kind="stable")[:_MOST_CONTEXTS]
    words = describe.paths(fit.tree, sample.nodes, sample.codes[sample.strata[0][strata[top]]])
    missing, recorded = risks.missing[top], risks.recorded[top].sum(axis=1)
    return tuple(
        Context(text, m.sum(), m[1] / m.sum(), r[1] / r.sum(), z)
        for text, m, r, z in zip(words, missing, recorded, difference.z[top], strict=True)
    )
