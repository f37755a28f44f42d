"""Follow-up and censoring in words, for the header and for the report's methods."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cegformula.core import describe
from cegformula.core.censoring import NO_EVENT, Censored
from cegformula.core.lifetable import LifeTable
from cegformula.core.phrasing import count
from cegformula.core.staging import Fit
from cegformula.estimates.curves import last_seen

_MOST_NAMED = 3
ASSUMPTION = "within a group, those who were censored are assumed to fare as those who stayed did"


def header_lines(fit: Fit) -> Iterator[tuple[str, str]]:
    if (outcome := fit.follow_up) is not None:
        yield "Follow-up", f"by {describe.time(outcome, outcome.horizon)}, {_tally(fit, outcome)}"
        yield "", f"median follow-up {_median(fit, outcome)}, by the reverse Kaplan-Meier method"
        yield "", f"risks are {estimator(fit)}, and so need not equal events/n"
        yield "", ASSUMPTION
        ends = last_seen(fit)
        for stage in np.flatnonzero(ends < outcome.horizon)[:_MOST_NAMED]:
            end = describe.time(outcome, ends[stage], digits=4)
            yield "", f"in group {stage} nobody is left at risk after {end}"
        if (more := np.count_nonzero(ends < outcome.horizon) - _MOST_NAMED) > 0:
            yield "", f"{more:,} more groups run out before the horizon too: see res.curves()"


def methods(fit: Fit) -> str:
    """Sentences for a manuscript, or nothing where the outcome is a level."""
    if (outcome := fit.follow_up) is None:
        return ""
    horizon = describe.time(outcome, outcome.horizon)
    return (
        f"By {horizon}, {_tally(fit, outcome)}. Median follow-up was {_median(fit, outcome)}. "
        f"Risks are {estimator(fit)} at {horizon}; {ASSUMPTION}. Groups were compared on their "
        "whole curves, by their events and time at risk, with no assumption of proportional "
        "hazards."
    )


def estimator(fit: Fit) -> str:
    if len(fit.tree.nodes[-1].labels) > 2:
        return "Aalen-Johansen cumulative incidences, allowing for competing events"
    return "Kaplan-Meier cumulative incidences"


def _tally(fit: Fit, outcome: Censored) -> str:
    records, labels = fit.recorded.records, fit.tree.nodes[-1].labels
    edge, people = fit.recorded.codes[records.cell, -1], records.design.people
    lost = outcome.lost(edge)
    kinds = sorted(range(NO_EVENT + 1, len(labels)), key=lambda kind: kind != fit.event)
    parts = [f"{count(people[edge == kinds[0]].sum())} had the event"]
    parts += [
        f"{count(people[edge == kind].sum())} had a competing event ({labels[kind]})"
        for kind in kinds[1:]
    ]
    return (
        f"{', '.join(parts)}, {count(people[lost].sum())} were censored and "
        f"{count(people[(edge == NO_EVENT) & ~lost].sum())} were still free of events"
    )


def _median(fit: Fit, outcome: Censored) -> str:
    """When half would have left sight, had there been no events (Schemper and Smith 1996)."""
    records = fit.recorded.records
    edge = fit.recorded.codes[records.cell, -1]
    known = edge >= 0
    lost, step = outcome.lost(edge)[known], outcome.step[known]
    table = LifeTable(step, lost, records.design.people[known], np.zeros_like(step), 1)
    half = np.flatnonzero(table.incidence(lost).risk >= 0.5 - 1e-9)
    if len(half):
        return describe.time(outcome, outcome.times[table.step[half[0]]], digits=4)
    return f"at least {describe.time(outcome, outcome.horizon)}"
