"""Sort the items along a line, and find the best way to cut the line into stages."""

from __future__ import annotations

import numpy as np

from cegformula.core.progress import track
from cegformula.search.blocks import Objective, stage_sums

_ENDS_AT_ONCE = 48
# Of the power method. A rough direction will do, since the cuts are refined afterwards.
_POWER_STEPS = 4


def is_exact(objective: Objective) -> bool:
    """With two edges, some best staging under BIC or AIC is made of runs of proportions."""
    penalised = objective.cost is not None and objective.cost >= 0
    return penalised and objective.edges == 2 and objective.constraints is None


def sorted_cuts(
    items: np.ndarray, objective: Objective, most_places: int | None = None
) -> np.ndarray:
    """The best staging made of runs, trying at most so many places for a cut."""
    position = projection(items, objective.edges, np.zeros(items.shape[1], dtype=np.intp))
    places, place = np.unique(position, return_inverse=True)
    if most_places is not None and len(places) > most_places:
        place = place * most_places // len(places)
    return _best_runs(stage_sums(items, place), objective)[place]


def projection(items: np.ndarray, edges: int, stage: np.ndarray) -> np.ndarray:
    """Where each item lies along the direction in which its stage's proportions vary most."""
    n = items[edges]
    if edges == 2:
        return items[0] / n
    sums = stage_sums(items[: edges + 1], stage)
    pooled = (sums[:edges] / sums[edges])[:, stage]
    residual = (items[:edges] / n - pooled) / np.sqrt(np.maximum(pooled, 1e-12))
    outlier = best_in_each(n * (residual**2).sum(axis=0), stage)
    position = (residual * residual[:, outlier[stage]]).sum(axis=0)
    for _ in range(_POWER_STEPS):
        direction = stage_sums(residual * (n * position), stage)
        direction /= np.maximum(np.abs(direction).max(axis=0), 1e-300)
        position = (residual * direction[:, stage]).sum(axis=0)
    return position


def best_in_each(values: np.ndarray, stage: np.ndarray) -> np.ndarray:
    """The index of the largest value in each stage."""
    return np.lexsort([values, stage])[np.cumsum(np.bincount(stage)) - 1]


def _best_runs(items: np.ndarray, objective: Objective) -> np.ndarray:
    """Dynamic programming over where the last run starts.

    Under BIC and AIC the score of a run has the Monge property, so that start never moves back
    as the end moves on, and earlier starts need not be tried.
    """
    size = items.shape[1]
    running = np.zeros((len(items), size + 1))
    np.cumsum(items, axis=1, out=running[:, 1:])
    best = np.full(size + 1, -np.inf)
    best[0] = 0
    start = np.zeros(size + 1, dtype=np.intp)
    for first in track(range(1, size + 1, _ENDS_AT_ONCE), "Cutting"):
        ends = slice(first, min(first + _ENDS_AT_ONCE, size + 1))
        starts = slice(start[first - 1], ends.stop - 1)
        sums = running[:, ends, None] - running[:, None, starts]
        runs = objective(np.maximum(sums, 0, out=sums))
        runs[np.arange(ends.start, ends.stop)[:, None] <= np.arange(size)[starts]] = -np.inf
        # A run may start inside this batch of ends, so repeat until nothing improves.
        while ((reach := (runs + best[starts]).max(axis=1)) > best[ends]).any():
            best[ends] = reach
        start[ends] = starts.start + (runs + best[starts]).argmax(axis=1)
    opens_run, end = np.zeros(size, dtype=np.intp), size
    while end := start[end]:
        opens_run[end] = 1
    return np.cumsum(opens_run)
