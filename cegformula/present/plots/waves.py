"""Each wave's risk, over the flows of people between the outcome's levels and into dropout."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cegformula.core import describe
from cegformula.core.arrays import lookup, tabulate
from cegformula.core.phrasing import count
from cegformula.estimates.trajectory import GAPS, Trajectory, states
from cegformula.present.plots import chart, text
from cegformula.present.plots.canvas import literal
from cegformula.present.plots.style import BLUE, FONT, GREY, INK, ORANGE, RED, SMALL, WHITE
from cegformula.present.waves import mar_note

_ARMS = (("#332288", "o"), ("#009E73", "s"), ("#882255", "^"), (INK, "D"), (BLUE, "v"), (RED, "P"))
_LEVELS = ("#9CCFF0", BLUE, "#F5E86B", "#009E73", "#332288", "#882255")
_GAPS = ("#EFEFEF", "#C4C4C4", "#6E6E6E", INK)
_DARK = (BLUE, "#009E73", "#332288", "#882255", *_GAPS[2:])
# In points.
_WIDTH, _AXIS, _RISKS, _FLOWS, _HEADING, _BELOW = 450.0, 40.0, 150.0, 125.0, 20.0, 30.0
_BAR, _BETWEEN = 0.3, 0.03  # a bar's width in waves, and the share of the height between two bars
_MOST_NUMBERED, _MOST_TICKS = 10, 14


@dataclass(frozen=True, eq=False)
class _Flows:
    """Some people: `states` has a row for each history, and a column for each wave shown."""

    title: str
    states: np.ndarray
    people: np.ndarray


def plot(own: Trajectory, ax: Axes | None, alpha: float) -> Axes:
    every = np.unique(own.keys[:, :-1], axis=0) if own.by else own.keys[:1, :0]
    arm = lookup(every, own.keys[:, :-1])
    shown = np.sort(np.argsort(-np.bincount(arm, own.recorded.n), kind="stable")[: len(_ARMS)])
    waves = np.unique(own.keys[:, -1])
    flows, colours = _flows(own, every[shown], waves), _colours(own)
    note = (
        f"Bars on the risks are {100 * (1 - alpha):g}% confidence intervals. {mar_note(own.waves)} "
        "The bands carry people from one wave to the next."
    )
    note = text.wrap(note + chart.left_out(len(shown), len(every), "groups"), 0.95 * _WIDTH, SMALL)
    used = np.unique([state for each in flows for state in np.unique(each.states)])
    key = (len(used) + 2) // 3 * 1.6 * FONT
    lower = len(flows) * (_FLOWS + _HEADING)
    top, bottom = lower + _BELOW + _RISKS, -(_BELOW + key + text.height(note, SMALL) + FONT)
    ax = chart.axes(ax, _WIDTH + _AXIS, top - bottom)
    ax.set_axis_off()
    left, right = -0.5, len(waves) - 0.5
    ax.set(xlim=(left - (right - left) * _AXIS / _WIDTH, right), ylim=(bottom, top))

    risks = ax.inset_axes((left, top - _RISKS, right - left, _RISKS), transform=ax.transData)
    _draw_risks(risks, own, [np.flatnonzero(arm == each) for each in shown], waves, alpha)
    for i, each in enumerate(flows):
        floor = lower - (i + 1) * (_FLOWS + _HEADING)
        ax.text(-_BAR / 2, floor + _FLOWS + 4, each.title, **literal(FONT, True))
        _draw_flows(ax, each, colours, floor)
    ticks = np.arange(0, len(waves), -(-len(waves) // _MOST_TICKS))
    labels = [str(own.waves.labels[wave]) for wave in waves[ticks]]
    risks.set_xticks(ticks, labels, **literal())
    risks.set_xlabel(own.waves.wave, labelpad=1, **literal())
    for tick, label in zip(ticks.tolist(), labels, strict=True):
        ax.text(tick, -4, label, ha="center", va="top", **literal())
    ax.text((left + right) / 2, -16, own.waves.wave, ha="center", va="top", **literal())
    tree = own.fit.tree
    names = [describe.step(tree, len(tree.nodes) - 1, e) for e in range(len(colours) - len(GAPS))]
    handles = [Patch(color=colours[state], label=[*names, *GAPS][state]) for state in used]
    place = {"bbox_to_anchor": ((left + right) / 2, -_BELOW + 4), "bbox_transform": ax.transData}
    _legend(
        ax, handles, loc="upper center", ncols=min(len(used), 4 if len(used) == 4 else 3), **place
    )
    ax.text(left, bottom, note, va="bottom", in_layout=False, **literal(SMALL, colour=GREY))
    return ax


def _flows(own: Trajectory, arms: np.ndarray, waves: np.ndarray) -> list[_Flows]:
    """Of each arm, or of everyone if people can change their arm."""
    cells, panel, found = own.fit.recorded, own.panel, states(own.fit)[:, waves]
    people, nodes = panel.persons.people, [own.fit.tree.nodes[j] for j in own.by]
    if not nodes or any(node.variable not in own.waves.baseline for node in nodes):
        return [_Flows(f"Everyone (n = {count(people.sum())})", found, people)]
    arm = lookup(arms, cells.codes[cells.records.cell[panel.grid().max(axis=1)]][:, list(own.by)])
    return [
        _Flows(
            f"{own.words(codes)} (n = {count(people @ (arm == i))})",
            found[arm == i],
            people[arm == i],
        )
        for i, codes in enumerate(arms)
    ]


def _colours(own: Trajectory) -> list[str]:
    others, levels = cycle(_LEVELS), range(len(own.fit.tree.nodes[-1].labels))
    return [*(ORANGE if level == own.fit.event else next(others) for level in levels), *_GAPS]


def _draw_risks(
    ax: Axes, own: Trajectory, arms: list[np.ndarray], waves: np.ndarray, alpha: float
) -> None:
    frame, handles = own.frame(alpha), []
    for i, (rows, (colour, marker)) in enumerate(zip(arms, _ARMS, strict=False)):
        at = np.searchsorted(waves, own.keys[rows, -1]) + (i - (len(arms) - 1) / 2) * 0.4 / len(
            arms
        )
        recorded, mean, lower, upper = 100 * frame.iloc[rows, -4:].to_numpy().T
        ax.vlines(at, lower, upper, color=colour, linewidth=0.8)
        style: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "markersize": 3.5,
            "clip_on": False,
        }
        handles += ax.plot(
            at, mean, linewidth=1.2, label=own.words(own.keys[rows[0], :-1]), **style
        )
        ax.plot(at, recorded, ":", linewidth=0.9, markerfacecolor=WHITE, zorder=1.9, **style)
    kinds = [
        Line2D([], [], color=GREY, ls=line, marker="o", markersize=3.5, mfc=fill, label=label)
        for line, fill, label in (("-", GREY, "under MAR"), (":", WHITE, "as recorded"))
    ]
    _legend(ax, [*(handles if own.by else []), *kinds], loc="best")
    ax.set_ylabel(text.wrap(f"Risk of {describe.event(own.fit)} (%)", _RISKS, FONT), **literal())
    ax.set(xlim=(-0.5, len(waves) - 0.5), ylim=(0, min(ax.get_ylim()[1], 100)))
    ax.tick_params(labelsize=FONT, colors=INK, width=0.6, length=2.5)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set(color=GREY, linewidth=0.6)
    ax.grid(axis="y", color="#E2E2E2", linewidth=0.5)
    ax.set_axisbelow(True)


def _draw_flows(ax: Axes, flows: _Flows, colours: list[str], floor: float) -> None:
    """States are stacked from the top: the event, the other levels, and then the gaps."""
    order = sorted(np.unique(flows.states).tolist(), key=lambda state: colours[state] != ORANGE)
    place = np.zeros(len(colours), dtype=np.intp)
    place[order] = np.arange(len(order))
    states, k = place[flows.states].T, len(order)
    between = min(_BETWEEN, 0.3 / k) * _FLOWS
    scale = (_FLOWS - between * (k - 1)) / flows.people.sum()
    people = np.array([np.bincount(state, flows.people, k) for state in states])
    tops = floor + _FLOWS - (people.cumsum(axis=1) - people) * scale - between * np.arange(k)
    for wave, i in zip(*np.nonzero(people), strict=True):
        height, colour = people[wave, i] * scale, colours[order[i]]
        ax.bar(wave, -height, _BAR, tops[wave, i], color=colour, linewidth=0)
        fits = height >= SMALL - 1
        if len(states) <= _MOST_NUMBERED and (fits or wave and not i):
            ink = literal(SMALL - 1, colour=WHITE if fits and colour in _DARK else INK)
            middle = tops[wave, i] - height / 2 if fits else tops[wave, i] + SMALL / 2
            ax.text(wave, middle, count(people[wave, i]), ha="center", va="center_baseline", **ink)
    along = np.linspace(0, 1, 24)
    bend = along**2 * (3 - 2 * along)
    for wave, (before, after) in enumerate(pairwise(states)):
        moved = tabulate(flows.people, before, after, shape=(k, k)) * scale
        starts = tops[wave][:, None] - moved.cumsum(axis=1) + moved
        ends = tops[wave + 1] - moved.cumsum(axis=0) + moved
        for i, j in zip(*np.nonzero(moved), strict=True):
            upper = starts[i, j] + bend * (ends[i, j] - starts[i, j])
            x = wave + _BAR / 2 + along * (1 - _BAR)
            ax.fill_between(
                x, upper - moved[i, j], upper, color=colours[order[i]], alpha=0.45, lw=0
            )


def _legend(ax: Axes, handles: list, **place: Any) -> None:
    legend = ax.legend(
        handles, [each.get_label() for each in handles], frameon=False, fontsize=FONT, **place
    )
    for label in legend.get_texts():
        label.set(**literal())
