"""Markov moves that leave a target unchanged, made on several chains at once.

A state has a row per chain, which holds the stage of each unit.
"""

from __future__ import annotations

import numpy as np
from scipy.special import exp1, expit

from cegformula.averaging.target import CONCENTRATION, Target

_TINY = 1e-300
# In `reassign`, a stage lighter than this neither gains nor loses units.
_LIGHTEST = 0.1
_WEIGHTS = np.geomspace(30, _LIGHTEST, 1024)
_HEAVIER = CONCENTRATION * exp1(_WEIGHTS)  # the expected number of heavier empty stages


class Moves:
    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self._rows, row_of = np.unique(target.counts, axis=0, return_inverse=True)
        self._row_of = row_of.ravel()
        self._least = target.units.min(axis=0)
        shares = (target.counts + 0.5) / (target.counts + 0.5).sum(axis=1, keepdims=True)
        self._by_share = np.argsort(shares[:, shares.var(axis=0).argmax()], kind="stable")

    def sweep(self, state: np.ndarray) -> np.ndarray:
        moved = self.reassign(state) if self.target.exchangeable else self.scan(state)
        return renumber(self.split_or_merge(moved))

    def reassign(self, state: np.ndarray) -> np.ndarray:
        """Draw each stage's weight and probabilities, and then every unit's stage at once.

        Given a staging, a stage of m units has a Gamma(m) weight, and the weights of the empty
        stages are a Poisson process. Only finitely many pass `_LIGHTEST`, and leaving the others
        alone is still a Gibbs step.
        """
        rng, chains = self.rng, np.arange(len(state))[:, None]
        fresh = rng.poisson(_HEAVIER[-1], chains.shape)
        spare = int(fresh.max())
        tallies = self.target.tally(state, spare)
        weights = rng.standard_gamma(tallies[..., 0])
        drawn = np.interp(_HEAVIER[-1] * rng.random((len(state), spare)), _HEAVIER, _WEIGHTS)
        weights[:, weights.shape[1] - spare :] = drawn * (np.arange(spare) < fresh)
        live = weights >= _LIGHTEST

        # A last column for the log weight lets one product give the log odds.
        terms = np.zeros((*live.shape, self.target.edges + 1))
        terms[live, :-1] = np.log(self.target.draw(rng, tallies[live]) + _TINY)
        terms[..., -1] = np.log(weights, where=live, out=np.full(live.shape, -1e100))
        rows = np.vstack([self._rows.T, np.ones(len(self._rows))])
        log_odds = (terms.transpose(1, 0, 2).reshape(-1, len(rows)) @ rows).reshape(
            -1, len(state), len(self._rows)
        )
        below = _cumulative(log_odds)[:, :, self._row_of]
        chosen = (below < rng.random(state.shape, dtype=np.float32) * below[-1]).sum(axis=0)
        return np.where(live[chains, state] & live[chains, chosen], chosen, state)

    def scan(self, state: np.ndarray) -> np.ndarray:
        """Collapsed Gibbs: each unit in turn picks a stage, given all the others."""
        target, chains, state = self.target, np.arange(len(state)), state.copy()
        tallies = target.tally(state, spare=1)
        for unit, own in enumerate(target.units):
            if tallies[:, -1, 0].any():
                tallies = target.tally(state, spare=1)
            # Rounding must not leave a weight at or below 0 in a stage that still has units.
            rest = tallies[chains, state[:, unit]] - own
            tallies[chains, state[:, unit]] = np.maximum(rest, self._least) * (rest[:, :1] > 0)
            joined, alone = target.log_weight(np.stack([tallies + own, tallies]))
            empty = tallies[..., 0] == 0
            gains = np.where(empty & (empty.cumsum(axis=1) > 1), -np.inf, joined - alone)
            state[:, unit] = (gains + self.rng.gumbel(size=gains.shape)).argmax(axis=1)
            tallies[chains, state[:, unit]] += own
        return state

    def split_or_merge(self, state: np.ndarray) -> np.ndarray:
        """Pick two units. Propose to split their stage between them, or to merge their two."""
        rng, chains = self.rng, np.arange(len(state))
        first, second = self._pairs(len(state))
        stage, other = state[chains, first, None], state[chains, second, None]
        inside, splitting = (state == stage) | (state == other), stage == other
        log_odds = self._leanings(inside, first, second)
        leaves = np.where(splitting, rng.random(state.shape) < expit(log_odds), state == other)
        leaves &= inside
        leaves[chains, first], leaves[chains, second] = False, True
        surprise = np.logaddexp(0, np.where(leaves, -log_odds, log_odds)) * inside
        surprise[chains, first] = surprise[chains, second] = 0
        parts = np.stack([leaves, inside & ~leaves, inside]) @ self.target.units
        left, stayed, whole = self.target.log_weight(parts)
        for_split = (left + stayed - whole + surprise.sum(axis=1))[:, None]
        accepted = np.where(splitting, for_split, -for_split) > -rng.exponential(size=stage.shape)
        return np.where(accepted & leaves, np.where(splitting, state.max() + 1, stage), state)

    def _pairs(self, chains: int) -> tuple[np.ndarray, np.ndarray]:
        """Two units for each chain, more often alike than not, whatever the state."""
        units = len(self.target)
        place = self.rng.integers(units, size=chains)
        step = (units ** self.rng.random(chains)).astype(np.intp).clip(1, units - 1)
        return self._by_share[place], self._by_share[(place + step) % units]

    def _leanings(self, inside: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Each unit's log odds of siding with `second`, after a step of EM from the two."""
        counts = self.target.counts
        log_odds = _log_ratios(np.stack([counts[first], counts[second]])) @ counts.T
        sides = expit(log_odds) * inside
        tallies = np.stack([inside - sides, sides]) @ self.target.units
        sizes = np.log(tallies[..., :1] + 0.5)
        return _log_ratios(tallies[..., 1 : 1 + counts.shape[1]]) @ counts.T + sizes[1] - sizes[0]


def _log_ratios(counts: np.ndarray) -> np.ndarray:
    """The log of the second group's smoothed proportions over the first's."""
    logs = np.log((counts + 0.5) / (counts + 0.5).sum(axis=-1, keepdims=True))
    return logs[1] - logs[0]


def _cumulative(log_odds: np.ndarray) -> np.ndarray:
    """Running sums of the odds along the first axis, scaled so that the largest is 1."""
    log_odds -= log_odds.max(axis=0)
    sums = np.exp(np.maximum(log_odds, -60).astype(np.float32))
    for row in range(1, len(sums)):  # several times faster than cumsum along this axis
        sums[row] += sums[row - 1]
    return sums


def renumber(state: np.ndarray) -> np.ndarray:
    """The same stagings, with each chain's stages numbered from 0 without gaps."""
    width = int(state.max()) + 1
    slots = state + width * np.arange(len(state))[:, None]
    used = np.zeros((len(state), width), dtype=bool)
    used.ravel()[slots] = True
    return (used.cumsum(axis=1) - 1).ravel()[slots]
