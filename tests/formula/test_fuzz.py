"""Whatever is typed, the answer is a tree or one of the package's own errors."""

import contextlib
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cegformula.errors import CEGError
from cegformula.formula import derive
from tests.data.helpers import make

pytestmark = pytest.mark.filterwarnings("ignore::cegformula.errors.CEGWarning")

FRAME = pd.DataFrame(
    {
        "y": [True, False, True, False],
        "a": ["u", "v", None, "u"],
        "x": [1.0, np.nan, -9, 4],
        "k": pd.Categorical([1, 2, 2, 1]),
        "d": pd.to_datetime(["2020-01-01", "2021-01-01", None, "2022-01-01"]),
    }
)
ATOMS = [
    *("y", "a", "x", "k", "d", "x", "a", "k", ".", "`a`", "np", "f", "s", "1", "2", "-9", "0"),
    *("0.5", "1e400", "10L", "TRUE", "None", "Inf", "'u'", "''", "'2020-06-01'", "[1,2]", "[]"),
    *("['u','v']", "{-9:'r'}", "{}", "c(1,2)", "c(r=-9)", "1:3", "x.str", "d.dt.year", "x.mean()"),
]
FUNCTIONS = [
    *("miss", "when", "cut", "qcut", "C", "I"),
    *("Q", "c", "count", "f", "log", "ifelse", "median", "quantile", "x.isin", "x.map"),
]
KEYWORDS = ["codes", "reason", "nodes", "labels", "right", "levels", "missing", "ignore_case", "x"]
OPERATORS = [*">>/++~-*:&|", "==", "!=", "%in%", "**", "^", "if", "in", "not", *",=!()[]{}`'\\"]


def expression(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.3:
        return rng.choice(ATOMS)
    if kind < 0.5:
        operator = rng.choice(OPERATORS[:16] if rng.random() < 0.8 else OPERATORS)
        return f"{expression(rng, depth - 1)} {operator} {expression(rng, depth - 1)}"
    arguments = [rng.choice("yaxkd") if rng.random() < 0.6 else expression(rng, depth - 1)]
    arguments += [expression(rng, depth - 1) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
    arguments += [f"{rng.choice(KEYWORDS)}={rng.choice(ATOMS)}"] * (rng.random() < 0.25)
    return f"{rng.choice(FUNCTIONS[: rng.choice([6, None])])}({', '.join(arguments)})"


def random_formula(rng):
    terms = [expression(rng, rng.choice([1, 1, 2, 3])) for _ in range(rng.choice([1, 1, 2]))]
    return rng.choice(["", "y ~ ", "a > ", "cut(x, [2]) > "]) + rng.choice(">+").join(terms)


def attempt(text):
    """Whether the text gives a tree. One that does must encode its rows and refit to itself."""
    names = {"f": lambda value: value, "s": pd.Series([1, 2])}
    with contextlib.suppress(CEGError):
        derive(text, FRAME.astype("category"), None)
    try:
        fitted = make(text, FRAME, names)
    except CEGError:
        return False
    again = make(fitted.tree.formula(), FRAME, names)
    assert [(n.name, n.labels, n.gate) for n in again.tree.nodes] == [
        (n.name, n.labels, n.gate) for n in fitted.tree.nodes
    ]
    codes, _ = fitted.encoder.encode(FRAME, fitted.tree.names)
    np.testing.assert_array_equal(codes, fitted.cells.codes[fitted.rows.cell])
    return True


def test_formulas_from_a_grammar():
    rng = random.Random(0)
    assert sum(attempt(random_formula(rng)) for _ in range(1000)) > 40


@given(st.text() | st.lists(st.sampled_from(ATOMS + FUNCTIONS + OPERATORS)).map("".join))
def test_any_text(text):
    attempt(text)


@pytest.mark.parametrize(
    "text",
    [
        "I(x > 9**9**9**9)",
        "I(" + "-" * 5000 + "x)",
        "I(" + "x+" * 5000 + "x)",
        "I(" + "x+" * 300 + "x)",
        "I(x > " + "9" * 5000 + ")",
        "cut(x, [" + "9" * 400 + "])",
        "a\0",
        "I(a == '\\N')",
    ],
    ids=range(8),
)
def test_extreme_text(text):
    attempt(text)
