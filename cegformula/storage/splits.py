"""A node's splits as JSON values, and back."""

from __future__ import annotations

from typing import Any

from cegformula.core.splits import Split, possible_codes
from cegformula.core.tree import Tree
from cegformula.storage.checks import require


def to_json(part: Split | int) -> Any:
    """A leaf is its stage. A split lists the codes of its first side only."""
    if not isinstance(part, Split):
        return part
    sides = [to_json(side) for side in part.sides]
    return {"node": part.node, "codes": sorted(part.codes[0]), "cost": part.cost, "sides": sides}


def from_json(saved: Any, tree: Tree, parents: tuple[int, ...], stages: int) -> Split | int:
    if not isinstance(saved, dict):
        return range(max(stages, 1)).index(saved)
    node = parents[parents.index(saved["node"])]
    possible, cost = possible_codes(tree, node), float(saved["cost"])
    codes = frozenset(map(int, saved["codes"]))
    require(codes and codes < possible and 0 <= cost < 1e100, "splits")
    first, second = (from_json(side, tree, parents, stages) for side in saved["sides"])
    return Split(node, (codes, possible - codes), (first, second), cost)
