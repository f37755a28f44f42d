"""A fit's event, selectors, paths and stages in words."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from cegformula.core import inequalities
from cegformula.core.censoring import Censored
from cegformula.core.describe.answers import EVERYONE, Answer, Question, level, questions
from cegformula.core.describe.clauses import MOST_CLAUSES, bits, groups
from cegformula.core.describe.rules import RuleWords
from cegformula.core.staging import Fit
from cegformula.core.tree import Chosen, Node, Selector, Tree

__all__ = ["EVERYONE", "Answer", "Question", "RuleWords", "bits", "groups", "level", "questions"]

_UNIT = re.compile(r"([\w.]+[_.]|.* in )?(hour|day|week|month|year)s?", re.IGNORECASE)


def event(fit: Fit, timed: bool = True) -> str | None:
    """The event whose risk is reported, such as "death = yes" or "death = yes by 5 years"."""
    if fit.event is None:
        return None
    return _levels(fit.tree.nodes[-1], [fit.event]) + (by_horizon(fit) if timed else "")


def by_horizon(fit: Fit) -> str:
    """What follows the words for an outcome: " by 5 years", or nothing if it is a level."""
    outcome = fit.follow_up
    return "" if outcome is None else f" by {time(outcome, outcome.horizon)}"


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
    return selection(tree, tree.select(wanted))


def selection(tree: Tree, chosen: Chosen) -> str:
    """The same, from its codes."""
    return ", ".join(_levels(tree.nodes[j], codes) for j, codes in chosen.items())


def _levels(node: Node, codes: Sequence[int]) -> str:
    words = [node.words(code) for code in codes]
    if node.meanings:
        return " or ".join(words)
    return inequalities.of_bins(node.subject, words) or f"{node.subject} = {' or '.join(words)}"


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


def stages(fit: Fit, node: int, most: int = MOST_CLAUSES) -> list[str]:
    """Each stage in words: all of its rules under splits, and else its `most` largest clauses."""
    staged = fit.nodes[node]
    if staged.splits is None:
        return groups(fit.tree, staged.situations, staged.stage, most)
    if staged.n_stages == 1:
        return [EVERYONE]
    return [
        "; or ".join(own) for own in RuleWords(fit.tree, staged.situations).stages(staged.splits)
    ]
