"""The rows of a contrast, by stratum and arm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Cells, Finer
from cegformula.core.outcome import Arms, Response
from cegformula.core.tree import matches
from cegformula.errors import CEGError
from cegformula.estimates.exposure import Estimand

# A smaller cell's own rows understate its variance, by up to all of it, so a model stands in.
LARGE_CELL = 30


def sliced_confounders(
    asked: Estimand, cells: Cells, finer: Finer | None, missing: str
) -> tuple[str, ...]:
    """The confounders that have several slices in a bin, among the rows that are used."""
    if finer is None or not (binned := [name for name in asked.binned if name in finer.variables]):
        return ()
    cell = finer.records.cell[kept := asked.rows(cells, missing)[finer.records.cell]]

    def is_sliced(name: str) -> bool:
        bins = cells.codes[cell, asked.fit.tree.index(name)]
        slices = finer.slices[kept, finer.variables.index(name)]
        return len(np.unique(slices[bins >= 0])) > len(np.unique(bins[bins >= 0]))

    return tuple(filter(is_sliced, binned))


class Strata:
    """The records that a contrast uses, each in a `stratum`, an `arm` and so a `cell`.

    The question's arms are those `compared`. Each other level of the exposure is an arm too, which
    counts in the strata's shares. `mass` has a row for each arm and a column for each stratum.
    `sliced` has the records' slices, and their centres, of each confounder named in `within`.
    """

    def __init__(
        self,
        asked: Estimand,
        cells: Cells,
        finer: Finer | None,
        missing: str,
        within: Sequence[str],
    ) -> None:
        self.asked = asked
        used = asked.rows(cells, missing)
        self.sliced: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        if finer is not None and within:
            cell = finer.records.cell[kept := used[finer.records.cell]]
            for name in within:
                v, bins = finer.variables.index(name), cells.codes[cell, asked.fit.tree.index(name)]
                self.sliced[name] = np.where(bins >= 0, finer.slices[kept, v], -1), finer.centres[v]
            cells = replace(cells, parts=finer.records)
        self.cells = cells if used.all() else cells.take(used)
        codes, self.records = self.cells.codes, self.cells.records
        self.design = self.records.design
        arm, self.compared, self.arms = _arms(asked, codes)
        self.arm = arm[self.records.cell]
        self.n = np.bincount(self.arm, self.design.people, self.arms)[self.compared]
        if not self.n.all():
            raise CEGError(
                f"None of the rows has {asked.words[self.n.argmin()]}. "
                f"{asked.account(cells, missing)} Widen the selectors or given=, or use "
                'missing="node" to keep rows that lack a confounder.'
            )
        confounders = codes[:, list(asked.adjusted)]
        example, stratum = distinct(confounders)
        telling = asked.fit.tree.telling(asked.adjusted)
        self.codes, self.stratum = confounders[example][:, telling], stratum[self.records.cell]
        self.cell = self.arm * len(example) + self.stratum
        self.mass = self.total(self.design.mass)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Values of the records, added up in the shape of `mass`."""
        return np.bincount(self.cell, values, self.arms * len(self.codes)).reshape(self.arms, -1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each cell's mean of the records' values, or 0."""
        return self.total(self.design.mass * values) / np.where(self.mass > 0, self.mass, 1)

    @cached_property
    def share(self) -> np.ndarray:
        return self.mass.sum(axis=0) / self.mass.sum()

    @cached_property
    def weight(self) -> np.ndarray:
        """For each arm that is compared, what each record counts for in its risk."""
        in_arm = self.arm == self.compared[:, None]
        return in_arm * (self.share[self.stratum] / self.mass.ravel()[self.cell])

    @cached_property
    def large(self) -> np.ndarray:
        return self.total(self.design.people) >= LARGE_CELL

    @cached_property
    def response(self) -> Response:
        asked, records = self.asked, self.records
        assert asked.fit.event is not None
        named = {*asked.adjusted, *asked.exposure}
        others = [j for j in range(len(asked.fit.nodes) - 1) if j not in named]
        large = np.where(self.large.ravel()[self.cell], self.cell, -1)
        slices = {asked.fit.tree.index(name): own for name, (own, _) in self.sliced.items()}
        arms = Arms(asked.fit.event, self.arm, large, asked.adjusted, others, slices)
        return records.outcome.responses(self.cells.codes, records.cell, self.design.mass, arms)


def _arms(asked: Estimand, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's arm, the arms that are compared, and how many there are.

    One node's arms are numbered by its levels, so that each pair of them gets the same model.
    """
    node, *others = asked.exposure
    if others:
        arm, compared, arms = np.full(len(codes), 2), np.arange(2), 3
    else:
        arm, arms = codes[:, node].astype(np.intp), len(asked.fit.tree.nodes[node].labels)
        compared = np.array([min(chosen[node]) for chosen in asked.arms])
    for own, chosen in zip(compared, asked.arms, strict=True):
        arm[matches(chosen, codes)] = own
    return arm, compared, arms
