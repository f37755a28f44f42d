"""The chain's completions of one table of rows, and of new rows from the same models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cegformula.core.censoring import NO_EVENT
from cegformula.core.counts import Cells, Finer
from cegformula.core.priors import Prior
from cegformula.core.progress import showing, track
from cegformula.core.records import Records
from cegformula.core.streams import stream
from cegformula.core.survey import Survey
from cegformula.core.tree import Tree
from cegformula.incomplete.auxiliary import auxiliary, auxiliary_at
from cegformula.incomplete.chain import BURN_IN, Chain
from cegformula.incomplete.clusters import properties
from cegformula.incomplete.completions import (
    possible,
    unmasked,
    unmasked_codes,
)
from cegformula.incomplete.conditionals import Chances
from cegformula.incomplete.filler import Filler, Models
from cegformula.incomplete.noise import Noise, balanced
from cegformula.incomplete.rows import Columns, Rows, Step, Units
from cegformula.incomplete.shifts import Shift

# A small table gets more imputations, which steady its standard errors at little cost.
_FEWEST, _MOST, _VALUES_IN_ALL = 20, 100, 200_000
# Completions are all listed if they are this few, and most of them would hold several people.
_MOST_LISTED, _ALWAYS_LISTED, _PEOPLE_A_COMPLETION = 5_000, 64, 5
# Up to this many people who are alike are drawn one by one, which lets their noise be stratified.
_MOST_SINGLY = 8


@dataclass(frozen=True, eq=False)
class Completed:
    """One completed table. `source` is the recorded cell that each of its records came from."""

    cells: Cells
    finer: Finer | None
    source: np.ndarray


@dataclass(frozen=True, eq=False)
class Filled:
    """New rows, filled in: `people[i]` of row `source[i]` have these `codes` and `slices`."""

    codes: np.ndarray
    slices: np.ndarray
    source: np.ndarray
    people: np.ndarray


@dataclass(frozen=True, eq=False)
class Run:
    """What the chain left: `mode` is there only if every completion was listed, and EM ended."""

    chain: Chain
    draws: list[tuple[Rows, Models]]
    mode: tuple[Rows, Models] | None


@dataclass(frozen=True, eq=False)
class Sampler:
    """Its first fields are those of `Imputations`. Nothing is drawn until it is asked for.

    Unless it `draws_outcome`, a row that lacks the last node's edge takes NO_EVENT for now.
    """

    tree: Tree
    cells: Cells
    finer: Finer | None
    seed: int
    hidden: tuple[int, ...] = ()
    prior: Prior | None = None
    progress: bool | str = "auto"
    wanted: int | None = None
    draws_outcome: bool = True
    uses_auxiliary: bool = True

    @cached_property
    def m(self) -> int:
        """How many imputations are drawn: enough to check the chain, even if fewer are `wanted`."""
        affordable = _VALUES_IN_ALL // self.filler.units.values.size
        return max(self.wanted or min(affordable, _MOST), _FEWEST)

    def tables(self, shifts: Sequence[Shift]) -> Iterator[Completed]:
        """The imputations, under some departures from MAR or none."""
        run, filler = self.run, self.filler
        turns = Noise(stream(self.seed, "shift"), self.m).turns()
        draws: Iterable[Rows] = (
            filler.shifted(rows, models, shifts, noise)
            for (rows, models), noise in zip(run.draws, turns, strict=True)
        )
        if run.mode is not None:
            draws = balanced([*draws], filler.shifted(*run.mode, shifts, None))
        return map(self.completed, draws)

    def average(self, m: int) -> Completed:
        """Of the first m imputations. That of them all is exact, if every completion is listed."""
        if m >= self.m and self.run.mode is not None:
            return self.completed(self.run.mode[0])
        return self.completed(Rows.mean([rows for rows, _ in self.run.draws[:m]]))

    def fill(
        self,
        codes: np.ndarray,
        slices: np.ndarray | None = None,
        people: np.ndarray | None = None,
        shifts: Sequence[Shift] = (),
        m: int = _FEWEST,
        steps: np.ndarray | None = None,
        log_weights: np.ndarray | None = None,
        cluster: np.ndarray | None = None,
    ) -> Iterator[Filled]:
        """`m` imputations of new rows, from the models that the fitted rows gave.

        Args:
            codes: Distinct rows, with a column for each node. An outcome may be UNKNOWN too.
            slices: Each row's slice of each of `finer.variables`, negative where it is not known.
            people: How many share each row. By default, one.
            shifts: Departures from MAR.
            m: How many imputations, up to `self.m`.
            steps: The step of time at which each row leaves, if it has a time of follow-up.
            log_weights: The log of each row's survey weight, on the scale of the design's mass.
            cluster: Each row's cluster, numbered from 0. Complete rows then tell of their own.
        """
        has_auxiliary = steps is not None or log_weights is not None
        if not has_auxiliary and self.filler.units.auxiliary.size:
            yield from self._without_auxiliary.fill(
                codes, slices, people, shifts, m, cluster=cluster
            )
            return
        columns = self.filler.columns
        values = columns.values(unmasked_codes(self.tree, codes, self.hidden), slices)
        people = np.ones(len(codes)) if people is None else people.astype(float)
        numbers = np.zeros((len(codes), 0))
        if has_auxiliary:
            edge = self.cells.codes[self.records.cell, -1]
            numbers = self._standardised(auxiliary_at(self.records, edge, steps, log_weights))
        units = Units(values, people, np.arange(len(codes)), numbers, cluster).singly(_MOST_SINGLY)
        filler, rng = replace(self.filler, units=units), stream(self.seed, "new rows")
        run, rows, shifting = self.run, units.rows, Noise(stream(self.seed, "shift"), m).turns()
        unseen = {s: run.chain.model(s) for s in filler.steps if s not in self.filler.steps}
        with showing(self.progress):
            for turn, noise in enumerate(track(Noise(rng, m).turns(), "Filling in the rows")):
                models: Models = {s: own(noise) for s, own in unseen.items()}
                models = {**run.draws[turn][1], **models}
                sweeps = (run.chain.sweeps_between + 1) * (1 if turn else BURN_IN)
                burn_in = 0 if filler.needs_one_sweep else sweeps - 1
                first, *rest = [Noise(rng)] * burn_in + [noise]
                rows, models, _ = filler.sweep(rows, partial(_kept, models), models, first)
                for each in rest:
                    rows = filler.swept(rows, models, each)
                own = filler.shifted(rows, models, shifts, shifting[turn])
                own_codes, own_slices = np.hsplit(own.values, [columns.nodes])
                yield Filled(own_codes, own_slices, units.record[own.unit], own.people)

    @cached_property
    def _without_auxiliary(self) -> Sampler:
        return replace(self, uses_auxiliary=False)

    @property
    def records(self) -> Records:
        return self.cells.records if self.finer is None else self.finer.records

    @cached_property
    def _is_listed(self) -> bool:
        """Whether to carry every completion. A cluster's rows are not completed one by one."""
        columns, lacking = self._columns, self._recorded.lacking
        each = np.exp(np.minimum(lacking @ np.log(columns.levels), 50))
        most = max(_ALWAYS_LISTED, self._recorded.people.sum() / _PEOPLE_A_COMPLETION)
        is_few = bool(each.sum() <= min(most, _MOST_LISTED))
        return is_few and self.draws_outcome and self._recorded.cluster is None

    @cached_property
    def _columns(self) -> Columns:
        return Columns.of(unmasked(self.tree, self.hidden), self.finer)

    @cached_property
    def _recorded(self) -> Units:
        records = self.records
        codes = unmasked_codes(self.tree, self.cells.codes, self.hidden)[records.cell]
        values = self._columns.values(codes, None if self.finer is None else self.finer.slices)
        numbers = self._standardised(self.auxiliary)
        cluster = records.design.cluster if isinstance(records.design, Survey) else None
        return Units(values, records.design.people, np.arange(len(values)), numbers, cluster)

    @cached_property
    def auxiliary(self) -> np.ndarray:
        return auxiliary(self.records, self.cells.codes[self.records.cell, -1])

    def _standardised(self, numbers: np.ndarray) -> np.ndarray:
        own = self.auxiliary
        mean = np.average(own, axis=0, weights=self.records.design.people)
        varies = (own.std(axis=0) > 1e-9) & self.uses_auxiliary
        return (numbers - mean)[:, varies] / own.std(axis=0)[varies]

    @cached_property
    def filler(self) -> Filler:
        """Of the gaps that this sampler draws."""
        if self.draws_outcome:
            return self.whole
        units, last = self.whole.units, self._columns.nodes - 1
        values = units.values.copy()
        values[units.lacking[:, last], last] = NO_EVENT
        return replace(self.whole, units=replace(units, values=values))

    @cached_property
    def whole(self) -> Filler:
        """Of all the gaps."""
        units = self._recorded if self._is_listed else self._recorded.singly(_MOST_SINGLY)
        allowed = None if self.prior is None else partial(possible, self.tree, self.prior)
        return Filler(replace(self._columns, properties=properties(self._recorded)), units, allowed)

    @cached_property
    def run(self) -> Run:
        with showing(self.progress):
            chain = Chain(self.filler, self.records.design, stream(self.seed, "imputations"))
            draws = chain.imputations(self.m)
        return Run(chain, draws, chain.expectation() if self._is_listed else None)

    def records_of(self, rows: Rows) -> Records:
        return self.records.take(self.filler.units.record[rows.unit], rows.people)

    def completed(self, rows: Rows, records: Records | None = None) -> Completed:
        """Filled rows as a table. `records` stands in for `records_of` them."""
        records, columns = records or self.records_of(rows), self._columns
        codes, slices, _ = np.hsplit(rows.values, [columns.nodes, len(columns.levels)])
        cells = Cells.of_records(codes, replace(records, cell=np.arange(len(rows))))
        finer = self.finer and replace(self.finer, slices=slices, records=cells.records)
        return Completed(cells, finer, records.cell)


def _kept(models: Models, step: Step, rows: Rows) -> Chances:
    return models[step]
