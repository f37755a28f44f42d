"""A fit as it may leave a secure environment. Nothing is shown here unless it is known to be safe.

Every figure comes from counts that `Disclosure` has released. Exact intervals, p-values, scores,
curves and the notes on the data could each give a count back, and are left out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from cegformula.core import describe
from cegformula.core.counts import Cells
from cegformula.core.panel import panel_of
from cegformula.core.phrasing import percent, risk
from cegformula.core.staging import Fit
from cegformula.diagnostics.findings import distinct_tests, examine
from cegformula.estimates.groups import Figures, Groups
from cegformula.incomplete.gaps import find_gaps, split_by_reason
from cegformula.present import design, follow_up, stage_tables, waves
from cegformula.present.disclosure import Disclosure
from cegformula.present.missing import wording
from cegformula.present.tables import Summary, Table, Text
from cegformula.stats.risks import Risks

LEFT_OUT = (
    "Curves, graphs, p-values, scores and the notes on the data are left out, since they could "
    "give a count back."
)


@dataclass(frozen=True, eq=False)
class Released:
    groups: Groups
    disclosure: Disclosure
    alpha: float = 0.05

    @cached_property
    def fit(self) -> Fit:
        """With labels that may be printed."""
        return replace(self.groups.fit, tree=self.disclosure.tree(self.groups.fit.tree))

    @cached_property
    def counted(self) -> Cells:
        """The cells whose counts may be printed."""
        return self.disclosure.cells(self.fit.tree, self.fit.recorded)

    def rows(self, chosen: np.ndarray) -> float:
        return self.disclosure.rows(self.counted, chosen)

    def summary(self) -> Summary:
        fit = self.fit
        rows = [
            ("Formula", fit.tree.formula()),
            ("Rows", f"n = {self.disclosure.total(self.counted)}"),
            *(("" if i else "Study", line) for i, line in enumerate(self.study())),
            ("Release", f"{self.disclosure.note(self.counted)} {LEFT_OUT}"),
        ]
        blocks = [Table("", ("", ""), rows), *self.risk_groups(), *self.missing()]
        return Summary("Chain event graph", blocks)

    def study(self) -> Iterator[str]:
        """The design, the follow-up and the waves, without their counts."""
        fit = self.fit
        if columns := design.columns(fit):
            yield f"The analysis allowed for the sampling design: {columns}."
        if fit.is_timed:
            risks = f"Risks{describe.by_horizon(fit)} are {follow_up.estimator(fit)}"
            yield f"{risks}; {follow_up.ASSUMPTION}."
        if (panel := panel_of(self.counted)) is not None:
            people = self.disclosure.count(panel.persons.people.sum())
            yield f"A row is a person-wave, of {people} people, who were treated as clusters."

    @cached_property
    def figures(self) -> Figures:
        """The outcome's stages, as their released counts give them. A hidden risk is NaN."""
        fit, groups = self.fit, self.groups
        every = groups.stage_risks(len(fit.nodes) - 1)
        own = Risks(*(getattr(every, part.name)[:, fit.event] for part in fields(every)))
        n, events = self._blurred(own.n, None), self._blurred(own.count, fit.event)
        with np.errstate(invalid="ignore", divide="ignore"):
            moved = own.mean * (events / own.count) / (n / own.n)
            shown = np.array([*map(self.disclosure.share, moved, events, n)])
            n, events = (np.array([*map(self.disclosure.released, each)]) for each in (n, events))
            scale = n / own.n
            spread = own.mean * (1 - own.mean)
            effective = np.where(own.variance > 0, spread / own.variance, own.size) * scale
            variance = shown * (1 - shown) / effective
        rounded = Risks(n, events, shown, variance, own.size * scale, own.df, own.late / scale)
        return Figures.of(rounded, self.alpha, groups.allowance(len(fit.nodes) - 1), shown)

    def _blurred(self, counts: np.ndarray, edge: int | None) -> np.ndarray:
        """Each stage's count of an edge, or of any. Those given may take in imputed rows."""
        codes, recorded = self.counted.codes, self.fit.recorded.people
        taken = codes[:, -1] >= 0 if edge is None else codes[:, -1] == edge
        stage = np.where(taken, self.fit.nodes[-1].locate(codes), -1)
        rows = np.array([self.rows(stage == s) for s in range(len(counts))])
        imputed = counts - np.bincount(stage[: len(recorded)] + 1, recorded, len(counts) + 1)[1:]
        return np.where(rows > 0, rows + imputed.round(6), 0)

    @cached_property
    def words(self) -> list[str]:
        return stage_tables.stage_words(self.fit, len(self.fit.nodes) - 1)

    @property
    def ranked(self) -> list[int]:
        """By the risks that are shown, so that the order tells nothing of the hidden ones."""
        return np.argsort(-self.figures.mean, kind="stable").tolist()

    def cells(self, stage: int) -> tuple[str, str]:
        own, count = self.figures[stage], self.disclosure.count
        figures = "-" if np.isnan(own.mean) else risk(*own.interval).replace("%", "")
        return f"{count(own.count)}/{count(own.n)}", figures

    def risk_groups(self) -> list[Table | Text]:
        fit = self.fit
        if fit.event is None:
            return []
        intervals = replace(self.groups, basis="own").intervals(self.alpha)
        table = Table(
            f"Groups by their risk of {describe.event(fit)}",
            ("Group", "Rule", "Events/n", "Risk %"),
            [(str(stage), self.words[stage], *self.cells(stage)) for stage in self.ranked],
            "llrr",
            f"In brackets are {intervals}. {describe.counts_caveat(fit)}".strip(),
            has_rules=True,
        )
        return [table, *stage_tables.unused_predictors(fit)]

    def missing(self) -> list[Table]:
        fit, rows = self.fit, []
        gaps = find_gaps(fit.tree, self.counted.codes)
        gaps += [part for gap in gaps for part in split_by_reason(fit.tree, self.counted, gap)]
        gap_of = {(gap.variable, gap.reason): gap for gap in gaps}
        for found in distinct_tests(examine(fit, self.alpha)):
            gap = gap_of[found.variable, found.reason]
            some, n = self.rows(gap.missing), self.rows(gap.missing | gap.recorded)
            share = self.disclosure.share(some / n, some, n) if n else np.nan
            counts = f"{self.disclosure.count(some)}/{self.disclosure.count(n)}"
            is_judged = not np.isnan(share) and found.variable not in waves.speaks_for(fit)
            verdict = wording.verdict(fit.tree, found) if is_judged else "-"
            rows.append((wording.name(found), counts, percent(share), verdict))
        note = "M(C)AR: missing (completely) at random. No test can prove MAR."
        columns = ("Variable", "Missing", "%", "Verdict")
        return [Table("Missing data", columns, rows, "lrrl", note)] if rows else []
