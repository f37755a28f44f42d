"""Conditions on the nodes of a tree, for when() and for the new variables of a reduced graph."""

from __future__ import annotations

import ast
from collections.abc import Mapping

import pandas as pd

from cegformula.errors import CEGError, DataError, suggestion
from cegformula.formula.expression import Expression, argument_of, call, rewrite, truth


def on_nodes(condition: Expression, aliases: Mapping[str, str]) -> Expression:
    """The condition with each miss(x), and each text in `aliases`, as the node that it names."""

    def node_for(node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Call(ast.Name("miss"), [inner], []) if name := argument_of("Q", inner):
                return call("Q", f"miss({name})")
        alias = aliases.get(ast.unparse(node))
        return None if alias is None else call("Q", alias)

    return Expression.of(rewrite(condition.tree, node_for), condition.objects)


def holds(condition: Expression, columns: Mapping[str, pd.Series], term: str) -> pd.Series:
    """True, False, or NA where a missing value leaves it open."""
    result = condition.evaluate(columns, term)
    try:
        return truth(result)
    except (TypeError, ValueError):
        raise DataError(
            f'The condition of {term} must be true or false, as in smoked == "yes".'
        ) from None


def compared(condition: Expression) -> list[tuple[str, ast.cmpop, object]]:
    """Each (column, operator, constant) that the condition compares."""
    found = []
    for node in ast.walk(condition.tree):
        match node:
            case ast.Call(ast.Attribute(owner, "isin"), [values], []):
                node = ast.Compare(owner, [ast.In()], [values])
        if not isinstance(node, ast.Compare):
            continue
        sides = [node.left, *node.comparators]
        for op, left, right in zip(node.ops, sides, sides[1:], strict=False):
            for one, other in ((left, right), (right, left)):
                if (name := argument_of("Q", one)) is not None:
                    found += [(name, op, value) for value in _constants(other)]
    return found


def _constants(node: ast.expr) -> list[object]:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def check_levels(condition: Expression, levels: Mapping[str, list[object]], term: str) -> None:
    """Refuse a test against a level that doesn't exist: it would be silently false."""
    for name, op, value in compared(condition):
        equality = isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn)
        if name in levels and (equality or isinstance(value, str)) and value not in levels[name]:
            raise CEGError(
                f"{term} compares {name} with {value!r}, which is not one of its levels. "
                f"{suggestion(value, levels[name])}"
            )


def as_column(codes: object, labels: list[object]) -> pd.Series:
    """A node's codes as values: numbers stay numbers, and words compare in the levels' order."""
    values = pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels, object), ordered=True))
    if all(isinstance(label, bool) for label in labels):
        return values.astype(object).astype("boolean")
    return values.astype(float) if all(type(v) in (int, float) for v in labels) else values
