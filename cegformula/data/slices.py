"""Narrow slices of each binned variable, because coarse bins leave confounding behind."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cegformula.data.grid import LANDMARKS, Grid
from cegformula.data.learning import Summaries
from cegformula.data.plan import Plan
from cegformula.formula.bins import Bins
from cegformula.formula.terms import Variable

SLICES = 32
_SPREAD = [(i + 0.5) / (16 * SLICES) for i in range(16 * SLICES)]


@dataclass(frozen=True, eq=False)
class Slices:
    """A variable's bins, cut again near its quantiles, and a typical value of each slice."""

    bins: Bins
    centres: np.ndarray


def make_slices(plan: Plan, data: Summaries, number: int = SLICES) -> dict[str, Slices]:
    return {variable.name: _slices_of(variable, data, number) for variable in plan.sliced}


def _slices_of(variable: Variable, data: Summaries, number: int) -> Slices:
    assert variable.bins is not None
    ends = [i / number for i in range(1, number)]
    found = data.quantiles(variable, ends + _SPREAD + LANDMARKS, between=False)
    edges, points, landmarks = np.split(found, [len(ends), len(ends) + len(_SPREAD)])
    # Rounded to a grid, these need only an engine's counts on that grid, which take one pass.
    if grid := Grid.parting(landmarks, variable.bins.right):
        edges, points = grid.ends(edges), grid.middles(points)
    breaks = sorted({*variable.bins.breaks, *edges.tolist()})
    bins = replace(variable.bins, breaks=breaks, names=None)
    # The mean of the evenly spread quantiles in a slice is close to the mean of its rows.
    at = bins.locate(points)
    held = np.bincount(at, minlength=len(breaks) + 1)
    total = np.bincount(at, points, len(breaks) + 1)
    empty = np.clip(bins.examples, min(breaks, default=0), max(breaks, default=0))
    return Slices(bins, np.where(held > 0, total / np.maximum(held, 1), empty))
