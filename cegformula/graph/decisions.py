"""The outcome's splits as a tree of conditions in words, with each end's own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cegformula.core.describe import RuleWords, everyone
from cegformula.core.splits import Box, Split
from cegformula.core.tree import Selector
from cegformula.estimates.groups import Figures, Groups
from cegformula.graph.ordinal import selected_cells


@dataclass(frozen=True, eq=False)
class Branch:
    """The rows that meet a `condition` and all those before it: `n`, and `count` with the event.

    A leaf has a `stage`. Any other branch has `children`, from the highest risk to the lowest.
    """

    condition: str
    takes_missing: bool
    n: float
    count: float
    risk: float
    stage: int = -1
    children: tuple[Branch, ...] = ()

    @property
    def leaves(self) -> list[Branch]:
        return [leaf for child in self.children for leaf in child.leaves] or [self]


def leaf_risks(groups: Groups, alpha: float) -> Figures:
    """Those of the outcome's leaves, in the order of `Splits.leaves`."""
    staged = groups.fit.nodes[-1]
    assert staged.splits is not None
    leaf = staged.splits.leaf_of(staged.situations.codes, staged.situations.parents)
    leaves = len(staged.splits.leaves)
    return groups.risks(staged.situations, leaf, alpha, leaves > 1, leaves)


def decisions(groups: Groups, given: Selector | None = None) -> Branch:
    """Splits in a row on one variable become one question. `given` keeps the leaves it reaches."""
    fit, splits = groups.fit, groups.fit.nodes[-1].splits
    assert splits is not None
    own, words = leaf_risks(groups, 0.05), RuleWords(fit.tree, fit.nodes[-1].situations)
    stage_risk = groups.stage_means(len(fit.nodes) - 1)[:, fit.event]
    reached = np.isin(
        np.arange(len(own.n)), splits.leaf_of(fit.cells.codes[selected_cells(fit, given)])
    )
    numbers = iter(range(len(own.n)))

    def variable_of(part: Split | int) -> str | None:
        return fit.tree.nodes[part.node].variable if isinstance(part, Split) else None

    def answers(part: Split, box: Box) -> Iterator[tuple[Split | int, Box]]:
        for codes, side in zip(part.codes, part.sides, strict=True):
            inner = {**box, part.node: codes & box.get(part.node, codes)}
            if isinstance(side, Split) and variable_of(side) == variable_of(part):
                yield from answers(side, inner)
            else:
                yield side, inner

    def grow(part: Split | int, box: Box, asked: str | None) -> tuple[Branch, bool]:
        """A branch, and whether the selected rows reach it."""
        condition = everyone(fit), False
        if asked:
            condition = words.rule(box, asked), words.takes_missing(box, asked)
        if not isinstance(part, Split):
            i = next(numbers)
            return Branch(*condition, own.n[i], own.count[i], stage_risk[part], part), reached[i]
        grown = [grow(side, inner, variable_of(part)) for side, inner in answers(part, box)]
        n, count, risk = np.transpose([(b.n, b.count, np.nan_to_num(b.risk)) for b, _ in grown])
        kept = sorted((b for b, is_reached in grown if is_reached), key=lambda b: -b.risk)
        mean = n @ risk / max(n.sum(), 1e-9)
        return Branch(*condition, n.sum(), count.sum(), mean, -1, tuple(kept)), bool(kept)

    return grow(splits.root, {}, None)[0]
