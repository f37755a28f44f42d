"""What a model of the outcome is fitted to, whether or not the outcome is censored."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from cegformula.core.counts import Cells
from cegformula.stats.risks import Risks


def outcome_shares(cells: Cells, edges: int) -> np.ndarray:
    """What each record counts for on each edge of the last node: 0 where it takes no known edge.

    For a level that is 1 on its own edge. Under censoring a row still adds up to 1, but it may
    stray outside 0 to 1, and so may the mean of a few rows.
    """
    records = cells.records
    known = np.flatnonzero(cells.codes[records.cell, -1] >= 0)
    shares = np.zeros((len(records.cell), edges))
    shares[known] = records.outcome.take(known).shares(
        cells.codes, records.cell[known], records.design.mass[known], edges
    )
    return shares


def needs_shares(cells: Cells, event: Collection[int], given: Collection[int]) -> bool:
    """Whether a question asks more of a censored outcome than the risk in a group of rows."""
    last = cells.codes.shape[1] - 1
    return cells.records.outcome.is_timed and (last in given or (last in event and len(event) > 1))


def shared_risk(cells: Cells, event: np.ndarray, given: np.ndarray) -> Risks:
    """P(event | given), as one group, where either may name the outcome and the rest of the path.

    `event` and `given` have a row for each cell, and a column for each edge that its people may
    have taken at the last node. Someone who was censored counts for a share of each edge.
    """
    edges, inside = event.shape[1], np.flatnonzero(given[cells.records.cell].any(axis=1))
    shares, records = outcome_shares(cells, edges)[inside], cells.records.take(inside)
    design, cell, group = records.design, records.cell, np.zeros(len(inside), dtype=np.intp)
    sides, seen = np.array([given[cell], (event & given)[cell]]), cells.codes[cell, -1:]
    below, above = (shares * sides).sum(axis=2)
    n, count = (sides & (seen == np.arange(edges))).any(axis=2)[:, None] @ design.people
    total = np.where((n > 0) & (design.mass @ below > 0), design.mass @ below, np.nan)
    mean = design.mass @ above / total
    variance = design.variance(np.nan_to_num((above - mean * below) / total), group, 1)
    return Risks(n, count, mean.clip(0, 1), variance, n, design.df(group, 1), np.zeros(1))
