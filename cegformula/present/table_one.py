"""The cohort described, overall and by the levels of one node: a paper's Table 1."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from cegformula.core import describe
from cegformula.core.counts import Cells
from cegformula.core.panel import Panel, panel_of
from cegformula.core.phrasing import percent
from cegformula.core.tree import SKIPPED
from cegformula.data import Dataset
from cegformula.data.measurements import Measurements
from cegformula.errors import LimitError
from cegformula.formula.dates import written_date
from cegformula.incomplete.gaps import find_gaps
from cegformula.present.disclosure import Disclosure
from cegformula.present.tables import Summary, Table

MOST_COLUMNS = 50
_DAY = 86_400


def table_one(data: Dataset, by: str | None, disclosure: Disclosure) -> Summary:
    data = replace(
        data, tree=disclosure.tree(data.tree), cells=disclosure.cells(data.tree, data.cells)
    )
    table = _Cohort(data, None if by is None else data.tree.index(by), disclosure).table()
    return Summary("The cohort" if by is None else f"The cohort, by {by}", [table])


def level_difference(one: np.ndarray, other: np.ndarray) -> float:
    """Standardised, for two sets of shares: sqrt(d' inv(S) d), S their mean covariance.

    References:
        Yang and Dalton (2012). A unified approach to measuring the effect size between two groups
        using SAS. SAS Global Forum, paper 335.
    """
    if np.isnan([one, other]).any():
        return np.nan
    if not (one * other).any():
        return np.inf
    covariance = np.mean([np.diag(p) - np.outer(p, p) for p in (one, other)], axis=0)
    difference = (one - other)[1:]
    return float(np.sqrt(difference @ np.linalg.pinv(covariance[1:, 1:]) @ difference))


def _mean_difference(one: tuple[float, float], other: tuple[float, float]) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        return abs(one[0] - other[0]) / np.sqrt(np.float64(one[1] + other[1]) / 2)


@dataclass(frozen=True, eq=False)
class _Cohort:
    data: Dataset
    by: int | None
    disclosure: Disclosure

    def table(self) -> Table:
        sizes = [self.disclosure.count(self._n(chosen)) for chosen in self._columns.values()]
        rows = [("People", self._row("n", sizes))]
        rows += [
            (self._heading(j), row)
            for j, node in enumerate(self.data.tree.nodes)
            if j != self.by and node.variable not in self._of_later_waves
            for row in self._rows(j)
        ]
        # A miss() node comes before its variable, but its row belongs under the levels.
        order = list(dict.fromkeys(heading for heading, _ in rows))
        rows.sort(key=lambda each: (order.index(each[0]), each[1][0] in ("missing", "not asked")))
        columns = self._row("", list(self._columns), "SMD")
        align = "l" + "r" * (len(columns) - 1)
        return Table("", columns, [r for _, r in rows], align, self._note(), [h for h, _ in rows])

    @cached_property
    def _cells(self) -> Cells:
        """The data's cells, in which people with several waves count at the first alone."""
        cells = self.data.cells
        if (panel := panel_of(cells)) is None:
            return cells
        first = cells.records.take(np.flatnonzero(panel.wave == panel.wave.min()))
        return Cells(
            cells.codes, np.bincount(first.cell, first.design.mass, len(cells.codes)), first
        )

    @property
    def _of_later_waves(self) -> set[str]:
        waves = self.data.encoder.waves
        return set() if waves is None else {*waves.lags, *waves.scheduled}

    def _n(self, chosen: np.ndarray) -> float:
        return self.disclosure.rows(self._cells, chosen)

    def _any(self, chosen: np.ndarray) -> bool:
        return bool(self._cells.people @ chosen)

    @cached_property
    def _missing(self) -> dict[str, np.ndarray]:
        return {g.variable: g.missing for g in find_gaps(self.data.tree, self._cells.codes)}

    @cached_property
    def _groups(self) -> dict[str, np.ndarray]:
        """The cells at each level of `by`, which the standardised differences compare."""
        if self.by is None:
            return {}
        tree, code = self.data.tree, self._cells.codes[:, self.by]
        edges = range(len(tree.nodes[self.by].labels))
        if len(edges) > MOST_COLUMNS:
            raise LimitError(
                f"{tree.names[self.by]} has {len(edges):,} levels, and Table 1 may have "
                f"{MOST_COLUMNS} columns. Merge levels, or leave out by=."
            )
        return {describe.step(tree, self.by, edge): code == edge for edge in edges}

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        codes = self._cells.codes
        columns = {"All": np.ones(len(codes), dtype=bool), **self._groups}
        if self.by is not None:
            name = self.data.tree.nodes[self.by].variable
            rest = codes[:, self.by] < 0
            missing = rest & self._missing.get(name, False)
            others = {f"{name} missing": missing, f"{name} not asked": rest & ~missing}
            columns |= {heading: cells for heading, cells in others.items() if self._any(cells)}
        return columns

    @cached_property
    def _measurements(self) -> Measurements | None:
        if self.data.measurements is not None or (finer := self.data.finer) is None:
            return self.data.measurements
        if isinstance(design := finer.records.design, Panel):
            first = np.flatnonzero(design.wave == design.wave.min())
            finer = replace(finer, slices=finer.slices[first], records=finer.records.take(first))
        return Measurements.from_slices(finer)

    def _heading(self, j: int) -> str:
        variable = self.data.tree.nodes[j].variable
        read = self.data.encoder.variables.get(variable)
        return f"{variable}, seen by the horizon" if read and read.follow_up else variable

    def _rows(self, j: int) -> Iterator[list[str]]:
        tree, codes = self.data.tree, self._cells.codes
        node = tree.nodes[j]
        if node.kind == "value":
            if self._measurements is not None and node.name in self._measurements.values:
                yield self._median(j, self._measurements)
            yield from self._levels(j)
        if j == tree.value_node(node.variable) or tree.value_node(node.variable) is None:
            first = tree.miss_node(node.variable)
            asked = codes[:, j if first is None else first] != SKIPPED
            missing = self._missing.get(node.variable, ~asked & asked)
            if node.kind != "reason" and self._any(missing):
                yield self._row("missing", self._counts(missing, asked))
            if node.kind != "reason" and self._any(~asked):
                yield self._row("not asked", self._counts(~asked, asked | ~asked))

    def _levels(self, j: int) -> Iterator[list[str]]:
        labels, code = self.data.tree.nodes[j].labels, self._cells.codes[:, j]
        shares = [
            np.array([self._share(code == e, chosen & (code >= 0)) for e in range(len(labels))])
            for chosen in self._groups.values()
        ]
        pairs = combinations((own / own.sum() for own in shares), 2)
        smd = self._largest([level_difference(*pair) for pair in pairs])
        for edge in range(len(labels)):
            words = describe.level_words(self.data.tree, j, edge)
            yield self._row(words, self._counts(code == edge, code >= 0), "" if edge else smd)

    def _median(self, j: int, measured: Measurements) -> list[str]:
        name, cells = self.data.tree.names[j], self._cells
        bins = self.data.encoder.variables[name].bins
        known, is_exact = cells.codes[:, j] >= 0, self.disclosure.min_count is None

        def is_shown(chosen: np.ndarray) -> bool:
            # A quartile is one person's value, so as many as may be counted must lie beyond it.
            n = cells.records.design.subjects((chosen & known)[cells.records.cell])
            return self.disclosure.released(n) >= max(4 * self.disclosure.least, 1)

        def words(chosen: np.ndarray) -> str:
            # How far a quartile lies between two values would tell the count, modulo 4.
            found = measured.quartiles(name, chosen & known, between=is_exact)
            if not (len(found) and is_shown(chosen)):
                return "-"
            lower, median, upper = _written(found, bins is not None and bins.dates)
            return f"{median} ({lower}, {upper})"

        # Where nearly all share one value, a difference of means would count the others.
        moments = [measured.moments(name, c & known) for c in self._groups.values() if is_exact]
        smd = self._largest([_mean_difference(*pair) for pair in combinations(moments, 2)])
        return self._row("median (Q1, Q3)", list(map(words, self._columns.values())), smd)

    def _share(self, some: np.ndarray, among: np.ndarray) -> float:
        cells = self._cells
        if not self._any(among):
            return np.nan
        share = cells.weights @ (some & among) / (cells.weights @ among)
        return self.disclosure.share(share, self._n(some & among), self._n(among))

    def _counts(self, some: np.ndarray, among: np.ndarray) -> list[str]:
        texts = []
        for chosen in self._columns.values():
            n = self.disclosure.count(self._n(some & chosen))
            share = self._share(some, among & chosen)
            texts.append(n if np.isnan(share) else f"{n} ({percent(share)}%)")
        return texts

    def _largest(self, differences: Sequence[float]) -> str:
        found = [difference for difference in differences if not np.isnan(difference)]
        return f"{max(found):.2f}" if found else "-"

    def _row(self, label: str, texts: Sequence[str], smd: str = "") -> list[str]:
        return [label, *texts, smd] if len(self._groups) > 1 else [label, *texts]

    def _note(self) -> str:
        parts = ["A level's percentage is of the rows that record the variable."]
        if (panel := panel_of(self.data.cells)) is not None:
            first = panel.waves.labels[panel.wave.min()]
            parts.insert(0, f"People are described at {panel.waves.wave} {first}.")
        if not np.allclose(self._cells.people, self._cells.weights):
            parts.append("Counts are of people, and all else is weighted.")
        if self._measurements is not None and not self._measurements.exact:
            parts.append("Medians and quartiles are approximate, since this model holds no rows.")
        if any(variable.follow_up for variable in self.data.encoder.variables.values()):
            parts.append("The censored count as having no event, so no percentage here is a risk.")
        if len(self._groups) > 1:
            largest = ", the largest between two groups" if len(self._groups) > 2 else ""
            parts.append(f"SMD: absolute standardised difference{largest}.")
        return " ".join([*parts, self.disclosure.note(self._cells)]).strip()


def _written(quartiles: np.ndarray, dates: bool) -> list[str]:
    """With one decimal at least, and enough for two figures of the range between them."""
    if dates:
        return [written_date(value // _DAY * _DAY) for value in quartiles]
    spread = np.ptp(quartiles) or abs(quartiles[1]) or 1
    places = max(1, 1 - int(np.floor(np.log10(spread))))
    comma = "," if np.abs(quartiles).max() >= 10_000 else ""  # a year takes none
    return [f"{value:{comma}.{places}f}" for value in quartiles]
