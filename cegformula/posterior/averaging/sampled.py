"""Stagings of many units, sampled by chains that run until they agree."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri

from cegformula.core.progress import track
from cegformula.posterior.averaging.moves import Moves, renumber
from cegformula.posterior.averaging.target import Target

_CHAINS = ((40, 32), (200, 16), (10_000, 8), (np.inf, 4))  # for up to so many units
WARM_UP = 16
KEPT = 32  # states of each chain, however long it runs
# The share of an estimate's posterior variance that may lie between half-chains: each half must
# be worth ten independent draws.
TOLERANCE = 0.1
# Chains that still disagree at either limit stop with a warning, which bounds the wait.
MOST_THINNING = 64
_MOST_UNIT_MOVES = {True: 2e7, False: 1e6}  # by whether all units move at once
_MOST_STAGES_AT_START = 256


class Sampled:
    """Chains that start from the rows of `state`.

    While they disagree, and if `patient`, the run is discarded and followed by one twice as long.
    """

    def __init__(
        self, target: Target, state: np.ndarray, rng: np.random.Generator, patient: bool = True
    ) -> None:
        self.target = target
        moves = Moves(target, rng)
        for _ in track(range(WARM_UP), "Warming up the chains"):
            state = moves.sweep(state, _pairs_to_try(state))
        self._kept = np.empty((len(state), KEPT, len(target)), np.min_scalar_type(len(target)))
        self.thinning = 1
        while True:
            pairs = _pairs_to_try(state)  # fixed for a run: a move must not depend on the state
            for step in track(range(KEPT * self.thinning), "Averaging over stagings"):
                state = moves.sweep(state, pairs)
                self._kept[:, step // self.thinning] = state
            self.mean, self.disagreement = self._summarise()
            self.converged = self.disagreement <= TOLERANCE
            spent = self._kept.size * self.thinning >= _MOST_UNIT_MOVES[target.exchangeable]
            if self.converged or spent or not patient or self.thinning >= MOST_THINNING:
                break
            self.thinning *= 2

    def under(self, target: Target, rng: np.random.Generator) -> Sampled:
        """The same units under another prior, by one short run from where the chains stopped."""
        return Sampled(target, self._kept[:, -1].astype(np.intp), rng, patient=False)

    def coclustering(self) -> np.ndarray:
        stagings = self._kept.reshape(-1, len(self.target))
        shared = np.zeros((len(self.target), len(self.target)), dtype=np.uint16)
        for staging in stagings:
            shared += staging[:, None] == staging
        return shared / len(stagings)

    def stagings(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """The kept states in random order, each used equally often."""
        stagings = self._kept.reshape(-1, len(self.target))
        return stagings[np.resize(rng.permutation(len(stagings)), n)]

    def _summarise(self) -> tuple[np.ndarray, float]:
        """The mean, and the largest share of an estimate's variance that is between half-chains.

        That share is B / (B + W), or 1 - 1 / R^2 for Gelman and Rubin's R on split chains (1992,
        Statistical Science 7, 457-472).
        """
        means, variances = [], []
        for stagings in self._kept.reshape(-1, KEPT // 2, len(self.target)):
            stages, stage = self.target.stages(stagings)
            mean, variance = self.target.moments(stages)
            given = mean.take(stage, axis=0)
            means.append(given.mean(axis=0))
            variances.append(variance.take(stage, axis=0).mean(axis=0) + given.var(axis=0))
        between = np.var(means, axis=0)
        shares = between / (between + np.mean(variances, axis=0) + 1e-300)
        # The largest of many noisy shares overstates the truth by up to this factor.
        bonferroni = chdtri(len(means) - 1, 0.05 / shares.size) / len(means)
        return np.mean(means, axis=0), float(max(shares.max() / bonferroni, shares.mean()))


def starts(target: Target, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half the chains start from one lawful staging, and the rest from scattered ones."""
    chains = next(chains for units, chains in _CHAINS if len(target) <= units)
    state = rng.integers(np.arange(1, chains + 1)[:, None], size=(chains, len(target)))
    if len(target.rules.log_odds):
        # Cutting a lawful staging further keeps it lawful.
        state[::2], state[1::2] = start, 2 * start + state[1::2] % 2
    else:
        state[::2] = start % _MOST_STAGES_AT_START
    return renumber(state)


def _pairs_to_try(state: np.ndarray) -> int:
    """About as many as can be tried at once without sharing stages."""
    return max(1, int(state.max(axis=1).mean()) // 6)
