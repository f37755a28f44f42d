"""The full report's contents, built round the question."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cegformula.core import describe, phrasing
from cegformula.core.staging import Fit
from cegformula.errors import CEGError, LimitError
from cegformula.estimates.exposure import CONDITIONAL
from cegformula.graph.ordinal import Ordinal
from cegformula.present import design, follow_up, stage_tables, waves
from cegformula.present.disclosure import Disclosure
from cegformula.present.missing.diagnosis import Diagnosis, diagnose
from cegformula.present.plots import ceg
from cegformula.present.plots.layout import layout
from cegformula.present.report import case_control, effect, findings, methods
from cegformula.present.report.document import Block, Bullets, Diagram, Document, Picture, Section
from cegformula.present.report.effect import ExposureEffects
from cegformula.present.summary import summarise
from cegformula.present.tables import Table, Text

if TYPE_CHECKING:
    from cegformula.results import CEGResults

_MOST_POSITIONS = 60
# A table of effects of more levels than this is slow to work out, and no longer fits a page.
_MOST_EFFECTS = 40


def document(results: CEGResults, exposure: str | None, scale: str) -> Document:
    fit, groups, diagnosis = results._fit, results._groups, diagnose(results._posterior)
    effects = ExposureEffects.of(fit, exposure, scale)
    gaps = [finding for finding in diagnosis.findings if finding.n_missing]
    found = [
        *(effects.findings() if effects else []),
        *findings.of_groups(groups, scale),
        *findings.of_gaps(fit, gaps),
    ]
    cohort: list[Block] = [methods.flow(fit, Disclosure())]
    cohort += [Text(note) for note in results.notes]
    cohort.append(table_one(results, exposure, scale))
    study = " ".join(
        filter(None, [design.methods(fit), follow_up.methods(fit), waves.methods(fit)])
    )
    sections = [
        Section("findings", "Findings", [Bullets(found)]),
        Section("cohort", "Who was studied", cohort),
        Section("effect", f"The effect of {exposure}", [*effect.blocks(effects)])
        if effects
        else Section("effect", "Each predictor's effect", [*_every_effect(results, scale)]),
    ]
    closing = [
        Section("missing", "Missing data", [*_missing(results, diagnosis, scale)] if gaps else []),
        methods.section(groups, effects, scale, study, Disclosure()),
    ]
    if scale == CONDITIONAL:
        words = stage_tables.stage_words(fit, len(fit.nodes) - 1)
        table = case_control.groups(fit, groups.outcome_stages(0.05), words, Disclosure())
        sections += [Section("groups", "Groups", [table]), *closing]
    else:
        heading = "Risk groups" if fit.tree.has_outcome else "The graph"
        summary = summarise(results, diagnosis).blocks
        sections += [
            Section("waves", "Over the waves", [*_waves(results, exposure)]),
            Section("groups", heading, [*_groups(results)]),
            *closing,
            Section("summary", "Appendix: the statistical summary", summary),
        ]
    return Document(title(fit, exposure, scale), results.formula, sections)


def title(fit: Fit, exposure: str | None, scale: str) -> str:
    if fit.event is None:
        return "Chain event graph"
    measure = "odds" if scale == CONDITIONAL else "risk"
    return f"The {measure} of {describe.event(fit)}" + (f", by {exposure}" if exposure else "")


def table_one(
    results: CEGResults, exposure: str | None, scale: str, min_count: int | None = None
) -> Table:
    """By the exposure, or as is usual in a case-control study, by the outcome."""
    by = results._fit.tree.names[-1] if scale == CONDITIONAL else exposure
    summary = results.model.table_one(by, min_count)
    return replace(
        summary.tables[0], title="Cases and controls" if scale == CONDITIONAL else summary.title
    )


def _every_effect(results: CEGResults, scale: str) -> Iterator[Block]:
    fit = results._fit
    levels = sum(len(node.labels) for node in fit.tree.nodes[:-1] if node.kind == "value")
    if fit.event is not None and 0 < levels <= _MOST_EFFECTS:
        try:
            yield Picture.of(
                "Each level against its reference.", partial(results.plot_effects, scale)
            )
        except CEGError as refusal:
            yield Text(str(refusal), "Not shown")


def _waves(results: CEGResults, exposure: str | None) -> Iterator[Block]:
    fit, panel = results._fit, results._fit.panel
    if panel is None or fit.event is None:
        return
    if not fit.rows_dropped:
        by = exposure if exposure in panel.waves.baseline else None
        caption = "The risk at each wave, and the flows between waves."
        yield Picture.of(caption, partial(results.plot_waves, by))
        yield waves.trajectory_table(fit, by)
    yield from waves.blocks(fit, 0.05)


def _groups(results: CEGResults) -> Iterator[Block]:
    fit, graph = results._fit, ceg.whole(results)
    if fit.event is not None:
        yield stage_tables.risk_groups([results._groups], 0.05)
        yield from stage_tables.unused_predictors(fit)
        if fit.nodes[-1].splits and fit.nodes[-1].n_stages == 1 and not fit.is_timed:
            return
    circles = "Paths that meet in a circle share an outlook from then on."
    try:
        yield Diagram(
            circles if graph else "The rules that lead to each group.", ceg.scene(results)
        )
    except LimitError:
        yield Text("The graph is too big to draw.")
    if graph is not None:
        yield _positions(graph)
        yield from _reduced(results, graph)
    if fit.is_timed:
        yield Picture.of("Each group's risk over time.", results.plot_curves)
    if fit.event is not None and not fit.nodes[-1].splits:
        yield Picture.of("The risk in each group, and in its parts.", results.plot_risks)


def _reduced(results: CEGResults, main: Ordinal) -> Iterator[Block]:
    """The reduced graph and its rules, where it is simpler than the one already drawn."""
    if main.event is None or results._fit.nodes[-1].splits:
        return
    reduction = results.reduce()
    graph, ends = reduction._ordinal(), results._fit.nodes[-1].n_stages
    if ends < len(graph.positions) < len(main.positions) and ceg.readable(graph):
        caption = "The reduced graph: fewer questions, in any order, lead to the same groups."
        yield Diagram(caption, layout(graph))
        yield from reduction.summary().blocks


def _positions(graph: Ordinal) -> Table:
    """What hovering shows, for the printed page. A long list keeps its end, the outcome's."""
    shown = graph.positions[-_MOST_POSITIONS:]
    rows = [[p.name, graph.columns[p.node], p.description, phrasing.count(p.n)] for p in shown]
    columns, title = ["Position", "Next step", "Paths", "n"], "The positions"
    if graph.event:
        columns += ["Events", "% (95% interval)"]
        title += f", and their chance of {graph.event}"
        for row, p in zip(rows, shown, strict=True):
            row += [phrasing.count(p.count), phrasing.percent_interval(p.risk, p.lower, p.upper)]
    hidden = len(graph.positions) - len(shown)
    note = f"The first {hidden:,} positions are not listed." if hidden else ""
    return Table(title, columns, rows, "lllrrr"[: len(columns)], note)


def _missing(results: CEGResults, diagnosis: Diagnosis, scale: str) -> Iterator[Block]:
    yield from results.model.missing_table().blocks
    yield Picture.of("Which variables are missing together.", results.model.plot_missing)
    yield from diagnosis.summary(by_situation=False, risks=scale != CONDITIONAL).blocks
