"""Any group of situations as a few clauses, such as "mental = not severe, any birthweight"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, or_

import numpy as np

from cegformula.core.counts import Situations
from cegformula.core.describe.answers import EVERYONE, Question, questions
from cegformula.core.phrasing import number_of
from cegformula.core.tree import Tree

MOST_CLAUSES = 6
_MOST_FREE_NAMED = 2


def groups(tree: Tree, table: Situations, group: np.ndarray, most: int = MOST_CLAUSES) -> list[str]:
    """Each group of situations, in words that fit it and no other reached situation."""
    heaviest = np.argsort(-table.n, kind="stable")
    asked = questions(tree, table.parents, table.codes[heaviest])
    describer, ranked = Describer(asked, len(table)), group[heaviest]
    words = [describer.describe(ranked == g, most) for g in range(int(group.max(initial=-1)) + 1)]
    # A when() condition holds in every situation, so no clause would mention it.
    own = tree.nodes[table.node].variable
    gates = (tree.gate_nodes(j) for j, node in enumerate(tree.nodes) if node.variable == own)
    read = {tree.nodes[j].variable for nodes in gates for j in nodes} - {own}
    among = ", ".join(q.clause(range(len(q.answers))) for q in asked if q.variable in read)
    return [among if w == EVERYONE else f"among {among}: {w}" for w in words] if among else words


class Describer:
    """Covers a set of rows with a few clauses, each as general as the other rows allow.

    A set of rows is a Python integer with a bit for each row.
    """

    def __init__(self, asked: Sequence[Question], rows: int) -> None:
        self.asked = [question for question in asked if len(question.answers) > 1]
        self.everyone = (1 << rows) - 1
        self.rows_of = [[bits(q.given == i) for i in range(len(q.answers))] for q in self.asked]

    def describe(self, members: np.ndarray, most: int = MOST_CLAUSES) -> str:
        left = bits(members)
        others = self.everyone & ~left
        if not others:
            return EVERYONE
        boxes: list[dict[int, list[int]]] = []
        while left and len(boxes) < most:
            boxes.append(self._grow((left & -left).bit_length() - 1, left, others))
            left &= ~self._rows(boxes[-1])
        clauses = [", ".join(self.asked[q].clause(box[q]) for q in box) for box in boxes]
        if left:
            clauses.append(number_of(left.bit_count(), "more path"))
        elif len(boxes) == 1 and len(self.asked) - len(boxes[0]) <= _MOST_FREE_NAMED:
            inside = self._rows(boxes[0])
            for q, question in enumerate(self.asked):
                if q not in boxes[0] and all(rows & inside for rows in self.rows_of[q]):
                    clauses[0] += f", any {question.variable}"
        return "; or ".join(clauses)

    def _grow(self, row: int, wanted: int, others: int) -> dict[int, list[int]]:
        """From one row's answers, drop each question that can go, then widen the rest."""
        own = [self.rows_of[q][question.given[row]] for q, question in enumerate(self.asked)]
        later = list(accumulate(reversed(own), and_, initial=self.everyone))[::-1]
        box, kept = {}, self.everyone
        for q, question in enumerate(self.asked):
            if kept & later[q + 1] & others:
                box[q], kept = [int(question.given[row])], kept & own[q]
        for q in box:
            rest = self._rows({other: box[other] for other in box if other != q})
            box[q] = [
                i
                for i, rows in enumerate(self.rows_of[q])
                if rest & rows & wanted and not rest & rows & others
            ]
        return box

    def _rows(self, box: Mapping[int, Sequence[int]]) -> int:
        each = (reduce(or_, (self.rows_of[q][i] for i in chosen), 0) for q, chosen in box.items())
        return reduce(and_, each, self.everyone)


def bits(mask: np.ndarray) -> int:
    """A mask as an integer, whose & and | are far quicker on small sets than an array's."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
