"""Add or remove one person, so that no count can be worked out from the others.

Rounding alone doesn't do that: four counts of at most 7 with a total that rounds to 30 are all 7.
So number the kinds of people from 1 to m, and call a table even if its people's numbers add up to
a multiple of m + 1. Every table is one person from an even one, and that is the table printed.
An even table and the same with any one more person are printed alike. Hence, whatever is printed
and in however many tables, each count that a further person could join has two possible values.
This is a perfect code with one check digit. Unlike random noise it needs no secret.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cegformula.core.arrays import distinct, lookup
from cegformula.core.counts import Cells
from cegformula.core.panel import Panel, panel_of
from cegformula.core.tree import Tree


def blurred(tree: Tree, cells: Cells) -> Cells:
    """The cells keep their places, and one may be added after them."""
    if (panel := panel_of(cells)) is not None:
        return _with_histories_blurred(cells, panel)
    kinds, donor, can_lose = _kinds(tree, cells)
    cell = lookup(cells.codes, kinds)
    people = np.where(cell >= 0, cells.people[cell], 0)
    kind, change = _change(people, can_lose & (people > 0))
    if not change:
        return cells
    codes, records = cells.codes, cells.records
    if (target := cell[kind]) < 0:
        codes, target = np.concatenate([codes, kinds[[kind]]]), len(codes)
    like = np.argmax(records.cell == (donor[kind] if cell[kind] < 0 else target))
    records = records.take(
        np.append(np.arange(len(records.cell)), like), np.append(records.design.people, change)
    )
    records = replace(records, cell=np.append(records.cell[:-1], target))
    return Cells(codes, np.bincount(records.cell, records.design.mass), records)


def _kinds(tree: Tree, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each path up to the outcome that somebody took, with each outcome that somebody had.

    With them come a cell on the same path, and whether one fewer would leave the same kinds.
    """
    outcome = cells.codes[:, -1]
    known = np.flatnonzero((outcome >= 0) & tree.has_outcome)
    example, path = distinct(cells.codes[known, :-1])
    levels, level = np.unique(outcome[known], return_inverse=True)
    others = np.setdiff1d(np.arange(len(outcome)), known)
    donor = np.concatenate([known[example].repeat(len(levels)), others])
    kinds = cells.codes[donor]
    kinds[: len(example) * len(levels), -1] = np.tile(levels, len(example))
    on_path, at_level = (np.bincount(part, cells.people[known]) for part in (path, level))
    fewest = np.append(np.minimum.outer(on_path, at_level), cells.people[others])
    # By the nodes' names, so that a model and its fit in another order agree.
    order = distinct(kinds[:, np.argsort(tree.names)])[0]
    return kinds[order], donor[order], fewest[order] > 1


def _with_histories_blurred(cells: Cells, panel: Panel) -> Cells:
    people = panel.persons.people.copy()
    history, change = _change(people, people > 1)
    people[history] += change
    panel = replace(panel, persons=panel.persons.take(np.arange(len(people)), people))
    records = replace(cells.records, design=panel)
    return Cells(cells.codes, np.bincount(records.cell, panel.mass), records)


def _change(people: np.ndarray, can_lose: np.ndarray) -> tuple[int, int]:
    """The kind that gains or loses a person, and 1, -1 or 0."""
    modulus = len(people) + 1
    excess = int((np.arange(1, modulus) * (people % modulus) % modulus).sum() % modulus)
    if not excess:
        return 0, 0
    return (excess - 1, -1) if can_lose[excess - 1] else (modulus - excess - 1, 1)
