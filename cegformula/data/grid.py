"""Grids whose width is a power of two. They nest, and every engine finds the same cells."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

LANDMARKS = [i / 64 for i in range(1, 64)]
_MOST_CELLS = 2.0**40
_LEAST_WIDTH = 2.0**-500


@dataclass(frozen=True)
class Grid:
    """Cells that are closed on the same side as a variable's bins."""

    width: float
    right: bool

    @classmethod
    def parting(cls, points: np.ndarray, right: bool) -> Grid | None:
        """The coarsest grid with a cell for each of the sorted points, or None if some tie.

        It depends only on the points' cells, so counts on it or on any finer grid give it too.
        """
        if len(points) < 2 or (points[1:] == points[:-1]).any():
            return None
        width = math.ldexp(0.5, math.frexp(np.abs(points).max())[1])
        while width >= _LEAST_WIDTH:
            cells = np.floor(points * (grid := cls(width, right)).scale)
            if np.abs(cells).max() > _MOST_CELLS:
                break
            if np.diff(cells).all():
                return grid
            width /= 2
        return None

    @property
    def scale(self) -> float:
        """The floor of a value times this tells its cell."""
        return (-1 if self.right else 1) / self.width

    def ends(self, values: np.ndarray) -> np.ndarray:
        """The closed end of each value's cell."""
        with np.errstate(over="ignore"):
            ends = np.floor(values * self.scale) / self.scale
        return np.where(np.isfinite(ends), ends, values)

    def middles(self, values: np.ndarray) -> np.ndarray:
        return self.ends(values) + 0.5 / self.scale
