"""How far from MAR the missing values must be, in each arm, to change a contrast's conclusion.

References:
    Yan, Lee and Li (2009). Missing data handling methods in medical device clinical trials.
    Journal of Biopharmaceutical Statistics 19, 1085-1098.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core import describe
from cegformula.core.progress import showing, track
from cegformula.core.tree import Selector
from cegformula.errors import CEGError, check_alpha
from cegformula.estimates.contrasts import estimate
from cegformula.estimates.exposure import CONDITIONAL, Estimand, scale_name
from cegformula.estimates.imputed_contrasts import Analysis
from cegformula.estimates.standardise import Standardised, pooled
from cegformula.incomplete.shifts import Shift, read_ratios, value_node
from cegformula.stats.estimate import figures_of

# The odds ratio among the exposed, and among the unexposed.
Pair = tuple[float, float]
# A pair starts with as many imputations as hold this many records, which bounds its time.
_RECORDS, _FEWEST = 80_000, 4
# Splines or a model of censoring take as long as this many records, however small the table.
_MODEL_COST = 3_000
# It takes more until their Monte Carlo error is under this share of a standard error.
_MONTE_CARLO = 0.1


@dataclass(frozen=True, eq=False)
class TippingPoint:
    """The contrast and its limits at each pair of `ratios` and of 1, for a `shifted` level."""

    asked: Estimand
    shifted: str
    ratios: list[float]
    estimates: dict[Pair, np.ndarray]

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            [(*pair, *self.estimates[pair]) for pair in product(self.ratios, self.ratios)],
            columns=["odds_ratio_exposed", "odds_ratio_unexposed", "mean", "ci_lower", "ci_upper"],
        )

    @property
    def null(self) -> int:
        return 0 if self.asked.scale == "difference" else 1

    @property
    def verdict(self) -> str:
        """The conclusion under MAR, and the least departure in one arm, or both, that ends it."""
        return self.verdict_on(figures_of(*self.estimates[1, 1]))

    def verdict_on(self, figures: str) -> str:
        """The same, with the estimate under MAR written as `figures`."""
        name = scale_name(self.asked.scale)
        holds, fails = ("excludes", "includes") if self._side else ("includes", "excludes")
        start = f"Under MAR the {name} is {figures}, which {holds} {self.null}."
        odds = f"the odds of {self.shifted} among the missing values"
        alone = {words: self._crossing(arm) for arm, words in enumerate(self.asked.words)}
        if tipping := [(words, ratio) for words, ratio in alone.items() if ratio is not None]:
            (words, ratio), *other = tipping
            rest = "".join(f", or {_rounded(r)} times with {w}" for w, r in other)
            return (
                f"{start} The interval {fails} {self.null} if {odds} are about {_rounded(ratio)} "
                f"times those under MAR with {words}{rest}."
            )
        span = f"from {min(*self.ratios, 1):g} to {max(*self.ratios, 1):g}"
        tipped = [pair for pair in self.estimates if self._margin(pair) <= 0]
        if not tipped:
            return f"{start} That holds if {odds} are {span} times those under MAR, in each arm."
        first, second = min(tipped, key=_departure)
        return (
            f"{start} No odds ratio {span} in one arm alone changes that. It does change if {odds} "
            f"are {first:g} times those under MAR with {self.asked.words[0]}, and {second:g} times "
            f"with {self.asked.words[1]}."
        )

    def decisive(self) -> Iterator[Pair]:
        """The pairs that the verdict rests on: the nearest that tips, and the next most likely."""
        axes = [[pair for pair in self.estimates if pair[other] == 1] for other in (1, 0)]
        tips_alone = any(self._margin(pair) <= 0 for axis in axes for pair in axis)
        for pairs in axes if tips_alone else [[*self.estimates]]:
            tipped = [pair for pair in pairs if self._margin(pair) <= 0]
            yield from sorted(tipped, key=_departure)[:1]
            yield from sorted({*pairs} - {*tipped}, key=self._margin)[:1]

    @cached_property
    def _side(self) -> int:
        _, lower, upper = self.estimates[1, 1]
        return int(lower > self.null) - int(upper < self.null)

    def _margin(self, pair: Pair) -> float:
        """How far the interval is from changing the conclusion: positive while that holds."""
        _, lower, upper = self.estimates[pair]
        above, below = lower - self.null, self.null - upper
        return {1: above, -1: below, 0: -max(above, below)}[self._side]

    def _crossing(self, arm: int) -> float | None:
        """The ratio nearest to 1 at which one arm tips it, interpolated on the log scale."""
        grid, found = sorted({*self.ratios, 1.0}), []
        for outward in (grid[grid.index(1) :], grid[grid.index(1) :: -1]):
            margins = [self._margin((1, r) if arm else (r, 1)) for r in outward]
            for ends, (inner, outer) in zip(pairwise(outward), pairwise(margins), strict=True):
                if outer <= 0:
                    share = inner / (inner - outer) if inner > 0 else 0
                    between = float(np.exp(_logs(ends) @ [1 - share, share]))
                    found.append(between if 0 < ends[1] < np.inf else ends[1])
                    break
        return min(found, key=lambda ratio: abs(_logs(ratio)), default=None)


def tipping_point(asked: Estimand, shift: Selector, odds_ratios: Any, alpha: float) -> TippingPoint:
    """`shift` names the level whose odds are multiplied, by a ratio of its own in each arm."""
    check_alpha(alpha)
    ratios = np.unique(read_ratios(odds_ratios)).tolist()
    tree, (node, codes) = asked.fit.tree, _shifted_level(asked, shift)
    shifting, grid = _Shifting(Analysis(asked), node, codes, alpha), sorted({*ratios, 1.0})
    pairs, ends, found = list(product(grid, grid)), {grid[0], grid[-1]}, dict[Pair, np.ndarray]()
    point = TippingPoint(asked, describe.selection(tree, {node: codes}), ratios, found)

    def is_doubtful(pair: Pair) -> bool:
        is_rough = pair not in shifting.in_full and shifting.is_close(found[pair])
        return pair not in analysed or is_rough

    with showing(asked.fit.options.progress):
        if node == tree.outcome and asked.scale != CONDITIONAL:
            # An arm's risk rests on that arm's outcomes, so the diagonal gives the whole grid.
            alike = {r: pooled([*shifting.each((r, r))]) for r in track(grid, "Shifting")}
            found |= {(a, b): shifting.figures(_crossed(alike[a], alike[b])) for a, b in pairs}
            return point
        analysed = [pair for pair in pairs if 1 in pair or set(pair) <= ends]
        found |= {pair: shifting.quickly(pair) for pair in track(analysed, "Shifting")}
        is_ratio = asked.scale != "difference"
        found |= {p: _between(found, *p, is_ratio) for p in pairs if p not in found}
        # No verdict rests on an interpolation, nor on few imputations where more could tip it.
        while pair := next(filter(is_doubtful, point.decisive()), None):
            found[pair] = shifting.fully(pair) if pair in analysed else shifting.quickly(pair)
            analysed.append(pair)
    return point


class _Shifting:
    """A contrast and its limits under a pair of shifts. `in_full` has those of every imputation."""

    def __init__(self, analysis: Analysis, node: int, codes: list[int], alpha: float) -> None:
        self._analysis, self._node, self._codes, self._alpha = analysis, node, codes, alpha
        self._asked = analysis.asked
        self.in_full: set[Pair] = set()

    def each(self, pair: Pair) -> Iterator[Standardised]:
        tree, arms = self._asked.fit.tree, zip(pair, self._asked.arms, strict=True)
        shifts = [Shift.of(tree, self._node, self._codes, *arm) for arm in arms]
        return map(self._analysis.standardiser.of, self._analysis.tables(shifts))

    def figures(self, risks: Standardised) -> np.ndarray:
        found = estimate(self._asked, risks, self._alpha)
        return np.array([found.mean, found.ci_lower, found.ci_upper])

    def fully(self, pair: Pair) -> np.ndarray:
        self.in_full.add(pair)
        return self.figures(pooled(self._mar if pair == (1, 1) else [*self.each(pair)]))

    def quickly(self, pair: Pair) -> np.ndarray:
        """Where tables are dear: the figures under MAR, moved as the first few imputations move.

        It stops taking them when the move's Monte Carlo error is small.
        """
        mar, size = self._mar, len(self._analysis.imputations.completed[0].source)
        if self._asked.fit.finer is not None or self._asked.fit.is_timed:
            size += _MODEL_COST
        if (fewest := max(_FEWEST, _RECORDS // size)) >= len(mar) or pair == (1, 1):
            return self.fully(pair)
        *singly, whole = self._under_mar
        first, moves = [], []
        with np.errstate(invalid="ignore"):
            for m, (risks, before) in enumerate(zip(self.each(pair), singly, strict=True), 1):
                first.append(risks)
                moves.append(self._scaled(risks) - before)
                if not fewest <= m < len(mar):
                    continue
                error = np.std(moves, axis=0, ddof=1).max() * np.sqrt(1 / m - 1 / len(mar))
                if error < _MONTE_CARLO * _standard_error(whole):
                    moved = whole + self._scaled(pooled(first)) - self._scaled(pooled(mar[:m]))
                    return moved if self._asked.scale == "difference" else np.exp(moved)
        self.in_full.add(pair)
        return self.figures(pooled(first))

    def is_close(self, figures: np.ndarray) -> bool:
        """Whether a limit is within three Monte Carlo errors of no effect."""
        scaled = figures if self._asked.scale == "difference" else _logs(figures)
        return np.abs(scaled[1:]).min() < 3 * _MONTE_CARLO * _standard_error(scaled)

    @cached_property
    def _mar(self) -> list[Standardised]:
        return [*self.each((1, 1))]

    @cached_property
    def _under_mar(self) -> np.ndarray:
        """The figures of each imputation, and last of them all."""
        return np.array([self._scaled(one) for one in (*self._mar, pooled(self._mar))])

    def _scaled(self, risks: Standardised) -> np.ndarray:
        figures = self.figures(risks)
        with np.errstate(divide="ignore"):
            return figures if self._asked.scale == "difference" else np.log(figures)


def _standard_error(figures: np.ndarray) -> float:
    """Roughly, from the limits."""
    return (figures[2] - figures[1]) / 4


def _between(f: Mapping[Pair, np.ndarray], a: float, b: float, is_ratio: bool) -> np.ndarray:
    """The figures at a pair, from those on the axes and at its corner (A, B); a ratio's as logs.

    An arm's shift of r moves about u(r) = (r - 1) / (r + 1) of its missing values, so

        f(a, b) = f(a, 1) + f(1, b) - f(1, 1) + u(a) u(b) / (u(A) u(B)) * the interaction at (A, B).
    """
    corner = tuple((max if ratio > 1 else min)(f)[0] for ratio in (a, b))
    part = np.prod(np.tanh(_logs((a, b)) / 2) / np.tanh(_logs(corner) / 2))
    scaled: Any = np.log if is_ratio else np.asarray

    def added(one: float, other: float) -> np.ndarray:
        return scaled(f[one, 1]) + scaled(f[1, other]) - scaled(f[1, 1])

    with np.errstate(divide="ignore", invalid="ignore"):
        at_corner = f[corner[0], corner[1]]
        found = added(a, b) + part * (scaled(at_corner) - added(*corner))
    # A limit of 0 or infinity has no logarithm to add to.
    return np.where(np.isfinite(found), np.exp(found) if is_ratio else found, at_corner)


def _shifted_level(asked: Estimand, shift: Selector) -> tuple[int, list[int]]:
    tree = asked.fit.tree
    chosen = tree.select(shift)
    if len(chosen) != 1:
        example = {tree.names[-1]: tree.nodes[-1].labels[-1]}
        raise CEGError(f"shift={shift!r} must name a level of one variable, such as {example}.")
    ((node, codes),) = chosen.items()
    name = tree.names[value_node(tree, tree.names[node])]
    if len(codes) == len(tree.nodes[node].labels):
        raise CEGError(f"shift={shift!r} names every level of {name}, which shifts nothing.")
    if node in asked.arms[0]:
        raise CEGError(
            f"A row that lacks {name} is in no known arm, so it can't be shifted by arm. Use "
            f"contrast() with odds_ratios={ {name: {tree.nodes[node].labels[codes[0]]: 2}} }."
        )
    return node, codes


def _crossed(exposed: Standardised, unexposed: Standardised) -> Standardised:
    """The exposed's risk from one analysis, and the unexposed's from another."""
    between = (exposed.covariance[0, 1] + unexposed.covariance[0, 1]) / 2
    covariance = np.array(
        [[exposed.covariance[0, 0], between], [between, unexposed.covariance[1, 1]]]
    )
    mean = np.array([exposed.mean[0], unexposed.mean[1]])
    df = np.array([exposed.df[0], unexposed.df[1]])
    return replace(exposed, mean=mean, covariance=covariance, df=df)


def _logs(ratios: Any) -> np.ndarray:
    return np.log(np.clip(ratios, 1e-300, 1e300))


def _departure(pair: Pair) -> float:
    return np.hypot(*_logs(pair))


def _rounded(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):g}"
