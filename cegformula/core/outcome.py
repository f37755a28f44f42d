"""What it means to take an edge, and so what a group's risk is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from cegformula.core.scores import Dirichlet, log_likelihood


@dataclass(frozen=True, eq=False)
class Linearised:
    """Each group's `mean` (NaN if it is empty), and each record's `influence` on its own group's.

    `size` is the effective number of rows to fall back on where the estimate has no variance.
    """

    mean: np.ndarray
    influence: np.ndarray
    size: np.ndarray


@dataclass(frozen=True, eq=False)
class Arms:
    """A comparison of the risk of an `event`, given the nodes that are `adjusted` for.

    Each record is in an `arm`. `large` numbers the large cells of an arm and those nodes, and is -1
    in the rest. `others` are the predictors that are neither adjusted for nor the exposure.
    `slices` has each record's slice of the nodes that are adjusted for within their bins.
    """

    event: int
    arm: np.ndarray
    large: np.ndarray
    adjusted: Sequence[int]
    others: Sequence[int]
    slices: Mapping[int, np.ndarray]


@dataclass(frozen=True, eq=False)
class Response:
    """What each record counts for in a comparison: its `value` is 0 or 1 if nobody is censored.

    Attributes:
        in_sight: The chance that someone like it is not censored before the horizon.
        followed: Whether its arm, and its cell if that is large, have a curve up to the horizon.
        drivers: The confounders that censoring depends on within their bins, which is allowed for,
            and the other nodes that it is related to, which is not.
    """

    value: np.ndarray
    in_sight: np.ndarray
    followed: np.ndarray
    drivers: tuple[int, ...] = ()

    @classmethod
    def seen(cls, event: np.ndarray) -> Response:
        return cls(event * 1.0, np.ones(len(event)), np.ones(len(event), dtype=bool))


class Outcome(Protocol):
    """Arrays have an entry for each record. `group` numbers each record's group from 0."""

    @property
    def is_timed(self) -> bool:
        """Whether it takes time, so that a count of its edges is not a risk."""

    def risk(
        self, edge: np.ndarray, event: np.ndarray, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> Linearised:
        """The chance of the `event`, given the `edge` that each record took."""

    def sums(
        self, edge: np.ndarray, edges: int, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> np.ndarray:
        """A row for each group of all that `score` needs, in numbers that add when groups merge."""

    def score(self, sums: np.ndarray, pooled: np.ndarray, cost: float | None = None) -> np.ndarray:
        """The log marginal likelihood of groups with these sums (the last axis); 0 if empty.

        The prior is weak, the same for every group, and may lean on the node's `pooled` sums.
        Given the `cost` of a parameter, it is the maximised log-likelihood less their costs.
        """

    def take(self, record: np.ndarray) -> Outcome:
        """The outcome of some records."""

    def steps(self, records: int) -> np.ndarray:
        """The rank of the time at which each record leaves. It tells apart a cell's records."""

    def lost(self, edge: np.ndarray) -> np.ndarray:
        """The records that left sight before their state at the horizon was known."""

    def shares(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, edges: int
    ) -> np.ndarray:
        """What each record counts for on each edge, where `codes[cell]` end in a known edge."""

    def responses(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, of: Arms
    ) -> Response:
        """The same for one edge, where arms are to be compared."""

    def hazards(self, edge: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Columns that say all that imputation needs of the outcome, beside its edge."""


@dataclass(frozen=True, eq=False)
class Level:
    """An edge that is seen at once, so that a risk is a proportion."""

    is_timed = False

    def risk(
        self, edge: np.ndarray, event: np.ndarray, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> Linearised:
        total = np.bincount(group, mass, groups)
        with np.errstate(invalid="ignore"):
            mean = np.bincount(group, mass * event, groups) / total
        return Linearised(mean, (event - mean[group]) / total[group], total)

    def sums(
        self, edge: np.ndarray, edges: int, mass: np.ndarray, group: np.ndarray, groups: int
    ) -> np.ndarray:
        """The mass on each edge."""
        slot = group * np.intp(edges) + edge
        return np.bincount(slot, mass, groups * edges).reshape(groups, edges)

    def score(self, sums: np.ndarray, pooled: np.ndarray, cost: float | None = None) -> np.ndarray:
        """Under Jeffreys' Dirichlet prior, plus one row at the pooled proportions.

        The paper's prior gives a small group almost no weight, and so rewards pure groups.
        """
        if cost is None:
            return _leaf_prior(*pooled.tolist()).log_marginal(sums)
        parameters = (np.count_nonzero(pooled) - 1) * (sums.sum(axis=-1) > 0)
        return log_likelihood(sums) - cost * parameters

    def take(self, record: np.ndarray) -> Level:
        return self

    def steps(self, records: int) -> np.ndarray:
        return np.zeros(records, dtype=np.int32)

    def lost(self, edge: np.ndarray) -> np.ndarray:
        return np.zeros(len(edge), dtype=bool)

    def shares(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, edges: int
    ) -> np.ndarray:
        return np.eye(edges)[codes[cell, -1]]

    def responses(
        self, codes: np.ndarray, cell: np.ndarray, mass: np.ndarray, of: Arms
    ) -> Response:
        return Response.seen(codes[cell, -1] == of.event)

    def hazards(self, edge: np.ndarray, mass: np.ndarray) -> np.ndarray:
        return np.zeros((len(edge), 0))


@lru_cache(4)
def _leaf_prior(*pooled: float) -> Dirichlet:
    return Dirichlet(0.5 + np.array(pooled) / sum(pooled), sum(pooled))
