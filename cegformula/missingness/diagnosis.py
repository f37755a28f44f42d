"""The MAR diagnostics of a fit, as frames and as blocks of a summary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cegformula import describe
from cegformula.errors import check_alpha
from cegformula.missingness import wording
from cegformula.missingness.expected import ESTIMATES, ExpectedRisks
from cegformula.missingness.findings import REJECTED, Finding, examine
from cegformula.posterior import Posterior
from cegformula.tables import Summary, Table, Text, count, percent, pvalue

_TESTS = ["n_missing", "mcar_pvalue", "mar_pvalue", "mar_log_bf", "pattern", "verdict"]
_MOST_VERDICTS, _MOST_PARAGRAPHS, _MOST_ROWS = 8, 3, 30


def diagnose(posterior: Posterior, alpha: float = 0.05) -> Diagnosis:
    """Test each incomplete variable at level `alpha`, and compare risks with those under MAR."""
    check_alpha(alpha)
    return Diagnosis(posterior, alpha)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Each part is worked out when it is first asked for, and each frame is a new one."""

    posterior: Posterior
    alpha: float

    @cached_property
    def findings(self) -> list[Finding]:
        return examine(self.posterior.fit, self.alpha)

    @property
    def tests(self) -> pd.DataFrame:
        index = pd.Index([finding.variable for finding in self.findings], name="variable")
        frame = self._tests(self.findings, index)
        frame["together_with"] = pd.Series([f.together for f in self.findings], index, object)
        return frame

    @property
    def reasons(self) -> pd.DataFrame:
        parts = [part for finding in self.findings for part in finding.reasons]
        keys = [(part.variable, part.reason) for part in parts]
        return self._tests(parts, pd.MultiIndex.from_tuples(keys, names=["variable", "reason"]))

    @property
    def contexts(self) -> pd.DataFrame:
        rows = [
            {"variable": wording.name(finding), **asdict(context)}
            for finding in self._distinct()
            if finding.position is not None
            for context in finding.position.contexts
        ]
        return pd.DataFrame(rows, columns=["variable", "description", "n", "risk", "expected", "z"])

    @property
    def table(self) -> pd.DataFrame:
        if self._expected is None:
            return pd.DataFrame(columns=["missing", "path", "description", *ESTIMATES])
        return self._expected.table()

    @property
    def pooled(self) -> pd.DataFrame:
        if self._expected is None:
            return pd.DataFrame(columns=["missing", "recorded", "description", *ESTIMATES])
        return self._expected.pooled()

    def verdict_blocks(self) -> list[Table | Text]:
        """A line for each variable, and a sentence on those that need attention."""
        findings, tree = self._distinct(), self.posterior.fit.tree
        if not findings:
            return []
        urgent = sorted(findings, key=lambda f: (f.verdict != REJECTED, not f.skip, -f.n_missing))
        shown = [finding for finding in findings if finding in urgent[:_MOST_VERDICTS]]
        rest = f"{len(findings) - len(shown)} more are in mar_diagnostics().tests. "
        note = rest * (len(shown) < len(findings)) + wording.caveats(shown)
        texts = [Text(wording.brief(tree, f), wording.name(f)) for f in urgent[:_MOST_PARAGRAPHS]]
        return [self._verdicts(shown, note), *(text for text in texts if text.text)]

    def table_blocks(self, most: int = 8) -> list[Table | Text]:
        """Risk against expected risk: by situation if `most` rows hold them all, else pooled."""
        if self._expected is None:
            return []
        return [self._risks(most, pooled=len(self._expected) > most)]

    def summary(self) -> Summary:
        title, findings = "Missing data diagnostics", self._distinct()
        if not findings:
            return Summary(title, [Text("No variable of the tree has a missing value.")])
        blocks: list[Table | Text] = [self._verdicts(findings, wording.caveats(findings))]
        blocks += self._paragraphs(findings)
        if len(contexts := self.contexts):
            blocks.append(_contexts_table(contexts))
        if self._expected is not None:
            blocks += [self._risks(_MOST_ROWS, pooled) for pooled in (True, False)]
        return Summary(title, blocks)

    @cached_property
    def _expected(self) -> ExpectedRisks | None:
        if self.posterior.fit.event is None or not any(f.n_missing for f in self.findings):
            return None
        expected = ExpectedRisks(self.posterior, self.alpha)
        return expected if len(expected) else None

    def _distinct(self) -> list[Finding]:
        """The first of each set of variables that go missing together, and each of its reasons."""
        listed: list[Finding] = []
        for finding in self.findings:
            if not any(finding.shares_test(earlier) for earlier in listed):
                listed.append(finding)
            listed += finding.reasons
        return listed

    def _paragraphs(self, findings: Sequence[Finding]) -> list[Text]:
        texts = []
        for finding in findings:
            text = wording.full(self.posterior.fit.tree, finding, self.alpha)
            twins = [wording.for_twin(f) for f in self.findings if f.shares_test(finding)]
            texts.append(Text(" ".join(filter(None, [text, *twins])), wording.name(finding)))
        return texts

    def _tests(self, findings: Sequence[Finding], index: pd.Index) -> pd.DataFrame:
        rows = [
            (
                f.n_missing,
                f.mcar_pvalue,
                f.mar_pvalue,
                np.nan if f.test is None else f.test.log_bf,
                None if f.position is None else f.position.pattern,
                f.verdict,
                None if f.test is None else "regression" if f.test.by_model else "stratified",
                0.0 if f.test is None else f.test.compared,
            )
            for f in findings
        ]
        return pd.DataFrame(rows, index, [*_TESTS, "method", "n_compared"])

    def _verdicts(self, findings: Sequence[Finding], note: str) -> Table:
        rows = [
            [
                wording.name(f),
                f"{count(f.n_missing)} ({percent(f.n_missing / f.n_asked)}%)" if f.n_asked else "0",
                pvalue(f.mcar_pvalue),
                pvalue(f.mar_pvalue),
                wording.verdict(self.posterior.fit.tree, f),
            ]
            for f in findings
        ]
        columns = ["Variable", "Missing", "MCAR p", "MAR p", "Verdict"]
        return Table("Missing data", columns, rows, align="lrrrl", note=note)

    def _risks(self, most: int, pooled: bool) -> Table:
        """Beside averaged risks stand those of the selected stages, which are the paper's."""
        assert self._expected is not None
        expected, fit = self._expected, self.posterior.fit
        frame = expected.pooled() if pooled else expected.table(most)
        size = len(frame) if pooled else len(expected)
        if len(frame) > most:
            frame = frame[frame["recorded"] == ""].head(most)
        rows = [
            [row.description, count(row.n), percent(row.risk), percent(row.expected), _gap(row)]
            for row in frame.itertuples()
        ]
        level = f"{100 * (1 - self.alpha):g}%"
        columns = ["Rows", "n", "Risk", "Expected", f"Difference ({level} CI)"]
        notes = [] if expected.staged else ["These are the rows' own proportions, not staged."]
        if expected.staged and self.posterior.averaged:
            selected = frame[["conditional_risk", "conditional_expected"]].to_numpy()
            for row, pair in zip(rows, selected, strict=True):
                row.append(" / ".join(map(percent, pair)))
            columns.append("Selected stages")
        if (frame["n_matched"] < frame["n"]).any():
            notes.append("Rows that no complete row matches are not compared.")
        if size > len(frame):
            where = "pooled" if pooled else "table"
            notes.append(f"{size - len(frame):,} more rows are in mar_diagnostics().{where}.")
        title = (
            f"Risk of {describe.event(fit)} (%) with values missing, and that expected under MAR"
        )
        return Table(
            title + ", pooled" * pooled, columns, rows, "lrrrrr"[: len(columns)], " ".join(notes)
        )


def _gap(row: pd.Series) -> str:
    if np.isnan(row.difference):
        return "-"
    difference, lower, upper = (
        round(100 * x, 1) + 0.0 for x in (row.difference, row.ci_lower, row.ci_upper)
    )
    return f"{difference:+.1f} ({lower:.1f}, {upper:.1f})"


def _contexts_table(contexts: pd.DataFrame) -> Table:
    top = contexts.groupby("variable", sort=False).head(3).head(_MOST_ROWS)
    rows = [
        [row.variable, row.description, count(row.n), percent(row.risk), percent(row.expected)]
        for row in top.itertuples()
    ]
    columns = ["Variable", "Context", "Missing rows", "Their risk", "Recorded rows' risk"]
    return Table("Contexts that depart most from MAR (observed %)", columns, rows, align="llrrr")
