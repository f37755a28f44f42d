"""A forest plot of the outcome's stages, each above its situations or its splits' leaves."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from cegformula.core import describe, phrasing
from cegformula.estimates.groups import Figures, Groups
from cegformula.graph import positions as graph
from cegformula.graph.decisions import leaf_risks
from cegformula.graph.ordinal import ranking
from cegformula.present.plots import chart
from cegformula.present.plots.style import BLUE, INK

_MOST_STAGES = 30


def plot(groups: Groups, ax: Axes | None = None, alpha: float = 0.05) -> Axes:
    """Stages by descending risk, each above its situations, as many as fit on a page."""
    fit = groups.fit
    staged = fit.nodes[fit.tree.require_outcome("plot_risks()")]
    pooled = groups.outcome_stages(alpha)
    stages = np.argsort(-pooled.n, kind="stable")[:_MOST_STAGES]
    parts, stage_of, words = _parts(groups, alpha)
    ranked = np.argsort(-parts.n, kind="stable")
    largest = ranked[np.isin(stage_of[ranked], stages)][: chart.MOST_ROWS]
    labels = words(largest)
    shown = largest[: chart.fitting(map(chart.Row, labels))]
    own, part = parts[shown], "Situation" if staged.splits is None else "Rule"
    rows, points = [], []

    def add(label: str, risk: Figures, is_stage: bool) -> None:
        figures = phrasing.out_of(risk.count, risk.n), phrasing.percent_interval(*risk.interval)
        rows.append(chart.Row(label, figures, is_stage))
        points.append(risk.interval)

    first_number = 0 if staged.splits else graph.build(fit).n_positions - staged.n_stages + 1
    for number, stage in enumerate(ranking(pooled), first_number):
        if stage in stages:
            name = f"Group {stage}" if staged.splits else f"w{number} (stage {stage})"
            add(name, pooled[stage], True)
        for i in ranking(own):
            if stage_of[shown[i]] == stage:
                add(labels[i], own[i], False)
    note = f"Diamonds have {groups.intervals(alpha)}. Each {part.lower()} has its own rows' risk."
    note = f"{note} {describe.counts_caveat(fit)}".strip()
    note += chart.left_out(len(stages), staged.n_stages, "stages")
    note += chart.left_out(len(shown), len(stage_of), f"{part.lower()}s")
    xlabel = f"Probability of {describe.event(fit)} (%)"
    ax, y = chart.row_axes(ax, rows, ("events/n", "% (interval)"), xlabel, note)
    _draw(ax, y, 100 * np.array(points), np.array([row.heading for row in rows]), part)
    return ax


def _parts(
    groups: Groups, alpha: float
) -> tuple[Figures, np.ndarray, Callable[[np.ndarray], list[str]]]:
    """The risk and the stage of each part of a stage, and a way to put some into words."""
    tree, staged = groups.fit.tree, groups.fit.nodes[-1]
    table = staged.situations
    if staged.splits is None:
        own = groups.risks(table, np.arange(len(table)), alpha)
        return (
            own,
            staged.stage,
            lambda some: describe.paths(tree, table.parents, table.codes[some]),
        )
    leaves, words = staged.splits.leaves, describe.RuleWords(tree, table)
    stage = np.array([leaf.stage for leaf in leaves])
    return leaf_risks(groups, alpha), stage, lambda some: [words.rule(leaves[i].box) for i in some]


def _draw(ax: Axes, y: np.ndarray, points: np.ndarray, is_stage: np.ndarray, part: str) -> None:
    mean, lower, upper = points.T
    for chosen, colour, marker, name in (
        (is_stage, INK, "D", "Stage" if part == "Situation" else "Group"),
        (~is_stage, BLUE, "o", part),
    ):
        ax.hlines(y[chosen], lower[chosen], upper[chosen], color=colour, linewidth=1.1)
        ax.plot(mean[chosen], y[chosen], marker, color=colour, markersize=4, label=name)
    chart.percent_axis(ax)
    chart.legend(ax)
