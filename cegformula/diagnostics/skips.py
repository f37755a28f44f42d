"""Spot a blank that an earlier answer decides: a skipped question, not a missing value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cegformula.core.arrays import tabulate
from cegformula.core.counts import Cells
from cegformula.core.tree import Node, Tree
from cegformula.formula.tokens import quote
from cegformula.incomplete.gaps import Gap

# Blanks this unlikely by chance, and so many, suggest a skip. Looser would advise needless when()s.
_CHANCE = 1e-4
_FEWEST_BLANKS = 5


@dataclass(frozen=True)
class Skip:
    """Every row at some levels of `node` lacks the variable. `advice` says what to write."""

    node: str
    blank_levels: tuple[object, ...]
    blanks: float
    advice: str


def find_skip(tree: Tree, cells: Cells, gap: Gap) -> Skip | None:
    """The earlier node that explains the most blanks, if any does so beyond chance."""
    asked = gap.missing | gap.recorded
    missing, weights = gap.missing[asked], cells.people[asked]
    found = []
    for j, node in enumerate(tree.nodes[: gap.node]):
        if node.kind != "value":
            continue
        slot = np.maximum(cells.codes[:, j][asked], -1) + 1
        table = tabulate(weights, missing, slot, shape=(2, len(node.labels) + 1))[:, 1:]
        blank = _always_blank(*table)
        if blank.any():
            levels = tuple(label for label, b in zip(node.labels, blank, strict=True) if b)
            kept = [label for label, b in zip(node.labels, blank, strict=True) if not b]
            advice = _advice(tree, gap, _condition(node, kept))
            found.append(Skip(node.name, levels, table[1, blank].sum(), advice))
    return max(found, key=lambda skip: skip.blanks, default=None)


def _always_blank(recorded: np.ndarray, missing: np.ndarray) -> np.ndarray:
    if not recorded.any():
        return np.zeros(len(recorded), dtype=bool)
    elsewhere = missing[recorded > 0].sum()
    rate = (elsewhere + 1) / (elsewhere + recorded.sum() + 2)
    blank = (recorded == 0) & (missing > 0)
    blanks = missing[blank].sum()
    beyond_chance = (rate ** missing[blank]).min(initial=1) < _CHANCE
    return blank & beyond_chance & (blanks >= _FEWEST_BLANKS)


def _advice(tree: Tree, gap: Gap, condition: str) -> str:
    value = tree.value_node(gap.variable)
    term = tree.nodes[gap.node if value is None else value].term
    if term.startswith("when("):
        return f"add & ({condition}) to the condition of its when()"
    return f"write when({term}, {condition})"


def _literal(label: object) -> str:
    label = label.item() if isinstance(label, np.generic) else label
    plain = isinstance(label, str) and label.isprintable() and not set(label) & set('"\\')
    return f'"{label}"' if plain else repr(label)


def _condition(node: Node, labels: list) -> str:
    if len(labels) == 1:
        return f"{quote(node.name)} == {_literal(labels[0])}"
    return f"{quote(node.name)} in [{', '.join(map(_literal, labels))}]"
