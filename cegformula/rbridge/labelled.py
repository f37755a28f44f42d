"""The numbers of haven's labelled columns in a formula. Such a column arrives as its labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cegformula.data.values import code_key
from cegformula.errors import DataError
from cegformula.formula import Scope, parse
from cegformula.formula.conditions import compared
from cegformula.formula.expression import Expression
from cegformula.formula.terms import Term
from cegformula.formula.tokens import Token, split

LABELS = "cegformula_value_labels"  # in a frame's attrs: each labelled column's labels by value
_ZAP = "Or use its numbers, with haven::zap_labels()."


def with_labels(formula: str, data: pd.DataFrame, names: Mapping[str, Any]) -> str:
    """The formula, with the label of each of its missing-value codes added to the codes.

    In the formula, they hold for new rows and in a saved fit too.
    """
    labels = data.attrs.get(LABELS)
    if not labels:
        return formula
    terms = parse(formula, Scope(list(data.columns), names)).terms
    missing: set[tuple[str, Any]] = set()
    for term in sorted(terms, key=lambda term: -term.tokens[0].start):
        if term.variable.codes and (column := term.variable.source.columns[0]) in labels:
            codes = _codes(term, column, labels[column])
            missing.update((column, code) for code in codes)
            if len(codes) > len(term.variable.codes):
                written = _codes_argument(term.tokens)
                literal = codes if any(codes.values()) else list(codes)
                formula = f"{formula[: written[0].start]}{literal!r}{formula[written[-1].end :]}"
    for term in terms:
        for expression in filter(None, (term.variable.source, term.condition)):
            _check_comparisons(expression, labels)
            for column in filter(labels.__contains__, expression.columns):
                levels = getattr(data.dtypes[column], "categories", ())
                _check_levels(expression, column, [v for v in levels if (column, v) not in missing])
    return formula


def _codes(term: Term, column: str, labels: Mapping[Any, str]) -> dict[Any, str | None]:
    """The term's codes and their labels, each with its reason."""
    given = {pair[0]: pair[1] for pair in term.variable.codes}
    by_value = {code_key(c): reason for c, reason in given.items() if c not in labels.values()}
    codes = dict(given)
    for value, label in labels.items():
        if code_key(value) in by_value:
            codes.setdefault(label, by_value[code_key(value)])
    for value, label in labels.items():
        # The rows hold only the label, so it must not stand for a value that was not meant.
        caught = label in codes or code_key(label) in by_value
        meant = code_key(value) in by_value and by_value[code_key(value)] == codes[label]
        if caught and not meant and label not in given:
            raise DataError(
                f"{term.text} is ambiguous, because {column} has the label {label!r} for "
                f"{value!r}. Give codes= as labels, in quotes. {_ZAP}"
            )
    return codes


def _codes_argument(term: Sequence[Token]) -> Sequence[Token]:
    """The value of `codes` in a term's miss(), where it is named or comes second."""
    start = next(i for i, t in enumerate(term) if t.text == "miss" and term[i + 1].text == "(") + 2
    end = next(i for i in range(start, len(term)) if term[i].depth < term[start].depth)
    arguments = split(term[start : end - (term[end - 1].text == ",")], ",")
    named = (each[2:] for each in arguments if [t.text for t in each[:2]] == ["codes", "="])
    return next(named, arguments[1])


def _check_levels(expression: Expression, column: str, levels: Sequence[Any]) -> None:
    """`levels` are the labels that the rows hold, and their values that have none."""
    if len(set(map(code_key, levels))) < len(levels):
        raise DataError(
            f"{column} has a label that reads like another of its values, so the two would be one "
            f"level. Change that label. {_ZAP}"
        )
    if expression.objects and any(isinstance(level, str) for level in levels):
        raise DataError(
            f"{column} is labelled, and a function in a formula would get its labels as a factor. "
            f"Change the column first, with haven::as_factor(). {_ZAP}"
        )


def _check_comparisons(expression: Expression, labels: Mapping[str, Mapping[Any, str]]) -> None:
    """In x %in% c(1, 2), a value that has a label would match no row."""
    for column, _, constant in compared(expression):
        known = labels.get(column, {})
        if constant in list(known) and code_key(constant) not in map(code_key, known.values()):
            raise DataError(
                f"{column} is labelled, so compare it with its labels: write "
                f"{known[constant]!r} for {constant!r}. {_ZAP}"
            )
