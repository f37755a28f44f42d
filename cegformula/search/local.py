"""The heuristic for wide nodes: good starts, improved by moves, merges and splits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from cegformula.core.arrays import distinct, members, renumbered
from cegformula.core.progress import track
from cegformula.search.ahc import ahc
from cegformula.search.blocks import TOLERANCE, Objective, largest, stage_sums
from cegformula.search.cuts import best_in_each, projection, sorted_cuts

# Up to this width AHC is one of the starts, so the result can't be worse than it.
AHC_ITEMS = 512
# Merging keeps the gain of every pair of stages, so past this many it is left out.
MOST_MERGED_STAGES = 4_096
# A start is cut at so many places, or into so many pieces. More give a better start, more slowly.
_CUT_PLACES = 96
_PIECES = 128
# Up to this width, so many stages are dissolved to escape a local optimum. Each costs a search.
_DISSOLVING_ITEMS = 64
_DISSOLVED = 2
# The stages that an item may move to, and the edges that a stage may be cut along. More cost time.
_DESTINATIONS = 3
_SPLIT_EDGES = 8
_PAIRS_AT_ONCE = 2**20
_MOST_ROUNDS = 50


def heuristic(items: np.ndarray, objective: Objective) -> np.ndarray:
    """The best of the local optima that the starts lead to."""

    def best_refined(starts: Iterable[np.ndarray]) -> np.ndarray:
        found = (refine(items, objective, start) for start in starts)
        return max(found, key=lambda stage: objective.total(items, stage))

    stage = best_refined(_starts(items, objective))
    if len(stage) <= _DISSOLVING_ITEMS and objective.edges > 2:
        stage = best_refined([stage, *_dissolved(items, objective, stage)])
    return stage


def _starts(items: np.ndarray, objective: Objective) -> Iterator[np.ndarray]:
    # The two sides of an apart() rule would interleave on one line, so each gets its own.
    sides = objective.sides(items)
    stage = np.zeros(items.shape[1], dtype=np.intp)
    for own in members(sides):
        stage[own] = stage.max() + 1 + sorted_cuts(items[:, own], objective, _CUT_PLACES)
    yield renumbered(stage)
    if len(stage) <= AHC_ITEMS:
        yield ahc(items, objective)
    elif objective.edges > 2:
        # An edge that no member took costs a stage nothing, so such members start together.
        pieces = distinct(np.column_stack([items[: objective.edges].T > 0, sides]))[1]
        while pieces.max() < _PIECES:
            pieces = renumbered(2 * pieces + best_splits(items, objective, pieces)[0])
        if pieces.max() < AHC_ITEMS:
            yield ahc(stage_sums(items, pieces), objective)[pieces]


def _dissolved(items: np.ndarray, objective: Objective, stage: np.ndarray) -> list[np.ndarray]:
    """The least harmful ways to share one stage's items out among the others."""
    destination, gains = move_gains(items, objective, stage)
    second_home = destination[gains[:-1].argmax(axis=0), np.arange(len(stage))]
    options = [renumbered(np.where(stage == s, second_home, stage)) for s in range(stage.max() + 1)]
    totals = np.array([objective.total(items, option) for option in options])
    return [options[i] for i in largest(totals, _DISSOLVED)]


def refine(items: np.ndarray, objective: Objective, stage: np.ndarray) -> np.ndarray:
    """Move, merge and split until none of them helps."""
    score, idle = objective.total(items, stage), 0
    steps = (_moved, _merged, _split)
    for turn in track(range(_MOST_ROUNDS * len(steps)), "Improving stages"):
        proposed = steps[turn % len(steps)](items, objective, stage)
        reached = objective.total(items, proposed)
        if reached > score + TOLERANCE:
            stage, score, idle = proposed, reached, 0
        elif (idle := idle + 1) == len(steps):
            break
    return stage


def move_gains(
    items: np.ndarray, objective: Objective, stage: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each item, a column of likely new stages, an empty one last, and each move's gain."""
    sums = stage_sums(items, stage)
    size = sums.shape[1]
    destination = np.vstack([_nearest(items, objective, sums, stage), np.full(len(stage), size)])
    sums = np.column_stack([sums, np.zeros(len(sums))])
    scores = objective(sums)
    leaving = objective(np.maximum(sums[:, stage] - items, 0)) - scores[stage]
    gains = objective(sums[:, destination] + items[:, None]) - scores[destination] + leaving
    gains[destination == stage] = -np.inf
    gains[-1, np.bincount(stage)[stage] == 1] = -np.inf
    return destination, gains


def _nearest(
    items: np.ndarray, objective: Objective, sums: np.ndarray, stage: np.ndarray
) -> np.ndarray:
    """The other stages under which each item's counts are likeliest."""
    size, edges = sums.shape[1], objective.edges
    if size * len(stage) <= 2_000 or size <= _DESTINATIONS:
        return np.repeat(np.arange(size)[:, None], len(stage), axis=1)
    log_shares = np.log((sums[:edges] + 0.01) / (sums[edges] + 0.01 * edges))
    nearest = np.empty((_DESTINATIONS, len(stage)), dtype=np.intp)
    step = max(1, _PAIRS_AT_ONCE // size)
    for rows in (slice(start, start + step) for start in range(0, len(stage), step)):
        fit = items[:edges, rows].T @ log_shares
        if objective.constraints is not None:
            marks = objective.marks(items[:, rows]).T[:, None] + objective.marks(sums).T
            fit += objective.constraints.penalty(marks)
        taken = stage[rows]
        for choice in nearest:
            fit[np.arange(len(fit)), taken] = -np.inf
            choice[rows] = taken = fit.argmax(axis=1)
    return nearest


def _moved(items: np.ndarray, objective: Objective, stage: np.ndarray) -> np.ndarray:
    """Make every gainful move at once, or the better half of them if they clash, and so on."""
    destination, gains = move_gains(items, objective, stage)
    best = gains.argmax(axis=0), np.arange(len(stage))
    gain, destination = gains[best], destination[best]
    alone = destination > stage.max()
    destination[alone] += np.flatnonzero(alone)
    movers = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > TOLERANCE)]
    score = objective.total(items, stage)
    while len(movers):
        moved = stage.copy()
        moved[movers] = destination[movers]
        moved = renumbered(moved)
        if objective.total(items, moved) > score + TOLERANCE:
            return moved
        movers = movers[: len(movers) // 2]
    return stage


def _merged(items: np.ndarray, objective: Objective, stage: np.ndarray) -> np.ndarray:
    if stage.max() >= MOST_MERGED_STAGES:
        return stage
    return ahc(stage_sums(items, stage), objective, through_losses=False)[stage]


def _split(items: np.ndarray, objective: Objective, stage: np.ndarray) -> np.ndarray:
    beyond, gains = best_splits(items, objective, stage)
    return renumbered(2 * stage + (beyond & (gains[stage] > TOLERANCE)))


def best_splits(
    items: np.ndarray, objective: Objective, stage: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which items lie beyond their stage's best cut in two, and what each stage's cut gains."""
    edges = objective.edges
    lines = [projection(items, edges, stage)]
    if edges > 2:
        lines += list(items[:edges][-_SPLIT_EDGES:] / items[edges])
    cuts = [_best_cuts(items, objective, stage, line) for line in lines]
    beyond, gains = map(np.array, zip(*cuts, strict=True))
    return beyond[gains.argmax(axis=0)[stage], np.arange(len(stage))], gains.max(axis=0)


def _best_cuts(
    items: np.ndarray, objective: Objective, stage: np.ndarray, line: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort([line, stage])
    own, lasts = stage[order], np.cumsum(np.bincount(stage)) - 1
    running = np.cumsum(items.take(order, axis=1), axis=1)
    ends = running[:, lasts]
    before = running - np.column_stack([np.zeros(len(items)), ends[:, :-1]])[:, own]
    whole = objective(stage_sums(items, stage))
    gains = objective(before) + objective(ends[:, own] - running) - whole[own]
    gains[lasts] = -np.inf
    cut = best_in_each(gains, own)
    return np.argsort(order) > cut[stage], gains[cut]
