"""The patterns of missing values: which variables are missing together, and how often."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Rectangle

from cegformula.core import phrasing
from cegformula.core.arrays import distinct
from cegformula.core.counts import Cells
from cegformula.core.tree import Tree
from cegformula.incomplete.gaps import find_gaps
from cegformula.present.plots import chart, text
from cegformula.present.plots.canvas import literal
from cegformula.present.plots.style import FONT, GREY, WHITE

_MOST_PATTERNS = 25
_NARROWEST = 110.0
_MOST_LEVEL_NAMES = 6
_LEVEL_ROOM, _UPRIGHT_ROOM = 70.0, 150.0
_STATES = (("Recorded", "#CFE5F5"), ("Missing", "#882255"), ("Not asked", WHITE))


def plot(tree: Tree, cells: Cells, ax: Axes | None = None) -> Axes:
    """A row for each pattern, commonest first, and a column for each incomplete variable."""
    gaps = [gap for gap in find_gaps(tree, cells.codes) if gap.missing.any()]
    if not gaps:
        return chart.message(ax, "No value is missing in the rows of this model.")
    states = np.column_stack([np.select([g.recorded, g.missing], [0, 1], 2) for g in gaps])
    example, pattern = distinct(states)
    n, share = np.bincount(pattern, cells.people), np.bincount(pattern, cells.weights) / cells.total
    commonest = np.argsort(-n, kind="stable")[:_MOST_PATTERNS]
    grid = states[example[commonest]]
    rows = [
        chart.Row(
            f"{lacking or 'none'} missing",
            (phrasing.count(n[i]), phrasing.percent(share[i])),
        )
        for lacking, i in zip((grid == 1).sum(axis=1), commonest, strict=True)
    ]
    note = "In brackets: the rows that lack each."
    if len(commonest) < len(n):
        shown = phrasing.percent(n[commonest].sum() / n.sum())
        note += f" The commonest {len(rows)} of {len(n):,} patterns are shown: {shown}% of rows."
    names = [f"{g.variable} ({phrasing.count(cells.people[g.missing].sum())})" for g in gaps]
    names, upright, column_width, names_height = _column_names(names)
    panel = max(_NARROWEST, column_width * len(gaps))
    ax, y = chart.row_axes(ax, rows, ("Rows", "%"), "", note, panel, names_height)
    _draw_grid(ax, grid, y, rows[0].height)
    ax.set_xticks(range(len(gaps)), names, rotation=90 * upright, **literal())
    return ax


def _column_names(names: Sequence[str]) -> tuple[list[str], bool, float, float]:
    """Wrapped names, whether they stand upright, and the width and height that one needs."""
    upright = len(names) > _MOST_LEVEL_NAMES
    wrapped = [text.wrap(name, _UPRIGHT_ROOM if upright else _LEVEL_ROOM, FONT) for name in names]
    along = max(text.width(name, FONT) for name in wrapped)
    across = max(text.height(name, FONT) for name in wrapped)
    return (wrapped, True, across + 3, along) if upright else (wrapped, False, along + 6, across)


def _draw_grid(ax: Axes, grid: np.ndarray, y: np.ndarray, height: float) -> None:
    tiles = [
        Rectangle((column - 0.46, y[row] - 0.42 * height), 0.92, 0.84 * height)
        for row, column in np.ndindex(grid.shape)
    ]
    fills = [_STATES[state][1] for state in grid.ravel()]
    ax.add_collection(PatchCollection(tiles, facecolors=fills, edgecolors=GREY, linewidths=0.4))
    ax.set_xlim(-0.5, grid.shape[1] - 0.5)
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(length=0)
    key = [
        Patch(label=_STATES[state][0], facecolor=_STATES[state][1], edgecolor=GREY, linewidth=0.4)
        for state in np.unique(grid)
    ]
    chart.legend(ax, key)
