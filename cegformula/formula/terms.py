"""The terms of a formula, and their variables, as plain data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cegformula.errors import FormulaError
from cegformula.formula.bins import Bins
from cegformula.formula.expression import Expression
from cegformula.formula.tokens import Token, error


def is_plain(value: object) -> bool:
    """Whether a value can be a level or a code: text, or a number that numpy can hold."""
    return isinstance(value, str | float) or isinstance(value, int) and abs(value) < 2**64


@dataclass(frozen=True)
class FollowUp:
    """The rest of Surv(time, status): `name` is what to call the `time`.

    `censored` lists the statuses that are no event. The fit fills it in if the formula doesn't,
    and sets the `horizon` and whether the times are `rounded`.
    """

    time: Expression
    name: str
    censored: Sequence[Any] = ()
    horizon: float = math.inf
    rounded: bool = False

    @property
    def variable(self) -> Variable:
        """The time, as a measurement."""
        return Variable(self.name, self.time, Bins())


@dataclass(frozen=True)
class Variable:
    """How one variable's values come from the columns.

    `codes` pairs each value that counts as missing with its reason, or with None.
    `declared` says that C() vouches for the values being levels, however many they are.
    `uses_other_rows` marks a caller's function that would mean something else on new rows.
    `finds_cuts` marks a cut() with no points, whose bins are the search's candidates.
    """

    name: str
    source: Expression
    bins: Bins | None = None
    levels: Sequence[Any] | None = None
    missing_level: Any = None
    ignore_case: bool = False
    declared: bool = False
    codes: Sequence[Sequence[Any]] = ()
    reason: str | None = None
    uses_other_rows: bool = False
    follow_up: FollowUp | None = None
    finds_cuts: bool = False

    @property
    def measurement(self) -> Variable | None:
        """The numbers behind its levels, in their bins: of cut(age, [50]), or of I(age > 50)."""
        if self.bins is not None:
            return self
        if self.follow_up or self.source.thresholds is None:
            return None
        quantity, points, right = self.source.thresholds
        return Variable(self.name, quantity, Bins(points, right=right), codes=self.codes)

    @property
    def listed_codes(self) -> list[Any]:
        return [code for code, _ in self.codes]

    @property
    def columns(self) -> tuple[str, ...]:
        sources = [self.source] + ([] if self.follow_up is None else [self.follow_up.time])
        others = [self.reason, *(source.supplied for source in sources)]
        read = tuple(name for source in sources for name in source.columns)
        return read + tuple(name for name in others if name is not None)


@dataclass(frozen=True)
class Term:
    """`subject` is the text that names the variable, for writing its miss() term."""

    text: str
    subject: str
    group: int
    variable: Variable
    is_miss: bool = False
    two_nodes: bool = False
    condition: Expression | None = None
    tokens: Sequence[Token] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        return f"miss({self.variable.name})" if self.is_miss else self.variable.name

    @property
    def modelled(self) -> tuple[str, ...]:
        """The columns whose values this term puts in the tree."""
        skipped = len(self.variable.source.columns) if self.is_miss else 0
        return self.variable.columns[skipped:]

    def error(self, message: str) -> FormulaError:
        return error(message, self.tokens)
