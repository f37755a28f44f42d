"""Where the missing rows' risk lies among the recorded levels', and what mix would explain it.

The patterns are those of Figures 4 to 9 of Barclay, Hutton and Smith (2014).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtri

from cegformula.diagnostics import stratified

BETWEEN, BELOW, ABOVE = "between", "below all", "above all"
WITH_ONE, BY_CONTEXT = "with one level", "by context"

# A pattern is a description, not a test, so chance alone should seldom change it.
_LEVEL = 0.01
# A context with clearly under this share of the strongest effect makes the pattern "by context".
_QUIET_FRACTION = 0.25
_RESEMBLANCE = (1.96, 2.58)  # standard errors


@dataclass(frozen=True, eq=False)
class Difference:
    """The missing rows' excess of events over some recorded rows, and its variance, by context."""

    excess: np.ndarray
    variance: np.ndarray

    @classmethod
    def between(cls, recorded: np.ndarray, missing: np.ndarray) -> Difference:
        tables = np.stack([recorded, missing], axis=1)
        usable = stratified.informative(tables)
        counts, covariance = stratified.excess(tables[usable])
        excess, variance = np.zeros((2, len(tables)))
        excess[usable], variance[usable] = counts[:, 1], covariance[:, 1, 1]
        return cls(excess, variance)

    @cached_property
    def z(self) -> np.ndarray:
        return self.excess / np.sqrt(np.maximum(self.variance, 1e-12))

    @cached_property
    def pooled_z(self) -> float:
        return float(self.excess.sum() / np.sqrt(max(self.variance.sum(), 1e-12)))

    @cached_property
    def firm(self) -> np.ndarray:
        """The contexts with enough rows to speak for themselves."""
        return self.variance >= 1

    @cached_property
    def critical(self) -> float:
        return _critical(max(self.firm.sum(), 1))

    def somewhere(self, sign: int) -> np.ndarray:
        """The contexts where the missing rows are clearly above (1) or below (-1)."""
        return self.firm & (sign * self.z > self.critical)

    def varies(self) -> bool:
        """Whether the contexts differ by more than chance (Cochran's Q)."""
        firm = Difference(self.excess[self.firm], self.variance[self.firm])
        spread = (firm.z**2).sum() - firm.pooled_z**2
        return len(firm.z) > 1 and bool(chdtrc(len(firm.z) - 1, spread) < _LEVEL)

    def fades_somewhere(self) -> bool:
        """Whether some context clearly has under a quarter of the strongest one's effect."""
        excess, variance = self.excess[self.firm], self.variance[self.firm]
        if len(excess) < 2:
            return False
        effect, strongest = excess / variance, np.argmax(excess**2 / variance)
        short = _QUIET_FRACTION * abs(effect[strongest]) - np.sign(effect[strongest]) * effect
        error = np.sqrt(1 / variance + _QUIET_FRACTION**2 / variance[strongest])
        return bool((short / error > self.critical).any())


def _critical(tests: int) -> float:
    return float(-ndtri(_LEVEL / 2 / tests))


@dataclass(frozen=True, eq=False)
class ContextCounts:
    """Non-events and events by context: `recorded` for each level, and `missing`.

    Every context has both kinds of row, and every level is recorded in some context.
    """

    recorded: np.ndarray
    missing: np.ndarray

    @cached_property
    def overall(self) -> Difference:
        return Difference.between(self.recorded.sum(axis=1), self.missing)

    @cached_property
    def by_level(self) -> list[Difference]:
        return [Difference.between(level, self.missing) for level in self.recorded.swapaxes(0, 1)]

    @cached_property
    def risk(self) -> float:
        return float(self.missing[:, 1].sum() / self.missing.sum())

    @cached_property
    def level_risks(self) -> np.ndarray:
        """Each level's risk, in the missing rows' mix of contexts."""
        return self._context_share @ self._cell_risks

    @cached_property
    def _context_share(self) -> np.ndarray:
        return self.missing.sum(axis=1) / self.missing.sum()

    @cached_property
    def _cell_risks(self) -> np.ndarray:
        """An empty cell takes its context's risk, moved by the level's usual difference."""
        n, events = self.recorded.sum(axis=2), self.recorded[:, :, 1]
        base = (events.sum(axis=1) / n.sum(axis=1))[:, None]
        shift = (events - n * base).sum(axis=0) / n.sum(axis=0)
        return np.divide(events, n, out=np.clip(base + shift, 0, 1), where=n > 0)

    def resembles(self, level: int) -> bool:
        """Whether they are within chance of a level: more leniently when far from the average."""
        difference = self.by_level[level]
        limit = np.clip(abs(self.overall.pooled_z) / 3, *_RESEMBLANCE)
        close = difference.variance.any() and abs(difference.pooled_z) < limit
        return bool(close and not difference.varies())

    def mix(self, tilt: float) -> tuple[np.ndarray, float]:
        """The levels' shares and the risk, when the recorded mix leans towards riskier levels."""
        lean = (self.level_risks - self.level_risks.min()) / max(np.ptp(self.level_risks), 1e-12)
        shares = (self.recorded.sum(axis=2) + 1e-9) * np.exp(tilt * lean)
        shares *= (self._context_share / shares.sum(axis=1))[:, None]
        return shares.sum(axis=0), float((shares * self._cell_risks).sum())

    def explaining_mix(self) -> np.ndarray | None:
        """The mix nearest the recorded one that gives the missing rows' risk, if there is one."""
        if not self.level_risks.min() < self.risk < self.level_risks.max():
            return None
        low, high = -60.0, 60.0
        while high - low > 1e-4:
            middle = (low + high) / 2
            low, high = (middle, high) if self.mix(middle)[1] < self.risk else (low, middle)
        return self.mix(low)[0]


def classify(risks: ContextCounts, has_contexts: bool) -> tuple[str, int | None]:
    """The pattern, and for "with one level" that level, where the test has rejected MAR."""
    overall, levels = risks.overall, risks.by_level
    if has_contexts and abs(overall.pooled_z) < _critical(1) and overall.varies():
        return BY_CONTEXT, None
    nearest = np.argsort(abs(risks.level_risks - risks.risk), kind="stable")[0]
    if len(levels) > 1 and risks.resembles(nearest):
        return WITH_ONE, int(nearest)
    for sign, pattern in ((-1, BELOW), (1, ABOVE)):
        beyond = (sign * (risks.risk - risks.level_risks) > 0).all()
        if beyond and not (has_contexts and _crosses(risks, sign)):
            return pattern, None
    return (BY_CONTEXT if has_contexts and _differs(risks) else BETWEEN), None


def _crosses(risks: ContextCounts, sign: int) -> bool:
    """Whether, in some context, the missing rows are not beyond every level after all."""
    back = any(level.somewhere(-sign).any() for level in risks.by_level)
    return back or risks.overall.fades_somewhere()


def _differs(risks: ContextCounts) -> bool:
    outside = any(
        np.all([level.somewhere(sign) for level in risks.by_level], axis=0).any()
        for sign in (-1, 1)
    )
    beyond = not risks.level_risks.min() <= risks.risk <= risks.level_risks.max()
    return outside or beyond or risks.overall.fades_somewhere()
