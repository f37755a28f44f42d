"""Long data in words and tables: for the header, the summary and the report."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cegformula.core import describe
from cegformula.core.panel import Panel, Waves
from cegformula.core.phrasing import count, out_of, percent, percent_interval, pvalue, series
from cegformula.core.staging import Fit
from cegformula.diagnostics.dropout import Attendance, ObservedExpected
from cegformula.estimates.over_waves import span
from cegformula.estimates.trajectory import CAME_BACK, DROPPED_OUT, ENDED, Trajectory
from cegformula.formula.lags import lag_of
from cegformula.present.tables import Table, Text

_MOST_WAVES, _MOST_LEVELS, _MOST_PREDICTORS = 12, 5, 3


def header_lines(fit: Fit) -> Iterator[tuple[str, str]]:
    if (panel := fit.panel) is None:
        return
    waves = panel.waves
    yield (
        "Waves",
        f"{count(panel.persons.people.sum())} people ({waves.id}) at {_all(panel)}, each a cluster",
    )
    yield "", "a row is one person at one wave, whether they came or not"
    if (first := next((name for name in fit.tree.names if lag_of(name)[1]), None)) is not None:
        column, back = lag_of(first)
        ago = "the wave before" if back == 1 else f"the wave {back} before"
        yield "", f"{first} is {column} at {ago}"


def blocks(fit: Fit, alpha: float) -> list[Table | Text]:
    """Who was seen at each wave, whether the groups change, who drops out and who comes back."""
    if fit.waves is None or fit.event is None:
        return []
    attendance = Attendance(fit)
    change = Text(_change(attendance, alpha), "Change over the waves")
    if fit.rows_dropped:
        return [change]
    found: list[Table | Text] = [_attendance(attendance), change]
    if attendance.dropouts:
        found.append(Text(_dropout(attendance, alpha), "Who drops out"))
    if (back := attendance.returners()).n[1]:
        found.append(Text(_returners(fit, back, alpha), "Who comes back"))
    return found


def trajectory_table(fit: Fit, by: Any = None) -> Table:
    """`res.trajectory(by)` for a manuscript."""
    own = Trajectory.of(fit, by)
    frame, recorded = own.frame(0.05), own.recorded
    rows = [
        (
            str(row["wave"]),
            out_of(events, row["n"]),
            percent(row["observed"]),
            percent_interval(row["mean"], row["ci_lower"], row["ci_upper"]),
        )
        for row, events in zip(frame.to_dict("records"), recorded.count, strict=True)
    ]
    columns = (own.waves.wave, "Events/n", "Recorded %", "Under MAR % (95% CI)")
    arms = [own.words(key[:-1]) for key in own.keys] if own.by else []
    title = f"Risk of {describe.event(fit)} at each {own.waves.wave}"
    return Table(title, columns, rows, "lrrr", mar_note(own.waves), arms)


def mar_note(waves: Waves) -> str:
    note = "Under MAR, missed waves are imputed from each person's recorded waves and predictors."
    return note if waves.until is None else f"{note} Risks are among those still followed."


def methods(fit: Fit) -> str:
    """Sentences for a manuscript, or nothing where there are no waves."""
    if (panel := fit.panel) is None:
        return ""
    waves = panel.waves
    sentences = [
        f"The unit of analysis was the person-wave: {count(fit.recorded.people.sum())} of them, "
        f"from {count(panel.persons.people.sum())} people at {_all(panel)}.",
        "Variances allowed for each person's repeated waves, by a cluster-robust estimator.",
    ]
    if waves.until is not None:
        sentences.append(
            f"Waves after the end of a person's follow-up ({waves.until}) were not counted as "
            "missed, so risks are among those still followed."
        )
    if waves.node is None:
        sentences.append("Groups were shared by all the waves (a dynamic chain event graph).")
    else:
        sentences.append(
            "Groups were shared by the waves (a dynamic chain event graph), except where the "
            "search found a difference between them."
        )
    if not fit.rows_dropped:
        sentences.append(
            "For the risk at each wave, and for contrasts, missed waves were multiply imputed with "
            "one row for each person, assuming them missing at random given that person's recorded "
            "waves and predictors."
        )
    return " ".join(sentences)


def speaks_for(fit: Fit) -> set[str]:
    """The variables whose gaps `blocks` describes, and that a row-by-row test would misjudge."""
    waves, outcome = fit.waves, fit.tree.nodes[-1].variable
    if waves is None or fit.event is None:
        return set()
    return {outcome, *waves.lags_of(outcome)}


def echoes(fit: Fit) -> set[int]:
    """The nodes whose stages say nothing new: the wave, and lags of what is in the tree."""
    if (waves := fit.waves) is None:
        return set()
    repeated = {*waves.scheduled, *waves.lags}
    return {j for j, node in enumerate(fit.tree.nodes) if node.variable in repeated}


def _all(panel: Panel) -> str:
    return span(panel.waves.wave, panel.waves.labels, np.unique(panel.wave).tolist())


def _attendance(attendance: Attendance) -> Table:
    fit, waves = attendance.fit, attendance.panel.waves
    own = Trajectory.of(fit)
    gaps = {"Missed, seen later": CAME_BACK, "Dropped out so far": DROPPED_OUT}
    if waves.until is not None:
        gaps["Follow-up ended"] = ENDED
    people = np.array([attendance.people(gap) for gap in gaps.values()]).T
    shown = np.unique(np.linspace(0, len(own.keys) - 1, _MOST_WAVES).round().astype(int))
    rows = [
        (
            str(waves.labels[wave]),
            out_of(own.recorded.count[i], own.recorded.n[i]),
            percent(own.recorded.mean[i]),
            *map(count, people[wave]),
        )
        for i, wave in zip(shown, own.keys[shown, 0], strict=True)
    ]
    note = "res.trajectory() has each wave's risk under MAR, and res.plot_waves() the flows."
    columns = (waves.wave, "Events/n", "Recorded %", *gaps)
    title = "People at each wave" if len(shown) == len(own.keys) else "People at some of the waves"
    return Table(title, columns, rows, "l" + "r" * (len(columns) - 1), note)


def _change(attendance: Attendance, alpha: float) -> str:
    fit, waves = attendance.fit, attendance.panel.waves
    nodes = {j: node for j, node in enumerate(fit.tree.nodes[:-1]) if node.term}
    timed = [j for j, node in nodes.items() if node.variable in waves.scheduled]
    changes = [
        f"{nodes[j].name} = {', '.join(nodes[j].words(edge) for edge in edges)}"
        for j in timed
        if (edges := attendance.stage_changes(j))
    ]
    p = attendance.change_within_stages().pvalue
    if changes:
        text = f"the groups change on reaching {' and '.join(changes)}."
    elif timed:
        text = "the search found the same groups at every wave."
    else:
        text = f"the groups are shared by every wave, since {waves.wave} is not in the formula."
    if math.isnan(p):
        return text
    if p >= alpha:
        return f"{text} Within them, there is no evidence that the risk changes ({_p(p)})."
    advice = "" if timed else f" Put {waves.wave} in the formula to find where."
    return f"{text} Within them, the risk still differs between waves ({_p(p)}).{advice}"


def _dropout(attendance: Attendance, alpha: float) -> str:
    fit, panel = attendance.fit, attendance.panel
    people, tree = panel.persons.people.sum(), fit.tree
    text = (
        f"{count(attendance.dropouts)} of {count(people)} people "
        f"({percent(attendance.dropouts / people)}%) missed their last wave."
    )
    last = attendance.dropout_by(len(tree.nodes) - 1)
    if not last.count.sum():
        return text
    text += (
        f" The chance of never being seen again was {_by_level(fit, len(tree.nodes) - 1, last)}."
    )
    skipped = {*speaks_for(fit), *panel.waves.scheduled, *panel.waves.lags}
    others = {
        j: own
        for j, node in enumerate(tree.nodes)
        if node.kind == "value"
        and node.variable not in skipped
        and not math.isnan((own := attendance.dropout_by(j)).pvalue)
    }
    related = sorted(
        (j for j in others if others[j].pvalue < alpha), key=lambda j: others[j].pvalue
    )
    for j in related[:_MOST_PREDICTORS]:
        text += f" It was {_by_level(fit, j, others[j])}."
    if more := [tree.names[j] for j in related[_MOST_PREDICTORS:]]:
        text += f" It also differed by {', '.join(more)}."
    if quiet := [tree.names[j] for j in others if j not in related]:
        text += f" There is no evidence that it differed by {', '.join(quiet)}."
    return text


def _by_level(fit: Fit, node: int, found: ObservedExpected) -> str:
    levels = [int(level) for level in np.flatnonzero(found.n)]
    if len(levels) > _MOST_LEVELS:
        levels = [min(levels, key=found.risk.__getitem__), max(levels, key=found.risk.__getitem__)]
    word = "with" if node < len(fit.nodes) - 1 else "after"
    text = series(
        [f"{percent(found.risk[e])}% {word} {describe.step(fit.tree, node, e)}" for e in levels]
    )
    return text if math.isnan(found.pvalue) else f"{text} ({_p(found.pvalue)})"


def _returners(fit: Fit, back: ObservedExpected, alpha: float) -> str:
    text = (
        f"after a missed wave, {percent(back.risk[1])}% ({out_of(back.count[1], back.n[1])}) had "
        f"{describe.event(fit)}, against {percent(back.expected[1])}% of those who had not missed "
        "it and had been alike before it"
    )
    if math.isnan(back.pvalue):
        return f"{text}. That is too few to test."
    if back.pvalue >= alpha:
        return f"{text} ({_p(back.pvalue)}). That neither rejects MAR nor proves it."
    return f"{text} ({_p(back.pvalue)}). That casts doubt on MAR: see res.tipping_point()."


def _p(p: float) -> str:
    return f"p = {pvalue(p)}".replace("= <", "< ")
