"""The working model's interactions, which a normal prior shrinks and no test selects.

Selecting interactions would hide real ones and then trust the choice. Here each combination of
two variables' levels has an effect on the log odds. The pairs share a variance, but any one of
them may have a large one instead, and each gets its posterior mean. The few variables whose pairs
matter most are also crossed in threes and more, in the same way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, groupby, product

import numpy as np
from scipy.special import softmax

from cegformula.core.arrays import sum_by
from cegformula.stats import regression

# The first is the variance of an interaction that stands out. The others share one of the rest.
_VARIANCES = 2.0 ** -np.arange(11)
# Each halving of the shared standard deviation is twice as likely, so a small study stays simple.
_LOG_PRIOR = -np.log(_VARIANCES[1:]) / 2
# A greater chance finds a small subgroup sooner, and predicts worse where there is none.
_EXCEPTIONAL = 0.01
# The precision of a main effect's prior: two levels differ by a log odds ratio of sd 1.4.
_MAIN_PENALTY = 1.0
# These two bound the time: the coefficients with all the pairs, and the cells of the full crossing.
_MOST_COEFFICIENTS = 1_000
_MOST_CELLS = 81


@dataclass(frozen=True, eq=False)
class Terms:
    """Main effects, and then for each set of columns the products of their contrasts."""

    main: regression.MainEffects
    crossed: Sequence[tuple[int, ...]]

    def width(self, columns: Sequence[int]) -> int:
        return math.prod(len(self.main.levels[c]) - 1 for c in columns)

    @cached_property
    def ends(self) -> np.ndarray:
        """Where the main effects end in the design, and then each interaction."""
        return np.cumsum([self.main.width, *map(self.width, self.crossed)])

    def design(self, codes: np.ndarray) -> np.ndarray:
        main = self.main.design(codes)
        if not self.crossed:
            return main
        weights, factors = self._contrasts
        contrasts = weights @ main.T
        products = (reduce(np.multiply, map(contrasts.__getitem__, each)) for each in factors)
        return np.vstack([main.T, *products]).T

    @cached_property
    def _contrasts(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The contrasts as weights of the main effects, and which of them each product takes."""
        starts = np.cumsum([1, *map(len, self.main.levels)])
        blocks: list[np.ndarray] = []
        places = {}
        for c in set().union(*self.crossed):
            # Orthonormal contrasts give the prior of an effect for each cell, in fewer columns.
            basis = np.sqrt(2) * regression.edge_basis(len(self.main.levels[c])).T
            places[c] = range(first := sum(map(len, blocks)), first + len(basis))
            blocks.append(np.zeros((len(basis), starts[-1])))
            blocks[-1][:, starts[c] : starts[c + 1]] = basis
        factors = [
            np.array([one for each in alike for one in product(*map(places.__getitem__, each))]).T
            for _, alike in groupby(self.crossed, len)
        ]
        return np.vstack(blocks), factors


def prior(
    main: regression.MainEffects, codes: np.ndarray, counts: np.ndarray, work: float
) -> tuple[Terms, np.ndarray]:
    """The terms for some counts, and the precision of each design column's prior.

    `work` limits rows times coefficients squared, which is the cost of a step of the fit. If all
    the pairs cost more, only the columns that tell most on their own are crossed.
    """
    plain, penalty = Terms(main, ()), np.full(main.width, _MAIN_PENALTY)
    most = min(_MOST_COEFFICIENTS, np.sqrt(work / max(len(codes), 1)))
    room = most / max(counts.shape[1] - 1, 1) - main.width
    columns = [c for c, levels in enumerate(main.levels) if len(levels) > 1]

    def affordable(columns: Sequence[int]) -> bool:
        return sum(map(plain.width, combinations(columns, 2))) <= room

    if not affordable(columns):
        columns = _first(columns, lambda c: _association(codes[:, c], counts), affordable)
    if len(columns) < 2 or counts.shape[1] < 2:
        return plain, penalty
    design = main.design(codes)
    fitted = regression.fit(design, counts, _MAIN_PENALTY).probabilities(design)

    def variances(crossed: list[tuple[int, ...]]) -> np.ndarray:
        logs = _log_bayes_factors(Terms(main, crossed), codes, counts, fitted)
        evidence, alone = weigh(logs, _EXCEPTIONAL)
        given_shared = alone * _VARIANCES[0] + (1 - alone) * _VARIANCES[1:]
        return given_shared @ softmax(evidence + _LOG_PRIOR)

    crossed: list[tuple[int, ...]] = list(combinations(columns, 2))
    variance = variances(crossed)
    involved = np.bincount(np.ravel(crossed), variance.repeat(2))
    cells = min(_MOST_CELLS, room)
    few = _first(
        columns, involved.item, lambda some: math.prod(len(main.levels[c]) for c in some) <= cells
    )
    if higher := [each for k in range(3, len(few) + 1) for each in combinations(few, k)]:
        crossed, variance = crossed + higher, np.append(variance, variances(higher))
    terms = Terms(main, crossed)
    return terms, np.append(penalty, 1 / variance.repeat(np.diff(terms.ends)))


def either(
    one: tuple[Terms, np.ndarray], other: tuple[Terms, np.ndarray]
) -> tuple[Terms, np.ndarray]:
    """The interactions of two priors on the same columns, each with its weaker penalty."""
    weakest: dict[tuple[int, ...], float] = {}
    for terms, penalty in (one, other):
        for columns, own in zip(terms.crossed, penalty[terms.ends[:-1]], strict=True):
            weakest[columns] = min(own, weakest.get(columns, own))
    terms = Terms(one[0].main, list(weakest))
    penalty = np.repeat([_MAIN_PENALTY, *weakest.values()], np.diff(terms.ends, prepend=0))
    return terms, penalty


def weigh(logs: np.ndarray, chance: float) -> tuple[np.ndarray, np.ndarray]:
    """Weigh priors that many units share, when each unit has some chance of being an exception.

    Args:
        logs: Each unit's log marginal likelihood as an exception, and then under each prior.
        chance: The prior probability of an exception.

    Returns:
        Each prior's log evidence, and under it each unit's probability of being an exception.
    """
    alone = np.log(chance) + logs[:, :1]
    either = np.logaddexp(alone, np.log1p(-chance) + logs[:, 1:])
    return either.sum(axis=0), np.exp(alone - either)


def _log_bayes_factors(
    terms: Terms, codes: np.ndarray, counts: np.ndarray, fitted: np.ndarray
) -> np.ndarray:
    """Of each interaction at each of `_VARIANCES`, against the `fitted` main effects.

    With its score U and efficient information I, the normal approximation at variance v is
    (U' (I + 1/v)^-1 U - log det(1 + v I)) / 2.
    """
    design, n = terms.design(codes), counts.sum(axis=1)
    scores = (design.T @ (counts - n[:, None] * fitted) @ regression.edge_basis(fitted.shape[1])).T
    information = regression.information(design, n, fitted, _MAIN_PENALTY)
    main, *places, _ = np.split(np.arange(scores.size).reshape(scores.shape), terms.ends, axis=1)
    shared = information[main.ravel()]
    efficient = information - shared.T @ np.linalg.solve(shared[:, main.ravel()], shared)
    logs = np.empty((len(places), len(_VARIANCES)))
    for size in {own.size for own in places}:
        alike = [i for i, own in enumerate(places) if own.size == size]
        own = np.array([places[i].ravel() for i in alike])
        values, axes = np.linalg.eigh(efficient[own[:, :, None], own[:, None]])
        ratio = 1 + np.maximum(values - _MAIN_PENALTY, 0)[:, :, None] * _VARIANCES
        squares = np.einsum("ij,ijk->ik", scores.ravel()[own], axes)[:, :, None] ** 2
        logs[alike] = (_VARIANCES * squares / ratio - np.log(ratio)).sum(axis=1) / 2
    return logs


def _first(
    columns: list[int], merit: Callable[[int], float], fits: Callable[[list[int]], bool]
) -> list[int]:
    """The columns of most merit, for as long as they fit."""
    chosen: list[int] = []
    for c in sorted(columns, key=merit, reverse=True):
        if fits([*chosen, c]):
            chosen.append(c)
    return sorted(chosen)


def _association(column: np.ndarray, counts: np.ndarray) -> float:
    """Pearson's chi-squared, less its degrees of freedom."""
    statistic, df = pearson(sum_by(column + 2, counts))
    return statistic - df


def pearson(table: np.ndarray) -> tuple[float, int]:
    """The chi-squared of independence in a table's occupied rows and columns, and its df."""
    table = table[table.sum(axis=1) > 0][:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return ((table - expected) ** 2 / expected).sum(), math.prod(n - 1 for n in table.shape)
