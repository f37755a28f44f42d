"""Finds a small decision diagram that sends each path to its stage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cegformula.core.counts import Situations
from cegformula.core.describe import Question, bits
from cegformula.core.splits import Split, Splits
from cegformula.core.tree import Tree

# With this few questions and paths left every order is tried, which finds smaller diagrams and
# takes far longer. Before that, the most telling question is asked.
_TRY_EVERY_ORDER, _MOST_PATHS_IN_EVERY_ORDER = 4, 1_000
_MOST_ANSWERS_JOINED = 8
# Asking in halves tries every subset of the answers, which only small graphs can afford.
_MOST_PATHS_SINGLED_OUT = 64
_MOST_ANSWERS_SINGLED_OUT = 4

Route = tuple[tuple[int, tuple[int, ...]], ...]  # questions, and the answers to each


class Ask(NamedTuple):
    """A question, and where each set of its answers leads: to another question, or a stage.

    Equal parts compare equal, which is what makes the tree a diagram. A part that stands for
    all the questions left unasked has the `route` to it, and is equal to no other.
    """

    question: int
    branches: tuple[tuple[tuple[int, ...], Ask | int], ...]
    route: Route | None = None


Found = tuple[int, Ask | int]  # a diagram, after its number of edges


def parts(diagram: Ask | int) -> set[Ask]:
    """The distinct questions of a diagram."""
    if not isinstance(diagram, Ask):
        return set()
    return {diagram}.union(*(parts(child) for _, child in diagram.branches))


def size(diagram: Ask | int) -> int:
    """The number of edges."""
    return sum(len(part.branches) for part in parts(diagram))


class Visit(NamedTuple):
    """One way to a part of the diagram: the answers on the way, and the paths that come so."""

    part: Ask | int
    route: Route
    rows: np.ndarray


def visits(diagram: Ask | int, asked: Sequence[Question], rows: int) -> Iterator[Visit]:
    """Every way into the diagram that some path takes, each before those that extend it."""
    pending = [Visit(diagram, (), np.arange(rows))]
    while pending:
        visit = pending.pop()
        yield visit
        pending += reversed(onward(visit, asked))


def onward(visit: Visit, asked: Sequence[Question]) -> list[Visit]:
    """The visits one answer further on."""
    if not isinstance(visit.part, Ask):
        return []
    q = visit.part.question
    given = asked[q].given[visit.rows]
    return [
        Visit(child, (*visit.route, (q, answers)), visit.rows[np.isin(given, answers)])
        for answers, child in visit.part.branches
    ]


def cut_short(visit: Visit, asked: Sequence[Question], depth: int) -> Ask | int:
    """Ask only `depth` questions and then the last of `asked`, whose answers are the stages."""
    if not isinstance(visit.part, Ask):
        return visit.part
    if not depth:
        stages = np.unique(asked[-1].given[visit.rows]).tolist()
        return Ask(len(asked) - 1, tuple(((stage,), stage) for stage in stages), visit.route)
    branches = ((on.route[-1][1], cut_short(on, asked, depth - 1)) for on in onward(visit, asked))
    return Ask(visit.part.question, tuple(branches))


def find(asked: Sequence[Question], first: int, stage: np.ndarray) -> Ask | int:
    """A diagram with few edges, in which the `first` questions come first and in order."""
    finder = _Finder(asked, first, stage)
    found = finder.best((1 << len(stage)) - 1, frozenset(range(len(asked))))
    assert found is not None, "distinct paths differ in some answer"
    return found[1]


def follow(
    splits: Splits, tree: Tree, table: Situations, asked: Sequence[Question], stage: np.ndarray
) -> Ask | int:
    """The diagram that asks as the splits do. Splits in a row on one variable are one question."""
    question = {q.variable: i for i, q in enumerate(asked)}

    def ask(part: Split | int, rows: np.ndarray) -> Found:
        if not isinstance(part, Split):
            return 0, int(stage[rows[0]])
        q = question[tree.nodes[part.node].variable]
        given = asked[q].given
        return _assemble(
            q,
            [
                (tuple(np.unique(given[own]).tolist()), ask(side, own))
                for side, own in sides(part, rows, q)
            ],
        )

    def sides(part: Split | int, rows: np.ndarray, q: int) -> list[tuple[Split | int, np.ndarray]]:
        if not isinstance(part, Split) or question[tree.nodes[part.node].variable] != q:
            return [(part, rows)] if len(rows) else []
        first = np.isin(table.codes[rows, table.parents.index(part.node)], list(part.codes[0]))
        return sides(part.sides[0], rows[first], q) + sides(part.sides[1], rows[~first], q)

    return ask(splits.root, np.arange(len(stage)))[1]


class _Finder:
    """Sets of paths are Python integers, with a bit for each path."""

    def __init__(self, asked: Sequence[Question], first: int, stage: np.ndarray) -> None:
        self.first = first
        self.stage = stage
        self.thorough = len(stage) <= _MOST_PATHS_SINGLED_OUT
        self.in_stage = [bits(stage == s) for s in range(int(stage.max()) + 1)]
        self.answering = [[bits(q.given == i) for i in range(len(q.answers))] for q in asked]
        self.known: dict[tuple[int, frozenset[int]], Found | None] = {}

    def best(self, rows: int, left: frozenset[int]) -> Found | None:
        """The edges and the diagram for some paths, or None if `left` can't tell them apart."""
        stage = int(self.stage[rows.bit_length() - 1])
        if not rows & ~self.in_stage[stage]:
            return 0, stage
        if (rows, left) not in self.known:
            useful = frozenset(q for q in left if len(self._split(rows, q)) > 1)
            tries = [self._ask(rows, q, useful) for q in self._worth_asking(rows, useful)]
            if (
                self.thorough
                and len(useful) < _TRY_EVERY_ORDER
                and min(useful, default=0) >= self.first
            ):
                tries += [t for q in sorted(useful) for t in self._single_out(rows, q, useful)]
            self.known[rows, left] = min(filter(None, tries), key=lambda t: t[0], default=None)
        return self.known[rows, left]

    def _split(self, rows: int, question: int) -> dict[tuple[int, ...], int]:
        return {(i,): rows & own for i, own in enumerate(self.answering[question]) if rows & own}

    def _worth_asking(self, rows: int, useful: frozenset[int]) -> list[int]:
        if useful and min(useful) < self.first:
            return [min(useful)]
        if len(useful) <= _TRY_EVERY_ORDER and rows.bit_count() <= _MOST_PATHS_IN_EVERY_ORDER:
            return sorted(useful)
        present = [rows & own for own in self.in_stage if rows & own]

        def purity(question: int) -> float:
            return sum(
                sum((part & own).bit_count() ** 2 for own in present) / part.bit_count()
                for part in self._split(rows, question).values()
            )

        return [max(sorted(useful), key=purity)] if useful else []

    def _ask(self, rows: int, question: int, useful: frozenset[int]) -> Found | None:
        left = useful - {question}
        # Answers share an edge where their paths don't contradict each other, but the levels of
        # the user's own variables are there to be seen.
        joins = len(left) < _TRY_EVERY_ORDER and question >= self.first
        edges: list[tuple[tuple[int, ...], int, Found]] = []
        for answer, part in self._split(rows, question).items():
            alone = self.best(part, left)
            if alone is None:
                return None
            for i, (answers, others, theirs) in enumerate(
                edges[:_MOST_ANSWERS_JOINED] if joins else []
            ):
                joined = self.best(others | part, left)
                if joined is not None and joined[0] <= theirs[0] + alone[0]:
                    edges[i] = (answers + answer, others | part, joined)
                    break
            else:
                edges.append((answer, part, alone))
        return _assemble(question, [(answers, found) for answers, _, found in edges])

    def _single_out(self, rows: int, question: int, useful: frozenset[int]) -> Iterator[Found]:
        """Ask only whether the answer is a given one, and come back to the rest later."""
        split = self._split(rows, question)
        if not 2 < len(split) <= _MOST_ANSWERS_SINGLED_OUT:
            return
        for answer, part in split.items():
            one, rest = self.best(part, useful), self.best(rows & ~part, useful)
            if one is not None and rest is not None:
                others = tuple(i for (i,) in split if (i,) != answer)
                yield _assemble(question, [(others, rest), (answer, one)])


def _assemble(question: int, edges: Sequence[tuple[tuple[int, ...], Found]]) -> Found:
    leading: dict[Ask | int, tuple[int, ...]] = {}
    for answers, (_, child) in edges:
        leading[child] = tuple(sorted(leading.get(child, ()) + answers))
    if len(leading) == 1:
        return edges[0][1]
    diagram = Ask(question, tuple((answers, child) for child, answers in leading.items()))
    return size(diagram), diagram
