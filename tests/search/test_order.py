import itertools

import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from tests.search.reference import random_rows


def total(res):
    return res.search["score"].sum()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ({"max_parents": None}, {}),
        ({}, {}),
        ({}, {"score": "bic"}),
        ({}, {"method": "ahc"}),
        ({}, {"staging": "bn"}),
        ({"max_parents": 1}, {}),
        ({"prior": "edges"}, {}),
        ({"paths": "observed"}, {}),
    ],
)
def test_order_search_equals_trying_every_order(model, options):
    data = random_rows(5, (2, 2, 3, 2, 2), rows=300, missing=0.2)
    scores = {}
    for order in itertools.permutations("abcd"):
        fitted = cf.ceg("y ~ " + " > ".join(order), data, **model).fit(**options)
        scores[fitted.formula] = total(fitted)
    res = cf.ceg("y ~ .", data, **model).fit(**options)
    assert total(res) == pytest.approx(max(scores.values()), abs=1e-7)
    orders = res.orders
    assert orders["formula"][0] == res.formula
    np.testing.assert_allclose(orders["score"], orders["formula"].map(scores), rtol=0, atol=1e-7)
    leads = total(res) - np.sort(list(scores.values()))[::-1][:10]
    np.testing.assert_allclose(orders["log_bf"], leads, atol=1e-5)


def test_two_groups_are_ordered_each_in_its_place():
    data = random_rows(6, (2, 3, 2, 3, 2), rows=3000)
    res = cf.ceg("y ~ (a + b) > (c + d)", data).fit()
    written = ["a > b > c > d", "b > a > c > d", "a > b > d > c", "b > a > d > c"]
    scores = [total(cf.ceg(f"y ~ {order}", data).fit()) for order in written]
    np.testing.assert_allclose(res.orders["score"], sorted(scores, reverse=True), rtol=1e-12)


@pytest.mark.parametrize("written", ["a + b", "b + a"])
def test_tied_orders_are_reported_and_the_written_one_is_kept(written):
    data = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [80, 20, 30, 70]})
    res = cf.ceg(written, data, freq_weights="n").fit()
    assert res.formula == written.replace("+", ">")
    assert list(res.orders["tied"]) == [True, True]
    assert any("2 orders tie" in note for note in res.notes)


def test_a_variable_stays_after_its_condition():
    data = random_rows(7, (2, 2, 2, 2), rows=500)
    data["c"] = data["c"].where(data["a"] == "a1")
    orders = cf.ceg("y ~ a + b + when(c, a == 'a1')", data).fit().orders["order"]
    assert {"".join(order) for order in orders} == {"abcy", "acby", "bacy"}


def test_a_large_group_gets_one_good_order_and_says_so():
    rng = np.random.default_rng(0)
    chain = np.logical_xor.accumulate(rng.random((12, 3000)) < 0.2)
    data = pd.DataFrame({f"x{i}": chain[i] for i in [0, *rng.permutation(np.arange(1, 12))]})
    model = cf.ceg(" + ".join(data), data, max_parents=1)
    res = model.fit()
    assert list(res.staging) == [f"x{i}" for i in range(12)]
    assert any("too many orders" in note for note in res.notes)
    with pytest.raises(cf.LimitError, match="at most 11 variables"):
        model.fit("exact")
