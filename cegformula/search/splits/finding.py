"""The search of one node: forced splits, then grown ones, then merges, and a last tidying."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cegformula.core.counts import Situations
from cegformula.core.rules import Rule, constraints
from cegformula.core.splits import Splits
from cegformula.core.tree import Tree
from cegformula.search.evidence import Evidence
from cegformula.search.splits.conditions import Conditions
from cegformula.search.splits.forced import Forced
from cegformula.search.splits.growing import Branch, Grower
from cegformula.search.splits.merging import merge
from cegformula.search.splits.rivals import Neighbourhood


def find_splits(
    tree: Tree, table: Situations, evidence: Evidence, rules: Sequence[Rule] = ()
) -> Splits:
    """The best splits found for a node, whose `table` is over all the nodes that they may read."""
    limits = constraints(tree, table, np.ones(table.counts.shape), rules) if rules else None
    conditions = Conditions(tree, table, evidence.sums)
    grow = Grower(conditions, evidence).grow if conditions.nodes else Branch.leaf
    branch = Forced(tree, table, rules).branch(np.arange(len(table)), grow)
    if len(branch.leaves) == 1:
        return Splits(0)
    splits = Splits(branch.root).restaged(merge(branch.leaves, evidence, limits).tolist())
    # A discount belongs to one comparison, so it can't weigh a move between two stages.
    if evidence.discount is not None or len(splits.leaves) == 1:
        return splits
    near = Neighbourhood(table, evidence, limits, splits, conditions)
    pruned = near.pruned()
    return (near if pruned is splits else replace(near, splits=pruned)).extended()
