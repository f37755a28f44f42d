"""The report under `min_count`, made only of parts that are known to be safe."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cegformula.core import describe
from cegformula.core.counts import Cells
from cegformula.core.tree import matches
from cegformula.estimates.exposure import CONDITIONAL, SCALES, Estimand
from cegformula.incomplete.gaps import find_gaps
from cegformula.present import released
from cegformula.present.disclosure import Disclosure
from cegformula.present.plots import chart
from cegformula.present.plots.style import BLUE
from cegformula.present.report import case_control, methods
from cegformula.present.report.contents import table_one, title
from cegformula.present.report.document import Block, Bullets, Document, Picture, Section
from cegformula.present.report.effect import (
    ALL_ROWS,
    ALPHA,
    COMPLETE_CASES,
    HEADINGS,
    ExposureEffects,
    written_ratio,
)
from cegformula.present.tables import Table, Text
from cegformula.stats.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cegformula.results import CEGResults

_STEPS = np.outer(10.0 ** np.arange(-3, 3), [1, 2, 5]).ravel()


def document(
    results: CEGResults, exposure: str | None, scale: str, disclosure: Disclosure
) -> Document:
    view = released.Released(results._groups, disclosure)
    fit = view.fit
    effects = ExposureEffects.of(fit, exposure, scale)
    groups: list[Block] = [*view.risk_groups()]
    if scale == CONDITIONAL:
        groups = [case_control.groups(fit, view.figures, view.words, disclosure)]
    elif groups and np.isfinite(view.figures.mean).any():
        groups.append(
            Picture.of("The risk of each group that is large enough.", lambda: _plot(view))
        )
    study = " ".join(view.study())
    return Document(
        title(fit, exposure, scale),
        f"{results.formula}. {disclosure.note(view.counted)} {released.LEFT_OUT}",
        [
            Section(
                "cohort",
                "Who was studied",
                [
                    methods.flow(fit, disclosure),
                    table_one(results, exposure, scale, disclosure.min_count),
                ],
            ),
            Section(
                "effect",
                f"The effect of {exposure}",
                [*_effects(effects, disclosure)] if effects else [],
            ),
            Section("groups", "Groups" if scale == CONDITIONAL else "Risk groups", groups),
            Section("missing", "Missing data", view.missing()),
            methods.section(results._groups, effects, scale, study, disclosure),
        ],
    )


def _effects(effects: ExposureEffects, disclosure: Disclosure) -> Iterator[Block]:
    scale = effects.asked.scale
    for arm, pair in effects.pairs.items():
        words, steps = " against ".join(pair.words), _steps(effects, arm, disclosure)
        if not steps:
            yield Text("too few people with or without the event to be shown.", words)
            continue
        shown = {
            name: _coarse(effects.analyses[name].estimate(arm, ALPHA), step)
            for name, step in steps.items()
        }
        rounded_to = " and ".join(dict.fromkeys(f"{step:g}" for step in steps.values()))
        if scale != "difference":
            rounded_to += "% on the log scale"
        yield Bullets([effects.sentence(arm, shown[ALL_ROWS])])
        yield Table(
            f"{SCALES[scale]} of {pair.description}",
            ("", HEADINGS[scale]),
            list(shown.items()),
            "lr",
            f"Rounded to {rounded_to}, so that five people are worth no more than one step. The "
            "limits are rounded outwards. The analysis of all rows assumes that any gaps are "
            "missing at random (MAR).",
        )
        if len(shown) > 1 and arm == max(effects.pairs) and (point := effects.tipping_point):
            yield effects.tipping_text(point, shown[ALL_ROWS])


def _steps(effects: ExposureEffects, arm: int, disclosure: Disclosure) -> dict[str, float]:
    """What to round each analysis to, if its own rows are enough for it to be shown at all."""
    asked = effects.pairs[arm]
    cells = disclosure.cells(asked.fit.tree, asked.fit.recorded)
    outcome, event = cells.codes[:, -1], cells.codes[:, -1] == asked.fit.event
    rows = {ALL_ROWS: outcome >= 0}
    if COMPLETE_CASES in effects.analyses and disclosure.rows(cells, _incomplete(asked, cells)):
        rows[COMPLETE_CASES] = asked.rows(cells, "recorded")
    steps = {}
    for analysis, used in rows.items():
        arms = [used & matches(own, cells.codes) for own in asked.arms]
        corners = [own & y for own in arms for y in (event, ~event)]
        if all(disclosure.rows(cells, corner) for corner in corners):
            # A finer figure would give the exact counts back.
            divisors = arms if asked.scale == "difference" else corners
            finest = 100 * 5 / min(disclosure.released(cells.people @ own) for own in divisors)
            steps[analysis] = _STEPS[np.searchsorted(_STEPS, finest)]
    return steps


def _incomplete(asked: Estimand, cells: Cells) -> np.ndarray:
    """The cells that lack the exposure, a confounder or the outcome."""
    tree = asked.fit.tree
    used = {tree.nodes[j].variable for j in (*asked.exposure, *asked.adjusted, -1)}
    gaps = [gap.missing for gap in find_gaps(tree, cells.codes) if gap.variable in used]
    return np.any([np.zeros(len(cells.codes), dtype=bool), *gaps], axis=0)


def _coarse(estimate: Estimate, step: float) -> str:
    """To a multiple of `step` percentage points, or for a ratio as many hundredths of its log."""
    figures = np.array([estimate.mean, estimate.ci_lower, estimate.ci_upper])
    with np.errstate(divide="ignore"):
        mean, lower, upper = 100 * (np.log(figures) if estimate.is_ratio else figures) / step
    figures = step * np.array([np.round(mean), np.floor(lower), np.ceil(upper)]) + 0.0
    if estimate.is_ratio:
        return written_ratio(*np.exp(figures / 100))
    return "{:+g} ({:g} to {:g})".format(*figures.clip(-100, 100))


def _plot(view: released.Released) -> Axes:
    shown = [stage for stage in view.ranked if np.isfinite(view.figures.mean[stage])]
    rows = [chart.Row(view.words[stage], view.cells(stage)) for stage in shown]
    fitting = chart.fitting(rows)
    label = f"Risk of {describe.event(view.fit)} (%)"
    note = chart.left_out(fitting, len(rows), "groups").strip()
    ax, y = chart.row_axes(None, rows[:fitting], ("events/n", "% (95% interval)"), label, note)
    mean, lower, upper = 100 * np.array(view.figures[shown[:fitting]].interval)
    ax.hlines(y, lower, upper, color=BLUE, linewidth=1.1)
    ax.plot(mean, y, "s", color=BLUE, markersize=4)
    return ax
