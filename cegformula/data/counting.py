"""Build the tree on a table, and count its rows into cells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Cells
from cegformula.core.phrasing import n_rows
from cegformula.core.tree import UNKNOWN, Tree
from cegformula.data.building import Builder
from cegformula.data.follow_up import learn_status, read_state
from cegformula.data.frames import Table
from cegformula.data.grouping import Rows, group_rows
from cegformula.data.learning import Summaries
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.recording import Persons, Recorder
from cegformula.data.times import count_steps
from cegformula.errors import DataError
from cegformula.formula import limits

_DROPPED = -2


@dataclass(frozen=True, eq=False)
class Counted:
    """`cells` are plain counts of the table's `rows`, as yet without a design or follow-up."""

    plan: Plan
    table: Table
    tree: Tree
    cells: Cells
    rows: Rows
    notes: Notes

    @property
    def is_incomplete(self) -> bool:
        return self.cells.has_unknown or any(node.kind == "miss" for node in self.tree.nodes)

    @property
    def dropped(self) -> float:
        """The people whom missing="drop" took out."""
        if (self.rows.cell_of_key != _DROPPED).all():
            return 0.0
        gone, people = self.rows.cell == _DROPPED, self.table.weights
        return float((gone if people is None else people[gone]).sum())

    @property
    def outcome_edges(self) -> np.ndarray:
        """Each row's edge at the last node, negative if it takes none."""
        cell = self.rows.cell
        return np.where(cell >= 0, self.cells.codes[:, -1][np.maximum(cell, 0)], -1)

    def recorder(self, source: Summaries, persons: Persons | None) -> Recorder:
        table, outcome = self.table, None
        if timed := self.plan.timed:
            outcome = count_steps(timed, table, self.outcome_edges, source, self.notes)
        return Recorder(
            self.tree, self.cells, self.rows.cell, table.weights, table.sampling, outcome, persons
        )


def without_dropped(rows: Rows) -> Rows:
    if (rows.cell_of_key != _DROPPED).all():
        return rows
    kept = rows.cell != _DROPPED
    return Rows(rows.index[kept], rows.key[kept], rows.cell_of_key)


def count(plan: Plan, table: Table, missing: str, event: Any) -> Counted:
    """`event` gets an edge if the outcome is constant."""
    notes = Notes()
    if timed := plan.timed:
        plan = plan.with_variable(learn_status(timed, table, event, notes))
    factors = {
        name: read_state(variable, table.reader)
        if variable.follow_up
        else table.reader.read(variable, indicator_only=name not in plan.values)
        for name, variable in plan.variables.items()
    }
    groups = group_rows(list(factors.values()), table.weights)

    def builder(chosen: Any, strict: bool) -> Builder:
        grouped = zip(factors.items(), groups.codes, strict=True)
        some = {name: replace(found, codes=codes[chosen]) for (name, found), codes in grouped}
        return Builder(plan, some, groups.weights[chosen], missing, event, strict)

    kept: Any = slice(None)
    built = builder(kept, strict=True)
    tree, lacking = built.build(), built.lacking
    if lacking and missing == "drop":
        kept = np.logical_and.reduce([codes != UNKNOWN for codes in built.codes.values()])
        if not kept.any():
            raise DataError("Every row lacks something, so none is left. Use missing='node'.")
        built = builder(kept, strict=False)
        tree = built.build()
    notes.extend(built.notes)
    if lacking:
        notes.add(_account(lacking, missing, groups.weights.sum() - built.weights.sum()))

    codes = np.array(list(built.codes.values())).T
    example, cell = distinct(codes)
    cells = Cells(np.asfortranarray(codes[example]), np.bincount(cell, built.weights))
    _check_width(tree, cells)
    cell_of_group = np.full(len(groups.weights), _DROPPED, dtype=np.int32)
    cell_of_group[kept] = cell
    rows = Rows(table.index, groups.key, groups.by_key(cell_of_group, -1))
    return Counted(plan, table, tree, cells, rows, notes)


def _account(lacking: Mapping[str, float], missing: str, dropped: float) -> str:
    """What became of the incomplete variables that have no miss() in the formula."""
    listed = ", ".join(f"{name} ({n_rows(n)})" for name, n in lacking.items())
    if missing == "raise":
        raise DataError(
            f"Values are missing in {listed}, and missing='raise'. "
            f"Write miss({next(iter(lacking))}) before each such variable, or use missing='node'."
        )
    if missing == "drop":
        return f"Dropped {n_rows(dropped)} for missing values in {listed}."
    if missing == "mar":
        return f"Summed over the missing values of {listed}, assuming MAR."
    return f"No row was dropped: a miss() node was inserted for {listed}."


def _check_width(tree: Tree, cells: Cells) -> None:
    """Refuse a node whose table of situations by edges would not fit in memory."""
    for j, node in enumerate(tree.nodes):
        edges = len(node.labels)
        if len(cells.weights) * edges > limits.NODE_TABLE:
            limits.check(
                len(distinct(cells.codes[:, :j])[0]) * edges,
                limits.NODE_TABLE,
                f"The situations of {node.name} times its {edges:,} edges make {{}} counts",
                "Merge its levels, or move it nearer the root.",
            )
