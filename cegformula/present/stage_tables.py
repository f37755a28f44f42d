"""The summary's tables of groups: the outcome's stages, the other stages, and the positions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cegformula.core import describe
from cegformula.core.arrays import distinct
from cegformula.core.phrasing import count, out_of, percent, risk
from cegformula.core.staging import Fit
from cegformula.estimates.groups import Figures, Groups
from cegformula.estimates.sensitivity import overall_risks
from cegformula.graph.ordinal import Position, ranking
from cegformula.present.tables import Table, Text

Row = tuple[str, tuple[str, ...]]  # a heading, and the cells under it

# The outcome's table stops at this many rules, to leave the page room for the missing values.
_MOST_RULES = 30
# A free staging of more situations than this is too scattered to spell out.
_SPELT_OUT, _CLAUSES = 12, 3
_NAMED_VARIABLES = 12
_HEADINGS = {"own": "Risk %", "averaged": "Averaged %", "conditional": "Conditional %"}


def risk_groups(views: Sequence[Groups], alpha: float) -> Table:
    """The outcome's stages, from the highest risk to the lowest, and then all the rows."""
    groups, fit = views[0], views[0].fit
    figures = [view.outcome_stages(alpha) for view in views]
    words = stage_words(fit, len(fit.nodes) - 1)
    shown = _most_telling(figures[0], [own.count("; or ") + 1 for own in words])
    rows = [(str(s), words[s], *_cells([own[s] for own in figures])) for s in shown]
    notes = ['In a rule, a comma means "and".'] if any(", " in words[s] for s in shown) else []
    blanks = [""] * (len(views) - 1)
    if groups.basis == "own" and (overall := overall_risks(fit)):
        recorded, everyone = (_cells([Figures.of(own, alpha)[0]]) for own in overall)
        rows.append(("", "all rows that record the outcome", *recorded, *blanks))
        rows.append(("", f"all {count(overall[1].n[0])} rows, under MAR", "", everyone[1], *blanks))
        if len(words) == 1:
            # The only group is one of those two.
            only, same = rows.pop(0), int(fit.cells is not fit.recorded)
            rows[same] = (only[0], *rows[same][1:3], *only[3:])
    elif len(words) > 1:
        rows.append(("", describe.everyone(fit), *_cells([groups.overall(alpha)]), *blanks))
    notes.append(f"In brackets are {groups.intervals(alpha)}.")
    if len(views) > 1:
        notes.append("Conditional % takes the groups as known in advance, and so is too sure.")
    notes.append(describe.counts_caveat(fit))
    if len(shown) < len(words):
        notes.append(f"The {len(words) - len(shown):,} smallest of the rest are in res.stages.")
    columns = ("Group", "Rule", "Events/n", *(_HEADINGS[view.basis] for view in views))
    title = f"Groups by their risk of {describe.event(fit)}"
    return Table(
        title, columns, rows, "llrrr"[: len(columns)], " ".join(filter(None, notes)), has_rules=True
    )


def outcome_levels(groups: Groups) -> Table:
    """For an outcome of more than two levels, how each group divides among them."""
    fit, own = groups.fit, groups.stages(len(groups.fit.nodes) - 1, 0.05)
    node, horizon = fit.tree.nodes[-1], describe.by_horizon(fit)
    # Under censoring the first edge also holds those who were lost, so its count says nothing.
    edges = range(1 if horizon else 0, len(node.labels))
    rows = [
        (str(s), *(f"{count(own.count[s, e])} ({percent(own.mean[s, e])}%)" for e in edges))
        for s in ranking(own[:, fit.event])
    ]
    title = f"Each level of {node.name}{horizon}: count (risk). res.stages has the intervals"
    return Table(title, ("Group", *map(node.words, edges)), rows, "l" + "r" * len(edges))


def unused_predictors(fit: Fit) -> list[Text]:
    """Which predictors the outcome's groups take no notice of, if any."""
    names = idle_variables(fit)
    if not names:
        return []
    caveat = "They may still affect the risk: see res.contrast()."
    return [Text(f"{some_names(names)}. {caveat}", "Made no difference to the groups")]


def idle_variables(fit: Fit) -> list[str]:
    """The predictors that can all be left out without mixing two of the outcome's stages."""
    tree, staged = fit.tree, fit.nodes[-1]
    table = staged.situations
    used = list(table.parents if staged.splits is None else staged.splits.nodes)
    if staged.splits is None:
        for variable in dict.fromkeys(tree.nodes[j].variable for j in table.parents):
            rest = [j for j in used if tree.nodes[j].variable != variable]
            example, group = distinct(table.codes[:, [table.parents.index(j) for j in rest]])
            if (staged.stage == staged.stage[example][group]).all():
                used = rest
    needed = {tree.nodes[j].variable for j in (*used, -1)}
    return list(
        dict.fromkeys(n.variable for n in tree.nodes if n.term and n.variable not in needed)
    )


def other_steps(views: Sequence[Groups], rows: Sequence[Row], note: str) -> Table:
    """The `stage_rows` of some nodes as one table."""
    columns = ("", "Count/n", *(_HEADINGS[view.basis].removeprefix("Risk ") for view in views))
    return Table(
        "Stages: groups with the same chance of each step",
        columns,
        [cells for _, cells in rows],
        "lrrr"[: len(columns)],
        note,
        [heading for heading, _ in rows],
        has_rules=True,
    )


def positions(groups: Groups, ranked: Sequence[Position]) -> Table:
    fit, event = groups.fit, describe.event(groups.fit)
    rows = []
    for i, p in enumerate(ranked):
        node = fit.tree.names[p.node] if i == 0 or ranked[i - 1].node != p.node else ""
        words, figures = p.description, [count(p.n)]
        if event:
            figures = [out_of(p.count, p.n), risk(p.risk, p.lower, p.upper).replace("%", "")]
            words = f"group {p.stage}" if p.node == fit.tree.outcome else words
        rows.append((p.name, node, words, *figures))
    columns = ("", "Next step", "", *(("Events/n", _HEADINGS[groups.basis]) if event else ("n",)))
    title = "Positions: the circles of res.plot(), each with one outlook from there on"
    return Table(title, columns, rows, "lllrr"[: len(columns)], has_rules=True)


def some_names(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMED_VARIABLES} more" if names[_NAMED_VARIABLES:] else ""
    return ", ".join(names[:_NAMED_VARIABLES]) + rest


def stage_words(fit: Fit, node: int) -> list[str]:
    is_small = len(fit.nodes[node].situations) <= _SPELT_OUT
    return describe.stages(fit, node, _SPELT_OUT if is_small else _CLAUSES)


def _most_telling(figures: Figures, rules: Sequence[int]) -> list[int]:
    """By descending risk: the two extreme stages, and the largest others while they fit."""
    ranked = ranking(figures).tolist()
    shown, room = {ranked[0], ranked[-1]}, _MOST_RULES
    room -= sum(rules[s] for s in shown)
    for s in np.argsort(-figures.n, kind="stable").tolist():
        room -= 0 if s in shown else rules[s]
        if room >= 0:
            shown.add(s)
    return [s for s in ranked if s in shown]


def _cells(figures: Sequence[Figures]) -> tuple[str, ...]:
    """One group's events and n, and each view's estimate."""
    events = out_of(figures[0].count, figures[0].n)
    return events, *(risk(*own.interval).replace("%", "") for own in figures)


def stage_rows(views: Sequence[Groups], node: int, alpha: float) -> list[Row]:
    """A row for each stage of a node, or for each of its edges where there are more than two."""
    fit = views[0].fit
    own, words = fit.tree.nodes[node], stage_words(fit, node)
    figures = [view.stages(node, alpha) for view in views]
    lead = len(own.labels) - 1
    ranked = ranking(figures[0][:, lead])
    if len(own.labels) <= 2:
        step = describe.step(fit.tree, node, lead)
        return [(step, (words[s], *_cells([f[s, lead] for f in figures]))) for s in ranked]
    return [
        (f"{own.name}, in {words[s]}", (own.words(e), *_cells([f[s, e] for f in figures])))
        for s in ranked
        for e in np.flatnonzero(fit.nodes[node].stage_prior[s]).tolist()
    ]
