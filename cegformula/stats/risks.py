"""The risk of a group of rows: that of its own rows, whatever the design and the outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cegformula.core.counts import Cells
from cegformula.core.outcome import Level
from cegformula.stats.intervals import padded_size, proportion_interval


@dataclass(frozen=True, eq=False)
class Risks:
    """An entry for each group: `n` people, of whom `count` had the event, and their `mean`.

    `size` and `df` are as `proportion_interval` takes them. An empty group's mean is NaN.
    `late` is the weight that one more event would have at the horizon, or 0 if none is censored.
    """

    n: np.ndarray
    count: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    size: np.ndarray
    df: np.ndarray
    late: np.ndarray

    def interval(self, alpha: float, allowance: Any = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Greenwood's variance sees only the events that came, so a late one is allowed for too."""
        padded = padded_size(self.mean, self.variance, self.late)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = np.fmax(self.variance, self.mean * (1 - self.mean) / padded)
        return proportion_interval(self.mean, variance, self.size, alpha, self.df, allowance)


def own_risks(cells: Cells, node: int, event: np.ndarray, group: np.ndarray, groups: int) -> Risks:
    """The chance of an event in each group, among the rows that take a known edge of `node`.

    `event` and `group` have an entry for each cell, and a cell of group -1 is in none.
    """
    counted = (group >= 0) & (cells.codes[:, node] >= 0)
    records = cells.records.among(counted)
    cell, design = records.cell, records.design
    edge, event, group = cells.codes[cell, node], event[cell], group[cell]
    outcome = records.outcome if node == cells.codes.shape[1] - 1 else Level()
    risk = outcome.risk(edge, event, design.mass, group, groups)
    n = np.bincount(group, design.people, groups)
    with np.errstate(invalid="ignore"):
        size = risk.size * n / np.bincount(group, design.mass, groups)
    return Risks(
        n,
        np.bincount(group, design.people * event, groups),
        risk.mean,
        design.variance(risk.influence, group, groups),
        size,
        design.df(group, groups),
        late_weight(size, outcome.lost(edge).any()),
    )


def late_weight(size: np.ndarray, is_censored: np.bool_) -> np.ndarray:
    return np.divide(1, size, out=np.zeros(size.shape), where=is_censored & (size > 0))


def stacked(parts: Sequence[Risks]) -> Risks:
    """Several sets of risks side by side, along a new last axis."""
    return Risks(*(np.stack([getattr(r, f.name) for r in parts], axis=-1) for f in fields(Risks)))
