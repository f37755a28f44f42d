"""A forest plot of the table of effects."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from cegformula.core import describe, phrasing
from cegformula.core.staging import Fit
from cegformula.estimates.effects import EffectRow
from cegformula.estimates.exposure import SCALES
from cegformula.incomplete.imputations import true_values
from cegformula.present.plots import chart
from cegformula.present.plots.style import BLUE, GREY, INK, WHITE

# A ratio's axis ends here, so that one sparse level doesn't squeeze the others.
_WIDEST_RATIO = 100.0


def plot(fit: Fit, effects: Sequence[EffectRow], scale: str, alpha: float, ax: Axes | None) -> Axes:
    """Each predictor as a heading, above its levels: as many as fit on a page."""
    if not effects:
        return chart.message(ax, "The formula has no predictor.")
    is_ratio = scale != "difference"
    unit = 1 if is_ratio else 100
    rows, points = [], []
    for node, levels in groupby(effects, lambda effect: effect.node):
        j = fit.tree.index(node)
        rows.append(chart.Row(node, ("", ""), heading=True))
        points.append([np.nan] * 4)
        for effect in levels:
            figures = unit * np.array([effect.mean, effect.ci_lower, effect.ci_upper, effect.crude])
            words = "reference" if effect.is_reference else _words(figures[:3], is_ratio)
            level = describe.level_words(fit.tree, j, fit.tree.nodes[j].code(effect.level))
            rows.append(chart.Row(level, (phrasing.out_of(effect.count, effect.n), words)))
            points.append([*figures[:3], np.nan if effect.is_reference else figures[3]])
    shown = chart.fitting(rows)
    note = f"{100 * (1 - alpha):g}% intervals. Each predictor is adjusted for those above it"
    note += ", and for the rest of its + group." if _has_group(fit) else "."
    if true_values(fit).lacking.any():
        note += " Gaps are imputed under MAR, except in the counts and the crude figures."
    if shown < len(rows):
        note += " The page is full: effects() has the rest."
    xlabel = f"{SCALES[scale]} of {describe.event(fit)}"
    if not is_ratio:
        xlabel += " (percentage points)"
    ax, y = chart.row_axes(ax, rows[:shown], ("events/n", "adjusted (interval)"), xlabel, note)
    _draw(ax, y, np.array(points[:shown]), is_ratio)
    return ax


def _has_group(fit: Fit) -> bool:
    groups = [node.group for node in fit.tree.nodes if node.kind == "value"]
    return len(set(groups)) < len(groups)


def _words(figures: np.ndarray, is_ratio: bool) -> str:
    if np.isnan(figures[0]):
        return "no estimate"
    mean, lower, upper = (
        f"{value:,.{0 if value >= 100 else 2 if is_ratio else 1}f}".replace("inf", "∞")
        for value in figures
    )
    return f"{mean} ({lower} to {upper})".replace("-", "\N{MINUS SIGN}")


def _draw(ax: Axes, y: np.ndarray, points: np.ndarray, is_ratio: bool) -> None:
    if is_ratio:
        ax.set_xscale("log")
        points = np.clip(points, 1e-9, 1e9)
    mean, lower, upper, crude = points.T
    ax.axvline(float(is_ratio), color=GREY, linewidth=0.6)
    ax.hlines(y, lower, upper, color=BLUE, linewidth=1.1)
    ax.plot(crude, y, "o", color=INK, mfc=WHITE, mew=0.6, markersize=3.5, label="Crude")
    ax.plot(mean, y, "s", color=BLUE, markersize=4, label="Adjusted")
    if is_ratio:
        drawn = np.append(points[(points > 1e-9) & (points < 1e9)], [0.6, 1.8])
        low, high = np.clip(
            [drawn.min() / 1.2, drawn.max() * 1.2], 1 / _WIDEST_RATIO, _WIDEST_RATIO
        )
        steps = (1, 2, 5) if high / low < 150 else (1,)
        ticks = [
            tick for tick in LogLocator(subs=steps).tick_values(low, high) if low <= tick <= high
        ]
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlim(low, high)
    chart.legend(ax)
