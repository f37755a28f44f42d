import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cegformula as cf
from cegformula.core import describe
from tests.core.test_describe import fits
from tests.trees import cohorts

COUNT = 'count(visual == "bad", mental == "severe")'


@pytest.fixture(scope="module")
def four():
    data = cf.datasets.load("mersey_four_synthetic")
    model = cf.ceg("survival ~ birthweight > visual > mental", data, event="survived")
    return model.fit(staging="free")


@given(cohorts(4), st.sampled_from([1, 3]), st.sampled_from(["free", "splits"]))
def test_exactly_one_rule_fits_each_path_and_it_has_the_paths_position(cohort, limit, staging):
    res = cf.ceg(*cohort).fit(staging=staging)
    reduction = res.reduce(max_bayes_factor=limit)
    fit, rules = reduction.results._fit, reduction.rules
    table = fit.nodes[-1].situations
    name = reduction.results.positions.query("node == 'y'").set_index("stage").position
    paths = describe.paths(fit.tree, table.parents, table.codes)
    for path, stage in zip(paths, fit.nodes[-1].stage, strict=True):
        assert [r.position for r in rules.itertuples() if fits(r.rule, path)] == [name[stage]]
    assert rules.n.sum() == res.nobs
    assert reduction.bayes_factor <= limit + 1e-9


def test_splits_reduce_to_their_own_rules_however_sparse_the_paths():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(12, size=(4_000, 3)), columns=list("abc"))
    high = (data.a < 6) & (data.b >= 4) | (data.a >= 6) & (data.c < 3)
    rules = cf.ceg("y ~ a > b > c", data.assign(y=high)).fit().reduce().rules
    leaves = data.groupby([data.a < 6, high]).size()
    assert sorted(rules.n) == sorted(leaves)


def test_the_four_variable_graph_is_halved(four):
    reduction = four.reduce()
    assert reduction.n_edges <= len(four._ordinal(0.05).edges) / 2
    assert (reduction.nonconforming, reduction.bayes_factor) == ([], 1)


@pytest.mark.parametrize("by", [None, COUNT])
def test_moving_paths_costs_the_difference_of_the_scores(four, by):
    reduction = four.reduce(by, max_bayes_factor=3)
    cost = four.model.score(four.staging) - four.model.score(reduction.results.staging)
    assert math.log(reduction.bayes_factor) == pytest.approx(cost)
    assert reduction.bayes_factor <= 3
    assert reduction.n_edges < four.reduce(by).n_edges
    assert any(edge.flagged for edge in reduction._ordinal().edges)

    def others(res):
        moved = set(reduction.nonconforming)
        return {frozenset(stage) - moved for stage in res.staging["survival"]} - {frozenset()}

    assert reduction.nonconforming and others(four) == others(reduction.results)


def test_new_variables_are_asked_first(four):
    rules = four.reduce(by=COUNT).rules.rule
    assert rules.str.startswith(COUNT).all()
    assert rules.str.contains("1, 1 missing").any()


def test_moves_obey_the_rules(four):
    rule = cf.apart("survival", {"miss(birthweight)": "missing"}, {"miss(birthweight)": "observed"})
    staging = four.model.fit(rules=[rule]).reduce(max_bayes_factor=100).results.staging
    assert all(len({path[0] for path in stage}) == 1 for stage in staging["survival"])


def test_what_cannot_be_reduced_is_refused(four):
    with pytest.raises(cf.CEGError, match="max_bayes_factor"):
        four.reduce(max_bayes_factor=0.5)
    summed = cf.ceg("survival ~ mental", cf.datasets.load("mersey"), missing="mar").fit()
    with pytest.raises(cf.CEGError, match="expected"):
        summed.reduce(max_bayes_factor=3)
    with pytest.raises(cf.CEGError, match="needs an outcome"):
        cf.ceg("birthweight > mental", cf.datasets.load("mersey")).fit().reduce()


def test_a_graph_too_big_to_read_is_cut_short_and_says_so():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(3, size=(20_000, 5)), columns=list("abcde"))
    data["y"] = rng.random(len(data)) < (1 + data.sum(axis=1)) / 12
    res = cf.ceg("y ~ a > b > c > d > e", data).fit(staging="free").conditional
    drawn, note = res.reduce()._view.drawable()
    assert "left out" in note and len(drawn.edges) < res.reduce().n_edges / 2
    for i, position in enumerate(drawn.positions[1:], start=1):
        assert sum(edge.count for edge in drawn.edges if edge.target == i) == position.n
