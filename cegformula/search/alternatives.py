"""The best stagings of a node: all of them where it is small, else those near the selected one."""

from __future__ import annotations

import heapq
import math

import numpy as np

from cegformula.core.arrays import renumbered
from cegformula.core.progress import track
from cegformula.core.staging import StagedNode, by_first_appearance
from cegformula.search import exact
from cegformula.search.ahc import merge_gains
from cegformula.search.blocks import Block, assemble, largest, node_blocks, stage_sums
from cegformula.search.local import MOST_MERGED_STAGES, best_splits, move_gains

Ranking = list[tuple[float, np.ndarray]]


class Alternatives:
    """Stagings ranked by marginal likelihood times the rules' prior odds."""

    def __init__(self, staged: StagedNode) -> None:
        self.selected = staged.stage
        self.blocks = node_blocks(staged.situations, staged.prior, staged.constraints, "bayes", 1)

    def ranked(self, top: int) -> Ranking:
        """The best stagings, best first, each with its score."""
        best: list[tuple[float, list[np.ndarray]]] = [(0.0, [])]
        for block in track(self.blocks, "Ranking stagings"):
            partitions = _partitions(block)
            own = list(partitions.ranked(top)) if partitions else self._near(block, top)
            pairs = [
                (score + gain, [*stages, stage])
                for rank, (score, stages) in enumerate(best, 1)
                for gain, stage in own[: top // rank]
            ]
            best = heapq.nlargest(top, pairs, key=lambda entry: entry[0])
        return [(score, assemble(self.blocks, stages)) for score, stages in best]

    def log_total(self) -> float:
        """The log of the sum over all stagings, or NaN if there are too many."""
        total = 0.0
        for block in track(self.blocks, "Summing stagings"):
            if partitions := _partitions(block):
                total += partitions.log_total()
            else:
                total += self._near(block, 1)[0][0] if block.objective.edges == 1 else math.nan
        return total

    def _near(self, block: Block, top: int) -> Ranking:
        """The selected staging, and the best that are one move, merge or split away."""
        stage = np.zeros(len(block), dtype=np.intp)
        stage[block.item] = renumbered(self.selected[block.situations])
        # With one edge every staging says the same thing.
        near = [stage, *(_neighbours(block, stage, top) if block.objective.edges > 1 else [])]
        different = {own.tobytes(): own for own in map(by_first_appearance, near)}.values()
        scored = [(block.objective.total(block.items, own), own) for own in different]
        allowed = [entry for entry in scored if entry[0] > -np.inf]
        return heapq.nlargest(top, allowed, key=lambda entry: entry[0])


def _partitions(block: Block) -> exact.Partitions | None:
    if block.objective.edges == 1 or len(block) > exact.QUICK_ITEMS:
        return None
    return exact.Partitions(block.items, block.objective)


def _neighbours(block: Block, stage: np.ndarray, top: int) -> list[np.ndarray]:
    items, objective, size = block.items, block.objective, stage.max() + 1
    # Two moves can lead to the same staging, so twice as many are kept.
    destination, gains = move_gains(items, objective, stage)
    found = [
        np.where(np.arange(len(stage)) == i % len(stage), destination.flat[i], stage)
        for i in largest(gains.ravel(), 2 * top)
    ]
    beyond, gains = best_splits(items, objective, stage)
    found += [np.where(beyond & (stage == s), size, stage) for s in largest(gains, top)]
    if size <= MOST_MERGED_STAGES:
        gains = merge_gains(stage_sums(items, stage), objective).ravel()
        found += [np.where(stage == i // size, i % size, stage) for i in largest(gains, 2 * top)]
    return found
