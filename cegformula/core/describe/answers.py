"""What a path says of each variable, and some of those answers as a clause."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cegformula.core import inequalities
from cegformula.core.arrays import distinct
from cegformula.core.tree import OBSERVED, UNKNOWN, Label, Node, Tree

EVERYONE = "all rows"
_MOST_LEVELS_LISTED = 7
_OUR_WORDS = ("missing", "recorded", "not asked", "unknown value")


@dataclass(frozen=True)
class Answer:
    """What a path says of one variable: one of its levels, or that it has none and why.

    A condition, such as "score >= 14", names its variable itself. `subject` is what a level is a
    value of, where that is not the variable, such as "age // 30".
    """

    words: str
    is_level: bool = False
    is_missing: bool = False
    is_condition: bool = False
    subject: str = ""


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
        subject = answers[0].subject or self.variable
        span = inequalities.of_bins(subject, [a.words for a in answers if a.is_level])
        if span is not None:
            return " or ".join([span, *(a.words for a in answers if not a.is_level)])
        listed = sum(a.is_level for a in answers)
        left_out = [a.words for i, a in enumerate(self.answers) if a.is_level and i not in chosen]
        if listed > _MOST_LEVELS_LISTED and 0 < len(left_out) <= listed / 2:
            span = f"{subject} = any but ({' or '.join(left_out)})"
            return " or ".join([span, *(a.words for a in answers if not a.is_level)])
        words, first = self.either(chosen), answers[0]
        if not (first.is_level and words.startswith(first.words)):
            return f"{self.variable} {words}"
        return words if first.is_condition else f"{subject} = {words}"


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


def level(label: Label, subject: str = "") -> Answer:
    """A level as an answer, in quotes where it could be taken for a part of the sentence."""
    words = str(label)
    is_bin = inequalities.BIN.fullmatch(words)
    unclear = words in _OUR_WORDS or (re.search(", |; | or ", words) and not is_bin)
    return Answer(f'"{words}"' if unclear else words, is_level=True, subject=subject)


def _answer(tree: Tree, codes: Mapping[int, int]) -> Answer:
    taken = {tree.nodes[j].kind: (tree.nodes[j], code) for j, code in codes.items() if code >= 0}
    if "value" in taken:
        node, code = taken["value"]
        if node.meanings:
            return Answer(node.meanings[code], is_level=True, is_condition=True)
        return level(node.labels[code], "" if node.subject == node.name else node.subject)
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


def _skipped(node: Node) -> str:
    return "absent (too early)" if node.variable.startswith("lag(") else "not asked"
