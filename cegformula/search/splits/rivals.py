"""The stagings next to some splits, ranked by the score that the search itself uses."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from cegformula.core.arrays import members, renumbered, sum_by
from cegformula.core.counts import Situations
from cegformula.core.rules import Constraints
from cegformula.core.splits import Split, Splits
from cegformula.core.staging import by_first_appearance
from cegformula.search.blocks import largest
from cegformula.search.evidence import Evidence
from cegformula.search.splits.conditions import Conditions, Offer
from cegformula.search.splits.merging import STAGE_COST, cost_of_splits, cost_of_stages


@dataclass(frozen=True, eq=False)
class _Move:
    """A new split of one leaf's situations, and the stage of each of its sides."""

    gain: float
    leaf: int
    rows: np.ndarray
    condition: Offer
    stages: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Of `splits`, on a `table` whose parents are all that a further split may read."""

    table: Situations
    evidence: Evidence
    limits: Constraints | None
    splits: Splits
    conditions: Conditions | None = None

    def score(self, splits: Splits) -> float:
        """The log posterior odds against a single stage."""
        near = replace(self, splits=splits)
        return near._score(near._stages, splits)

    def ranked(self, top: int) -> list[tuple[float, Splits]]:
        """The best stagings that the rules allow, these splits' own among them, with their scores.

        The others merge two stages, move a leaf, undo a split or, given `conditions`, add one.
        """
        moves = sorted(self._further(top), key=lambda move: -move.gain)
        near = [self.splits.restaged(stage.tolist()) for stage in self._regrouped(2 * top)]
        near += [self._grafted([move]) for move in moves[: 2 * top]]
        different: dict[bytes, Splits] = {}
        for splits in (self.splits, *near):
            different.setdefault(self.stage(splits).tobytes(), splits)
        found = [(self.score(splits), splits) for splits in different.values()]
        allowed = [entry for entry in found if entry[0] > -np.inf]
        return sorted(allowed, key=lambda entry: -entry[0])[:top]

    def runner_up(self) -> tuple[float, np.ndarray] | None:
        """These splits' lead over the best other staging of their leaves, and its stages."""
        own = by_first_appearance(self._stages)
        others = [s for s in self._regrouped(4) if (by_first_appearance(s) != own).any()]
        scores = [self._score(stage, self.splits.restaged(stage.tolist())) for stage in others]
        if max(scores, default=-np.inf) == -np.inf:
            return None
        lead = self._score(self._stages, self.splits) - max(scores)
        return lead, by_first_appearance(others[int(np.argmax(scores))][self._leaf])

    def extended(self) -> Splits:
        """Hand a part of any leaf over to another stage, where that pays for the split.

        Such a part may be too small to earn a stage of its own, and so was never split off.
        """
        handed = list(self._further(1, own_stage=False, least=0))
        if not handed:
            return self.splits
        found = self._grafted(handed)
        return found if self.score(found) > self._score(self._stages, self.splits) else self.splits

    def pruned(self) -> Splits:
        """Undo each last split that no longer pays, now that its leaves have joined stages."""
        stage, best = self._stages, self._score_of_leaves(self._stages)
        for first in self._twins:
            options = [(self._score_of_leaves(own), own) for own in _joinings(stage, first)]
            best, stage = max([(best, stage), *options], key=lambda option: option[0])
        if stage is self._stages:
            return self.splits
        return replace(self, splits=self.splits.restaged(renumbered(stage).tolist())).pruned()

    def stage(self, splits: Splits) -> np.ndarray:
        """Each situation's stage."""
        return by_first_appearance(splits.locate(self.table.codes, self.table.parents))

    def _score(self, stage: np.ndarray, splits: Splits) -> float:
        """The `score` of some `splits` that give each of these leaves a `stage`."""
        odds = 0.0 if self.limits is None else self.limits.log_prior(stage[self._leaf])
        evidence = self.evidence
        if evidence.discount is None:
            evidence = replace(evidence, sums=self._leaf_sums)
        else:
            stage = by_first_appearance(stage[self._leaf])
        return evidence.among(stage, np.zeros_like(stage)) - cost_of_splits(splits) + odds

    def _regrouped(self, most: int) -> list[np.ndarray]:
        """The leaves' stages after the likeliest moves, merges and undone splits."""
        pruned = [own for first in self._twins for own in _joinings(self._stages, first)]
        best = heapq.nlargest(most, pruned, key=self._score_of_leaves)
        return [*self._moved(most), *self._merged(most), *best]

    def _score_of_leaves(self, stage: np.ndarray) -> float:
        """`score` from a stage for each leaf, but for any discount and the higher splits' costs."""
        odds = 0.0 if self.limits is None else self.limits.log_prior(stage[self._leaf])
        fit = self.evidence.score(sum_by(stage, self._leaf_sums)).sum()
        own = stage.tolist()
        cost = sum(cost for first, cost in self._twins.items() if own[first] != own[first + 1])
        return float(fit) - cost - cost_of_stages(stage) + odds

    @cached_property
    def _leaf(self) -> np.ndarray:
        return self.splits.leaf_of(self.table.codes, self.table.parents)

    @cached_property
    def _stages(self) -> np.ndarray:
        return np.array([leaf.stage for leaf in self.splits.leaves])

    @cached_property
    def _twins(self) -> dict[int, float]:
        """The leaves that share a split with the next one, and that split's cost."""
        return dict(_twins(self.splits.root, count()))

    @cached_property
    def _leaf_sums(self) -> np.ndarray:
        return sum_by(self._leaf, self.evidence.sums, len(self._stages))

    @cached_property
    def _sums(self) -> np.ndarray:
        """Of each stage, and of a new and empty one."""
        return sum_by(self._stages, self._leaf_sums, self._stages.max() + 2)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.evidence.score(self._sums)

    def _moving(self, parts: np.ndarray, home: np.ndarray) -> np.ndarray:
        """What it gains to move each of some sums (a row) from its stage to each other stage."""
        sums, each = self._sums, np.arange(len(parts))
        # The sums come first in memory. In its home's column, a part leaves rather than joins.
        after = np.add(parts.T[:, :, None], sums.T[:, None], order="C").transpose(1, 2, 0)
        after[each, home] = np.maximum(sums[home] - parts, 0)
        gains = self.evidence.score(after) - self._scores
        gains += gains[each, home][:, None]
        gains[:, -1] -= STAGE_COST
        gains[each, home] = -np.inf
        return gains

    def _moved(self, most: int) -> Iterator[np.ndarray]:
        stage, size = self._stages, len(self._sums)
        moves = self._moving(self._leaf_sums, stage)
        moves[np.bincount(stage)[stage] == 1] = -np.inf
        for i in largest(moves.ravel(), most):
            yield np.where(np.arange(len(stage)) == i // size, i % size, stage)

    def _merged(self, most: int) -> Iterator[np.ndarray]:
        stage, size = self._stages, len(self._sums)
        merges = self._moving(self._sums[:-1], np.arange(size - 1))
        merges[~np.tri(size - 1, size, -1, dtype=bool)] = -np.inf
        for i in largest(merges.ravel(), most):
            yield np.where(stage == i // size, i % size, stage)

    def _further(
        self, most: int, own_stage: bool = True, least: float = -np.inf
    ) -> Iterator[_Move]:
        """The best ways for one side of a new split to leave each leaf's stage.

        A leaf whose best way gains no more than `least` gives none.
        """
        if self.conditions is None or not self.conditions.nodes:
            return
        odds = np.log(np.append(np.bincount(self._stages), 1).clip(1) / len(self._stages))
        if not own_stage:
            odds[-1] = -np.inf
        for leaf, rows in enumerate(members(self._leaf)):
            if len(rows) < 2:
                continue
            offer, home = self.conditions.offer(self.conditions.totals(rows)), self._stages[leaf]
            parts = np.concatenate([offer.sums, np.maximum(self._leaf_sums[leaf] - offer.sums, 0)])
            gains = self._moving(parts, home).reshape(2, len(offer), len(odds))
            gains += odds - offer.cost[:, None]
            for i in largest(gains.ravel(), most) if gains.max(initial=least) > least else ():
                side, row, stage = map(int, np.unravel_index(i, gains.shape))
                stages = (int(home), stage) if side else (stage, int(home))
                yield _Move(gains.flat[i], leaf, rows, offer.take(slice(row, row + 1)), stages)

    def _grafted(self, moves: list[_Move]) -> Splits:
        assert self.conditions is not None
        stages: list[Split | int] = self._stages.tolist()
        for move in moves:
            parts = self.conditions.parts(move.condition, 0, move.rows)
            split = self.conditions.split(move.condition, 0, parts)
            stages[move.leaf] = replace(split, sides=move.stages)
        return self.splits.restaged(stages)


def _twins(part: Split | int, leaves: Iterator[int]) -> Iterator[tuple[int, float]]:
    if not isinstance(part, Split):
        next(leaves)
    elif any(isinstance(side, Split) for side in part.sides):
        for side in part.sides:
            yield from _twins(side, leaves)
    else:
        yield next(leaves), part.cost
        next(leaves)


def _joinings(stage: np.ndarray, first: int) -> Iterator[np.ndarray]:
    """The ways to put a leaf in one stage with the next: merge their stages, or move either."""
    one, other = stage[first : first + 2]
    yield np.where(stage == other, one, stage)
    for leaf, to in ((first, other), (first + 1, one)):
        if np.count_nonzero(stage == stage[leaf]) > 1:
            yield np.where(np.arange(len(stage)) == leaf, to, stage)
