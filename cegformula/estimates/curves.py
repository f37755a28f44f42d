"""The curves of cumulative incidence of the outcome's stages."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.censoring import NO_EVENT, Censored
from cegformula.core.staging import Fit
from cegformula.errors import CEGError
from cegformula.estimates.groups import Figures, Groups

# Each time costs a pass over the records. This many draw a curve as finely as a page shows it.
_MOST_TIMES = 240


def follow_up(fit: Fit, purpose: str) -> Censored:
    if (outcome := fit.follow_up) is None:
        raise CEGError(
            f"{purpose} needs a time of follow-up. Write the outcome as Surv(time, status), and "
            "give horizon=."
        )
    return outcome


def curves(groups: Groups, times: Any, alpha: float) -> pd.DataFrame:
    times, figures = stage_curves(groups, times, alpha)
    stages = len(figures.mean)
    columns = {
        "at_risk": figures.n,
        "risk": figures.mean,
        "ci_lower": figures.lower,
        "ci_upper": figures.upper,
    }
    keys = {"stage": np.repeat(np.arange(stages), len(times)), "time": np.tile(times, stages)}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def stage_curves(groups: Groups, times: Any, alpha: float) -> tuple[np.ndarray, Figures]:
    """The times, and figures with a row for each stage and a column for each time."""
    outcome = follow_up(groups.fit, "A curve")
    times = _every_time(groups.fit, outcome) if times is None else _checked(times, outcome)
    return times, groups.curves(times, alpha)


def _every_time(fit: Fit, outcome: Censored) -> np.ndarray:
    """From 0 to the horizon by the events' times, or by equal steps, and where each stage ends."""
    cells = fit.recorded
    events = outcome.step[cells.codes[cells.records.cell, -1] > NO_EVENT]
    steps = np.union1d(events, [0, outcome.last_step])
    times = outcome.times[steps]
    if len(steps) > _MOST_TIMES:
        times = np.linspace(0, 1, _MOST_TIMES // 2 + 1) * outcome.horizon
    return np.union1d(times, last_seen(fit))


def last_seen(fit: Fit) -> np.ndarray:
    """The last time, up to the horizon, at which anyone in each stage was at risk."""
    staged, records = fit.nodes[-1], fit.cells.records
    stage = staged.of_cell[records.cell]
    last = np.zeros(staged.n_stages + 1, dtype=np.int32)
    np.maximum.at(last, stage, records.steps)
    return follow_up(fit, "A curve").times[last[:-1]]


def _checked(times: Any, outcome: Censored) -> np.ndarray:
    given = pd.Series(times if np.ndim(times) else [times]) if np.ndim(times) < 2 else pd.Series()
    if given.dtype.kind == "m" and outcome.name.endswith("days"):
        given = given / pd.Timedelta(days=1)
    if given.dtype.kind not in "iuf" or not len(given) or not (given >= 0).all():
        raise CEGError(f"times={times!r:.80} must be numbers from 0 up, as {outcome.name} is.")
    if given.max() > outcome.horizon * (1 + 1e-12):
        raise CEGError(
            f"The fit follows people only up to its horizon, {outcome.horizon:.10g}. For a risk at "
            f"{given.max():.10g}, fit again with horizon={given.max():.10g}."
        )
    return np.minimum(given.to_numpy(float), outcome.horizon)
