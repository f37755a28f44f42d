"""A node's stages as a binary tree of conditions on earlier nodes, with a stage at each leaf.

Several leaves may share a stage, which makes this a decision graph (Chickering, Heckerman and
Meek 1997, Uncertainty in Artificial Intelligence 13, 80-89). A condition is a set of one node's
codes. SKIPPED is one of them, so "missing" may join either side of a split or stand alone.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.tree import SKIPPED, UNKNOWN, Tree

# A rule: the codes that it accepts at each node that it reads. It holds where all of them do.
Box = Mapping[int, frozenset[int]]


@dataclass(frozen=True)
class Split:
    """A question about one node. Side i takes `codes[i]` to `sides[i]`: a split, or a stage.

    The two sets share no code, and between them hold all that `possible_codes` gives. `cost`
    is what the search paid to describe it, in nats, and 0 if an expert rule called for it.
    """

    node: int
    codes: tuple[frozenset[int], frozenset[int]]
    sides: tuple[Split | int, Split | int]
    cost: float = 0.0


@dataclass(frozen=True)
class Leaf:
    box: Box
    stage: int


@dataclass(frozen=True)
class Splits:
    """`root` is just the stage 0 where nothing was split."""

    root: Split | int

    @cached_property
    def inner(self) -> tuple[Split, ...]:
        """Every split, from the root down."""
        found = [self.root] if isinstance(self.root, Split) else []
        for split in found:
            found += [side for side in split.sides if isinstance(side, Split)]
        return tuple(found)

    @cached_property
    def leaves(self) -> tuple[Leaf, ...]:
        """From the first side to the second. Every path lies in exactly one."""
        return tuple(_leaves(self.root, {}))

    @cached_property
    def nodes(self) -> tuple[int, ...]:
        """The nodes that some split reads."""
        return tuple(sorted({split.node for split in self.inner}))

    def leaf_of(self, codes: np.ndarray, nodes: Sequence[int] | None = None) -> np.ndarray:
        """Each row's leaf, or -1 where an UNKNOWN code leaves it open.

        The codes have a column for each of `nodes`, by default for each node from the root.
        """
        return self._single(range(len(self.leaves)), codes, nodes)

    def locate(self, codes: np.ndarray, nodes: Sequence[int] | None = None) -> np.ndarray:
        """Each row's stage, on an unseen path too, or -1 where an UNKNOWN code leaves it open."""
        return self._single([leaf.stage for leaf in self.leaves], codes, nodes)

    def _single(
        self, values: Sequence[int], codes: np.ndarray, nodes: Sequence[int] | None
    ) -> np.ndarray:
        """The value of the leaves that each row can reach, or -1 if they differ."""
        column = dict(zip(nodes or range(codes.shape[1]), codes.T, strict=False))
        found = np.full(len(codes), UNKNOWN)
        is_open = any(UNKNOWN in column[j] for j in self.nodes)
        reaching = _rows(self.root, column, np.arange(len(codes)))
        for value, rows in zip(values, reaching, strict=True):
            differs = (found[rows] != UNKNOWN) & (found[rows] != value) if is_open else False
            found[rows] = np.where(differs, -1, value)
        return found

    def restaged(self, stages: Sequence[Split | int]) -> Splits:
        """With a new stage, or a split, at each leaf, and without splits that divide nothing."""
        return Splits(_restaged(self.root, iter(stages)))


def possible_codes(tree: Tree, node: int) -> frozenset[int]:
    """A node's edges, and SKIPPED if a path can go round it."""
    own = tree.nodes[node]
    return frozenset([*range(len(own.labels)), *([SKIPPED] if own.gate else [])])


def _leaves(part: Split | int, box: Box) -> Iterator[Leaf]:
    if not isinstance(part, Split):
        yield Leaf(box, part)
        return
    for codes, side in zip(part.codes, part.sides, strict=True):
        yield from _leaves(side, {**box, part.node: codes & box.get(part.node, codes)})


def _rows(
    part: Split | int, column: Mapping[int, np.ndarray], rows: np.ndarray
) -> Iterator[np.ndarray]:
    """The rows that can reach each leaf. An UNKNOWN code goes down both sides."""
    if not isinstance(part, Split):
        yield rows
        return
    own = column[part.node][rows].astype(np.intp)
    for codes, side in zip(part.codes, part.sides, strict=True):
        # The two spare entries at the end let the negative codes index themselves.
        takes = np.zeros(max(part.codes[0] | part.codes[1]) + 3, dtype=bool)
        takes[[*codes, UNKNOWN]] = True
        yield from _rows(side, column, rows.compress(takes[own]))


def _restaged(part: Split | int, stages: Iterator[Split | int]) -> Split | int:
    if not isinstance(part, Split):
        return next(stages)
    first, second = (_restaged(side, stages) for side in part.sides)
    return (
        first
        if first == second and not isinstance(first, Split)
        else replace(part, sides=(first, second))
    )
