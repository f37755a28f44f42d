"""Narrow slices of each binned variable, because coarse bins leave confounding behind."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cegformula.core.arrays import members
from cegformula.data.grid import LANDMARKS, Grid
from cegformula.data.learning import Summaries
from cegformula.data.plan import Plan
from cegformula.formula.bins import Bins
from cegformula.formula.terms import Variable

# More slices leave less confounding, and multiply the records.
SLICES = 32
# In a slice, whose centre is saved. Fewer would come near to saving one person's value.
_FEWEST_PEOPLE = 5
_SPREAD = [(i + 0.5) / (16 * SLICES) for i in range(16 * SLICES)]


@dataclass(frozen=True, eq=False)
class Slices:
    """A variable's bins, cut again near its quantiles, and a typical value of each slice."""

    bins: Bins
    centres: np.ndarray

    def pooled(self, coarse: Bins, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slice's new number, and the new centres, once thin slices have joined a neighbour.

        A centre is saved with the fit, and must not be one person's value. So a whole bin of few
        people stands at its own end.
        """
        within = coarse.locate(np.array(self.bins.examples))
        number = np.zeros(len(people), dtype=np.int16)
        centres: list[float] = []
        for own in members(within):
            first, held, left = len(centres), 0.0, people[own].sum()
            for s in own:
                number[s], held, left = first, held + people[s], left - people[s]
                if min(held, left) >= _FEWEST_PEOPLE:
                    first, held = first + 1, 0.0
            for part in (own[number[own] == new] for new in np.unique(number[own])):
                if people[part].sum() >= _FEWEST_PEOPLE:
                    centres.append(np.average(self.centres[part], weights=people[part]))
                else:
                    centres.append(_inner_examples(coarse)[within[part[0]]])
        return number, np.array(centres)


def _inner_examples(bins: Bins) -> np.ndarray:
    return np.clip(bins.examples, min(bins.breaks, default=0), max(bins.breaks, default=0))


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
    empty = _inner_examples(bins)
    return Slices(bins, np.where(held > 0, total / np.maximum(held, 1), empty))
