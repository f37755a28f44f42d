"""Expert knowledge about which situations may share a stage."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cegformula.core.arrays import distinct, sum_by
from cegformula.core.counts import Situations
from cegformula.core.tree import Selector, Tree, matches
from cegformula.errors import CEGError


@dataclass(frozen=True, repr=False)
class Rule:
    """One rule about one node. Make it with `apart`, `together` or `within`."""

    kind: str
    node: str
    selectors: tuple[Selector, ...] = ()
    by: tuple[str, ...] = ()
    odds: float = 0.0

    def __repr__(self) -> str:
        arguments = [repr(self.node), *map(repr, self.selectors)]
        if self.kind == "within":
            arguments.append(f"by={list(self.by)!r}")
        if self.odds:
            arguments.append(f"odds={self.odds:g}")
        return f"{self.kind}({', '.join(arguments)})"

    @property
    def reads(self) -> tuple[str, ...]:
        """The nodes that tell the rule's situations from the others."""
        return (*self.by, *(name for selector in self.selectors for name in selector))

    def to_json(self, tree: Tree) -> dict[str, Any]:
        """Plain data, with codes in place of labels, which may be of any type."""
        selectors = [
            {tree.names[j]: codes for j, codes in tree.select(selector).items()}
            for selector in self.selectors
        ]
        about = {"kind": self.kind, "node": self.node, "by": list(self.by), "odds": self.odds}
        return {**about, "selectors": selectors}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], tree: Tree) -> Rule:
        selectors = tuple(
            {
                name: [tree.nodes[tree.index(name)].labels[c] for c in chosen[name]]
                for name in chosen
            }
            for chosen in saved["selectors"]
        )
        return cls(saved["kind"], saved["node"], selectors, tuple(saved["by"]), saved["odds"])


def apart(node: str, first: Selector, second: Selector, odds: float = 0) -> Rule:
    """No stage of a node may hold situations from both selectors.

    Args:
        node: The node whose stages the rule is about.
        first: A selector on earlier nodes, such as `{"mental": "severe"}`.
        second: Another, which shares no situation with the first.
        odds: The prior odds of each stage that breaks the rule. 0 excludes it.

    Examples:
        >>> import cegformula as cf
        >>> cf.apart("survival", {"mental": "severe"}, {"miss(mental)": "missing"})
        apart('survival', {'mental': 'severe'}, {'miss(mental)': 'missing'})
    """
    if isinstance(odds, bool) or not isinstance(odds, Real) or not 0 <= float(odds) < math.inf:
        raise CEGError(f"odds={odds!r} must be 0, to exclude such a stage, or a number like 0.01.")
    return Rule("apart", node, (_selector(first), _selector(second)), odds=float(odds))


def together(node: str, selector: Selector) -> Rule:
    """All the situations of a node that a selector picks share one stage.

    Examples:
        >>> import cegformula as cf
        >>> cf.together("survival", {"miss(mental)": "missing"})
        together('survival', {'miss(mental)': 'missing'})
    """
    return Rule("together", node, (_selector(selector),))


def within(node: str, by: str | Sequence[str]) -> Rule:
    """Situations of a node may share a stage only if they agree on the nodes in `by`.

    Examples:
        >>> import cegformula as cf
        >>> cf.within("survival", by=["birthweight"])
        within('survival', by=['birthweight'])
    """
    listed = isinstance(by, Iterable) and not isinstance(by, str | Mapping)
    names: tuple[Any, ...] = tuple(by) if listed else (by,)
    if not names or not all(isinstance(name, str) for name in names):
        raise CEGError(f"by={by!r} must name one or more earlier nodes, such as by=['sex'].")
    return Rule("within", node, by=names)


def _selector(selector: Any) -> Selector:
    if not isinstance(selector, Mapping):
        raise CEGError(
            f"A selector maps nodes to levels, such as {{'sex': 'male'}}, but got {selector!r}."
        )
    return {
        name: list(wanted)
        if np.iterable(wanted) and not isinstance(wanted, str | bytes)
        else deepcopy(wanted)
        for name, wanted in selector.items()
    }


def nodes_read(tree: Tree, rules: Sequence[Rule]) -> list[set[int]]:
    """For each node, the nodes that its rules read."""
    read: list[set[int]] = [set() for _ in tree.nodes]
    for rule in rules:
        if not isinstance(rule, Rule):
            raise CEGError(
                f"rules= takes a list made with apart(), together() and within(), not {rule!r}."
            )
        read[tree.index(rule.node)].update(map(tree.index, rule.reads))
    return read


@dataclass(frozen=True, eq=False)
class Constraints:
    """What limits the stages of one node, with an entry for each situation.

    Only situations of one `block` may share a stage, and those of one `unit` must. `marks` has
    two columns for each `apart` rule, which are 1 in the situations of its two sides. A stage
    with both adds that rule's `log_odds`, which is -inf if such a stage is excluded.
    """

    block: np.ndarray
    unit: np.ndarray
    marks: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def free(cls, situations: int) -> Constraints:
        block = np.zeros(situations, dtype=np.intp)
        return cls(block, np.arange(situations), np.zeros((situations, 0)), np.zeros(0))

    def penalty(self, marks: np.ndarray) -> np.ndarray:
        """The log prior odds of stages, from the sums of their members' marks (the last axis)."""
        broken = (marks[..., 0::2] > 0) & (marks[..., 1::2] > 0)
        return np.where(broken, self.log_odds, 0.0).sum(axis=-1)

    def log_prior(self, stage: np.ndarray) -> float:
        """The log prior odds of a staging: -inf if it is not allowed."""
        if _straddles(stage, self.block) or _straddles(self.unit, stage):
            return -math.inf
        return float(self.penalty(sum_by(stage, self.marks)).sum()) if len(self.log_odds) else 0.0


def constraints(
    tree: Tree, table: Situations, prior: np.ndarray, rules: Sequence[Rule] = ()
) -> Constraints | None:
    """The limits that a node's rules and its missing edges set, or None if there are none."""
    own = [rule for rule in rules if rule.node == tree.names[table.node]]
    if not own and prior.all():
        return None
    _check_reads(tree, table, own)
    by = [table.parents.index(tree.index(name)) for rule in own for name in rule.by]
    _, block = distinct(np.column_stack([prior > 0, table.codes[:, by]]).astype(np.int64))
    unit = np.arange(len(table))
    for rule in (rule for rule in own if rule.kind == "together"):
        joined = np.isin(unit, unit[_picked(tree, table, rule, rule.selectors[0])])
        unit[joined] = unit[joined].min()
    aparts = [rule for rule in own if rule.kind == "apart"]
    sides = [side for rule in aparts for side in _sides(tree, table, rule)]
    found = Constraints(
        block,
        distinct(unit[:, None])[1],
        np.array(sides, dtype=float).reshape(len(sides), len(table)).T,
        np.array([math.log(rule.odds) if rule.odds else -math.inf for rule in aparts]),
    )
    if found.log_prior(found.unit) == -math.inf:
        edges = "" if prior.all() else " Situations with different edges never share a stage."
        raise CEGError(
            f"The rules for {tree.names[table.node]} contradict each other, because together() "
            f"joins situations that must stay apart: {own}.{edges} Drop or narrow one of them."
        )
    return found


def _check_reads(tree: Tree, table: Situations, rules: Sequence[Rule]) -> None:
    for rule in rules:
        for name in rule.reads:
            if tree.index(name) not in table.parents:
                raise CEGError(
                    f"{rule} reads {name}, which is not among the nodes that tell the situations "
                    f"of {rule.node} apart. Name only nodes that come before it."
                )


def _sides(tree: Tree, table: Situations, rule: Rule) -> list[np.ndarray]:
    first, second = (_picked(tree, table, rule, selector) for selector in rule.selectors)
    if (both := first & second).any():
        path = tree.paths(table.parents, table.codes[both][:1])[0]
        raise CEGError(
            f"Both selectors of {rule} pick the situation {path}, which can't be apart from "
            "itself. Narrow one of them."
        )
    return [first, second]


def _picked(tree: Tree, table: Situations, rule: Rule, selector: Selector) -> np.ndarray:
    chosen = {table.parents.index(j): codes for j, codes in tree.select(selector).items()}
    picked = matches(chosen, table.codes)
    if not picked.any():
        raise CEGError(
            f"In {rule}, {selector} selects nothing: no row reaches {rule.node} that way. "
            f"model.situations({rule.node!r}) lists the paths that do."
        )
    return picked


def _straddles(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether some group of `inner` lies in more than one group of `outer`."""
    example, group = distinct(inner[:, None])
    return bool((outer != outer[example][group]).any())
