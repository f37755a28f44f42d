"""The stages of a split node as short rules, such as "age > 60, hbp = yes or missing".

A rule never holds on a path of another stage, seen or unseen. But no rule, and no "or missing", is
there only for paths that no row took. A set of leaves or situations is an integer, a bit for each.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from operator import and_, or_

import numpy as np

from cegformula.core.counts import Situations
from cegformula.core.describe.answers import EVERYONE, Question, questions
from cegformula.core.describe.clauses import bits
from cegformula.core.splits import Box, Splits, possible_codes
from cegformula.core.tree import SKIPPED, Tree


class RuleWords:
    """Puts conditions on the parents of some situations into words."""

    def __init__(self, tree: Tree, table: Situations) -> None:
        self.tree, self.table = tree, table
        self._asked = cache(self._ask)
        self._taking = cache(lambda j, code: bits(table.codes[:, table.parents.index(j)] == code))

    def stages(self, splits: Splits) -> list[list[str]]:
        return [[self.rule(box) for box in own] for own in self.boxes(splits)]

    def boxes(self, splits: Splits) -> list[list[Box]]:
        """Each stage as a union of rules. They may overlap: "a, or else b" becomes "a or b"."""
        wide = _Widener(self.tree, splits)
        stages = range(1 + max(leaf.stage for leaf in splits.leaves))
        return [self._needed(*wide.stage(stage)) for stage in stages]

    def rule(self, box: Box, only: str | None = None) -> str:
        """A rule, or what it says of `only` one variable."""
        variables = [only] if only else dict.fromkeys(self.tree.nodes[j].variable for j in box)
        chosen = {variable: self._answers(variable, box) for variable in variables}
        for variable in variables if len(variables) > 1 else ():
            self._apply_gate(variable, box, chosen)
        clauses = (self._clause(v, self._occurring(v, own, box)) for v, own in chosen.items())
        return ", ".join(clauses) or EVERYONE

    def takes_missing(self, box: Box, variable: str) -> bool:
        """Whether a rule names a missing value of a variable."""
        chosen = self._occurring(variable, self._answers(variable, box), box)
        return any(self._asked(variable)[2].answers[i].is_missing for i in chosen)

    def _needed(self, leaves: list[Box], widened: list[dict[int, frozenset[int]]]) -> list[Box]:
        """Without the rules whose situations all meet another one."""
        if len(leaves) == 1:
            return [{j: leaves[0][j] for j in widened[0]}]
        rows = dict(enumerate(map(self._situations, widened)))

        def is_spare(i: int, own: int) -> bool:
            return len(rows) > 1 and not own & ~_union(rows[k] for k in rows if k != i)

        for i in sorted(rows, key=lambda i: -len(widened[i])):
            if is_spare(i, rows[i]):
                del rows[i]
        # A wider condition is only harder to read, unless it has taken in another rule.
        for i in rows:
            for j, codes in widened[i].items():
                if codes != leaves[i][j]:
                    narrow = self._situations({**widened[i], j: leaves[i][j]})
                    if narrow == rows[i] or is_spare(i, rows[i] & ~narrow):
                        widened[i][j], rows[i] = leaves[i][j], narrow
        return sorted((widened[i] for i in rows), key=len)

    def _situations(self, box: Box) -> int:
        each = (_union(self._taking(j, code) for code in codes) for j, codes in box.items())
        return reduce(and_, each, (1 << len(self.table)) - 1)

    def _occurring(self, variable: str, chosen: list[int], box: Box) -> list[int]:
        """Without each way of having no level, such as missing, that no row of a rule takes."""
        nodes, codes, question = self._asked(variable)

        def occurs(answer: int) -> bool:
            path = codes[question.given == answer][0].tolist()
            own = {j: frozenset([code]) for j, code in zip(nodes, path, strict=True)}
            return bool(self._situations({**box, **own}))

        return [i for i in chosen if question.answers[i].is_level or occurs(i)] or chosen

    def _apply_gate(self, variable: str, box: Box, chosen: dict[str, list[int]]) -> None:
        """Where a rule settles whether a question is asked, that goes unsaid."""
        nodes, codes, question = self._asked(variable)
        gate, read = self.tree.nodes[nodes[0]].gate, self.tree.gate_nodes(nodes[0])
        if gate is None or len(read) > 1 or read[0] not in box or variable not in chosen:
            return
        asked, opener = {(code,) in gate.allowed for code in box[read[0]]}, self.tree.nodes[read[0]]
        possible = set(question.given[np.isin(codes[:, 0] != SKIPPED, list(asked))].tolist())
        if possible <= set(chosen[variable]):
            del chosen[variable]
        elif own := sorted(possible.intersection(chosen[variable])):
            chosen[variable] = own
            if not opener.term and {(code,) for code in box[read[0]]} == gate.allowed:
                chosen.pop(opener.variable, None)

    def _clause(self, variable: str, chosen: list[int]) -> str:
        question = self._asked(variable)[2]
        levels = [i for i in chosen if question.answers[i].is_level]
        if span := self._range(variable, levels):
            return " or ".join([span, *(question.answers[i].words for i in chosen[len(levels) :])])
        return question.clause(chosen) if chosen else f"no {variable}"

    def _range(self, variable: str, levels: Sequence[int]) -> str | None:
        """Three or more numbers in a row as an inequality, such as "visits >= 4"."""
        if len(levels) < 3 or levels[-1] - levels[0] >= len(levels):
            return None
        node = self.tree.nodes[self.tree.index(variable)]
        numbers = [label for label in node.labels if isinstance(label, int | float)]
        if not node.ordered or list(node.labels) != sorted(numbers) or len(levels) == len(numbers):
            return None
        low, high = numbers[levels[0]], numbers[levels[-1]]
        if high == numbers[-1]:
            return f"{node.subject} >= {low}"
        return ("" if low == numbers[0] else f"{low} <= ") + f"{node.subject} <= {high}"

    def _answers(self, variable: str, box: Box) -> list[int]:
        nodes, codes, question = self._asked(variable)
        return sorted(
            answer
            for answer, row in zip(question.given.tolist(), codes.tolist(), strict=True)
            if all(code in box[j] for j, code in zip(nodes, row, strict=True) if j in box)
        )

    def _ask(self, variable: str) -> tuple[list[int], np.ndarray, Question]:
        """A variable's nodes, every way through them, and those ways as answers."""
        nodes = [j for j in self.table.parents if self.tree.nodes[j].variable == variable]
        codes = _possible_paths(self.tree, nodes)
        return nodes, codes, questions(self.tree, nodes, codes)[0]


class _Widener:
    """Drops or widens a leaf's conditions, as far as it can without meeting another stage."""

    def __init__(self, tree: Tree, splits: Splits) -> None:
        self.leaves = splits.leaves
        self.everything = (1 << len(self.leaves)) - 1
        possible = {j: possible_codes(tree, j) for j in splits.nodes}
        self.ordered = {j: tree.nodes[j].ordered for j in splits.nodes}
        self.accepting = {j: dict.fromkeys(codes, 0) for j, codes in possible.items()}
        for i, leaf in enumerate(self.leaves):
            for j, codes in possible.items():
                for code in leaf.box.get(j, codes):
                    self.accepting[j][code] |= 1 << i

    def stage(self, stage: int) -> tuple[list[Box], list[dict[int, frozenset[int]]]]:
        """A stage's leaves, and each of them widened."""
        own = [i for i, leaf in enumerate(self.leaves) if leaf.stage == stage]
        others = self.everything - sum(1 << i for i in own)
        leaves = [self.leaves[i].box for i in own]
        return leaves, [self._widened(leaf, others) for leaf in leaves]

    def _met(self, box: Box, without: int) -> int:
        """The leaves that share a path with a box, when one of its conditions is dropped."""
        each = (
            _union(self.accepting[j][code] for code in codes)
            for j, codes in box.items()
            if j != without
        )
        return reduce(and_, each, self.everything)

    def _widened(self, leaf: Box, others: int) -> dict[int, frozenset[int]]:
        box = dict(leaf)
        for j in leaf:
            if not self._met(box, j) & others:
                del box[j]
        for j, codes in box.items():
            barred = self._met(box, j) & others
            free = {code for code, leaves in self.accepting[j].items() if not leaves & barred}
            box[j] = _runs(free, codes) if self.ordered[j] else frozenset(free)
        return dict(sorted(box.items()))


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _runs(free: set[int], held: frozenset[int]) -> frozenset[int]:
    """The free levels that adjoin those held, so that a range stays a range; and SKIPPED."""
    kept = set(held)
    for step in (1, -1):
        for code in sorted(free - {SKIPPED}, reverse=step < 0):
            if code - step in kept - {SKIPPED}:
                kept.add(code)
    return frozenset(kept | free & {SKIPPED})


def _possible_paths(tree: Tree, nodes: Sequence[int]) -> np.ndarray:
    """Every way through one variable's nodes, as rows of codes."""
    rows: list[dict[int, int]] = [{}]
    for j in nodes:
        gate, read, codes = tree.nodes[j].gate, tree.gate_nodes(j), sorted(possible_codes(tree, j))
        rows = [{**row, j: code} for row in rows for code in codes]
        if gate is not None and set(read) <= set(nodes):
            rows = [
                r for r in rows if (tuple(r[i] for i in read) in gate.allowed) != (r[j] == SKIPPED)
            ]
    return np.array([list(row.values()) for row in rows])
