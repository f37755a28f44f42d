"""Round candidates for the cut points of a cut(x) that lists none."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

# There is a candidate near each sixteenth of the rows. More would place a threshold better, but
# make every split dearer.
_PARTS = 16
# The least and the greatest value, and between them the limits of each candidate.
PROPORTIONS = [0, *((i + 0.5) / _PARTS for i in range(_PARTS)), 1]


def candidates(quantiles: Sequence[float], right: bool) -> list[float]:
    """The roundest number between each two of the quantiles at `PROPORTIONS`."""
    least, *limits, greatest = quantiles
    points = {_roundest(low, high) for low, high in pairwise(limits) if low < high}
    for tied in {low for low, high in pairwise(limits) if low == high}:
        beyond = [value for value in quantiles if (value > tied if right else value < tied)]
        if beyond:
            points.add(just_past(tied, min(beyond) if right else max(beyond)))
    return sorted(points - {greatest if right else least})


def just_past(value: float, towards: float) -> float:
    """A round number at or near a value that rows share, which may be one person's own."""
    return _roundest(*sorted([value, value + (towards - value) / 20]))


def _roundest(low: float, high: float) -> float:
    """A multiple of the largest step that has one in the range: 100, 50, 10, 5, 1 and so on."""
    middle, largest = low / 2 + high / 2, math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(largest, largest - 12, -1):
        for step in (10.0**power, 10.0**power / 2):
            if low <= (point := float(f"{round(middle / step) * step:.13g}")) <= high:
                return point
    return low
