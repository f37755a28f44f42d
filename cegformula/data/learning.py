"""What a variable learns from the rows once and then keeps: quantiles, means and the like."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from cegformula.data import cut_points
from cegformula.data.notes import Notes
from cegformula.errors import DataError
from cegformula.formula.bins import Bins
from cegformula.formula.expression import Expression, rewrite
from cegformula.formula.terms import Variable
from cegformula.formula.tokens import quote
from cegformula.formula.translate import literal
from cegformula.formula.vocabulary import SUMMARIES

_PROPORTION = {"min": 0.0, "median": 0.5, "max": 1.0}


class Summaries(Protocol):
    """Weighted summaries of a binned variable's raw values, from pandas or from an engine."""

    def quantiles(
        self, variable: Variable, proportions: Sequence[float], between: bool = True
    ) -> np.ndarray:
        """Without `between`, each is a value of the data, and none is interpolated."""

    def moments(self, variable: Variable) -> tuple[float, float]: ...

    def next_value(self, variable: Variable, end: float, below: bool) -> float:
        """The value just below the greatest one, or just above the least, given that `end`."""

    def holds_dates(self, variable: Variable) -> bool: ...


def learn(variable: Variable, data: Summaries, notes: Notes) -> Variable:
    """The variable with its summaries and cut points fixed, so that new rows are read alike."""
    if variable.source.column is None:
        variable = replace(variable, source=_with_summaries(variable.source, data, notes))
        if not variable.source.columns:
            raise DataError(
                f"The term on {variable.name} is one number for all rows. "
                "Compare the column with it, as in I(x > mean(x))."
            )
    bins = variable.bins
    if bins is not None and variable.finds_cuts:
        return replace(variable, bins=_with_candidates(variable, bins, data))
    if bins is None or bins.quantiles is None:
        return variable
    points = data.quantiles(variable, [0, *bins.quantiles, 1]).tolist()
    breaks = _breaks(variable, points, bins.right, data)
    if points and len(breaks) < len(bins.quantiles):
        ties = f"Ties in {variable.name} leave {len(breaks) + 1} of {len(bins.quantiles) + 1} bins."
        if bins.names is not None:
            raise DataError(f"{ties} Remove labels=, or write cut({quote(variable.name)}, [...]).")
        notes.add(ties)
    found = replace(bins, breaks=breaks, quantiles=None, dates=data.holds_dates(variable), digits=6)
    if bins.names is not None and points:
        notes.add(
            f"The bins of {variable.name} are {', '.join(replace(found, names=None).labels)}."
        )
    return replace(variable, bins=found if points else replace(found, names=None))


def _with_candidates(variable: Variable, bins: Bins, data: Summaries) -> Bins:
    name = quote(variable.name)
    if data.holds_dates(variable):
        raise DataError(
            f'The search chooses no cut points among dates. Write cut({name}, ["2020-01-01"]) or '
            f"qcut({name}, 4)."
        )
    quantiles = data.quantiles(variable, cut_points.PROPORTIONS).tolist()
    if quantiles and quantiles[0] == quantiles[-1]:
        raise DataError(
            f"{variable.name} has one value, so there is nowhere to cut it. Leave it out."
        )
    breaks = cut_points.candidates(quantiles, bins.right) if quantiles else []
    if quantiles and not breaks:
        # Nearly every row has the value at the closed end.
        end = quantiles[-1 if bins.right else 0]
        breaks = [cut_points.just_past(data.next_value(variable, end, below=bins.right), end)]
    return replace(bins, breaks=breaks)


def _breaks(variable: Variable, points: list[float], right: bool, data: Summaries) -> list[float]:
    """The distinct quantiles among `points`, whose first and last are the ends of the range.

    A cut at the closed end would leave an empty bin beyond it. It moves to the next value, so that
    the rows tied at that end get a bin, as they would at the other end.
    """
    if not points or points[0] == points[-1]:
        return []
    breaks, end = set(points[1:-1]), points[-1] if right else points[0]
    if end in breaks:
        breaks.remove(end)
        inner = data.next_value(variable, end, below=right)
        if not any(min(inner, end) <= point <= max(inner, end) for point in breaks):
            breaks.add(inner)
    return sorted(breaks)


def _with_summaries(source: Expression, data: Summaries, notes: Notes) -> Expression:
    def worked_out(node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Call(ast.Name(name), [inner, *rest]) if name in SUMMARIES:
                pass
            case ast.Call(ast.Attribute(inner, name), rest) if name in SUMMARIES:
                pass
            case _:
                return None
        rest = [*rest, *(k.value for k in node.keywords if k.arg not in ("na_rm", "skipna"))]
        shown = Expression.of(node, {}).shown
        of = Expression.of(rewrite(inner, worked_out), source.objects)
        value = _summary(name, Variable(of.shown, of, Bins()), rest, data, shown)
        notes.add(f"{shown} is {value:.6g}.")
        return literal(value)

    return Expression.of(rewrite(source.tree, worked_out), source.objects)


def _summary(
    name: str, of: Variable, arguments: Sequence[ast.expr], data: Summaries, shown: str
) -> float:
    if of.source.columns and not data.holds_dates(of):
        match name, arguments:
            case "quantile", [ast.Constant(int(p) | float(p))] if 0 <= p <= 1:
                return float([*data.quantiles(of, [p]), np.nan][0])
            case "min" | "median" | "max", []:
                return float([*data.quantiles(of, [_PROPORTION[name]]), np.nan][0])
            case "mean" | "std" | "sd", []:
                return data.moments(of)[name != "mean"]
    raise DataError(
        f"{shown} can't be worked out. Summarise one column of numbers, as in median(x) or "
        "quantile(x, 0.9). For the larger of two columns write maximum(a, b)."
    )
