"""Everything that the unstaged counts say about each incomplete variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cegformula.core import describe
from cegformula.core.staging import Fit
from cegformula.core.tree import SKIPPED
from cegformula.diagnostics import mcar
from cegformula.diagnostics.mar import MARTest, mar_test, refined
from cegformula.diagnostics.pattern import BETWEEN
from cegformula.diagnostics.placing import Place, place
from cegformula.diagnostics.sample import Sample
from cegformula.diagnostics.skips import Skip, find_skip
from cegformula.incomplete import gaps
from cegformula.incomplete.gaps import Gap

QUIET_MCAR = "no evidence against MCAR"
QUIET_MAR = "no evidence against MAR"
REJECTED = "evidence against MAR"
NOT_TESTABLE = "not testable"

_LEAST_INFORMATION = 4  # a test on fewer well-matched missing rows says nothing either way


@dataclass(frozen=True, eq=False)
class Finding:
    """The tests of one variable, or of one `reason` for lacking it.

    Rows were matched on the variables `alike_in`, and compared on the code `event` of the node
    `response`. They differ unless they are matched on `fades_given`. `together` holds the other
    variables that exactly the same rows lack. The verdict comes from the `adjusted` p-values,
    which allow for the number of variables.
    """

    variable: str
    reason: object
    n_missing: float
    n_asked: float
    response: int | None
    skip: Skip | None
    verdict: str = NOT_TESTABLE
    is_missed_wave: bool = False
    event: int = 0
    by_horizon: str = ""
    test: MARTest | None = None
    alike_in: tuple[str, ...] = ()
    fades_given: tuple[str, ...] = ()
    place: Place | None = None
    mcar_pvalue: float = np.nan
    mar_adjusted: float = np.nan
    mcar_adjusted: float = np.nan
    depends_on: tuple[str, ...] = ()
    together: tuple[str, ...] = ()
    reasons: tuple[Finding, ...] = ()

    @property
    def mar_pvalue(self) -> float:
        return np.nan if self.test is None else self.test.pvalue

    @property
    def pattern(self) -> str | None:
        if self.verdict in (QUIET_MAR, QUIET_MCAR):
            return BETWEEN
        return None if self.place is None else self.place.pattern

    def shares_test(self, other: Finding) -> bool:
        """Whether the same rows lack both variables, and one test speaks for both."""
        return other.variable in self.together and other.response == self.response


def examine(fit: Fit, alpha: float) -> list[Finding]:
    """A finding for each incomplete variable, in the tree's order."""
    found = gaps.find_gaps(fit.tree, fit.recorded.codes)
    examiner = _Examiner(fit, alpha, [gap for gap in found if gap.missing.any()])
    findings = [examiner.variable(gap) for gap in found]
    family = distinct_tests(findings)
    mar, mcar = ([getattr(f, name) for f in family] for name in ("mar_pvalue", "mcar_pvalue"))

    def judged(finding: Finding) -> Finding:
        own = _holm(finding.mar_pvalue, mar), _holm(finding.mcar_pvalue, mcar)
        return replace(_judged(finding, *own, alpha), reasons=tuple(map(judged, finding.reasons)))

    return [judged(finding) for finding in findings]


def distinct_tests(findings: Sequence[Finding]) -> list[Finding]:
    """The first of each set of variables that go missing together, and each of its reasons."""
    listed: list[Finding] = []
    for finding in findings:
        if not any(finding.shares_test(earlier) for earlier in listed):
            listed.append(finding)
        listed += finding.reasons
    return listed


def _holm(p: float, family: Sequence[float]) -> float:
    """Holm's (1979) adjusted p-value: the greatest (m - i) p[i] up to this one, in sorted order."""
    ordered = np.sort([other for other in family if not np.isnan(other)])
    scaled = (len(ordered) - np.arange(len(ordered))) * ordered
    return float(np.minimum(scaled[ordered <= p].max(initial=p), 1))


def _judged(finding: Finding, mar: float, mcar: float, alpha: float) -> Finding:
    verdict = QUIET_MAR if mcar < alpha else QUIET_MCAR
    if np.isnan(mar) or mar < alpha:
        verdict = NOT_TESTABLE if np.isnan(mar) else REJECTED
    return replace(
        finding,
        verdict=verdict,
        mar_adjusted=mar,
        mcar_adjusted=mcar,
        place=finding.place if verdict == REJECTED else None,
        depends_on=finding.depends_on if mcar < alpha else (),
    )


@dataclass(frozen=True, eq=False)
class _Examiner:
    fit: Fit
    alpha: float
    incomplete: list[Gap]

    def variable(self, gap: Gap) -> Finding:
        twins = [other for other in self.incomplete if gap.same_rows(other)]
        together = tuple(twin.variable for twin in twins if twin is not gap)
        reasons = gaps.split_by_reason(self.fit.tree, self.fit.recorded, gap)
        # The first twin decides the others' missingness, so all are tested where it stands.
        node = min(twin.node for twin in [gap, *twins])
        whole, *parts = (self._finding(replace(g, node=node), together) for g in [gap, *reasons])
        return replace(whole, together=together, reasons=tuple(parts))

    def _finding(self, gap: Gap, together: tuple[str, ...]) -> Finding:
        tree, cells = self.fit.tree, self.fit.recorded
        finding = Finding(
            variable=gap.variable,
            reason=gap.reason,
            n_missing=float(cells.people @ gap.missing),
            n_asked=float(cells.people @ (cells.codes[:, gap.node] != SKIPPED)),
            response=gaps.response_node(tree, gap),
            skip=find_skip(tree, cells, gap) if gap.reason is None else None,
        )
        predictors = gaps.predictors(tree, {gap.variable, *together}, finding.response)
        waves = self.fit.waves
        if waves is not None and gap.variable in waves.lags_of(tree.nodes[-1].variable):
            # Those who missed a wave differ under MAR too, by the earlier waves that no row holds.
            finding = replace(finding, response=None, is_missed_wave=True)
        if finding.response is not None:
            finding = self._with_mar(finding, gap, predictors, finding.response)
        return self._with_mcar(finding, gap, predictors)

    def _with_mar(
        self, finding: Finding, gap: Gap, predictors: list[int], response: int
    ) -> Finding:
        nodes = self._safe_to_match(gap, predictors)
        test, sample, context = self._test(gap, nodes, response)
        if test is None:
            return finding
        event = sample.responses - 1 if self.fit.event is None else self.fit.event
        finding = replace(
            finding,
            event=event,
            by_horizon=describe.by_horizon(self.fit),
            test=test,
            alike_in=self._variables(nodes),
        )
        if test.pvalue < self.alpha and (later := [j for j in predictors if j not in nodes]):
            # Matching on these can make a difference, and so can not matching: it must hold both
            # ways, unless their blanks leave little to compare.
            other = self._test(gap, predictors, response)[0]
            if other is not None and other.information >= test.information / 2:
                if other.pvalue >= self.alpha:
                    alike_in, fades_given = self._variables(predictors), self._variables(later)
                    return replace(finding, test=other, alike_in=alike_in, fades_given=fades_given)
                finding = replace(
                    finding, test=replace(test, pvalue=max(test.pvalue, other.pvalue))
                )
        if test.pvalue >= self.alpha:
            return finding
        return replace(finding, place=place(self.fit, gap.variable, sample, context, event, test))

    def _safe_to_match(self, gap: Gap, predictors: list[int]) -> list[int]:
        """Every earlier node, and the later ones that few rows lack.

        Whether a later value is missing may depend on this variable's recorded value, so matching
        on it makes missing and recorded rows differ even under MAR. With at most the square root
        of n blanks, that difference is a fraction of the standard error.
        """
        tree, people = self.fit.tree, self.fit.recorded.people
        few = np.sqrt(people @ (gap.missing | gap.recorded))
        later = (other for other in self.incomplete if other.node >= gap.node)
        unsafe = gaps.dependants(tree, {g.variable for g in later if people @ g.missing > few})
        return [j for j in predictors if j < gap.node or j not in unsafe]

    def _test(
        self, gap: Gap, nodes: list[int], response: int
    ) -> tuple[MARTest | None, Sample, np.ndarray]:
        fit, rng = self.fit, self.fit.rng("MAR test")
        sample = Sample.of(fit.tree, fit.recorded, gap, nodes, response)
        test, context = mar_test(sample, rng)
        if test is None or np.isnan(test.pvalue) or test.information < _LEAST_INFORMATION:
            return None, sample, context
        if fit.finer is not None:
            binned = [name for name in fit.finer.variables if fit.tree.value_node(name) in nodes]
            if binned:
                sliced = replace(fit.recorded, parts=fit.finer.records)
                parts = Sample.of(fit.tree, sliced, gap, nodes, response)
                test = refined(test, parts, fit.finer, binned, rng)
        return test, sample, context

    def _with_mcar(self, finding: Finding, gap: Gap, predictors: list[int]) -> Finding:
        fit = self.fit
        against = mcar.dependence(fit.tree, fit.recorded, gap, predictors, fit.rng("MCAR test"))
        p = mcar.mcar_pvalue(against, finding.mar_pvalue)
        related = sorted((v for v in against if against[v] < self.alpha), key=against.__getitem__)
        alone = tuple(variables[0] for variables in related if len(variables) == 1)
        return replace(finding, mcar_pvalue=p, depends_on=alone or next(iter(related), ()))

    def _variables(self, nodes: list[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.fit.tree.nodes[j].variable for j in nodes))
