"""Expressions as plain data, and their interpreter.

An expression is Python text in which `Q("x")` is a column and `caller("f")` is one of the caller's
objects. It is never compiled: the interpreter knows only operators and the vocabulary, so text
from a saved file can't run code.
"""

from __future__ import annotations

import ast
import operator
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cegformula.errors import CEGError, DataError, spelt
from cegformula.formula.operations import (
    OPERATORS,
    arithmetic,
    as_rows,
    compare,
    number,
    on_known,
    truth,
)
from cegformula.formula.operations import as_list as as_list
from cegformula.formula.tokens import SUPPLIED
from cegformula.formula.vocabulary import (
    ATTRIBUTES,
    FUNCTIONS,
    METHODS,
    OWN_METHODS,
    SEE_MISSING,
    SEE_NAN,
)

_TIE_GOES_BELOW = {ast.Gt: True, ast.LtE: True, ast.GtE: False, ast.Lt: False}


def call(function: str, *arguments: Any) -> ast.Call:
    return ast.Call(ast.Name(function), [ast.Constant(value) for value in arguments], [])


def argument_of(function: str, node: ast.AST) -> str | None:
    """The `x` of a node that reads `function("x")`."""
    match node:
        case ast.Call(ast.Name(name), [ast.Constant(str(text))], []) if name == function:
            return text
    return None


def mentioned(function: str, tree: ast.AST) -> tuple[str, ...]:
    found = (argument_of(function, node) for node in ast.walk(tree))
    return tuple(dict.fromkeys(name for name in found if name is not None))


def rewrite(node: Any, replacement: Callable[[ast.expr], ast.expr | None]) -> Any:
    """A copy of a syntax tree, in which the outermost nodes that have a replacement take it."""
    if isinstance(node, list):
        return [rewrite(item, replacement) for item in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.expr) and (new := replacement(node)) is not None:
        return new
    return type(node)(**{key: rewrite(part, replacement) for key, part in ast.iter_fields(node)})


@dataclass(frozen=True)
class Expression:
    """`objects` holds the caller's functions, by the names that `text` gives them."""

    text: str
    objects: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, tree: ast.expr, objects: Mapping[str, Any]) -> Expression:
        needed = {name: objects[name] for name in mentioned("caller", tree) if name in objects}
        return cls(ast.unparse(tree), needed)

    @classmethod
    def of_column(cls, name: str) -> Expression:
        expression = cls(f"Q({name!r})")
        vars(expression).update(column=name, columns=(name,))  # spares parsing the commonest case
        return expression

    @cached_property
    def tree(self) -> ast.expr:
        return ast.parse(self.text, mode="eval").body

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return mentioned("Q", self.tree)

    @cached_property
    def column(self) -> str | None:
        """The column's name, if the expression is nothing more."""
        return argument_of("Q", self.tree)

    @classmethod
    def of_r(
        cls, shown: str, recipe: str, columns: Sequence[str], steps: Sequence[Sequence[Any]] = ()
    ) -> Expression:
        """A term that R works out. `recipe` is R's code for new rows, and only text here.

        `steps` has the sign and the number of each of its `thresholds`.
        """
        tests = [f" {sign} {float(point)!r}" for sign, point in steps] or [""]
        inputs = "".join(f", Q({name!r}){test}" for name in columns for test in tests)
        return cls(f"R({shown!r}, {recipe!r}{inputs})")

    @cached_property
    def in_r(self) -> tuple[str, str] | None:
        """The `shown` and `recipe` of a term that R works out."""
        match self.tree if self.column is None else None:
            case ast.Call(ast.Name("R"), [ast.Constant(str(a)), ast.Constant(str(b)), *_]):
                return a, b
        return None

    @property
    def supplied(self) -> str | None:
        """The column in which R sends this expression's values, if it does."""
        return None if self.in_r is None else SUPPLIED.format(self.in_r[0])

    @property
    def is_arithmetic(self) -> bool:
        """Whether it has only operators, numeric functions and numbers, and so needs numbers."""
        bare = rewrite(self.tree, lambda n: ast.Tuple([]) if argument_of("Q", n) else None)
        kinds = set()
        for node in ast.walk(bare):
            match node:
                case ast.Constant(str()) | ast.Attribute():
                    return False
                case ast.Name(name) if not isinstance(FUNCTIONS.get(name), np.ufunc):
                    return False
            kinds.add(type(node))
        return not kinds.isdisjoint({ast.Constant, ast.BinOp, ast.Name})

    @cached_property
    def thresholds(self) -> tuple[Expression, list[float], bool] | None:
        """If it compares one quantity with numbers: that, those, and whether a tie goes below."""
        quantities, points, right = set(), set(), True
        for node in () if self.column else ast.walk(self.tree):
            for quantity, other, goes_below in _inequalities(node):
                if (point := _number(other)) is not None:
                    quantities.add(ast.unparse(quantity))
                    points.add(point)
                    right = goes_below
        found = [Expression(text, self.objects) for text in quantities]
        if len(found) != 1 or set(found[0].columns) != set(self.columns):
            return None
        return found[0], sorted(points), right

    @property
    def shown(self) -> str:
        """The expression much as the formula wrote it."""

        def named(node: ast.expr) -> ast.expr | None:
            name = argument_of("Q", node) or argument_of("caller", node)
            return None if name is None else ast.Name(name)

        return self.in_r[0] if self.in_r else ast.unparse(rewrite(self.tree, named))

    def evaluate(self, columns: Mapping[str, pd.Series], term: str) -> pd.Series:
        """One value for each row. `term` names the expression in messages."""
        index = columns[self.columns[0]].index
        try:
            with np.errstate(all="ignore"):
                return as_rows(_Interpreter(columns, self.objects).value(self.tree), index)
        except CEGError:
            raise
        except Exception as cause:  # the caller's functions may raise anything
            kinds = ", ".join(f"{name} holds {columns[name].dtype}" for name in self.columns)
            raise DataError(
                f"{term} can't be worked out ({kinds}): {type(cause).__name__}: {cause}. "
                "Correct the expression, or make it a column of the data first."
            ) from cause

    def __reduce__(self) -> tuple[type, tuple[str, dict[str, Any]]]:
        # Without its lambda an expression still serves for everything but new rows.
        return type(self), (self.text, {k: v for k, v in self.objects.items() if _pickles(v)})


def _inequalities(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr, bool]]:
    """What a node may cut, where, and whether a tie goes below."""
    match node:
        case ast.Compare(first, ops, rest):
            for op, (left, right) in zip(ops, pairwise([first, *rest]), strict=True):
                if (goes_below := _TIE_GOES_BELOW.get(type(op))) is not None:
                    yield from ((left, right, goes_below), (right, left, not goes_below))
        case ast.Call(ast.Attribute(quantity, "between"), [low, high, *_]):
            yield from ((quantity, low, False), (quantity, high, True))
        case ast.Call(ast.Name("digitize"), [quantity, ast.List(points), *rest], named):
            closed = any(getattr(a, "value", 0) for a in (*rest, *(k.value for k in named)))
            yield from ((quantity, point, closed) for point in points)


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            return float(value)
        case ast.UnaryOp(ast.USub(), inner) if (size := _number(inner)) is not None:
            return -size
    return None


def _pickles(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True


@dataclass(frozen=True)
class _Interpreter:
    columns: Mapping[str, pd.Series]
    objects: Mapping[str, Any]

    def value(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.value(item) for item in items]
            case ast.Dict(keys, values):
                return {self.value(k): self.value(v) for k, v in zip(keys, values, strict=True)}
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return ~truth(self.value(operand))
            case ast.UnaryOp(op, operand):
                return self._on_known(OPERATORS[type(op)], number(self.value(operand)))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return self._on_known(arithmetic, op, self.value(left), self.value(right))
            case ast.BoolOp(op, values):
                return reduce(OPERATORS[type(op)], (truth(self.value(v)) for v in values))
            case ast.Compare(_, [ast.In() | ast.NotIn()], [other]) if argument_of("Q", other):
                raise TypeError("a row's value can't depend on other rows, so look in a list")
            case ast.Compare(first, ops, rest) if all(type(op) in OPERATORS for op in ops):
                sides = [self.value(side) for side in (first, *rest)]
                tests = map(partial(self._on_known, compare), ops, sides, sides[1:])
                return reduce(operator.and_, map(truth, tests))
            case ast.IfExp(test, yes, no):
                return FUNCTIONS["where"](truth(self.value(test)), self.value(yes), self.value(no))
            case ast.Attribute(ast.Attribute(owner, "dt"), name) if name in ATTRIBUTES:
                return self._on_known(operator.attrgetter(f"dt.{name}"), self._column(owner))
            case ast.Subscript(ast.Attribute(owner, "str"), ast.Slice(start, stop, step)):
                ends = map(self.value, (start, stop, step))
                return self._on_known(_text_method("slice"), self._column(owner), *ends)
            case ast.Subscript(ast.Attribute(owner, "str"), position):
                return self._on_known(
                    _text_method("get"), self._column(owner), self.value(position)
                )
            case ast.Call():
                return self._call(node)
        raise _unknown(node)

    def _on_known(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        return on_known(self.objects.values(), function, *arguments, **keywords)

    def _call(self, node: ast.Call) -> Any:
        if (name := argument_of("Q", node)) is not None:
            return self.columns[name]
        if (name := argument_of("caller", node)) is not None:
            return self._object(name)
        function = self._function(node.func)
        arguments = [self.value(argument) for argument in node.args]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if isinstance(function, np.ufunc):
            if keywords or len(arguments) != function.nin:  # numpy would write into a further one
                raise TypeError(f"{function.__name__} takes {function.nin} unnamed argument(s)")
            arguments = [number(argument) for argument in arguments]
        if function in SEE_NAN:
            blank = [self.columns[name].isna() for name in mentioned("Q", node)]
            result = function(*arguments)
            result = truth(result) if result.dtype == bool else result
            return result.mask(reduce(operator.or_, blank))
        if function in SEE_MISSING:
            return function(*arguments, **keywords)
        if isinstance(node.func, ast.Attribute):
            arguments.insert(0, self._column(_owner(node.func)))
        return self._on_known(function, *arguments, **keywords)

    def _function(self, node: ast.expr) -> Any:
        """A method takes its column as the first argument."""
        match node:
            case ast.Name(name) if name in FUNCTIONS:
                return FUNCTIONS[name]
            case ast.Attribute(ast.Attribute(_, "str"), name) if name in METHODS:
                return _text_method(name)
            case ast.Attribute(_, name) if name in METHODS:
                return OWN_METHODS.get(name) or getattr(pd.Series, name)
        if (own := argument_of("caller", node)) is not None:
            return self._object(own)
        raise _unknown(node)

    def _column(self, node: ast.expr) -> pd.Series:
        if not isinstance(value := self.value(node), pd.Series):
            raise _unknown(node)
        return value

    def _object(self, name: str) -> Any:
        if name not in self.objects:
            raise CEGError(
                f"The formula uses {name}, which a saved fit doesn't hold. Define {name}, and "
                f"load the fit with cf.load(path, {spelt('eval_env=0', 'env=environment()')}). "
                "A file may call only your own functions, "
                "so wrap a library's in one of those before you fit."
            )
        return self.objects[name]


def _unknown(node: ast.AST | None) -> CEGError:
    return CEGError(
        f"A formula can't use {ast.unparse(node) if node else None}. "
        "Put it in a function of your own, or make it a column of the data first."
    )


def _owner(method: ast.Attribute) -> ast.expr:
    match method.value:
        case ast.Attribute(column, "str"):
            return column
    return method.value


def _text_method(name: str) -> Callable[..., Any]:
    return lambda text, *arguments, **keywords: getattr(text.str, name)(*arguments, **keywords)
