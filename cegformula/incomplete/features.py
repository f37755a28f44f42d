"""What an imputation model predicts from, and the search for its interactions.

The working model shrinks all its interactions (stats/interactions.py), and is fitted once. These
models are fitted again in every sweep, and what they shrink is a bias, so they select a few.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, pairwise
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from cegformula.core.tree import UNKNOWN
from cegformula.incomplete.rows import Columns, Rows, Step, Units
from cegformula.stats import regression
from cegformula.stats.interactions import pearson

# Past this many coefficients a model is slow to fit, so its widest terms are left to the strata.
_MOST_COEFFICIENTS = 2_500
# How many needless interactions a search may expect to add. One costs little, and a missed one
# leaves a bias.
_FALSE_FINDS = 0.2
_MOST_FINDS = 6
# So many nodes may part the gaps from the donors, each at this significance. So many of their
# crossings are kept untested, if they have few cells. More would cost time and precision.
_MOST_DRIVERS, _DRIVER_CHANCE = 2, 0.01
_UNTESTED, _FEW_CELLS = 3, 25
# A dense design is the quicker up to so many columns a term, and whenever it has few values.
_DENSE_COLUMNS, _DENSE_VALUES = 3, 50_000
# A cluster's mean is a predictor for every so many clusters, up to a number that keeps fits quick.
_CLUSTERS_A_MEAN, _MOST_MEANS = 4, 12

Term = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Coding:
    """Each combination of a term's codes puts one `entry` at one `place` among its columns."""

    place: np.ndarray
    entry: np.ndarray

    @classmethod
    def of(cls, columns: Columns, term: Term, compact: bool = True) -> Coding:
        """A slice is its centre, and a node has indicators. What is not filled in has no effect.

        If `compact`, two indicators make do with one column, under the same prior.
        """
        whole = cls(np.zeros(1, dtype=np.int32), np.ones(1))
        for c in term:
            code = np.arange(UNKNOWN, columns.levels[c], dtype=np.int32)
            if c >= columns.nodes:
                place, entry = 0 * code, np.append([0, 0], columns.standard_centres(c))
            else:
                code += columns.skippable[c]
                place, entry = np.maximum(code, 0), 1.0 * (code >= 0)
                if compact and place[-1] == 1:
                    place, entry = 0 * place, entry * (2 * place - 1) / np.sqrt(2)
            place = np.add.outer(whole.place * (place[-1] + 1), place)
            whole = cls(place.ravel(), np.outer(whole.entry, entry).ravel())
        return whole

    @cached_property
    def width(self) -> int:
        return int(self.place[-1]) + 1

    @cached_property
    def table(self) -> np.ndarray:
        return self.entry * (self.place == np.arange(self.width)[:, None])


@dataclass(frozen=True, eq=False)
class Features:
    """A design: the intercept, auxiliary numbers, cluster `means`, and each term's columns."""

    columns: Columns
    auxiliaries: int
    terms: tuple[Term, ...] = ()
    codings: tuple[Coding, ...] = ()
    means: ClusterMeans | None = None

    @classmethod
    def of(cls, columns: Columns, step: Step, units: Units) -> Features:
        """The main effects of every column that the step reads."""
        read = [c for c in range(len(columns.levels)) if c not in step.ignored]
        nodes = [c for c in read if c < columns.nodes]
        nodes = [c for c in nodes if columns.levels[c] + columns.skippable[c] > 1]
        order = [c for c in read if c >= columns.nodes] + sorted(
            nodes, key=columns.levels.__getitem__
        )
        edges = columns.levels[step.column] if step.column < columns.nodes else 2
        own = cls(columns, units.auxiliary.shape[1]).extended([(c,) for c in order], edges)
        if units.cluster is None:
            return own
        means = ClusterMeans.of(own, step.column, units)
        if step.column not in columns.properties:
            return replace(own, means=means)
        bins = [(c,) for c in nodes if c == columns.node(step.column)]
        return cls(columns, 0, means=means).extended(bins, edges)

    def extended(self, terms: Sequence[Term], edges: int) -> Features:
        """With as many more terms as there is room for."""
        room, kept = _MOST_COEFFICIENTS // max(edges - 1, 1) - self.width, {}
        for term in (term for term in dict.fromkeys(terms) if term not in self.terms):
            if (coding := Coding.of(self.columns, term)).width <= room:
                room -= coding.width
                kept[term] = coding
        return replace(self, terms=(*self.terms, *kept), codings=(*self.codings, *kept.values()))

    @cached_property
    def main(self) -> list[int]:
        """The nodes that are read."""
        return [c for c, *crossed in self.terms if not crossed and c < self.columns.nodes]

    @cached_property
    def starts(self) -> list[int]:
        """Where each term's columns start, and the last one's end."""
        first = 1 + self.auxiliaries + (0 if self.means is None else len(self.means.chosen))
        return np.cumsum([first, *(own.width for own in self.codings)]).tolist()

    @property
    def width(self) -> int:
        return self.starts[-1]

    def design(self, rows: Rows, units: Units) -> regression.Matrix:
        first, codes = self.starts[0], np.subtract(rows.values.T, UNKNOWN, order="C")
        entries = first + len(self.terms)
        dense = self.width <= max(_DENSE_COLUMNS * entries, _DENSE_VALUES / max(len(rows), 1))
        entry = np.empty((self.width if dense else entries, len(rows)))
        numbers = 1 + self.auxiliaries
        entry[0], entry[1:numbers] = 1, units.auxiliary[rows.unit, : self.auxiliaries].T
        if self.means is not None:
            entry[numbers:first] = self.means.at(rows, units)
        places = [np.broadcast_to(np.arange(first, dtype=np.int32)[:, None], (first, len(rows)))]
        for t, (term, own) in enumerate(zip(self.terms, self.codings, strict=True)):
            cell, start = codes[term[0]], self.starts[t]
            for c in term[1:]:
                cell = cell.astype(np.intp) * (self.columns.levels[c] - UNKNOWN) + codes[c]
            if dense:
                own.table.take(cell, 1, entry[start : start + own.width], "clip")
            else:
                own.entry.take(cell, 0, entry[first + t], "clip")
                places.append((own.place + start).take(cell))
        if dense:
            return entry.T
        ends = np.arange(0, entry.size + 1, entries)
        shape = (len(rows), self.width)
        return sparse.csr_array((entry.T.ravel(), np.vstack(places).T.ravel(), ends), shape)

    def drivers(self, donors: Rows, gaps: Rows) -> list[int]:
        """The nodes in which the gaps differ most from the donors, by Pearson's statistic."""
        found = {}
        for c in self.main if len(gaps) else ():
            size = self.columns.levels[c] - UNKNOWN
            table = np.array(
                [
                    np.bincount(own.values[:, c] - UNKNOWN, own.people, size)
                    for own in (donors, gaps)
                ]
            )
            statistic, df = pearson(table)
            if df and chdtrc(df, statistic) < _DRIVER_CHANCE:
                found[c] = statistic - df
        return sorted(found, key=found.__getitem__, reverse=True)[:_MOST_DRIVERS]

    def searched(
        self,
        rows: Rows,
        units: Units,
        residuals: np.ndarray,
        variances: np.ndarray,
        drivers: Sequence[int],
    ) -> Features:
        """With the crossings of a term and one more node that the residuals speak for.

        The model is carried to the gaps along its `drivers`, so there a bend or an interaction
        that is too weak for a test is still a bias. Their likeliest few are kept in any case.
        """
        edges = residuals.shape[1]
        chance = self._crossings(rows, units, residuals, variances)
        best = sorted(chance, key=chance.__getitem__)
        found = [term for term in best[:_MOST_FINDS] if chance[term][0] * len(best) < _FALSE_FINDS]
        terms = [
            part for term in found for k in range(len(term)) for part in combinations(term, k + 1)
        ]
        sliced = {self.columns.node(c): c for c, *_ in self.terms if c >= self.columns.nodes}
        near = [term for term in best if len(term) == 2 and {*term} & {*drivers}]
        near = [term for term in near if self._cells(term) <= _FEW_CELLS][:_UNTESTED]
        terms += [tuple(sorted(sliced.get(c, c) for c in term)) for term in near]
        return self.extended(terms + [(sliced[c],) * 2 for c in drivers if c in sliced], edges)

    def _crossings(
        self, rows: Rows, units: Units, residuals: np.ndarray, variances: np.ndarray
    ) -> dict[Term, tuple[float, float]]:
        """Each one's p-value and a tie-breaker, by Pearson's statistic on its summed residuals."""
        edges, columns = residuals.shape[1], self.columns
        room = _MOST_COEFFICIENTS // max(edges - 1, 1) - self.width
        if len(self.main) < 2 or self._cells(tuple(self.main[:2])) > room:
            return {}
        terms = tuple(term for term in self.terms if max(term) < columns.nodes)
        cells = Features(columns, 0, terms, tuple(Coding.of(columns, t, False) for t in terms))
        sums = np.zeros((2 * edges, cells.width, cells.width), dtype=np.float32)
        weights = np.hstack([residuals, variances]).astype(np.float32)
        for part, block in regression.blocks(cells.design(rows, units), cells.width):
            levels = block.astype(np.float32, order="F")
            for total, weight in zip(sums, weights[part].T, strict=True):
                total += levels.T @ (levels * weight[:, None])
        # Half a row keeps one rare event in an all but empty cell from passing for evidence.
        squares = (sums[:edges] ** 2 / (sums[edges:] + 0.5)).sum(axis=0) * (edges - 1) / edges
        first, free = cells.starts[:-1], np.diff(cells.starts) - 1
        statistic = np.add.reduceat(np.add.reduceat(squares, first, 0), first, 1).astype(float)
        df = np.outer(free, free) * (edges - 1)
        chance, known = chdtrc(df, statistic), set(terms)
        return {
            crossed: (chance[t, u], df[t, u] - statistic[t, u])
            for t, term in enumerate(terms)
            for u, column in enumerate(self.main)
            if column not in term and (crossed := tuple(sorted((*term, column)))) not in known
            if free[t] * free[u] <= room
        }

    def _cells(self, term: Term) -> int:
        return math.prod(self.columns.levels[c] for c in term)


@dataclass(frozen=True, eq=False)
class ClusterMeans:
    """The standardised means, in each cluster, of the `chosen` columns of a design.

    They let an association within the clusters differ from that between them (Mundlak 1978,
    Econometrica 46, 69-85). Otherwise clusters' chance likenesses would be imputed into each row.
    """

    features: Features
    chosen: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    _found: WeakKeyDictionary[Units, np.ndarray] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, features: Features, column: int, units: Units) -> ClusterMeans:
        """For a column's model: the last node's, and those that differ most beyond chance."""
        columns, design = features.columns, features.design(units.rows, units)
        (total, size), squares = _totals(features, design, units), units.people @ design**2
        people, clusters = size.sum(axis=0) + 1e-300, np.maximum((size > 0).sum(axis=0), 2)
        centre = total.sum(axis=0) / people
        between = ((total - size * centre) ** 2 / np.maximum(size, 1e-300)).sum(axis=0)
        whole = squares - people * centre**2
        ratio = between / (clusters - 1) / (whole / people + 1e-12)
        merit = (ratio - 1) * np.sqrt(clusters / 2) - 2  # in standard deviations, past 2
        for term, (start, end) in zip(features.terms, pairwise(features.starts), strict=True):
            if term == (columns.nodes - 1,):
                merit[start:end] = np.inf
        # What never varies within a cluster is in the row's own columns already.
        within = (whole - between > 1e-9 * people) | (column in columns.properties)
        useful = np.flatnonzero((merit > 0) & within & (between > 1e-9 * people))
        donors = len(np.unique(units.cluster_of(units.rows)[~units.lacking[:, column]]))
        most = min(donors // _CLUSTERS_A_MEAN, _MOST_MEANS)
        chosen = useful[np.argsort(-merit[useful], kind="stable")[:most]]
        return cls(features, chosen, centre[chosen], np.sqrt(between / people)[chosen])

    def at(self, rows: Rows, units: Units) -> np.ndarray | float:
        """A column for each row. A cluster that is not known, or records nothing, is typical."""
        if units.cluster is None:
            return 0.0
        if units not in self._found:
            totals = _totals(self.features, self.features.design(units.rows, units), units)
            total, size = (own[:, self.chosen] for own in totals)
            away = (total - size * self.centre) / np.maximum(size, 1e-300)
            self._found[units] = (away / self.spread).T
        return self._found[units][:, units.cluster_of(rows)]


def _totals(
    features: Features, design: regression.Matrix, units: Units
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's total of a design of main effects, and its people who record each column."""
    place = units.cluster_of(units.rows), np.arange(len(units.people))
    members = sparse.csr_array((units.people, place))
    skippable = np.pad(features.columns.skippable, (0, len(features.columns.binned)))
    read = [c for (c,) in features.terms]
    known = np.pad(
        units.values[:, read] >= -1 * skippable[read], ((0, 0), (1, 0)), constant_values=1
    )
    size = (members @ known).repeat(np.diff(features.starts, prepend=0), axis=1)
    return sparse.csr_array(members @ design).toarray(), size
