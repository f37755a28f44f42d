"""One number with its uncertainty, and the words that say what it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cegformula.core.phrasing import paragraph


@dataclass(frozen=True, repr=False)
class Estimate:
    """An estimate and its interval. Printing it shows which rows it speaks of.

    Attributes:
        mean: The estimate.
        se: Its standard error, on the same scale. NaN for a ratio that is 0, infinite or 0/0.
        ci_lower: The lower limit of the interval.
        ci_upper: The upper limit of the interval.
        description: What was estimated.
        notes: What a reader must know to report it.
        alpha: One minus the interval's level.
        is_ratio: Whether it is a ratio or an odds ratio, whose logarithm is nearer to normal.
    """

    mean: float
    se: float
    ci_lower: float
    ci_upper: float
    description: str
    notes: tuple[str, ...] = ()
    alpha: float = 0.05
    is_ratio: bool = False

    def __float__(self) -> float:
        return float(self.mean)

    @property
    def figures(self) -> str:
        """The estimate and its interval, for a sentence."""
        return figures_of(self.mean, self.ci_lower, self.ci_upper)

    def __repr__(self) -> str:
        se = "" if np.isnan(self.se) else f"; se {figure(self.se)}"
        figures = (
            f"{figure(self.mean)} ({100 * (1 - self.alpha):.10g}% interval "
            f"{figure(self.ci_lower)} to {figure(self.ci_upper)}{se})"
        )
        lines = [paragraph(self.description), f"  {figures}"]
        return "\n".join(lines + [paragraph(note) for note in self.notes])


def figures_of(mean: float, lower: float, upper: float) -> str:
    return f"{figure(mean)} ({figure(lower)} to {figure(upper)})"


def figure(value: float) -> str:
    """With four decimals, or enough for two figures of a small number that is not just rounding."""
    if np.isnan(value):
        return "undefined"
    if 1e-12 < abs(value) < 0.0005:
        return f"{value:.{1 - int(np.floor(np.log10(abs(value))))}f}"
    return f"{round(value, 4) + 0.0:.4f}"
