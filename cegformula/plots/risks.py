"""A forest plot of the outcome's situations, by stage."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from cegformula import describe, tables
from cegformula.errors import check_alpha
from cegformula.plots import chart
from cegformula.plots.diagram import estimate_words
from cegformula.plots.style import BLUE, INK, ORANGE
from cegformula.posterior import Posterior

_MOST_SITUATIONS = 60


def plot(posterior: Posterior, ax: Axes | None = None, alpha: float = 0.05) -> Axes:
    """Stages by descending risk, each above its situations, as many as fit on a page."""
    check_alpha(alpha)
    fit = posterior.fit
    outcome = fit.tree.require_outcome("plot_risks()")
    staged, estimates = fit.nodes[outcome], posterior.node(outcome)
    table = staged.situations
    shown, labels = _largest(posterior, outcome)
    interval = np.quantile(estimates.draws[:, shown, fit.event], [alpha / 2, 1 - alpha / 2], axis=0)
    own = np.column_stack([estimates.mean[shown, fit.event], *interval])
    stage_figures = (estimates.stage_mean, *estimates.stage_interval(alpha))
    pooled = np.column_stack([figure[:, fit.event] for figure in stage_figures])
    if not posterior.averaged:
        own = pooled[staged.stage[shown]]  # exact, where the draws' quantiles are only near
    rows, points = [], []
    for stage in sorted(set(staged.stage[shown]), key=lambda stage: -pooled[stage, 0]):
        title = f"Stage {stage} (n = {tables.count(staged.stage_counts[stage].sum())})"
        rows.append(chart.Row(title, tables.percent_interval(*pooled[stage]), heading=True))
        points.append([*pooled[stage], np.nan])
        for i in sorted(np.flatnonzero(staged.stage[shown] == stage), key=lambda i: -own[i, 0]):
            rows.append(chart.Row(labels[i], tables.percent_interval(*own[i])))
            points.append([*own[i], table.counts[shown[i], fit.event] / table.n[shown[i]]])
    note = f"Lines are {estimate_words(alpha, posterior.averaged)}."
    if len(shown) < len(table):
        note += f" The largest {len(shown)} of {len(table):,} situations are shown."
    xlabel = f"Probability of {describe.event(fit)} (%)"
    ax, y = chart.row_axes(ax, rows, "% (interval)", xlabel, note)
    _draw(ax, y, 100 * np.array(points), np.array([row.heading for row in rows]))
    return ax


def _largest(posterior: Posterior, outcome: int) -> tuple[np.ndarray, list[str]]:
    """The situations that fit on a page, and their labels."""
    table = posterior.fit.nodes[outcome].situations
    largest = np.argsort(-table.n, kind="stable")[:_MOST_SITUATIONS]
    paths = describe.paths(posterior.fit.tree, table.parents, table.codes[largest])
    labels = [
        f"{path} ({tables.count(n)})" for path, n in zip(paths, table.n[largest], strict=True)
    ]
    room = chart.fitting(chart.Row(label, "") for label in labels)
    return largest[:room], labels[:room]


def _draw(ax: Axes, y: np.ndarray, points: np.ndarray, is_stage: np.ndarray) -> None:
    mean, lower, upper, observed = points.T
    for chosen, colour, marker, name in (
        (is_stage, INK, "D", "Stage"),
        (~is_stage, BLUE, "o", "Situation (n)"),
    ):
        ax.hlines(y[chosen], lower[chosen], upper[chosen], color=colour, linewidth=1.1)
        ax.plot(mean[chosen], y[chosen], marker, color=colour, markersize=4, label=name)
    ax.plot(observed, y, "x", color=ORANGE, markersize=4.5, markeredgewidth=1.1, label="Observed")
    chart.percent_axis(ax)
    chart.legend(ax)
