"""Paths, stages and positions in words, such as "mental = not severe, any birthweight"."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import and_, or_

import numpy as np

from cegformula.core import inequalities
from cegformula.core.censoring import Censored
from cegformula.core.counts import Situations, distinct
from cegformula.core.phrasing import number_of
from cegformula.core.splits import Box, possible_codes
from cegformula.core.staging import Fit
from cegformula.core.tree import OBSERVED, SKIPPED, UNKNOWN, Label, Node, Selector, Tree

EVERYONE = "all rows"
_UNIT = re.compile(r"([\w.]+[_.]|.* in )?(hour|day|week|month|year)s?", re.IGNORECASE)
_MOST_CLAUSES = 6
_MOST_FREE_NAMED = 2
_MOST_LEVELS_LISTED = 7
_OUR_WORDS = ("missing", "recorded", "not asked", "unknown value")


@dataclass(frozen=True)
class Answer:
    """What a path says of one variable: one of its levels, or that it has none and why.

    A condition, such as "score >= 14", names its variable itself.
    """

    words: str
    is_level: bool = False
    is_missing: bool = False
    is_condition: bool = False


@dataclass(frozen=True, eq=False)
class Question:
    """One variable's answers, its `miss` node included, and the answer of each row of codes."""

    variable: str
    answers: tuple[Answer, ...]
    given: np.ndarray

    def either(self, chosen: Sequence[int]) -> str:
        """Some of the answers, without the variable's name."""
        levels = [i for i, answer in enumerate(self.answers) if answer.is_level]
        words = [self.answers[i].words for i in sorted(chosen)]
        if len(levels) > 1 and set(levels) <= set(chosen):
            words = ["recorded", *words[len(levels) :]]
        return " or ".join(words)

    def clause(self, chosen: Sequence[int]) -> str:
        answers = [self.answers[i] for i in sorted(chosen)]
        span = inequalities.of_bins(self.variable, [a.words for a in answers if a.is_level])
        if span is not None:
            return " or ".join([span, *(a.words for a in answers if not a.is_level)])
        listed = sum(a.is_level for a in answers)
        left_out = [a.words for i, a in enumerate(self.answers) if a.is_level and i not in chosen]
        if listed > _MOST_LEVELS_LISTED and 0 < len(left_out) <= listed / 2:
            span = f"{self.variable} = any but ({' or '.join(left_out)})"
            return " or ".join([span, *(a.words for a in answers if not a.is_level)])
        words, first = self.either(chosen), answers[0]
        if not (first.is_level and words.startswith(first.words)):
            return f"{self.variable} {words}"
        return words if first.is_condition else f"{self.variable} = {words}"


def questions(tree: Tree, nodes: Sequence[int], codes: np.ndarray) -> list[Question]:
    """Rows of codes, with a column for each of `nodes`, read variable by variable."""
    columns: dict[str, list[int]] = {}
    for column, j in enumerate(nodes):
        columns.setdefault(tree.nodes[j].variable, []).append(column)
    asked = []
    for variable, own in columns.items():
        example, given = distinct(codes[:, own])
        kinds = [nodes[column] for column in own]
        answers = [
            _answer(tree, dict(zip(kinds, row, strict=True)))
            for row in codes[example][:, own].tolist()
        ]
        order = sorted(
            range(len(answers)),
            key=lambda i: (not answers[i].is_level, answers[i].words != "recorded"),
        )
        ranked = tuple(answers[i] for i in order)
        asked.append(Question(variable, ranked, np.argsort(order)[given]))
    return asked


def level(label: Label) -> Answer:
    """A level as an answer, in quotes where it could be taken for a part of the sentence."""
    words = str(label)
    is_bin = inequalities.BIN.fullmatch(words)
    unclear = words in _OUR_WORDS or (re.search(", |; | or ", words) and not is_bin)
    return Answer(f'"{words}"' if unclear else words, is_level=True)


def _answer(tree: Tree, codes: Mapping[int, int]) -> Answer:
    taken = {tree.nodes[j].kind: (tree.nodes[j], code) for j, code in codes.items() if code >= 0}
    if "value" in taken:
        node, code = taken["value"]
        if node.meanings:
            return Answer(node.meanings[code], is_level=True, is_condition=True)
        return level(node.labels[code])
    if UNKNOWN in codes.values():
        return Answer("unknown value", is_missing=True)
    if taken:
        node, code = taken.get("reason") or taken["miss"]
        if node.kind == "miss" and code == OBSERVED:
            return Answer("recorded")
        reason = node.labels[code]
        return Answer("missing" if reason == "missing" else f"missing ({reason})", is_missing=True)
    node = tree.nodes[min(codes)]
    indicator = tree.miss_node(node.variable)
    if indicator is None or indicator in codes:
        return Answer(_skipped(node))
    # The miss node is not among the columns, so the skip must be explained without it.
    words = "recorded" if node.kind == "reason" and len(codes) == 1 else "missing"
    unasked = "" if tree.nodes[indicator].gate is None else f" or {_skipped(node)}"
    return Answer(words + unasked, is_missing=words == "missing")


def _is_lag(variable: str) -> bool:
    return variable.startswith("lag(")


def _skipped(node: Node) -> str:
    return "absent (too early)" if _is_lag(node.variable) else "not asked"


def event(fit: Fit, timed: bool = True) -> str | None:
    """The event whose risk is reported, such as "death = yes" or "death = yes by 5 years"."""
    if fit.event is None:
        return None
    return _levels(fit.tree.nodes[-1], [fit.event]) + (by_horizon(fit) if timed else "")


def by_horizon(fit: Fit) -> str:
    """What follows the words for an outcome: " by 5 years", or nothing if it is a level."""
    outcome = fit.recorded.records.outcome
    return f" by {time(outcome, outcome.horizon)}" if isinstance(outcome, Censored) else ""


def time(outcome: Censored, value: float, digits: int = 10) -> str:
    """A time of follow-up, such as "3,650 days", or "futime = 3,650" if the name has no unit."""
    number = f"{float(f'{value:.{digits}g}'):,.10g}"
    if unit := _UNIT.fullmatch(outcome.name):
        return f"{number} {unit[2].lower()}{'' if value == 1 else 's'}"
    return f"{outcome.name} = {number}"


def everyone(fit: Fit) -> str:
    """The rows that the outcome's groups divide."""
    return "all with an outcome" if (fit.recorded.codes[:, -1] < 0).any() else EVERYONE


def counts_caveat(fit: Fit) -> str:
    """Why a count may be a fraction, or a risk differ from events/n. Often nothing."""
    design = fit.design
    caveats = {
        "Rows with unknown values are shared out among the counts.": fit.recorded.has_unknown,
        "Risks are weighted, and counts are not.": not np.allclose(design.people, design.mass),
        "Risks allow for censoring, and counts do not.": fit.is_timed,
    }
    return " ".join(sentence for sentence, applies in caveats.items() if applies)


def selector(tree: Tree, wanted: Selector) -> str:
    """A user's selector, such as "birthweight = very low or low, mental = severe"."""
    return ", ".join(_levels(tree.nodes[j], codes) for j, codes in tree.select(wanted).items())


def _levels(node: Node, codes: Sequence[int]) -> str:
    words = [node.words(code) for code in codes]
    if node.meanings:
        return " or ".join(words)
    return inequalities.of_bins(node.name, words) or f"{node.name} = {' or '.join(words)}"


def step(tree: Tree, node: int, edge: int) -> str:
    """Taking one edge, such as "mental = severe" or "mental missing"."""
    return path(tree, [node], np.array([edge]))


def level_words(tree: Tree, node: int, edge: int) -> str:
    """An edge under its node's heading: a bin as an inequality, and another without that name."""
    return step(tree, node, edge).removeprefix(f"{tree.names[node]} = ")


def path(tree: Tree, nodes: Sequence[int], codes: np.ndarray) -> str:
    """One row of codes, such as "birthweight = low, mental missing"."""
    return paths(tree, nodes, np.asarray(codes)[None])[0]


def paths(tree: Tree, nodes: Sequence[int], codes: np.ndarray) -> list[str]:
    """Each row of codes in words."""
    columns = [
        np.array([q.clause([i]) for i in range(len(q.answers))], dtype=object)[q.given]
        for q in questions(tree, nodes, codes)
    ]
    return [", ".join(row) for row in zip(*columns, strict=True)] or [EVERYONE] * len(codes)


def stages(fit: Fit, node: int, most: int = _MOST_CLAUSES) -> list[str]:
    """Each stage in words: all of its rules under splits, and else its `most` largest clauses."""
    staged = fit.nodes[node]
    if staged.splits is None:
        return groups(fit.tree, staged.situations, staged.stage, most)
    return ["; or ".join(own) for own in rules(fit, node)]


def rules(fit: Fit, node: int) -> list[list[str]]:
    """The rules of each stage of a split node, such as "age > 60, hbp = yes or missing"."""
    splits = fit.nodes[node].splits
    assert splits is not None
    words = RuleWords(fit.tree, node)
    return [[words.rule(box) for box in own] for own in splits.rules(fit.tree)]


class RuleWords:
    """Puts conditions on the nodes before `node` into words, true of unseen paths as well."""

    def __init__(self, tree: Tree, node: int) -> None:
        self.tree, self.node = tree, node
        self._asked: dict[str, tuple[list[int], np.ndarray, Question]] = {}

    def rule(self, box: Box) -> str:
        variables = dict.fromkeys(self.tree.nodes[j].variable for j in box)
        chosen = {variable: self._answers(variable, box)[1] for variable in variables}
        for variable in filter(_is_lag, variables):
            self._apply_wave(variable, box, chosen)
        return ", ".join(self._clause(*each) for each in chosen.items()) or EVERYONE

    def takes_missing(self, box: Box) -> bool:
        """Whether a rule accepts a missing value of some variable that it names."""
        answered = (self._answers(self.tree.nodes[j].variable, box) for j in box)
        return any(question.answers[i].is_missing for question, own in answered for i in own)

    def _apply_wave(self, lag: str, box: Box, chosen: dict[str, list[int]]) -> None:
        """A rule's waves settle whether it is too early for a lag, which then goes unsaid."""
        nodes, codes, question = self._asked[lag]
        gate, read = self.tree.nodes[nodes[0]].gate, self.tree.gate_nodes(nodes[0])
        if gate is None or len(read) > 1 or read[0] not in box:
            return
        late, wave = {(code,) in gate.allowed for code in box[read[0]]}, self.tree.nodes[read[0]]
        possible = set(question.given[np.isin(codes[:, 0] != SKIPPED, list(late))].tolist())
        if possible <= set(chosen[lag]):
            del chosen[lag]
        elif own := sorted(possible.intersection(chosen[lag])):
            chosen[lag] = own
            if not wave.term and {(code,) for code in box[read[0]]} == gate.allowed:
                chosen.pop(wave.variable, None)

    def _clause(self, variable: str, chosen: list[int]) -> str:
        question = self._asked[variable][2]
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
            return f"{variable} >= {low}"
        return f"{variable} <= {high}" if low == numbers[0] else f"{low} <= {variable} <= {high}"

    def _answers(self, variable: str, box: Box) -> tuple[Question, list[int]]:
        if variable not in self._asked:
            nodes = [j for j in range(self.node) if self.tree.nodes[j].variable == variable]
            codes = _possible_paths(self.tree, nodes)
            self._asked[variable] = nodes, codes, questions(self.tree, nodes, codes)[0]
        nodes, codes, question = self._asked[variable]
        chosen = [
            answer
            for answer, row in zip(question.given.tolist(), codes.tolist(), strict=True)
            if all(code in box[j] for j, code in zip(nodes, row, strict=True) if j in box)
        ]
        return question, sorted(chosen)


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


def groups(
    tree: Tree, table: Situations, group: np.ndarray, most: int = _MOST_CLAUSES
) -> list[str]:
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

    def describe(self, members: np.ndarray, most: int = _MOST_CLAUSES) -> str:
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
