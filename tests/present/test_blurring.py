"""List all the tables that print alike. No hidden count may be the same in all of them."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from cegformula.core.counts import Cells
from cegformula.present import disclosure
from cegformula.present.disclosure import Disclosure


def determined(alike, hidden):
    """`alike` has the tables that print alike, and `hidden` a mask of cells for each count."""
    return (
        np.ptp(np.array(alike) @ np.array(hidden).reshape(-1, len(alike[0])).T, axis=0) == 0
    ).any()


def pinned_among_all_tables():
    """Of three levels and their total. Those near the largest count lack some of their kin."""
    tree, safe = cf.ceg("x", {"x": list("abc")})._data.tree, Disclosure(8)
    sets, printed = np.array([*np.eye(3), np.ones(3)], dtype=bool), defaultdict(list)
    for table in product(range(1, 15), repeat=3):
        cells = safe.cells(tree, Cells(np.arange(3)[:, None], np.array(table, dtype=float)))
        printed[tuple(safe.count(cells.people @ chosen) for chosen in sets)].append(table)
    return [
        words
        for words, alike in printed.items()
        if "15" not in words[:3] and determined(alike, sets[[w[0] == "<" for w in words]])
    ]


def test_no_hidden_count_of_any_small_table_is_determined(monkeypatch):
    assert pinned_among_all_tables() == []
    monkeypatch.setattr(disclosure, "blurred", lambda tree, cells: cells)
    assert ("<10", "<10", "10", "30") in pinned_among_all_tables()


def printed(table):
    data = pd.DataFrame({"x": list("aabb"), "y": [0, 1, 0, 1], "n": table})
    res = cf.ceg("y ~ x", data, freq_weights="n").fit(staging="saturated")
    parts = res.summary(min_count=8), *(res.model.table_one(by, 8) for by in "xy")
    return "".join(map(str, parts))


@pytest.mark.parametrize("table", [(0, 1, 13, 8), (0, 6, 9, 12)])
def test_the_summary_and_both_tables_together_determine_no_hidden_count(table):
    """Rounding alone would give a count of these tables away."""
    words = printed(table)
    steps = [*np.eye(4, dtype=int), *-np.eye(4, dtype=int)]
    near = {tuple(table + one + other) for one in [0 * steps[0], *steps] for other in steps}
    alike = [other for other in near if min(other) >= 0 and printed(other) == words]
    assert not determined(alike, np.eye(4)[np.array(table) < 9])


def test_a_fit_in_another_order_blurs_the_same_person():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 3, (60, 3)), columns=list("aby"))
    one, other = (cf.ceg(f"y ~ {order}", data)._data for order in ("a > b", "b > a"))
    one, other = (Disclosure(8).cells(each.tree, each.cells) for each in (one, other))
    assert abs(one.total - 60) == 1
    np.testing.assert_array_equal(one.people @ one.codes, (other.people @ other.codes)[[1, 0, 2]])


@pytest.mark.parametrize("min_count", range(1, 17))
def test_one_person_neither_shows_a_small_count_nor_belies_a_hidden_one(min_count):
    safe = Disclosure(min_count)
    for n, change in product(range(40), (-1, 0, 1)):
        words = safe.count(n + change)
        assert n < int(words[1:]) if words[0] == "<" else min(n, int(words)) >= min_count
