"""The distribution over stagings that is averaged: a product of one weight for each stage.

This is a product partition model (Hartigan 1990, Communications in Statistics 19, 2745-2756). A
stage of m units has the weight c (m - 1)! p(counts), for the concentration c of a
Chinese-restaurant process and the stage's marginal likelihood p.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from cegformula.core.rules import Constraints
from cegformula.core.scores import log_mean
from cegformula.core.streams import dirichlet

# The Chinese-restaurant prior gives a stage of m units the weight CONCENTRATION * (m - 1)!.
CONCENTRATION = 5.0
# With less, a prior centred on very few events would count the rows without one twice.
_SMOOTHING = 2.0
# The tight prior is worth this share of the rows, and at most so many on a fork's rarer side.
_TIGHT_SHARE, _TIGHTEST = 1 / 16, 16
# A fourth prior is centred on so many times a very rare risk. More would leave a gap below it.
_RAISED_RISK = 30


@dataclass(frozen=True, eq=False)
class Target:
    """Units that are free to share stages. A unit is a situation, or several tied by a rule.

    A stage's probabilities have a generalised Dirichlet prior (Connor and Mosimann 1969, Journal
    of the American Statistical Association 64, 194-206): the edges come rarest first, and each
    fork between one edge and all later ones has a Beta. The prior is an even mixture of the
    `bases`, unless there is a `table`: then it is the Dirichlet that adds up the units' rows.
    `rules` has the units' marks, for `apart`.

    The methods take tallies: sums of rows of `units`, with any leading axes.
    """

    counts: np.ndarray
    table: np.ndarray | None
    rules: Constraints
    concentration: float = CONCENTRATION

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
        """The flat Dirichlet, and loose and tight Betas centred on the pooled proportions.

        Flat alone inflates a rare risk, and centred alone hides a small group at high risk. The
        tight one lets stages differ a little, which many edges would otherwise make too costly.
        One centred Dirichlet would not do: a rare edge would make it tight about the common ones.
        """
        pooled = _forks(self.counts.sum(axis=0) + _SMOOTHING)
        loose = pooled / pooled[:, :1]
        tight = loose * (_TIGHT_SHARE * pooled[:, :1]).clip(1, _TIGHTEST)
        flat = _forks(np.ones(self.edges))
        # Under a very rare risk, flat is too far off to allow for a group at ten times that risk.
        raised = np.maximum(flat, loose / _RAISED_RISK)
        return np.stack([flat, loose, tight, raised][: 4 if (raised > 3 * flat).any() else 3])

    @cached_property
    def units(self) -> np.ndarray:
        """A row for each unit: a 1, the forks of its counts and of its table row, and its marks."""
        parts = [self.counts] if self.table is None else [self.counts, self.table]
        forks = [_forks(part).reshape(len(self), -1) for part in parts]
        return np.asfortranarray(np.column_stack([np.ones(len(self)), *forks, self.rules.marks]))

    def tally(self, stagings: np.ndarray, spare: int = 0) -> np.ndarray:
        """Shape (stagings, stages, columns), with `spare` empty stages at the end."""
        n, width = len(stagings), int(stagings.max()) + 1 + spare
        slots = (stagings + width * np.arange(n)[:, None]).ravel()
        tallies, column = np.empty((n * width, self.units.shape[1])), np.empty(stagings.shape)
        for i, own in enumerate(self.units.T):
            column[:] = own
            tallies[:, i] = np.bincount(slots, column.ravel(), n * width)
        return tallies.reshape(n, width, -1)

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
        weight += math.log(self.concentration) + gammaln(stages[:, 0])
        if len(self.rules.log_odds):
            weight += self.rules.penalty(stages[:, -self.rules.marks.shape[1] :])
        weights = np.zeros(used.shape)
        weights[used] = weight
        return weights

    def moments(self, stages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of the probabilities, for a 2-d array of tallies."""
        weights, shares = self._mixture(stages)
        totals = weights[..., :1] + weights[..., 1:]
        chances = weights / totals
        mean = np.einsum("cs,cse->se", shares, _by_edge(chances))
        square = np.einsum("cs,cse->se", shares, _by_edge(chances * (weights + 1) / (totals + 1)))
        return mean, np.maximum(square - mean**2, 0)

    def draw(self, rng: np.random.Generator, stages: np.ndarray) -> np.ndarray:
        """One posterior draw of the probabilities, for a 2-d array of tallies."""
        weights, shares = self._mixture(stages)
        component = (shares[:-1].cumsum(axis=0) < rng.random(len(stages))).sum(axis=0)
        return _by_edge(dirichlet(rng, weights[component, np.arange(len(stages))]))

    def _mixture(self, stages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, log_marginals = self._components(stages)
        shares = np.exp(log_marginals - log_marginals.max(axis=0))
        return weights, shares / shares.sum(axis=0)

    def _components(self, stages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The forks' posterior weights and the log marginal likelihood, under each prior."""
        shape, width = (len(stages), self.edges - 1, 2), 2 * (self.edges - 1)
        if self.table is None:
            prior = self.bases[:, None]
        else:
            prior = stages[:, 1 + width : 1 + 2 * width].reshape(1, *shape)
        weights = prior + stages[:, 1 : 1 + width].reshape(shape)
        return weights, (_log_beta(weights) - _log_beta(prior)).sum(axis=-1)


def _forks(weights: np.ndarray) -> np.ndarray:
    """For each edge but the last, its own weight and that of all later edges, on a new axis."""
    later = weights[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return np.stack([weights[..., :-1], later], axis=-1)


def _by_edge(forks: np.ndarray) -> np.ndarray:
    """The chance of each edge, from the two chances at each fork."""
    chances = np.ones((*forks.shape[:-2], forks.shape[-2] + 1))
    chances[..., 1:] = forks[..., 1].cumprod(axis=-1)
    chances[..., :-1] *= forks[..., 0]
    return chances


def _log_beta(forks: np.ndarray) -> np.ndarray:
    return gammaln(forks[..., 0]) + gammaln(forks[..., 1]) - gammaln(forks[..., 0] + forks[..., 1])
