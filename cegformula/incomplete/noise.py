"""The sampler's random numbers, spread evenly over the imputations.

Each imputation on its own is an ordinary random draw. Together they are stratified, so that their
average has far less Monte Carlo error than that of independent draws, while the variance between
them is no smaller (McKay, Beckman and Conover 1979, Technometrics 21, 239-245).
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import gammaincinv

from cegformula.core.arrays import tabulate
from cegformula.incomplete.rows import Rows

# Units go through the strata in this many different orders. More would cost only time.
_ORDERS = 256
# Inverting the gamma distribution is slow, and the noise of many strata cancels without it.
_MOST_GAMMAS = 300


@dataclass(frozen=True, eq=False)
class Noise:
    """The numbers of imputation `turn` out of `m`. With m = 1 they are plainly independent.

    A `key` names what the numbers are for, and is the same in each imputation.
    """

    rng: np.random.Generator
    m: int = 1
    turn: int = 0
    _normal: dict[Hashable, np.ndarray] = field(default_factory=dict)
    _uniform: dict[Hashable, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def turns(self) -> list[Noise]:
        return [replace(self, turn=turn) for turn in range(self.m)]

    def normal(self, key: Hashable, size: int) -> np.ndarray:
        """Standard normal numbers, which add up to 0 over the imputations."""
        if self.m == 1:
            return self.rng.standard_normal(size)
        if key not in self._normal:
            numbers = self.rng.standard_normal((self.m, size))
            self._normal[key] = numbers - numbers.mean(axis=0)
        return self._normal[key][self.turn]

    def uniform(self, key: Hashable, unit: np.ndarray, units: int) -> np.ndarray:
        """A number for each unit, which falls once in each m-th of (0, 1) over the imputations."""
        if self.m == 1:
            return self.rng.random(len(unit))
        if key not in self._uniform:
            steps = self.rng.random((self.m, _ORDERS)).argsort(axis=0) / self.m
            self._uniform[key] = self.rng.random(units, dtype=np.float32), steps
        start, steps = self._uniform[key]
        return (start[unit] + steps[self.turn, unit % _ORDERS]) % 1

    def gamma(self, key: Hashable, shapes: np.ndarray) -> np.ndarray:
        """Gamma numbers, which are stratified like `uniform` if they are few."""
        if self.m == 1 or shapes.size > _MOST_GAMMAS:
            return self.rng.standard_gamma(shapes)
        chances = self.uniform(("gamma", key), np.arange(shapes.size), _MOST_GAMMAS)
        return gammaincinv(shapes, chances.reshape(shapes.shape))


def dealt(
    rows: Rows, column: int, chances: np.ndarray, people: np.ndarray, noise: Noise | None
) -> Rows:
    """Each row's people dealt out among a column's levels. With no noise, as many as expected.

    `people` has the size of each unit.
    """
    counts = chances * rows.people[:, None]
    if noise is not None:
        alone = people[rows.unit] <= 1
        chance = noise.uniform(column, rows.unit[alone], len(people))
        level = (chances[alone].cumsum(axis=1)[:, :-1] <= chance[:, None]).sum(axis=1)
        counts[alone] = (level[:, None] == np.arange(chances.shape[1])) * rows.people[alone, None]
        if not alone.all():
            size = rows.people[~alone]
            whole = np.ceil(size).astype(np.int64)
            counts[~alone] = noise.rng.multinomial(whole, chances[~alone]) * (size / whole)[:, None]
    row, level = np.nonzero(counts)
    filled = rows.take(row, counts[row, level])
    filled.values[:, column] = level
    return filled


def balanced(drawn: list[Rows], expected: Rows) -> list[Rows]:
    """Random fillings, moved just enough for their average to be the expected filling.

    A completion that was drawn too often gives up the same share of its people in each filling,
    to those of its unit that were drawn too seldom.
    """
    every = Rows.stacked([*drawn, expected])
    example, completion = every.distinct()
    filling = np.repeat(np.arange(len(drawn) + 1), [len(rows) for rows in (*drawn, expected)])
    table = tabulate(every.people, filling, completion, shape=(len(drawn) + 1, len(example)))
    counts, target = table[:-1], table[-1]
    unit, mean = every.unit[example], counts.mean(axis=0)
    given_up = counts * (np.maximum(mean - target, 0) / np.maximum(mean, 1e-300))
    owed = np.maximum(target - mean, 0)
    share = owed / np.maximum(np.bincount(unit, owed), 1e-300)[unit]
    freed = np.add.reduceat(given_up, np.flatnonzero(np.diff(unit, prepend=-1)), axis=1)
    counts = counts - given_up + share * freed[:, unit]
    return [every.take(example[people > 0], people[people > 0]) for people in counts]
