"""The outcome over the waves: its risk at each, and the flows of people from one to the next."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core import describe
from cegformula.core.arrays import distinct, lookup
from cegformula.core.counts import Cells
from cegformula.core.panel import Panel, Waves
from cegformula.core.staging import Fit
from cegformula.core.tree import UNKNOWN
from cegformula.errors import CEGError
from cegformula.estimates.exposure import is_missing
from cegformula.estimates.over_waves import by_wave, wave_node
from cegformula.incomplete.imputations import true_values
from cegformula.stats.pooling import pool_risks
from cegformula.stats.risks import Risks, own_risks

# The states of a person at a wave that follow the outcome's own levels.
GAPS = ("not asked", "missed, seen later", "dropped out", "follow-up ended")
NOT_ASKED, CAME_BACK, DROPPED_OUT, ENDED = range(len(GAPS))
_COLUMNS = ("n", "observed", "mean", "ci_lower", "ci_upper")


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A fit's outcome at each wave, within each combination of the nodes `by`: an arm."""

    fit: Fit
    by: tuple[int, ...]

    @classmethod
    def of(cls, fit: Fit, by: Any = None, caller: str = "trajectory()") -> Trajectory:
        if fit.panel is None:
            raise CEGError(f'{caller} needs long data: give ceg() id="patient", wave="visit".')
        fit.tree.require_outcome(caller)
        if fit.rows_dropped:
            raise CEGError(
                f'{caller} needs the missed waves, and missing="drop" has removed them. Leave that '
                "out, and fit again."
            )
        fit = by_wave(fit)
        names = [] if by is None else [by] if isinstance(by, str) or not np.iterable(by) else by
        nodes = tuple(dict.fromkeys(map(fit.tree.index, names)))
        for j in nodes:
            node = fit.tree.nodes[j]
            if j == wave_node(fit) or node.variable == fit.tree.nodes[-1].variable:
                raise CEGError(f"by= takes predictors such as a trial's arm, and not {node.name}.")
        return cls(fit, nodes)

    @property
    def panel(self) -> Panel:
        assert self.fit.panel is not None
        return self.fit.panel

    @property
    def waves(self) -> Waves:
        return self.panel.waves

    @cached_property
    def keys(self) -> np.ndarray:
        """A row of codes for each wave of each arm: those of `by`, and last the wave's."""
        codes = self.fit.recorded.codes[:, self._nodes]
        codes = codes[(codes >= 0).all(axis=1)]
        return codes[distinct(codes)[0]]

    @cached_property
    def recorded(self) -> Risks:
        return self._risks(self.fit.recorded)

    @cached_property
    def under_mar(self) -> Risks:
        """Given all of each person's recorded waves and predictors. NaN where nobody was seen."""
        nodes = (self.fit.tree.nodes[j] for j in (*self.by, -1))
        filled = true_values(self.fit, {node.variable for node in nodes if node.kind != "value"})
        risks = pool_risks([self._risks(table.cells) for table in filled.completed])
        return replace(risks, mean=np.where(self.recorded.n > 0, risks.mean, np.nan))

    def frame(self, alpha: float) -> pd.DataFrame:
        tree = self.fit.tree
        *by, wave = (
            pd.Series(tree.nodes[j].labels).to_numpy()[codes]
            for j, codes in zip(self._nodes, self.keys.T, strict=True)
        )
        limits = np.where(self.recorded.n > 0, self.under_mar.interval(alpha), np.nan)
        figures = self.recorded.n, self.recorded.mean, self.under_mar.mean, *limits
        names = [tree.names[j] for j in self.by]
        names = [f"by({name})" if name in ("wave", *_COLUMNS) else name for name in names]
        return pd.DataFrame(
            dict(zip(["wave", *names, *_COLUMNS], [wave, *by, *figures], strict=True))
        )

    def words(self, arm: np.ndarray) -> str:
        """An arm's name, from its codes of `by`."""
        chosen = {j: [code] for j, code in zip(self.by, arm.tolist(), strict=True)}
        return describe.selection(self.fit.tree, chosen) or "Everyone"

    @property
    def _nodes(self) -> list[int]:
        return [*self.by, wave_node(self.fit)]

    def _risks(self, cells: Cells) -> Risks:
        group, outcome = lookup(self.keys, cells.codes[:, self._nodes]), cells.codes.shape[1] - 1
        return own_risks(
            cells, outcome, cells.codes[:, -1] == self.fit.event, group, len(self.keys)
        )


def states(fit: Fit) -> np.ndarray:
    """Each history's state at each wave: a level of the outcome, or after those one of the GAPS.

    A missed wave is a dropout if no later one is recorded. A wave that a subset left out is ENDED.
    """
    panel, cells, tree = fit.panel, fit.recorded, fit.tree
    assert panel is not None
    levels, record = len(tree.nodes[-1].labels), panel.grid()
    edge = np.where(is_missing(tree, len(tree.nodes) - 1, cells.codes), UNKNOWN, cells.codes[:, -1])
    edge = edge[cells.records.cell][record]
    seen = (record >= 0) & (edge >= 0)
    later = np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    gap = np.select(
        [record < 0, edge != UNKNOWN, later], [ENDED, NOT_ASKED, CAME_BACK], DROPPED_OUT
    )
    return np.where(seen, edge, levels + gap)
