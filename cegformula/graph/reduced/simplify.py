"""Moves sparse paths to other stages, where that removes edges at a small cost in score."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.staging import Fit, StagedNode, by_first_appearance
from cegformula.errors import CEGError
from cegformula.graph.reduced.diagram import Ask, find, follow, onward, size, visits
from cegformula.graph.reduced.paths import Paths

# Each try finds a new diagram, so more are slower, and may find a smaller one.
_TRIES_PER_STEP = 20
_LEAST_COST = 1e-3


@dataclass(frozen=True, eq=False)
class Simpler:
    """The outcome after any moves, which of its situations moved, and what that cost."""

    staged: StagedNode
    diagram: Ask | int
    moved: np.ndarray
    log_bayes_factor: float


def simplify(fit: Fit, paths: Paths, max_bayes_factor: float) -> Simpler:
    staged = fit.nodes[-1]
    if staged.approximate and max_bayes_factor > 1:
        raise CEGError(
            'Under missing="mar" the outcome\'s counts are partly expected ones, which would '
            'overstate a Bayes factor. Leave max_bayes_factor at 1, or use missing="node".'
        )
    stage, diagram = _move(fit, paths, max_bayes_factor)
    moved = stage != staged.stage
    if not moved.any():
        return Simpler(staged, diagram, moved, 0.0)
    renumbered = by_first_appearance(stage)
    new = _restaged(staged, renumbered)
    score = new.situations.score(new.stage, new.prior, fit.options.score, fit.recorded.total)
    return Simpler(
        replace(new, score=score),
        _diagram(fit, paths, renumbered),
        moved,
        _score(staged, staged.stage) - _score(staged, stage),
    )


def _restaged(staged: StagedNode, stage: np.ndarray) -> StagedNode:
    if staged.splits is None:
        return replace(staged, stage=stage, method="reduced", exact=False)
    of_leaf = np.zeros(len(staged.splits.leaves), dtype=np.intp)
    of_leaf[_leaves(staged)] = stage
    return replace(staged, stage=stage, splits=staged.splits.restaged(of_leaf.tolist()))


def _leaves(staged: StagedNode) -> np.ndarray:
    assert staged.splits is not None
    return staged.splits.leaf_of(staged.situations.codes, staged.situations.parents)


def _diagram(fit: Fit, paths: Paths, stage: np.ndarray) -> Ask | int:
    """Splits are a diagram already, unless the user has questions to put first."""
    splits, stage = fit.nodes[-1].splits, stage[paths.situation]
    if splits is None or paths.first:
        return find(paths.asked, paths.first, stage)
    return follow(splits, fit.tree, paths.table, paths.asked, stage)


def _move(fit: Fit, paths: Paths, max_bayes_factor: float) -> tuple[np.ndarray, Ask | int]:
    """Each situation's stage, under the fit's own numbers, and the diagram that leads there."""
    staged = fit.nodes[-1]
    stage = staged.stage
    diagram = _diagram(fit, paths, stage)
    floor = _score(staged, stage) - math.log(max_bayes_factor)
    while max_bayes_factor > 1:
        for moved in _best_moves(staged, paths, stage, diagram, floor):
            smaller = _diagram(fit, paths, moved)
            if size(smaller) < size(diagram):
                stage, diagram = moved, smaller
                break
        else:
            break
    return stage, diagram


def _score(staged: StagedNode, stage: np.ndarray) -> float:
    return staged.log_marginal(np.unique(stage, return_inverse=True)[1])


def _best_moves(
    staged: StagedNode, paths: Paths, stage: np.ndarray, diagram: Ask | int, floor: float
) -> list[np.ndarray]:
    """The stagings above the floor that promise to save most edges for their cost."""
    now = _score(staged, stage)
    ranked = []
    for rows, target, saved in _moves(paths, stage, diagram):
        moved = stage.copy()
        moved[paths.situation[rows]] = target
        score = _score(staged, moved)
        if score >= floor and _allowed(staged, moved):
            ranked.append((max(now - score, _LEAST_COST) / saved, moved))
    return [moved for _, moved in sorted(ranked, key=lambda move: move[0])[:_TRIES_PER_STEP]]


def _moves(
    paths: Paths, stage: np.ndarray, diagram: Ask | int
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Paths, the stage to give them, and the edges that this should save."""
    for visit in visits(diagram, paths.asked, len(paths.situation)):
        branches = onward(visit, paths.asked)
        if branches:
            targets = np.unique(stage[paths.situation[visit.rows]]).tolist()
            for target in targets:
                yield visit.rows, target, size(visit.part)
                for branch in branches:
                    if branch.part != target:
                        yield branch.rows, target, 1 + size(branch.part)


def _allowed(staged: StagedNode, stage: np.ndarray) -> bool:
    """Whether a staging breaks no more of the user's rules than the fit does, and no leaf."""
    if staged.splits is not None:
        leaf = _leaves(staged)
        if len(distinct(np.column_stack([leaf, stage]))[0]) > len(np.unique(leaf)):
            return False
    rules = staged.constraints
    return rules is None or rules.log_prior(stage) >= rules.log_prior(staged.stage)
