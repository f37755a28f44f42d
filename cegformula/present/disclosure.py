"""Counts as they may be printed: exactly, or safely enough to leave a secure environment."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count as count_up

import numpy as np

from cegformula.core import phrasing
from cegformula.core.counts import Cells
from cegformula.core.tree import Node, Tree
from cegformula.errors import check_whole
from cegformula.present.blurring import blurred

_BASE = 5


@dataclass(frozen=True)
class Disclosure:
    """With a `min_count`, small counts are hidden, and the rest are rounded to 5.

    Print only counts of the `cells` that this gives, or totals could give a hidden one away.
    """

    min_count: int | None = None

    def __post_init__(self) -> None:
        if self.min_count is not None:
            check_whole("min_count", self.min_count, 1, ", such as 8, or None")

    def cells(self, tree: Tree, cells: Cells) -> Cells:
        return cells if self.min_count is None else blurred(tree, cells)

    def tree(self, tree: Tree) -> Tree:
        """Without the points of qcut(), which are people's own values."""
        if self.min_count is None or not any(map(_is_cut_at_quantiles, tree.nodes)):
            return tree
        return replace(tree, nodes=tuple(map(_by_rank, tree.nodes)))

    @cached_property
    def least(self) -> int:
        """The least count that is shown.

        A blurred count may be one off. Even so, none below `min_count` is shown, and the hidden
        ones are all below the number that this one is rounded to.
        """
        if self.min_count is None:
            return 0
        return next(n for n in count_up(self.min_count + 1) if _rounded(n) > n)

    def rows(self, cells: Cells, chosen: np.ndarray) -> float:
        """The rows in the cells that a mask picks, or 0 (hidden) if they are too few people's."""
        n = float(cells.people @ chosen)
        if self.min_count is None:
            return n
        records = cells.records
        return n if records.design.subjects(chosen[records.cell]) >= self.least else 0

    def released(self, n: float) -> float:
        """The count that readers may know, or NaN if it is hidden."""
        if self.min_count is None:
            return n
        return _rounded(n) if n >= self.least else math.nan

    def count(self, n: float) -> str:
        released = self.released(n)
        return f"<{self.limit}" if math.isnan(released) else phrasing.count(released)

    def total(self, cells: Cells) -> str:
        return self.count(self.rows(cells, np.ones(len(cells.codes), dtype=bool)))

    @property
    def limit(self) -> str:
        return f"{_rounded(self.least):,}"

    def share(self, share: float, some: float, n: float) -> float:
        """A share of `some` in `n` people, as their released counts give it, or NaN.

        A weighted share is moved in the same proportion as the plain one.
        """
        if self.min_count is None:
            return share
        plain = self.released(some) / self.released(n)
        return plain if math.isnan(plain) else min(plain * round(share * n / some, 9), 1)

    def note(self, cells: Cells) -> str:
        if self.min_count is None:
            return ""
        note = (
            f"Small counts are hidden, and the others are rounded to {_BASE}, after one person may "
            "have been added or left out. So they need not add up. Percentages come from the "
            "rounded counts."
        )
        if (subject := cells.records.design.subject) is not None:
            note += f' "<{self.limit}" means fewer than {self.limit} different values of {subject}.'
        return note


def _rounded(n: float) -> int:
    return _BASE * math.floor(n / _BASE + 0.5)


def _is_cut_at_quantiles(node: Node) -> bool:
    return "qcut(" in node.term.replace(" ", "") and any(map(_is_a_bin, node.labels))


def _is_a_bin(label: object) -> bool:
    return isinstance(label, str) and label.startswith(("(", "[")) and label.endswith((")", "]"))


def _by_rank(node: Node) -> Node:
    if not _is_cut_at_quantiles(node):
        return node
    ranks = count_up(1)
    return replace(
        node, labels=tuple(f"bin {next(ranks)}" if _is_a_bin(v) else v for v in node.labels)
    )
