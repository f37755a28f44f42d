"""The rows of one MAR test, laid out for comparing those that lack a variable with the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, sum_by, tabulate
from cegformula.core.counts import Cells
from cegformula.core.outcome import Level
from cegformula.core.records import Records
from cegformula.core.tree import Tree
from cegformula.incomplete.gaps import Gap
from cegformula.stats.interactions import Terms
from cegformula.stats.regression import MainEffects


@dataclass(frozen=True, eq=False)
class Sample:
    """The `records` where the question was asked and the response is known, numbered `record`.

    `codes` has a column for each of `nodes`, and `response` is a code below `responses`. The
    `telling` columns say all that the others do, and a regression crosses the sets of them in
    `crossed`.
    """

    nodes: list[int]
    record: np.ndarray
    records: Records
    codes: np.ndarray
    missing: np.ndarray
    response: np.ndarray
    responses: int
    telling: list[int]
    crossed: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def of(cls, tree: Tree, cells: Cells, gap: Gap, nodes: list[int], response: int) -> Sample:
        usable = (gap.missing | gap.recorded) & (cells.codes[:, response] >= 0)
        record = np.flatnonzero(usable[cells.records.cell])
        records = cells.records.take(record)
        return cls(
            nodes,
            record,
            records if response == tree.outcome else replace(records, outcome=Level()),
            cells.codes.T[nodes].take(records.cell, axis=1).T,
            gap.missing[records.cell],
            cells.codes[records.cell, response],
            len(tree.nodes[response].labels),
            tree.telling(nodes),
        )

    @property
    def weights(self) -> np.ndarray:
        return self.records.design.mass

    @property
    def people(self) -> np.ndarray:
        return self.records.design.people

    @cached_property
    def columns(self) -> np.ndarray:
        return self.codes.T[self.telling].T

    @property
    def regressors(self) -> np.ndarray:
        """The first column is the intercept."""
        return Terms(MainEffects.of(self.columns), self.crossed).design(self.columns)

    @cached_property
    def strata(self) -> tuple[np.ndarray, np.ndarray]:
        """A row of each stratum, and each row's stratum."""
        return distinct(self.columns)

    @cached_property
    def tables(self) -> np.ndarray:
        """People by stratum, by recorded or missing, and by response."""
        example, stratum = self.strata
        shape = (len(example), 2, self.responses)
        return tabulate(self.people, stratum, self.missing, self.response, shape=shape)

    @cached_property
    def shares(self) -> np.ndarray:
        """What each record counts for at each response, allowing for censoring."""
        codes = np.column_stack([self.missing, self.columns, self.response])
        example, cell = distinct(self.records.cell[:, None])
        return self.records.outcome.shares(codes[example], cell, self.weights, self.responses)

    def totals(self, group: np.ndarray, groups: int) -> np.ndarray:
        """The population of each group at each response."""
        return sum_by(group, self.weights[:, None] * self.shares, groups)

    def risks(self, chosen: np.ndarray) -> np.ndarray:
        """Some records' own chance of each response."""
        edge, mass = self.response[chosen], self.weights[chosen]
        risk, group = self.records.outcome.take(chosen).risk, np.zeros(len(chosen), dtype=np.intp)
        return np.array(
            [risk(edge, edge == e, mass, group, 1).mean[0] for e in range(self.responses)]
        )
