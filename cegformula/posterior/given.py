"""What is known of each edge's probability, and the exact answer given one staging."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import betaincinv

from cegformula.core.staging import Fit, StagedNode
from cegformula.core.streams import dirichlet, stream

# More draws steady an interval's limits, and cost time and memory.
MOST_DRAWS = 2_000
FEWEST_DRAWS = 200
# A wide tree gets fewer draws, and a very wide node makes them afresh each time they are used.
NUMBERS_IN_MEMORY = 16_000_000


class NodePosterior(Protocol):
    """One node's edge probabilities. The arrays are shared: copy one before changing it."""

    @property
    def mean(self) -> np.ndarray:
        """Shape (situations, edges)."""

    @property
    def draws(self) -> np.ndarray:
        """Shape (draws, situations, edges). Draw d of different nodes may be combined."""

    @property
    def stage_mean(self) -> np.ndarray:
        """Shape (stages, edges), for the selected stages."""

    @property
    def stage_sd(self) -> np.ndarray:
        """Shape (stages, edges)."""

    def stage_interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """The equal-tailed lower and upper limits of `stage_mean`."""

    def coclustering(self) -> np.ndarray:
        """The probability that each two situations share a stage."""


class Posterior(Protocol):
    """The edge probabilities of every node of a fit."""

    @property
    def fit(self) -> Fit: ...

    @property
    def averaged(self) -> bool: ...

    @property
    def n_draws(self) -> int: ...

    def node(self, index: int) -> NodePosterior: ...


@dataclass(frozen=True, eq=False)
class Nodewise:
    """A posterior whose nodes are independent, each worked out on first use."""

    fit: Fit
    averaged: bool
    estimate: Callable[[Fit, int, np.random.Generator, int], NodePosterior]
    _nodes: dict[int, NodePosterior] = field(default_factory=dict, repr=False)

    @cached_property
    def n_draws(self) -> int:
        return affordable_draws(sum(staged.prior.size for staged in self.fit.nodes))

    def node(self, index: int) -> NodePosterior:
        index = range(len(self.fit.nodes))[index]
        if index not in self._nodes:
            rng = self.fit.rng("posterior", index)
            self._nodes[index] = self.estimate(self.fit, index, rng, self.n_draws)
        return self._nodes[index]


class Drawn(ABC):
    """A node whose draws are the same whenever they are made, and kept only if they are few."""

    def __init__(self, staged: StagedNode, rng: np.random.Generator, n_draws: int) -> None:
        self.staged = staged
        self.n_draws = n_draws
        self._seed = int(rng.integers(2**63))
        self._kept: np.ndarray | None = None

    @property
    def draws(self) -> np.ndarray:
        if self._kept is not None:
            return self._kept
        draws = self._draw(self._rng("draws"))
        if draws.size <= NUMBERS_IN_MEMORY // 8:
            self._kept = draws
        return draws

    def _rng(self, purpose: str) -> np.random.Generator:
        return stream(self._seed, purpose)

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> np.ndarray: ...


class GivenStaging(Drawn):
    """The paper's posterior: a Dirichlet for each selected stage, so a Beta for each edge.

    With counts n and prior weights a, edge k has Beta(n[k] + a[k], sum(n + a) - n[k] - a[k])
    (Barclay, Hutton and Smith 2014, Bayesian Analysis 9, 53-76). `counts` may stand in for n.
    """

    def __init__(
        self,
        staged: StagedNode,
        rng: np.random.Generator,
        n_draws: int,
        counts: np.ndarray | None = None,
    ) -> None:
        super().__init__(staged, rng, n_draws)
        self._counts = counts

    @cached_property
    def _weights(self) -> np.ndarray:
        staged, timed = self.staged, self.staged.situations.timed
        if self._counts is not None:
            return self._counts + staged.stage_prior
        counts = staged.stage_counts if timed is None else timed.effective_counts(staged.stage)
        return counts + staged.stage_prior

    @cached_property
    def _totals(self) -> np.ndarray:
        return self._weights.sum(axis=1, keepdims=True)

    @cached_property
    def stage_mean(self) -> np.ndarray:
        return self._weights / self._totals

    @cached_property
    def stage_sd(self) -> np.ndarray:
        return np.sqrt(self.stage_mean * (1 - self.stage_mean) / (self._totals + 1))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.stage_mean[self.staged.stage]

    def stage_interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        own, rest = self._weights, self._totals - self._weights
        certain = (self.stage_mean < 1e-100) | (rest <= 0)
        own, rest = np.where(certain, 1, own), np.where(certain, 1, rest)
        lower = np.where(certain, self.stage_mean, betaincinv(own, rest, alpha / 2))
        upper = np.where(certain, self.stage_mean, betaincinv(own, rest, 1 - alpha / 2))
        return lower, upper

    def coclustering(self) -> np.ndarray:
        return (self.staged.stage[:, None] == self.staged.stage).astype(float)

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        weights = np.broadcast_to(self._weights, (self.n_draws, *self._weights.shape))
        return dirichlet(rng, weights)[:, self.staged.stage]


def conditional(fit: Fit) -> Posterior:
    """The posterior that takes the selected staging to be true."""
    return Nodewise(fit, False, _given_staging)


def _given_staging(fit: Fit, node: int, rng: np.random.Generator, n_draws: int) -> NodePosterior:
    return GivenStaging(fit.nodes[node], rng, n_draws)


def affordable_draws(numbers: int) -> int:
    """How many draws to make, when each holds so many numbers."""
    return min(MOST_DRAWS, max(FEWEST_DRAWS, NUMBERS_IN_MEMORY // max(1, numbers) // 100 * 100))


def spaced(available: int, wanted: int) -> np.ndarray:
    """Which draws to keep: evenly spaced ones, since they need not be in random order."""
    return np.linspace(0, available - 1, wanted).astype(int)
