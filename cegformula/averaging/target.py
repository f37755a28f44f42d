"""The distribution over stagings that is averaged: a product of one weight for each stage."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from cegformula.posterior import dirichlet
from cegformula.rules import Constraints

# The Chinese-restaurant prior gives a stage of m units the weight CONCENTRATION * (m - 1)!.
CONCENTRATION = 5.0


@dataclass(frozen=True, eq=False)
class Target:
    """Units that are free to share stages. A unit is a situation, or several tied by a rule.

    A stage's prior is an even mixture of the Dirichlets in `bases`, unless there is a `table`:
    then it is the sum of its units' rows. `rules` has the units' marks, for `apart`.

    The methods take tallies: sums of rows of `units`, with any leading axes.
    """

    counts: np.ndarray
    table: np.ndarray | None
    rules: Constraints

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def edges(self) -> int:
        return self.counts.shape[1]

    @property
    def exchangeable(self) -> bool:
        """Whether the prior treats all units alike, so that they can all be moved at once."""
        return self.table is None and not len(self.rules.log_odds)

    @cached_property
    def bases(self) -> np.ndarray:
        """A flat Dirichlet, and one centred on the pooled proportions whose least weight is 1."""
        pooled = self.counts.sum(axis=0) + 0.5
        return np.stack([np.ones(self.edges), pooled / pooled.min()])

    @cached_property
    def units(self) -> np.ndarray:
        """A row for each unit: a 1, its counts, its row of the table, and its marks."""
        table = [] if self.table is None else [self.table]
        return np.column_stack([np.ones(len(self)), self.counts, *table, self.rules.marks])

    def tally(self, stagings: np.ndarray, spare: int = 0) -> np.ndarray:
        """Shape (stagings, stages, columns), with `spare` empty stages at the end."""
        n, width = len(stagings), int(stagings.max()) + 1 + spare
        slots = stagings + width * np.arange(n)[:, None]
        sums = [np.bincount(slots.ravel(), np.tile(one, n), n * width) for one in self.units.T]
        return np.stack(sums, axis=-1).reshape(n, width, -1)

    def stages(self, stagings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tallies of all stages of some stagings, and the row that each unit is in."""
        tallies = self.tally(stagings)
        used = tallies[..., 0] > 0
        row = (used.cumsum() - 1).reshape(used.shape)
        return tallies[used], np.take_along_axis(row, stagings, axis=1)

    def log_weight(self, tallies: np.ndarray) -> np.ndarray:
        """Each stage's prior weight times its marginal likelihood. An empty stage weighs 1."""
        used = tallies[..., 0] > 0
        stages = tallies[used]
        weight = log_mean(self._components(stages)[1])
        weight += math.log(CONCENTRATION) + gammaln(stages[:, 0])
        if len(self.rules.log_odds):
            weight += self.rules.penalty(stages[:, -self.rules.marks.shape[1] :])
        weights = np.zeros(used.shape)
        weights[used] = weight
        return weights

    def moments(self, stages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of the probabilities, for a 2-d array of tallies."""
        weights, shares = self._mixture(stages)
        totals = weights.sum(axis=-1, keepdims=True)
        means, shares = weights / totals, shares[..., None]
        mean = (shares * means).sum(axis=0)
        spread = means * (1 - means) / (totals + 1) + (means - mean) ** 2
        return mean, (shares * spread).sum(axis=0)

    def draw(self, rng: np.random.Generator, stages: np.ndarray) -> np.ndarray:
        """One posterior draw of the probabilities, for a 2-d array of tallies."""
        weights, shares = self._mixture(stages)
        component = (shares[:-1].cumsum(axis=0) < rng.random(len(stages))).sum(axis=0)
        return dirichlet(rng, weights[component, np.arange(len(stages))])

    def _mixture(self, stages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, log_marginals = self._components(stages)
        shares = np.exp(log_marginals - log_marginals.max(axis=0))
        return weights, shares / shares.sum(axis=0)

    def _components(self, stages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior weights and the log marginal likelihood, under each Dirichlet."""
        counts, rest = stages[:, 1 : 1 + self.edges], stages[:, 1 + self.edges :]
        prior = self.bases[:, None] if self.table is None else rest[None, :, : self.edges]
        weights = prior + counts
        return weights, log_beta(weights) - log_beta(prior)


def log_beta(weights: np.ndarray) -> np.ndarray:
    """The log of a Dirichlet's normalising constant, along the last axis."""
    ones = np.ones(weights.shape[-1])
    return gammaln(weights) @ ones - gammaln(weights @ ones)


def log_mean(logs: np.ndarray) -> np.ndarray:
    """The log of the mean of some numbers, from their logs along the first axis."""
    return np.logaddexp.reduce(logs) - math.log(len(logs))
