"""The staged tree: every reached path, with the last node's counts as a table beside it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes

from cegformula.core import describe, phrasing
from cegformula.core.arrays import distinct
from cegformula.core.staging import Fit
from cegformula.errors import LimitError
from cegformula.estimates.groups import Groups
from cegformula.present.plots import canvas, text
from cegformula.present.plots.scene import MARGIN, Circle, Curve, Scene, through
from cegformula.present.plots.style import FONT, GREY, INK, RULE, SMALL, TITLE, stage_fills

MOST_PATHS = 300
_RADIUS = 6.5
_BEND = 26.0
_LABEL_ROOM = 120.0
_CELL_ROOM = 75.0
_GUTTER = 10.0
_ALPHA = 0.05


@dataclass(eq=False)
class _Branch:
    """An edge of node `step`, and the situation of `node` that it leads to.

    `stage` is -1 where the path ends without meeting the last node.
    """

    step: int
    label: str
    dashed: bool
    node: int
    stage: int
    counts: np.ndarray
    children: list[_Branch] = field(default_factory=list)
    y: float = 0.0

    def walk(self) -> list[_Branch]:
        return [self, *(branch for child in self.children for branch in child.walk())]


def plot(groups: Groups, ax: Axes | None = None) -> Axes:
    return canvas.draw(layout(groups), ax)


def layout(groups: Groups) -> Scene:
    fit = groups.fit
    paths = len(distinct(fit.cells.codes[:, :-1])[0])
    if paths > MOST_PATHS:
        raise LimitError(
            f"The tree has {paths:,} paths to its last node, and at most {MOST_PATHS} can be "
            "drawn. Use res.plot() or res.plot_risks(), or fit fewer variables."
        )
    root = _grow(fit, np.arange(len(fit.cells.weights)), -1, "", False)
    branches = root.walk()
    titles = [text.wrap(name, _LABEL_ROOM, TITLE, bold=True) for name in fit.tree.names]
    header, cells = _table(groups, branches)
    header_height = max(text.height(heading, FONT) for heading in header)
    rule = MARGIN + max(text.height(title, TITLE) for title in titles) + header_height + 2
    bottom = _place(root, rule + 2)
    scene = Scene()
    xs = _columns(branches, titles)
    for x, title in zip(xs, titles, strict=True):
        top = rule - 2 - header_height * (x == xs[-1]) - text.height(title, TITLE)
        scene.write(x + _BEND if x < xs[-1] else x + _RADIUS + _GUTTER, top, title, TITLE, True)
    _draw_branches(scene, branches, xs)
    right = xs[-1] + _RADIUS
    for i, heading in enumerate(header):
        widest = max(text.width(cell, FONT) for cell in [heading, *(c[i] for c in cells.values())])
        right += _GUTTER + widest
        top = rule - 2 - text.height(heading, FONT)
        scene.write(right, top, heading, colour=GREY, align="right")
        for branch, row in cells.items():
            scene.write(right, branch.y - 0.68 * FONT, row[i], align="right")
    right = max(right, xs[-1] + _RADIUS + _GUTTER + text.width(titles[-1], TITLE, bold=True))
    scene.curves.append(Curve(through((MARGIN, rule), (right, rule)), RULE, 0.6))
    return scene.finish(right, bottom, _note(groups, branches))


def _grow(fit: Fit, cells: np.ndarray, step: int, label: str, dashed: bool) -> _Branch:
    """The subtree of the cells that share a path up to node `step`."""
    last = len(fit.nodes) - 1
    later = np.flatnonzero(fit.cells.codes[cells[0], step + 1 :] >= 0)
    if not len(later):
        return _Branch(step, label, dashed, last, -1, np.empty(0))
    j = step + 1 + int(later[0])
    node, staged, codes = fit.tree.nodes[j], fit.nodes[j], fit.cells.codes[cells, j]
    counts = np.bincount(codes, fit.cells.people[cells], len(node.labels))
    stage = int(staged.stage[staged.situations.of_cell[cells[0]]])
    branch = _Branch(step, label, dashed, j, stage, counts)
    for code in np.flatnonzero(counts).tolist() if j < last else []:
        words = text.wrap(f"{node.words(code)}: {phrasing.count(counts[code])}", _LABEL_ROOM, FONT)
        missing = node.is_missing(code)
        branch.children.append(_grow(fit, cells[codes == code], j, words, missing))
    return branch


def _place(branch: _Branch, top: float) -> float:
    """Give a subtree its rows from `top` on, and return where they end."""
    lowest_line = top + max(text.height(branch.label, FONT) + 5, _RADIUS + 2)
    if not branch.children:
        branch.y = lowest_line
        return branch.y + 1
    bottom = top
    for child in branch.children:
        bottom = _place(child, bottom)
    branch.y = max((branch.children[0].y + branch.children[-1].y) / 2, lowest_line)
    return max(bottom, branch.y + 1)


def _columns(branches: list[_Branch], titles: list[str]) -> list[float]:
    xs = [MARGIN + _RADIUS]
    for step, title in enumerate(titles[:-1]):
        labels = (text.width(b.label, FONT) for b in branches if b.step == step)
        xs.append(xs[-1] + _BEND + max([text.width(title, TITLE, True), *labels]) + _RADIUS + 3)
    return xs


def _draw_branches(scene: Scene, branches: list[_Branch], xs: list[float]) -> None:
    by_column = sorted(branches, key=lambda branch: branch.node)
    fills = stage_fills([(b.node, b.stage) if b.stage >= 0 else None for b in by_column])
    for branch, fill in zip(by_column, fills, strict=True):
        x = xs[branch.node]
        if branch.stage < 0:
            scene.circles.append(Circle(x, branch.y, 1.5, INK, ""))
        else:
            scene.add_circle(Circle(x, branch.y, _RADIUS, fill, str(branch.stage)), SMALL)
        for child in branch.children:
            stops = (x, branch.y), (x + _BEND - 1, child.y), (xs[child.node], child.y)
            scene.curves.append(Curve(through(*stops), dash="dashed" if child.dashed else "solid"))
            scene.write(x + _BEND, child.y - 2 - text.height(child.label, FONT), child.label)


def _table(groups: Groups, branches: list[_Branch]) -> tuple[list[str], dict[_Branch, list[str]]]:
    """The headings, and each last situation's counts and its stage's risk."""
    fit = groups.fit
    last = len(fit.nodes) - 1
    node = fit.tree.nodes[last]
    header = [text.wrap(node.words(code), _CELL_ROOM, FONT) for code in range(len(node.labels))]
    ends = [branch for branch in branches if branch.node == last and branch.stage >= 0]
    cells = {branch: [phrasing.count(n) for n in branch.counts] for branch in ends}
    if fit.event is not None:
        risks = groups.outcome_stages(_ALPHA)
        header += ["stage's events/n", "stage's risk, %"]
        for branch, row in cells.items():
            own = risks[branch.stage]
            row += [phrasing.out_of(own.count, own.n), phrasing.percent_interval(*own.interval)]
    return header, cells


def _note(groups: Groups, branches: list[_Branch]) -> str:
    note = "Circles are situations: within a column, one number is one stage. Edges show counts."
    note = f"{note} {describe.counts_caveat(groups.fit)}".strip()
    if any(branch.dashed for branch in branches):
        note += " Dashed edges are missing values."
    if groups.fit.event is not None:
        words = groups.intervals(_ALPHA)
        note += f" Risk is the probability of {describe.event(groups.fit)}, with {words}."
    return note
