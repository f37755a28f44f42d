from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cegformula as cf
from cegformula.core.counts import Situations
from cegformula.core.describe import RuleWords
from cegformula.core.splits import Split, Splits, possible_codes
from cegformula.core.tree import SKIPPED, UNKNOWN


@pytest.fixture(scope="module")
def tree():
    data = pd.DataFrame(
        {
            "age": [30, 50, 70, 90],
            "site": ["a", "b", "c", None],
            "sex": ["f", "m", "f", "m"],
            "y": [0, 1, 0, 1],
        }
    )
    return cf.ceg("y ~ cut(age, [40, 60, 80]) > miss(site) > site > sex", data)._data.tree


def split(tree, node, codes, first, second):
    rest = possible_codes(tree, node) - set(codes)
    return Split(node, (frozenset(codes), rest), (first, second))


def words_over(tree, paths):
    counts = np.ones((len(paths), 2))
    return RuleWords(tree, Situations(4, (0, 1, 2, 3), np.array(paths), counts, np.zeros(0)))


def grown(tree, rng, box, depth):
    open_nodes = [j for j, codes in box.items() if len(codes) > 1]
    if not depth or not open_nodes:
        return int(rng.integers(3))
    j = int(rng.choice(open_nodes))
    codes = rng.permutation(sorted(box[j])).tolist()
    cut = int(rng.integers(1, len(codes)))
    sides = [grown(tree, rng, box | {j: own}, depth - 1) for own in (codes[:cut], codes[cut:])]
    return split(tree, j, codes[:cut], *sides)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_the_rules_of_a_stage_hold_on_its_paths_and_on_no_others(tree, seed, depth):
    possible = {j: sorted(possible_codes(tree, j)) for j in range(4)}
    splits = Splits(grown(tree, np.random.default_rng(seed), possible, depth))
    paths = np.array(list(product(*possible.values())))
    stage = splits.locate(paths)
    for number, boxes in enumerate(words_over(tree, paths).boxes(splits)):
        met = [any(all(path[j] in box[j] for j in box) for box in boxes) for path in paths]
        assert met == (stage == number).tolist()
        assert len(boxes) <= sum(leaf.stage == number for leaf in splits.leaves)


def test_rules_are_simplified_and_put_into_words(tree):
    splits = Splits(split(tree, 0, [0, 1], split(tree, 2, [2, SKIPPED], 1, 0), 1))
    words = words_over(tree, list(product(*(possible_codes(tree, j) for j in range(4)))))
    assert words.stages(splits) == [
        ["age <= 60, site = a or b"],
        ["site = c or missing", "age > 60"],
    ]
    assert words.rule({2: frozenset([SKIPPED])}) == "site missing"


def test_nothing_is_said_for_paths_that_no_row_took(tree):
    splits = Splits(split(tree, 0, [0, 1], split(tree, 2, [2, SKIPPED], 1, 0), 1))
    young, old_missing = [(0, 0, 0, 0), (1, 0, 1, 0)], (3, 1, SKIPPED, 0)
    assert words_over(tree, [*young, old_missing]).stages(splits)[1] == ["age > 60"]
    all_recorded = [*young, (0, 0, 2, 0), (3, 0, 0, 0)]
    assert words_over(tree, all_recorded).stages(splits)[1] == ["site = c", "age > 60"]


def test_a_rule_names_no_impossible_case():
    data = pd.DataFrame({"c": [0, 1, 1], "q": [None, 0, 1], "y": [0, 1, 0]})
    fit = cf.ceg("y ~ c > when(q, c == 1)", data).fit()._fit
    words, asked = RuleWords(fit.tree, fit.nodes[-1].situations), {0: frozenset([1])}
    assert words.rule(asked | {1: frozenset([1, SKIPPED])}) == "c = 1, q = 1"
    assert words.rule(asked | {1: frozenset([0, 1])}) == "c = 1"


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("I(age // 30)", "age // 30 = 2"),
        ("cut(np.log(age), [4])", "np.log(age) > 4"),
        ("cut(age, [60])", "age > 60"),
    ],
)
def test_a_number_that_is_worked_out_is_not_passed_off_as_the_column(term, words):
    data = pd.DataFrame({"age": [35, 70] * 20, "y": [0, 1] * 20})
    res = cf.ceg(f"y ~ {term}", data).fit(staging="splits")
    assert res.stages.description.iloc[-1] == words
    assert res.probability({"y": 1}, {"age": words}).mean == 1


def test_an_unknown_value_leaves_the_stage_open_only_where_it_matters(tree):
    splits = Splits(split(tree, 0, [0, 1], split(tree, 3, [0], 0, 1), 1))
    rows = np.array([[UNKNOWN, 0, 0, 0], [UNKNOWN, 0, 0, 1], [3, 0, 0, UNKNOWN]])
    assert splits.locate(rows).tolist() == [-1, 1, 1]
    assert splits.leaf_of(rows).tolist() == [-1, -1, 2]


def test_a_split_that_divides_nothing_goes(tree):
    splits = Splits(split(tree, 0, [0, 1], split(tree, 3, [0], 0, 1), 2))
    assert splits.restaged([0, 0, 1]).root == split(tree, 0, [0, 1], 0, 1)


@pytest.mark.parametrize(
    ("term", "values", "ordered"),
    [
        ("x", [1, 2, 3], True),
        ("cut(x, [1, 2])", [1, 2, 3], True),
        ("x", pd.Categorical(["lo", "mid", "hi"], ["lo", "mid", "hi"], ordered=True), True),
        ("x", pd.Categorical([1, 2, 3]), False),
        ("x", ["a", "b", "c"], False),
        ("C(x)", [1, 2, 3], False),
    ],
)
def test_a_node_knows_whether_its_levels_are_ordered(term, values, ordered):
    model = cf.ceg(f"y ~ {term}", pd.DataFrame({"x": values, "y": [0, 1, 0]}))
    assert model._data.tree.nodes[0].ordered is ordered
