"""An engine's frame as a source of rows: it bins and groups them, and pandas does the rest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from cegformula.data.engines.expressions import MISSING, Translator, Value
from cegformula.data.engines.ranks import engine_quantiles
from cegformula.data.engines.sampling import EngineDesign
from cegformula.data.engines.screening import Weights, find_debris
from cegformula.data.engines.times import stand_in
from cegformula.data.engines.transfer import collect, with_plain_names
from cegformula.data.frames import NO_ROWS, Table, blank_rows
from cegformula.data.grid import LANDMARKS, Grid
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.quantiles import quantiles
from cegformula.data.reading import Columns, Reader, missing_codes
from cegformula.data.sampling import Weighting, just_below
from cegformula.data.slices import Slices
from cegformula.data.strays import refuse_headers, refuse_strays
from cegformula.data.undeclared import check_undeclared, may_tell
from cegformula.data.values import split_column
from cegformula.errors import DataError, LimitError
from cegformula.formula import limits
from cegformula.formula.bins import Bins
from cegformula.formula.operations import EXACT
from cegformula.formula.terms import Variable

# These come back to pandas, to be screened and to choose a route. More mislead less, and cost time.
_FIRST_ROWS = 50_000
_TEXTS_SCREENED = 3  # a total or a header shows in the first columns, which the formula may not use
# Raw values, or a fine grid, are grouped up to these sizes, which spares the passes for quantiles.
_FEW_GROUPS = 100_000
_MOST_GRID_GROUPS = 500_000


class Engine:
    def __init__(self, frame: Any, plan: Plan, weighting: Weighting, notes: Notes) -> None:
        self.rows, self.plain = with_plain_names(frame)
        self.schema = self.rows.collect_schema()
        self.codes = missing_codes(plan.variables.values())
        self.translator = Translator(self.plain, self.schema, self.codes)
        self.weights = Weights.of(weighting.freq_weights, self.plain, self.schema)
        self.weighting = weighting
        self.notes = notes
        self._ranges: dict[str, tuple[float, float]] = {}
        self._latest: Table
        self.reader: Reader  # of the first rows
        self._sizes: dict[str, int]
        self._screened = False
        self.design: EngineDesign | None = None
        if weighting.design:
            self._drop_debris()  # or its blank weights would be refused
            self.design = EngineDesign.of(weighting.names, self.rows, self.plain)

    def open(self, plan: Plan) -> Engine | Table:
        """Choose a route by the first rows, which also refuse an identifier before it is grouped.

        Measurements such as whole years repeat so much that one pass can count the raw values.
        """
        variables = list(plan.variables.values())
        names = list(dict.fromkeys(name for v in variables for name in v.columns))
        telling = [name for name in self.plain if may_tell(name, self.weighting)]
        texts = [name for name, plain in self.plain.items() if self.schema[plain] == nw.String]
        wanted = {*names, *telling, *texts[:_TEXTS_SCREENED]}
        fetched = [name for name in self.plain if name in wanted]
        first = self.rows.select([self.plain[name] for name in fetched]).head(_FIRST_ROWS)
        reader = Reader(Columns(collect(first).set_axis(fetched, axis=1)), self.codes)
        if reader.columns.frame.empty:
            raise DataError(NO_ROWS)
        refuse_strays(reader.columns, {*names, *self.weighting.columns.values()})
        check_undeclared(reader.columns, names, self.weighting, self.notes)
        for variable in (plan.variables[name] for name in plan.values):
            if variable.source.column and variable.bins is None:
                reader.read(replace(variable, reason=None))
        sizes = {name: len(split_column(reader.columns[name], name)[1]) + 1 for name in names}
        self.reader, self._sizes = reader, sizes
        if self.rows.implementation.is_pyarrow():  # which refuses to round a long number at all
            wide = [
                name for name in names if self.schema[self.plain[name]] in (nw.Int64, nw.UInt64)
            ]
            for name in wide:
                value = nw.col(self.plain[name])
                low, high = _row(self.rows.select(low=value.min(), high=value.max()))
                self._ranges[name] = low, high
            self._find_long(wide)
        repeats = all(10 * size <= reader.columns[name].count() for name, size in sizes.items())
        if repeats and self.design is None and math.prod(sizes.values()) <= _FEW_GROUPS:
            with suppress(LimitError):  # the first rows misled
                return self._grouped(variables, {}, screen=True)
        return self

    def quantiles(
        self, variable: Variable, proportions: Sequence[float], between: bool = True
    ) -> np.ndarray:
        if (rows := self._finite(variable)) is None:
            return self._grouped([variable], {}).quantiles(variable, proportions, between)
        if self.weighting.weights is not None:
            return engine_quantiles(rows, just_below(proportions), between=False)
        return engine_quantiles(rows, proportions, between)

    def moments(self, variable: Variable) -> tuple[float, float]:
        if (rows := self._finite(variable)) is None:
            return self._grouped([variable], {}).moments(variable)
        x, w = nw.col("x"), nw.col("w")
        sums = rows.select(n=nw.col("people").sum(), total=w.sum(), summed=(w * x).sum())
        n, total, summed = _row(sums)
        if not total > 0:
            return math.nan, math.nan
        mean = summed / total
        (squares,) = _row(rows.select(squares=(w * (x - mean) * (x - mean)).sum()))
        return mean, math.sqrt(squares * (n / total) / (n - 1)) if n > 1 else math.nan

    def next_value(self, variable: Variable, end: float, below: bool) -> float:
        if (rows := self._finite(variable)) is None:
            return self._grouped([variable], {}).next_value(variable, end, below)
        x = nw.col("x")
        return _row(rows.filter(x != end).select(x.max() if below else x.min()))[0]

    def holds_dates(self, variable: Variable) -> bool:
        numeric = all(map(self.translator.is_numeric, variable.source.columns))
        return not numeric and self._grouped([variable], {}).holds_dates(variable)

    def extremes(self, column: str, without: Sequence[float]) -> tuple[float, float]:
        if not self.translator.is_numeric(column):
            return self._latest.extremes(column, without)
        if not without and column in self._ranges:
            return self._ranges[column]
        value = self.translator.column(column)
        rows = self.rows.filter(value.known, *(value.expression != code for code in without))
        low, high = _row(rows.select(low=value.expression.min(), high=value.expression.max()))
        return low, high

    def for_slicing(self, plan: Plan) -> Engine | Table:
        """Count a lone binned column on a fine grid, which saves the passes for its quantiles."""
        variables, bins = list(plan.variables.values()), _bins(plan)
        cut = plan.sliced
        if len(cut) != 1 or cut[0] not in variables:
            return self
        if cut[0].source.column not in self._inputs(variables, bins)[2]:
            return self
        if self.design is not None or (grid := self._guess_grid(variable := cut[0])) is None:
            return self
        with suppress(LimitError):  # the first rows misled
            self._latest = self._grouped(variables, bins, screen=True, fine=(variable, grid))
            found = self._latest.quantiles(variable, LANDMARKS, between=False)
            needed = Grid.parting(found, grid.right)
            # A huge value's cell overflows, and can't then be told from infinity's.
            finite = np.isfinite(self._ranges[variable.source.columns[0]]).all()
            if finite and needed is not None and needed.width >= grid.width:
                return self._latest
        return self

    def _guess_grid(self, variable: Variable) -> Grid | None:
        """A grid that is fine enough for the first rows, unless it makes too many groups."""
        assert variable.bins is not None
        values = pd.Series(self.reader.numbers(variable)[0], dtype=float).dropna()
        if values.is_monotonic_increasing or values.is_monotonic_decreasing:
            return None  # the start of a sorted column says little of the rest
        found = quantiles(values.to_numpy(), None, LANDMARKS, between=False)
        if Grid.parting(found, variable.bins.right) is None:
            return None
        grid = Grid(2.0 ** math.floor(math.log2(np.diff(found).min())), variable.bins.right)
        cells = len(np.unique(grid.ends(values.to_numpy())))
        sizes = self._sizes | dict.fromkeys(variable.source.columns, cells)
        return grid if math.prod(sizes.values()) <= _MOST_GRID_GROUPS else None

    def table(self, plan: Plan, slices: Mapping[str, Slices]) -> Table:
        """A row for each group of rows that the tree, and the slices, can't tell apart."""
        variables, bins = list(plan.variables.values()), _bins(plan)
        for measured in (v for v in plan.sliced if v.name in slices):
            name = measured.name
            if measured not in variables:  # a threshold is grouped by its truth and by its number
                variables.append(replace(measured, name=(name := f"slices({name})")))
            bins[name] = slices[measured.name].bins
        self._latest = self._grouped(variables, bins, screen=True)
        return self._latest

    def _finite(self, variable: Variable) -> Any:
        value = self.translator.translate(variable.source)
        if value is None or value.is_truth:
            return None
        rows = self.rows.filter(value.known, value.expression.abs() < math.inf)
        people = self.weights.value
        mass = people if self.design is None else self.design.mass(people)
        return rows.with_columns(people=people, w=mass, x=value.expression).filter(nw.col("w") > 0)

    def _grouped(
        self,
        variables: Sequence[Variable],
        bins: Mapping[str, Bins | None],
        screen: bool = False,
        fine: tuple[Variable, Grid] | None = None,
    ) -> Table:
        """Group by the bins of the variables in `bins` where the engine can, else by raw values.

        `fine` splits one variable's groups by a grid. The least value of each then stands for it.
        """
        binned, raw, measured = self._inputs(variables, bins)
        keys = {self.plain[name]: nw.col(self.plain[name]) for name in sorted(raw)}
        times = self._merged_times(variables)
        keys |= {f"t{i}": key for i, key in enumerate(times.values())}
        keys |= {f"b{i}": self._key(v, bins[v.name]) for i, v in enumerate(binned)}
        coded = [name for name in measured if self.translator.numeric_codes(name)]
        keys |= {self.plain[name]: self.translator.code_number(name) for name in coded}
        if fine:
            (column,) = fine[0].source.columns
            keys["cell"] = self._floor(self.translator.column(column).expression * fine[1].scale)
        groups = self._group_by(keys, measured)
        if self._find_long(measured):
            return self._grouped(variables, bins, screen)

        columns = {name: groups[self.plain[name]] for name in sorted(raw)}
        for name in measured:
            held = np.array([*self.translator.numeric_codes(name), np.nan], dtype=float)
            at = groups[self.plain[name]] if name in coded else np.full(len(groups), MISSING)
            columns[name] = pd.Series(held[at])
        computed = {
            v.source.text: _stand_ins(groups[f"b{i}"], bins[v.name]) for i, v in enumerate(binned)
        }
        computed |= {text: groups[f"t{i}"].astype(float) for i, text in enumerate(times)}
        if fine:
            text = fine[0].source.text
            computed[text] = groups[f"low{measured.index(column)}"].where(computed[text].notna())
        reader = Reader(Columns(pd.DataFrame(columns)), self.codes, computed)
        refuse_headers(reader.columns, raw)
        if screen and not self._screened and _has_blanks(reader) and self._drop_debris():
            return self._grouped(variables, bins, fine=fine)
        table = Table(reader, self.weights.totals(groups, self.rows), None)
        return table if self.design is None else self.design.attach(table, groups, self.notes)

    def _merged_times(self, variables: Sequence[Variable]) -> dict[str, Any]:
        """The key for a time of follow-up, by its text, unless its raw values are needed."""
        follow_up = next((v.follow_up for v in variables if v.follow_up), None)
        if follow_up is None or follow_up.horizon == math.inf:
            return {}
        value = self.translator.translate(follow_up.time)
        if value is None or value.is_truth or any(v.source == follow_up.time for v in variables):
            return {}
        return {follow_up.time.text: stand_in(value, follow_up)}

    def _find_long(self, names: Iterable[str]) -> bool:
        """Note the columns whose ranges show whole numbers that floats would merge."""
        exact = (name for name in names if not self.schema[self.plain[name]].is_float())
        long = {name for name in exact if np.abs(self._ranges[name]).max() >= EXACT}
        self.translator.long.update(long)
        return bool(long)

    def _inputs(
        self, variables: Sequence[Variable], bins: Mapping[str, Bins | None]
    ) -> tuple[list[Variable], set[str], list[str]]:
        """The variables that the engine can bin, the columns needed raw, and the other columns."""

        def can(variable: Variable) -> bool:
            value, cut = self.translator.translate(variable.source), bins[variable.name]
            return value is not None and value.is_truth == (cut is None) and not (cut and cut.dates)

        binned = [variable for variable in variables if variable.name in bins and can(variable)]
        raw = {v.reason for v in variables if v.reason is not None}
        raw |= {name for v in variables if v not in binned for name in v.source.columns}
        if not self._merged_times(variables):
            raw |= {name for v in variables if v.follow_up for name in v.follow_up.time.columns}
        return binned, raw, sorted({name for v in binned for name in v.source.columns} - raw)

    def _key(self, variable: Variable, bins: Bins | None) -> Any:
        value = self.translator.translate(variable.source)
        assert value is not None
        if bins is None:
            return Value(value.expression.cast(nw.Int32), value.known).bin([0])
        return value.bin(bins.breaks, bins.right)

    def _floor(self, value: Any) -> Any:
        if not self.rows.implementation.is_spark_like():
            return value.floor()
        # Spark's floor is a long, which overflows. A float that large is whole already.
        return nw.when(value.abs() < 2.0**62).then(value.floor().cast(nw.Float64)).otherwise(value)

    def _group_by(self, keys: Mapping[str, Any], measured: Sequence[str]) -> pd.DataFrame:
        keys = {**keys, **self.weights.keys}
        values = {f"m{i}": nw.col(self.plain[name]) for i, name in enumerate(measured)}
        totals = {"w": nw.len()}
        if self.weights.name is not None:
            values["w"], totals["w"] = self.weights.value, nw.col("w").sum()
        if self.design is not None:
            summed = self.design.summed(self.weights.value)
            keys, values = keys | self.design.keys, values | summed
            totals |= {name: nw.col(name).sum() for name in summed}
        for i in range(len(measured)):
            totals |= {f"low{i}": nw.col(f"m{i}").min(), f"high{i}": nw.col(f"m{i}").max()}
        query = self.rows.select(**keys, **values).group_by(list(keys)).agg(**totals)
        groups = collect(query.head(limits.ENGINE_GROUPS + 1))
        if groups.empty:
            raise DataError(NO_ROWS)
        limits.check(
            len(groups),
            limits.ENGINE_GROUPS,
            "The engine finds at least {} distinct rows",
            "Use fewer variables, and make your own functions' results columns in the engine.",
        )
        for i, name in enumerate(measured):
            low, high = (groups[f"{end}{i}"].astype(float) for end in ("low", "high"))
            self._ranges[name] = low.min(), high.max()
        return groups

    def _drop_debris(self) -> bool:
        self._screened = True
        weighted = self.weights.name is not None or self.weighting.weights is not None
        debris = find_debris(self.rows, self.plain, weighted, self.notes)
        if debris is not None:
            self.rows = self.rows.filter(~debris)
        return debris is not None


def _has_blanks(reader: Reader) -> bool:
    return len(blank_rows(Columns(reader.columns.frame.assign(**reader.computed)), [])) > 0


def _bins(plan: Plan) -> dict[str, Bins | None]:
    bins: dict[str, Bins | None] = {name: Bins() for name in plan.misses}
    return bins | {name: plan.variables[name].bins for name in plan.values}


def _stand_ins(key: pd.Series, bins: Bins | None) -> pd.Series:
    """For each group, a value that pandas will put where the engine put the group's rows."""
    if bins is None:
        return pd.Series(pd.array([False, True, None], "boolean")[key.to_numpy(int)])
    return pd.Series(np.array([*bins.examples, np.nan])[key.to_numpy(int)])


def _row(query: Any) -> list[float]:
    return collect(query).reindex([0]).astype(float).iloc[0].tolist()
