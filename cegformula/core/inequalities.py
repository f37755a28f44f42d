"""Bins and thresholds as the inequalities that they stand for, such as "40 < age <= 60"."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from itertools import pairwise

BIN = re.compile(r"([(\[])(-inf|[-+.\de]+), (inf|[-+.\de]+)([)\]])")
_WRAPPERS = ("I", "C", "when", "miss", "cut", "qcut")
# Each comparison's sign, and that of its opposite.
_SIGNS = {
    ast.Lt: ("<", ">="),
    ast.LtE: ("<=", ">"),
    ast.Gt: (">", "<="),
    ast.GtE: (">=", "<"),
    ast.Eq: ("=", "!="),
    ast.NotEq: ("!=", "="),
}


def of_bins(variable: str, labels: Sequence[str]) -> str | None:
    """Some levels as one inequality, or None unless they are neighbouring bins."""
    parts = [match.groups() for match in map(BIN.fullmatch, labels) if match]
    if not parts or len(parts) < len(labels) or any(a[2] != b[1] for a, b in pairwise(parts)):
        return None
    (opening, low), (high, closing) = parts[0][:2], parts[-1][2:]
    from_low, to_high = "=" if opening == "[" else "", "=" if closing == "]" else ""
    if low == "-inf":
        return None if high == "inf" else f"{variable} <{to_high} {high}"
    if high == "inf":
        return f"{variable} >{from_low} {low}"
    return f"{low} <{from_low} {variable} <{to_high} {high}"


def of_term(term: str) -> tuple[str, str] | None:
    """What False and True mean for a term such as `I(score >= 14)`. None for a plain column."""
    if (part := _computed(term)) is None:
        return None
    if isinstance(part, ast.Compare) and len(part.ops) == 1 and type(part.ops[0]) in _SIGNS:
        sign, opposite = _SIGNS[type(part.ops[0])]
        left, right = (
            _column(side) or ast.unparse(side) for side in (part.left, *part.comparators)
        )
        return f"{left} {opposite} {right}", f"{left} {sign} {right}"
    words = ast.unparse(part)
    return f"not ({words})", words if isinstance(part, ast.Call) else f"({words})"


def measured(term: str, name: str) -> str | None:
    """What a term such as `cut(log(age), [4])` works out from the column `name`: "log(age)"."""
    part = None if term == name else _computed(term)
    if part is None or not any(_column(own) == name for own in ast.walk(part)):
        return None
    return ast.unparse(part)


def _computed(term: str) -> ast.expr | None:
    """The expression inside a term's wrappers, or None if that is a plain column."""
    try:
        part = ast.parse(term, mode="eval").body
    except SyntaxError:
        return None
    if isinstance(part, ast.Call) and ast.unparse(part.func).endswith("Surv"):
        named = [given.value for given in part.keywords if given.arg in ("status", "event")]
        part = (named or part.args)[-1]
    while isinstance(part, ast.Call) and part.args and ast.unparse(part.func) in _WRAPPERS:
        part = part.args[0]
    return part if _column(part) is None else None


def _column(part: ast.AST) -> str | None:
    """A bare or quoted name, or a level in quotes, as plain text."""
    if isinstance(part, ast.Call) and part.args and ast.unparse(part.func) == "Q":
        part = part.args[0]
    if isinstance(part, ast.Constant) and isinstance(part.value, str):
        return part.value
    is_name = isinstance(part, ast.Name | ast.Attribute)
    return ast.unparse(part) if is_name else None
