"""The order of a sweep's steps, and which values are drawn together.

A gap is drawn given all the other columns. But values that are drawn from each other hardly move,
so two kinds are drawn in a block, each given those before it (Schafer 1997, Analysis of Incomplete
Multivariate Data, Section 6.5): the tail of a row that lacks all the rest, and near copies.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import connected_components

from cegformula.incomplete.rows import Columns, Step, Units

# Tails get models of their own from the first column where they hold this share of the gaps. Each
# costs a fit in every sweep, and saves many sweeps where there is dropout.
_TAIL_SHARE = 0.25
# Two columns' squared correlation, which is also that of their successive draws, makes them copies.
_COPIES = 0.8
# However slowly this share of the people is drawn, Rubin's variance is off by no more than that.
FEW_GAPS = 0.05


def steps(columns: Columns, units: Units) -> dict[Step, np.ndarray]:
    """The steps in order, each with a mask of the units that it fills in.

    The least incomplete columns come first. What a node gates stays straight after it.
    """
    gaps = units.people @ units.lacking
    incomplete = np.flatnonzero(gaps).tolist()
    linked = sorted(columns.tree.linked_parts, key=lambda part: gaps[list(part)].max())
    parts = [[c for j in part for c in incomplete if columns.node(c) == j] for part in linked]
    parts = [part for part in parts if part]
    plain = _steps(columns, units, [[part] for part in parts])
    groups = _copies(columns, units, parts, plain)
    return plain if len(groups) == len(parts) else _steps(columns, units, groups)


def _steps(columns: Columns, units: Units, groups: list[list[list[int]]]) -> dict[Step, np.ndarray]:
    """A group has parts of the tree that are copies of each other, and a part has columns."""
    copies = {
        column: [c for later in group[place + 1 :] for c in later]
        for group in groups
        for place, part in enumerate(group)
        for column in part
    }
    order, in_tails = list(copies), False
    found: dict[Step, np.ndarray] = {}
    for place, column in enumerate(order):
        lacking, rest = units.lacking[:, column], order[place + 1 :]
        tail, twin = (
            lacking & (units.values[:, later] < 0).all(axis=1) for later in (rest, copies[column])
        )
        in_tails |= units.people @ tail >= _TAIL_SHARE * (units.people @ lacking)
        kind = np.where(tail & in_tails, 2, twin) * (column not in columns.properties)
        for k, later in enumerate(([], copies[column], rest)):
            if (asked := lacking & (kind == k)).any():
                step = Step(column, tuple(sorted({*columns.followers[column], *later})))
                found[step] = asked | found.get(step, False)
    return found


def _copies(
    columns: Columns, units: Units, parts: list[list[int]], plain: dict[Step, np.ndarray]
) -> list[list[list[int]]]:
    """The parts in groups. Two are joined if many people would draw copies from each other."""
    if len(parts) < 2:
        return [[part] for part in parts]
    order = [column for part in parts for column in part]
    nobody = np.zeros(len(units.people), dtype=bool)
    singly = np.array([plain.get(Step(c, tuple(columns.followers[c])), nobody) for c in order])
    often = np.triu((singly * units.people) @ units.lacking[:, order], 1)
    if not (often := often >= FEW_GAPS * units.people.sum()).any():
        return [[part] for part in parts]
    known = units.values[:, order] >= 0
    value, weighted = known * units.values[:, order].astype(float), known.T * units.people
    n, total = np.maximum(weighted @ known, 1), weighted @ value
    spread = weighted @ value**2 - total**2 / n
    covariance = (value.T * units.people) @ value - total * total.T / n
    first, second = np.nonzero(often & (covariance**2 > _COPIES * spread * spread.T + 1))
    part_of, joined = np.repeat(range(len(parts)), list(map(len, parts))), np.eye(len(parts))
    joined[part_of[first], part_of[second]] = 1
    group = connected_components(joined, directed=False)[1].tolist()
    return [
        [p for p, g in zip(parts, group, strict=True) if g == own] for own in dict.fromkeys(group)
    ]
