"""The MAR diagnostics of a fit, as frames and as blocks of a summary."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cegformula.diagnostics.expected import ESTIMATES, ExpectedRisks
from cegformula.diagnostics.findings import REJECTED, Finding, distinct_tests, examine
from cegformula.errors import check_alpha
from cegformula.incomplete.gaps import dropped_rows
from cegformula.posterior.given import Posterior
from cegformula.present.missing import blocks, wording
from cegformula.present.tables import Summary, Table, Text

_TESTS = ["n_missing", "mcar_pvalue", "mar_pvalue", "mar_log_bf", "pattern", "verdict"]
_TESTS += ["method", "n_compared", "mcar_adjusted", "mar_adjusted"]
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
            for finding in distinct_tests(self.findings)
            if finding.place is not None
            for context in finding.place.contexts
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

    def verdict_blocks(self, without: Collection[str] = ()) -> list[Table | Text]:
        """A line for each variable, and a sentence on those that need attention."""
        findings = distinct_tests([f for f in self.findings if f.variable not in without])
        tree = self.posterior.fit.tree
        if not findings:
            return []
        urgent = sorted(findings, key=lambda f: (f.verdict != REJECTED, not f.skip, -f.n_missing))
        shown = [finding for finding in findings if finding in urgent[:_MOST_VERDICTS]]
        rest = f"{len(findings) - len(shown)} more are in mar_diagnostics().tests. "
        note = (rest if len(shown) < len(findings) else "") + wording.caveats(findings)
        texts = [Text(wording.brief(tree, f), wording.name(f)) for f in urgent[:_MOST_PARAGRAPHS]]
        return [blocks.verdicts(tree, shown, note), *(text for text in texts if text.text)]

    def table_blocks(self, most: int = 8) -> list[Table | Text]:
        """Risk against expected risk: by situation if `most` rows hold them all, else pooled."""
        if self._expected is None:
            return []
        return [blocks.risks(self._expected, most, pooled=len(self._expected) > most)]

    def summary(self, by_situation: bool = True, risks: bool = True) -> Summary:
        title, findings = "Missing data diagnostics", distinct_tests(self.findings)
        dropped = dropped_rows(self.posterior.fit)
        notes = [Text(f'{dropped} To examine them, fit without missing="drop".')] if dropped else []
        if not findings:
            return Summary(title, notes or [Text("No variable of the tree has a missing value.")])
        tree = self.posterior.fit.tree
        parts: list[Table | Text] = [blocks.verdicts(tree, findings, wording.caveats(findings))]
        parts += notes + self._paragraphs(findings)
        if len(contexts := self.contexts):
            parts.append(blocks.contexts(contexts, _MOST_ROWS))
        if risks and self._expected is not None:
            parts.append(blocks.risks(self._expected, _MOST_ROWS, pooled=True))
        if self._expected is not None and by_situation:
            each = blocks.risks(self._expected, _MOST_ROWS, pooled=False)
            parts += [each] if isinstance(each, Table) and len(each.rows) > 1 else []
        return Summary(title, parts)

    @cached_property
    def _expected(self) -> ExpectedRisks | None:
        incomplete = [finding for finding in self.findings if finding.n_missing]
        if (
            self.posterior.fit.event is None
            or not incomplete
            or any(f.is_missed_wave for f in incomplete)
        ):
            return None
        expected = ExpectedRisks(self.posterior, self.alpha)
        return expected if len(expected) else None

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
                f.pattern,
                f.verdict,
                None if f.test is None else "regression" if f.test.by_model else "stratified",
                0.0 if f.test is None else f.test.compared,
                f.mcar_adjusted,
                f.mar_adjusted,
            )
            for f in findings
        ]
        return pd.DataFrame(rows, index, _TESTS)
