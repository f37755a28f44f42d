"""Person-waves are imputed as a wide table, which has a row for each person.

A missed value and its lag at the next wave are then one value, and it is drawn given all of the
person's recorded waves. Row by row, the long table would lose whatever someone showed before
their last missed wave, which is just what dropout depends on.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cegformula.core.counts import Cells, Finer
from cegformula.core.outcome import Level
from cegformula.core.panel import Panel
from cegformula.core.records import Records
from cegformula.core.survey import Survey
from cegformula.core.tree import SKIPPED, UNKNOWN, Gate, Node, Tree
from cegformula.errors import CEGError
from cegformula.formula import limits
from cegformula.incomplete.completions import unmasked, unmasked_codes
from cegformula.incomplete.sampler import Completed, Filled, Sampler
from cegformula.incomplete.shifts import Shift


class Wide:
    """A column for each baseline node, and for each other node at each wave where people differ.

    Attributes:
        codes: The true codes of each long record, with UNKNOWN behind its miss() nodes.
        grid: The long record of each history at each wave, or -1 once its waves have ended.
        column: The wide column of each wave and long node, or -1 where everyone has its `constant`.
        origins: The wave and long node that each column was made from. Wave -1 is the baseline.
        rebinned: The waves and long nodes whose column has other bins: they follow its slices.
    """

    def __init__(self, tree: Tree, cells: Cells, records: Records, sliced: Sequence[str]) -> None:
        assert isinstance(records.design, Panel)
        self.long, self.panel = unmasked(tree), records.design
        self.codes = unmasked_codes(tree, cells.codes)[records.cell]
        self.grid = self.panel.grid()
        shape = (self.grid.shape[1], len(tree.nodes))
        self.column, self.constant = np.full(shape, -1), np.full(shape, SKIPPED)
        self.nodes: list[Node] = []
        self.values: list[np.ndarray] = []
        self.origins: list[tuple[int, int]] = []
        self.rebinned: set[tuple[int, int]] = set()
        gates = {tree.names[i] for j in range(len(tree.nodes)) for i in tree.gate_nodes(j)}
        self._measurements = set(sliced) - gates
        baseline: list[int] = []
        for j, node in enumerate(tree.nodes):
            if node.variable in self.panel.waves.baseline and {*tree.gate_nodes(j)} <= {*baseline}:
                baseline.append(j)
                self._add(-1, j)
        others = [j for j in range(len(tree.nodes)) if j not in baseline]
        for wave in np.unique(self.panel.wave).tolist():
            for j in others:
                if not self._is_copy(wave, j):
                    self._add(wave, j)
        self._add_follow_up()
        limits.check(
            len(self.nodes),
            limits.NODES,
            "Imputation needs a column for each changing variable at each wave, which makes {}",
            'Keep fewer waves with subset=, or use missing="recorded" in a contrast.',
        )

    def records_at(self, wave: int) -> np.ndarray:
        return self.grid.max(axis=1) if wave < 0 else self.grid[:, wave]

    def _add(self, wave: int, j: int) -> None:
        record, at = self.records_at(wave), slice(None) if wave < 0 else wave
        values = np.where(record >= 0, self.codes[record, j], SKIPPED)
        seen = values[record >= 0]
        if seen[0] != UNKNOWN and (seen == seen[0]).all():
            self.constant[at, j] = seen[0]
            return
        node, waves = self.long.nodes[j], self.panel.waves
        name = node.name if wave < 0 else f"{node.name} at {waves.wave} {waves.labels[wave]}"
        self.column[at, j] = len(self.nodes)
        self.nodes.append(replace(node, name=name, variable=name, gate=self._gate(wave, j)))
        self.values.append(values)
        self.origins.append((wave, j))

    def _is_copy(self, wave: int, j: int) -> bool:
        """Give a lag the column of the value that it repeats, if there is one."""
        name, back = self.panel.waves.lags.get(self.long.names[j], (None, wave + 1))
        if back > wave or (column := self.column[wave - back, self.long.index(str(name))]) < 0:
            return False
        followed = self.grid[:, wave] >= 0
        same = self.codes[self.grid[followed, wave], j] == self.values[column][followed]
        if not same.all() or self.nodes[column].labels != self.long.nodes[j].labels:
            if not {name, self.long.names[j]} <= self._measurements:
                return False
            self.rebinned.add((wave, j))
        self.column[wave, j] = column
        return True

    def _gate(self, wave: int, j: int) -> Gate | None:
        """A node's gate at one wave, without the nodes that are constant there."""
        gate, read = self.long.nodes[j].gate, list(self.long.gate_nodes(j))
        columns, constant = self.column[wave, read], self.constant[wave, read]
        if gate is None or (columns < 0).all():
            return None
        allowed = np.array(sorted(gate.allowed))
        allowed = allowed[((allowed == constant) | (columns >= 0)).all(axis=1)][:, columns >= 0]
        names = tuple(self.nodes[column].name for column in columns[columns >= 0])
        return Gate(names, frozenset(map(tuple, allowed.tolist())))

    def _add_follow_up(self) -> None:
        """How long someone lived or was followed tells of their missed waves."""
        lengths, codes = np.unique((self.grid >= 0).sum(axis=1), return_inverse=True)
        if len(lengths) > 1:
            name = f"until ({self.panel.waves.until})"
            self.nodes.append(Node(name, tuple(lengths.tolist()), "value", name, name, 0))
            self.values.append(codes)


@dataclass(frozen=True, eq=False)
class WaveSampler:
    """Answers for a `Sampler` of person-waves: with the wide table's draws, unfolded again."""

    long: Sampler

    @property
    def m(self) -> int:
        return self._of_people.m

    def tables(self, shifts: Sequence[Shift]) -> Iterator[Completed]:
        wide = self._wide
        each: dict[tuple[int, int], Shift] = {}
        for i, shift in enumerate(shifts):
            if any(j == shift.node for _, j in wide.rebinned):
                name = self.long.tree.names[shift.node]
                raise CEGError(f"{name} follows {wide.panel.waves.lags[name][0]}, so shift that.")
            for wave, column in enumerate(wide.column[:, shift.node].tolist()):
                where = self._where(wave, shift.where)
                if column >= 0 and UNKNOWN in wide.values[column] and where is not None:
                    each.setdefault((i, column), Shift(column, shift.factors, where))
        return map(self._unfolded, self._of_people.tables(list(each.values())))

    def average(self, m: int) -> Completed:
        return self._unfolded(self._of_people.average(m))

    def fill(self, *arguments: Any, **options: Any) -> Iterator[Filled]:
        raise CEGError(
            "impute() fills in a row from that row alone, but a missed wave depends on the "
            "person's other waves. trajectory(), contrast() and tipping_point() allow for that. "
            "For completed frames, make a column of each wave, and fit and impute that wide table."
        )

    @cached_property
    def _wide(self) -> Wide:
        return Wide(self.long.tree, self.long.cells, self.long.records, self._variables)

    @property
    def _variables(self) -> tuple[str, ...]:
        return () if self.long.finer is None else self.long.finer.variables

    @cached_property
    def _sliced(self) -> dict[int, int]:
        """For each wide column that is binned, its variable's place in `finer`."""
        variables = self._variables
        names = (self.long.tree.names[j] for _, j in self._wide.origins)
        return {c: variables.index(name) for c, name in enumerate(names) if name in variables}

    @cached_property
    def _of_people(self) -> Sampler:
        """Each history is a cell of its own, so that a completion's source is its history."""
        wide, finer = self._wide, None
        persons, tree = wide.panel.persons, Tree(tuple(wide.nodes), False)
        records = Records(np.arange(len(persons.people)), persons, Level())
        cells = Cells(np.array(wide.values, dtype=np.int16).T, persons.mass, records)
        if self.long.finer is not None and self._sliced:
            slices = [
                self.long.finer.slices[wide.records_at(wide.origins[column][0]), v]
                for column, v in self._sliced.items()
            ]
            names = tuple(tree.names[column] for column in self._sliced)
            centres = tuple(self.long.finer.centres[v] for v in self._sliced.values())
            finer = Finer(names, centres, np.array(slices).T, records)
        return replace(self.long, tree=tree, cells=cells, finer=finer, hidden=(), prior=None)

    def _unfolded(self, table: Completed) -> Completed:
        wide, people = self._wide, table.cells.records
        person, wave = np.nonzero(wide.grid[table.source] >= 0)
        record = wide.grid[table.source[person], wave]
        source = self.long.records.cell[record]
        true = wide.codes[record]
        row, node = np.nonzero(true == UNKNOWN)
        true[row, node] = table.cells.codes[people.cell[person[row]], wide.column[wave[row], node]]
        codes = unmasked_codes(self.long.tree, self.long.cells.codes, self.long.hidden)[source]
        codes = np.where(codes == UNKNOWN, true, codes)
        assert isinstance(people.design, Survey)
        design = Panel(people.design, person, wave, wide.panel.waves)
        finer, slices = self.long.finer, self._slices(table, codes, record, design)
        for at, j in wide.rebinned:
            drawn = (wave == at) & (wide.codes[record, j] == UNKNOWN) & (codes[:, j] >= 0)
            v = self._variables.index(self.long.tree.names[j])
            codes[drawn, j] = self._bins[v][slices[drawn, v]]
        cells = Cells.of_records(codes, Records(np.arange(len(codes)), design, Level()))
        return Completed(
            cells, finer and replace(finer, slices=slices, records=cells.records), source
        )

    def _slices(
        self, table: Completed, codes: np.ndarray, record: np.ndarray, design: Panel
    ) -> np.ndarray:
        """A lag has slices of its own, and takes the one nearest to what was drawn."""
        if self.long.finer is None:
            return np.empty(0)
        slices = self.long.finer.slices[record]
        for v, name in enumerate(self._variables):
            j = self.long.tree.index(name)
            rows = np.flatnonzero((slices[:, v] < 0) & (codes[:, j] >= 0))
            columns = self._wide.column[design.wave[rows], j]
            for place, column in enumerate(self._sliced):
                assert table.finer is not None
                if len(own := rows[columns == column]):
                    drawn = table.finer.slices[design.person[own], place]
                    slices[own, v] = self._nearest(column, v)[drawn]
        return slices

    def _nearest(self, column: int, v: int) -> np.ndarray:
        """For each slice of a wide column, the nearest that variable v of `finer` records."""
        assert self.long.finer is not None
        centres = self.long.finer.centres
        apart = np.abs(centres[self._sliced[column]][:, None] - centres[v])
        return np.where(self._bins[v] >= 0, apart, np.inf).argmin(axis=1)

    @cached_property
    def _bins(self) -> list[np.ndarray]:
        """For each variable of `finer`, the bin of each slice, or -1 if no row has it."""
        finer, found = self.long.finer, []
        assert finer is not None
        for name, centres, own in zip(finer.variables, finer.centres, finer.slices.T, strict=True):
            found.append(bins := np.full(len(centres), -1))
            bins[own[own >= 0]] = self._wide.codes[own >= 0, self.long.tree.index(name)]
        return found

    def _where(self, wave: int, chosen: Mapping[int, Sequence[int]]) -> dict[int, Any] | None:
        """A selection of long rows at one wave, on the wide columns. None if it takes nobody."""
        wide, found = self._wide, {}
        for j, codes in chosen.items():
            column = int(wide.column[wave, j])
            if (wave, j) in wide.rebinned:
                v = self._variables.index(self.long.tree.names[j])
                slices = np.flatnonzero(np.isin(self._bins[v][self._nearest(column, v)], codes))
                found[len(wide.nodes) + list(self._sliced).index(column)] = slices.tolist()
            elif column >= 0:
                found[column] = list(codes)
            elif wide.constant[wave, j] not in codes:
                return None
        return found
